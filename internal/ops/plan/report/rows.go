package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// maxSameRows keeps the page of a very large cluster within what a browser
// opens. Differences are never left out.
const maxSameRows = 500_000

// diffRows is the page's diff. Rows are arrays to keep the page small.
type diffRows struct {
	Differences [][4]string `json:"differences"` // kind, resource, ZooKeeper, KRaft
	Same        [][2]string `json:"same"`        // resource, value
	Omitted     int         `json:"omitted"`
}

func rows(p *plan.Plan) diffRows {
	r := diffRows{Differences: [][4]string{}, Same: [][2]string{}}
	differing := metadata.Keys{}
	listed := map[string]bool{} // the differences that the conversion reported by path
	for _, d := range p.Differences {
		listed[d.Resource] = true
		r.Differences = append(r.Differences, [4]string{string(d.Kind), visible(subject(d)), visible(d.Left), visible(d.Right)})
		if d.Key != nil {
			differing.Add(d.Key)
		}
	}
	if p.Image == nil {
		return r
	}
	same := func(key metadata.Key, value string) {
		switch {
		case differing.Covers(key) || len(listed) > 0 && listed[znode.PathOf(key)] && isTopology(key):
		case len(r.Same) == maxSameRows:
			r.Omitted++
		default:
			r.Same = append(r.Same, [2]string{visible(key.String()), visible(value)})
		}
	}
	settingRows(p.Image, same)
	for topic := range p.Image.Topics() {
		same(metadata.TopicKey(topic.Name), fmt.Sprintf("id %s, %s", topic.ID, text.Counted(p.Image.PartitionCountOf(topic.Name), "partition")))
		for partition := range p.Image.PartitionsOf(topic.ID) {
			same(partition.Key(), fmt.Sprintf("leader %d, replicas %s, ISR %s", partition.Leader, ids(partition.Replicas), ids(partition.ISR)))
		}
	}
	return r
}

// isTopology is true of the resources that are one value, and so cannot be partly the same.
func isTopology(key metadata.Key) bool {
	switch key.(type) {
	case metadata.TopicKey, metadata.PartitionKey:
		return true
	}
	return false
}

func settingRows(image *metadata.Image, row func(metadata.Key, string)) {
	for resource := range image.ConfigResources() {
		values := image.Config(resource)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			row(resource, fmt.Sprintf("%s=%.200s", key, shown(key, values[key])))
		}
	}
	for acl := range image.ACLs() {
		row(acl.Resource(), fmt.Sprintf("%s %s to %s from %s", acl.Permission, acl.Operation, acl.Principal, acl.Host))
	}
	for entity := range image.QuotaEntities() {
		quotas := image.Quotas(entity)
		for _, key := range slices.Sorted(maps.Keys(quotas)) {
			row(entity, key+"="+strconv.FormatFloat(quotas[key], 'f', -1, 64))
		}
	}
	for credential := range image.Credentials() {
		row(metadata.UserKey(credential.Name), credential.Mechanism.String()+" "+props.Masked)
	}
	for token := range image.Tokens() {
		row(metadata.TokenKey(token.TokenID), "owner "+token.Owner)
	}
	if next := image.NextProducerID(); next > 0 {
		row(metadata.ProducerIDsKey{}, fmt.Sprint("next ", next))
	}
}

var topicDefaultKeys = topicconfig.BrokerKeys()

// shown gives only values that are known to be harmless: a plugin's key may hold anything.
func shown(key, value string) string {
	if topicconfig.Known(key) || slices.Contains(topicDefaultKeys, key) {
		return value
	}
	return props.Masked
}

func ids(brokers []int32) string {
	var text []byte
	for _, id := range brokers {
		text = append(strconv.AppendInt(text, int64(id), 10), ',')
	}
	return strings.TrimSuffix(string(text), ",")
}
