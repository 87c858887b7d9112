package metadata_test

import (
	"fmt"
	"log"

	"kraftbridge/metadata"
)

// An Image never changes. A Builder makes the next one, and says what differs.
func Example() {
	orders := metadata.UUID{0: 7, 15: 7}
	before, err := metadata.Replay(
		&metadata.TopicRecord{Name: "orders", TopicID: orders},
		&metadata.PartitionRecord{TopicID: orders, Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: 1},
	)
	if err != nil {
		log.Fatal(err)
	}
	election := metadata.NewPartitionChange(orders, 0)
	election.Leader = 2
	builder := before.Edit()
	if err := builder.Replay(election); err != nil {
		log.Fatal(err)
	}
	for old, now := range builder.Delta().Partitions() {
		fmt.Printf("%s: leader %d, then %d in epoch %d\n", now.Topic.Name, old.Leader, now.Leader, now.LeaderEpoch)
	}
	// Output: orders: leader 1, then 2 in epoch 1
}
