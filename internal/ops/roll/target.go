package roll

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/metadata"
)

const (
	tieringKey   = "remote.log.storage.system.enable"
	sizeLimitKey = "log.retention.bytes"
)

// aim takes the quorum's target, unless the operator has named one for a step forward.
func (g *gates) aim(status *api.Status) {
	if status == nil || g.options.To != "" && !g.step.back() {
		return
	}
	if target, err := release.ParseTarget(status.Target); err == nil {
		g.to, g.named = target, true
	}
}

// misaimed returns a [*Trouble] if the quorum has another target. That never stands in the way back.
func (g *gates) misaimed(s *sight) error {
	if s.status == nil || s.status.Target == "" || s.status.Target == g.to.String() || g.step.back() {
		return nil
	}
	return &Trouble{"the quorum has another target", clusterProblem(
		fmt.Sprintf("the migration ends on Kafka %.20s, not on %s", s.status.Target, g.to),
		"leave out --to; or, to change the target, set bridge.target.release in every node's file and restart the nodes one at a time")}
}

// defects returns a [*Trouble] for the faults of the releases on the way forward, unless they are waived.
func (g *gates) defects(s *sight) error {
	if g.step.back() {
		return nil
	}
	var brokers []plan.BrokerSettings
	for _, b := range s.brokers {
		if b.answers() {
			brokers = append(brokers, plan.BrokerSettings{Props: b.settings, ID: b.ID, Release: b.release, Running: true})
		}
	}
	blockers, blocked := errors.AsType[plan.Blockers](plan.Enforce(plan.Defects(g.to, g.tiered, brokers...), g.options.Waivers))
	if !blocked {
		return nil
	}
	trouble := &Trouble{Reason: "a fault of Kafka's own can lose records on the way to " + g.to.String()}
	for _, f := range blockers {
		trouble.Problems = append(trouble.Problems, problem.Of(fmt.Sprintf("%s (%s)", f.Code, f.Path), f.Message, f.Remedy+" To accept it, give --waive "+f.Code))
	}
	return trouble
}

// readTiered reads what [plan.Defects] needs of the topics, unless it is at hand or no broker tiers.
// The brokers are asked, since there is no quorum yet at the first step.
func (g *gates) readTiered(ctx context.Context, s *sight) error {
	i := slices.IndexFunc(s.brokers, func(b Broker) bool { return b.answers() && b.settings.String(tieringKey, "") == "true" })
	if i < 0 || g.tiered != nil || g.step.back() {
		return nil
	}
	var records []metadata.Record
	topics := admin.Resources(topicsOf(s.Partitions), admin.TopicResource)
	err := g.at(s.brokers[i].address).Describe(ctx, topics, []string{"remote.storage.enable", "retention.bytes"}, func(d admin.Described) error {
		id := metadata.UUID{1}
		binary.BigEndian.PutUint64(id[8:], uint64(len(records))) // any will do
		records = append(records, &metadata.TopicRecord{Name: d.Name, TopicID: id})
		for _, c := range d.Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig && !c.Null {
				records = append(records, &metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: d.Name, Name: c.Name, Value: &c.Value})
			}
		}
		return d.Err
	})
	if err != nil {
		return explained(err)
	}
	builder := metadata.Empty().Edit()
	err = builder.Replay(records...)
	g.tiered = builder.Freeze()
	return err
}
