package plan

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

// Inventory counts what will be carried over.
type Inventory struct {
	Brokers        int   `json:"brokers"` // registered
	Topics         int   `json:"topics"`
	Partitions     int   `json:"partitions"`
	Replicas       int   `json:"replicas"`
	TopicConfigs   int   `json:"topic_configs"`  // keys
	BrokerConfigs  int   `json:"broker_configs"` // keys
	ACLs           int   `json:"acls"`
	Quotas         int   `json:"quotas"` // keys
	Credentials    int   `json:"scram_credentials"`
	Tokens         int   `json:"delegation_tokens"`
	NextProducerID int64 `json:"next_producer_id"`
}

func inventory(view *zkreader.View) Inventory {
	image := view.Image
	counts := Inventory{
		Brokers: len(view.Brokers), Topics: image.TopicCount(), Partitions: image.PartitionCount(), ACLs: image.ACLCount(),
		Credentials: length(image.Credentials()), Tokens: length(image.Tokens()), NextProducerID: image.NextProducerID(),
	}
	for partition := range image.Partitions() {
		counts.Replicas += len(partition.Replicas)
	}
	for resource := range image.ConfigResources() {
		if resource.Type == metadata.ConfigTopic {
			counts.TopicConfigs += len(image.Config(resource))
		} else {
			counts.BrokerConfigs += len(image.Config(resource))
		}
	}
	for entity := range image.QuotaEntities() {
		counts.Quotas += len(image.Quotas(entity))
	}
	return counts
}

func length[T any](items iter.Seq[T]) (n int) {
	for range items {
		n++
	}
	return n
}

// BrokerLoad is what one broker holds. It need not be running.
type BrokerLoad struct {
	ID         int32  `json:"id"`
	Rack       string `json:"rack"`
	Registered bool   `json:"registered"`
	Replicas   int    `json:"replicas"`
	Leaders    int    `json:"leaders"`
	OutOfSync  int    `json:"out_of_sync"`
}

// brokerLoads is sorted by rack and id.
func brokerLoads(view *zkreader.View) []BrokerLoad {
	ids := slices.AppendSeq(view.Image.ReplicaHolders(), maps.Keys(view.Brokers))
	slices.Sort(ids)
	loads := []BrokerLoad{}
	for _, id := range slices.Compact(ids) {
		broker, registered := view.Brokers[id]
		load := BrokerLoad{ID: id, Rack: broker.Rack, Registered: registered}
		for partition := range view.Image.PartitionsOn(id) {
			load.Replicas++
			if partition.Leader == id {
				load.Leaders++
			} else if !slices.Contains(partition.ISR, id) {
				load.OutOfSync++
			}
		}
		loads = append(loads, load)
	}
	slices.SortStableFunc(loads, func(a, b BrokerLoad) int { return cmp.Compare(a.Rack, b.Rack) })
	return loads
}
