package zktree_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"kraftbridge/zktree"
)

// A tree goes into a dump, and comes back as a tree in memory.
func Example() {
	ctx, tree := context.Background(), zktree.NewMemory()
	if err := tree.Multi(ctx, zktree.Op{Kind: zktree.OpCreate, Path: "/controller_epoch", Data: []byte("4")}); err != nil {
		log.Fatal(err)
	}
	var dump bytes.Buffer
	if _, err := zktree.WriteDump(ctx, &dump, tree, zktree.DumpOptions{Roots: []string{"/controller_epoch"}}); err != nil {
		log.Fatal(err)
	}
	copied, _, err := zktree.ReadDump(&dump)
	if err != nil {
		log.Fatal(err)
	}
	nodes, err := copied.Get(ctx, "/controller_epoch")
	fmt.Println(nodes[0].Path, string(nodes[0].Data), err)
	// Output: /controller_epoch 4 <nil>
}
