package verify_test

import (
	"fmt"
	"log"

	"kraftbridge/metadata"
	"kraftbridge/verify"
)

func ExampleAgainstZooKeeper() {
	withLeader := func(leader int32) *metadata.Image {
		orders := metadata.UUID{0: 7, 15: 7}
		image, err := metadata.Replay(&metadata.TopicRecord{Name: "orders", TopicID: orders},
			&metadata.PartitionRecord{TopicID: orders, Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: leader})
		if err != nil {
			log.Fatal(err)
		}
		return image
	}
	for _, d := range verify.AgainstZooKeeper(withLeader(1), withLeader(2), nil) {
		fmt.Println(d.Kind, d.Field, d.Left, d.Right)
	}
	// Output: different leader 1 2
}
