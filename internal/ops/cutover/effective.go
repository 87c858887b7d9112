package cutover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

const (
	remedyChanged = "Put the old value in the broker's file and restart it; its log says why it refused a dynamic one. To accept the new value, give --waive '" +
		plan.SettingChanged + " KEY'."
	remedyDeleting = "STOP THESE BROKERS NOW: Kafka deletes records by these settings, from 30 s after its start.\n  " + remedyChanged
)

// readSettings asks each broker that the cluster lists. With an error, it returns those of the others.
func readSettings(ctx context.Context, client *kgo.Client, m kadm.Metadata) (all map[int32]*effective.Settings, err error) {
	all = map[int32]*effective.Settings{}
	for _, id := range m.Brokers.NodeIDs() {
		if settings, failure := effective.Read(ctx, client.Broker(int(id)).RetriableRequest, id, m.Topics.Names()); failure != nil {
			err = fmt.Errorf("read the settings of broker %d: %w", id, failure)
		} else {
			all[id] = settings
		}
	}
	return all, err
}

// asInZooKeeper is the build's metadata, with the brokers' dynamic settings as ZooKeeper had them.
func (b *built) asInZooKeeper() (*metadata.Image, error) {
	var records []metadata.Record
	for _, held := range b.Held {
		if held.Topic == "" {
			records = append(records, &metadata.ConfigRecord{ResourceType: metadata.ConfigBroker, Name: topicconfig.UncleanElection, Value: held.Value})
		}
	}
	for _, r := range b.Replaced {
		records = append(records, &metadata.ConfigRecord{ResourceType: metadata.ConfigBroker, ResourceName: r.Broker, Name: r.Key, Value: r.Value})
	}
	builder := b.image.Edit()
	err := builder.Replay(records...)
	return builder.Freeze(), err
}

// checkFile refuses a broker's file without the dynamic values: it runs on the file alone until its first metadata,
// and drops them all if one is too far from the file's.
func (b *built) checkFile(w *work, n Node, id int32) error {
	cluster, err := b.asInZooKeeper()
	if err != nil {
		return err
	}
	for _, key := range stepconfig.Stale(n.document, id, cluster) {
		w.refuse(n.File, "Run migrator config cutover again, and put the new file in its place.", "its %s is not what the cluster's dynamic settings make it", key)
	}
	return nil
}

// checkSettings judges every broker that has started, however far the others are.
func (v *verdict) checkSettings(waivers []plan.Waiver) {
	var recorded map[int32]*effective.Settings
	if v.build.Before != nil {
		recorded = v.build.Before.Settings
	}
	compared := 0
	for _, id := range slices.Sorted(maps.Keys(v.sight.settings)) {
		subject := fmt.Sprintf("broker %d", id)
		if recorded[id] == nil {
			v.note(subject, "Compare its old and new files yourself.", "its settings were not compared with those before the stop, of which there is no record")
		} else {
			compared++
		}
		for _, d := range effective.Compare(recorded[id], v.sight.settings[id], v.build.stillDynamic(id, recorded[id])) {
			remedy := remedyChanged
			if d.Deletes() {
				remedy = remedyDeleting
			}
			if !plan.Waives(waivers, plan.SettingChanged, d.Key) {
				v.final = true
				v.refuse(subject, remedy, "%s", d)
			}
		}
	}
	if err := v.sight.settingsErr; err != nil {
		v.refuse("settings", remedyWait, "%v", err)
	}
	if compared > 0 && !v.Failed() {
		v.did("%s: no setting changed unplanned", text.Counted(compared, "broker"))
	}
}

// stillDynamic is the settings that a broker had from ZooKeeper at the record, and that the build has too.
// ZooKeeper may hold others, which no broker ever applied.
func (b *built) stillDynamic(id int32, before *effective.Settings) effective.Dynamic {
	if before == nil {
		return effective.Dynamic{}
	}
	kept := func(name string, source effective.Source) map[string]string {
		values := map[string]string{}
		for key, value := range b.image.Config(metadata.ConfigResource{Type: metadata.ConfigBroker, Name: name}) {
			if before.Broker[key].Source == source {
				values[key] = value
			}
		}
		return values
	}
	return effective.Dynamic{ClusterWide: kept("", effective.ClusterWide), PerBroker: kept(strconv.Itoa(int(id)), effective.PerBroker)}
}
