package traffic_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"kraftbridge/testenv/traffic"
)

// This needs a cluster of three brokers or more, so it is compiled and not run.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	load, err := traffic.Start(ctx, traffic.Config{Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}
	defer load.Stop(ctx)

	// Restart a broker here, or migrate the cluster.

	if err := load.AwaitLoad(ctx); err != nil {
		log.Fatal(err)
	}
	report, err := load.Audit(ctx)
	if err != nil {
		log.Fatal(err) // the cluster could not be read
	}
	fmt.Println(report.Load.Acknowledged, "records acknowledged; violations:", report.Err())
}

func ExampleReport_Err() {
	report := traffic.Report{Violations: []traffic.Violation{
		{Kind: traffic.TopicRevived, Count: 1, Examples: []string{"traffic-churn-2 was deleted and exists"}},
	}}
	fmt.Println(report.Err())
	// Output: 1 topic-revived: traffic-churn-2 was deleted and exists
}
