package dualwrite_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"kraftbridge/dualwrite"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// A leader claims ZooKeeper and writes a change. Once a later leader has the claim, its writes are refused.
func Example() {
	const clusterID = "HYM-lfgvTN68zf3vcBYsdA"
	ctx, tree := context.Background(), zktree.NewMemory()
	must(tree.Multi(ctx,
		zktree.Op{Kind: zktree.OpCreate, Path: "/cluster"},
		zktree.Op{Kind: zktree.OpCreate, Path: "/cluster/id", Data: []byte(`{"version":"1","id":"` + clusterID + `"}`)}))
	owner := dualwrite.Owner{ClusterID: clusterID, LogID: metadata.UUID{0: 1}, NodeID: 3001, Epoch: 1}
	writer, err := dualwrite.Takeover(ctx, tree, owner, dualwrite.Options{})
	must(err)

	builder := metadata.Empty().Edit()
	orders := metadata.UUID{0: 7, 15: 7}
	must(builder.Replay(&metadata.TopicRecord{Name: "orders", TopicID: orders},
		&metadata.PartitionRecord{TopicID: orders, Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}))
	change := dualwrite.Change{Delta: builder.Delta(), Offset: 2, Epoch: 1}
	_, err = writer.Write(ctx, change)
	must(err)
	topics, err := tree.List(ctx, "/brokers/topics")
	must(err)
	fmt.Println(topics[0].Names)

	owner.NodeID, owner.Epoch = 3002, 2
	_, err = dualwrite.Resume(ctx, tree, owner, writer.ControllerEpoch()+1, dualwrite.Options{})
	must(err)
	_, err = writer.Write(ctx, change)
	fmt.Println(errors.Is(err, dualwrite.ErrNotOwner))
	// Output:
	// [orders]
	// true
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
