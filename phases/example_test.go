package phases_test

import (
	"fmt"

	"kraftbridge/phases"
)

func ExampleNewPlan() {
	plan := phases.NewPlan(phases.Takeover, phases.Facts{Phase: phases.Mirror, Brokers: []phases.Broker{
		{ID: 1, Mode: phases.ZooKeeper, Active: true, InZooKeeper: true, HoldsReplicas: true},
		{ID: 2, Mode: phases.Unflagged, InZooKeeper: true, HoldsReplicas: true},
	}})
	fmt.Println(plan.Ready(), plan.Problems())
	// Output: false [broker 2: has not registered with the quorum]
}
