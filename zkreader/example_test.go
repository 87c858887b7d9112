package zkreader_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

func Example() {
	tree, _, err := zktree.ReadDump(strings.NewReader(`{"path":"/cluster"}
{"path":"/cluster/id","data":"{\"version\":\"1\",\"id\":\"HYM-lfgvTN68zf3vcBYsdA\"}"}
{"path":"/brokers"}
{"path":"/brokers/topics"}
{"path":"/brokers/topics/orders","data":"{\"version\":3,\"topic_id\":\"BwAAAAAAAAAAAAAAAAAABw\",\"partitions\":{\"0\":[1,2]}}"}
`))
	if err != nil {
		log.Fatal(err)
	}
	view, err := zkreader.Read(context.Background(), tree, zkreader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for partition := range view.Image.Partitions() {
		fmt.Println(partition.Topic.Name, partition.Index, partition.Replicas)
	}
	for _, finding := range view.Findings {
		fmt.Println(finding.Code)
	}
	// Output:
	// orders 0 [1 2]
	// missing-partition-state
}
