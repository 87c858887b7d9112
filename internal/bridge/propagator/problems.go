package propagator

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/metadata"
)

// refusal is a broker's error for a whole request.
type refusal struct {
	request string
	cause   *kerr.Error
}

func (r refusal) Unwrap() error { return r.cause }

func (r refusal) Error() string {
	advice := "see the broker's log"
	switch r.cause {
	case kerr.StaleControllerEpoch:
		advice = "it has heard from a later controller"
	case kerr.StaleBrokerEpoch:
		advice = "it has restarted, and is registering again"
	case kerr.ClusterAuthorizationFailed:
		advice = "allow the controllers' principal ClusterAction on the cluster"
	}
	return fmt.Sprintf("it refused %s with %s: %s", r.request, r.cause.Message, advice)
}

// problems holds what a broker answered for single partitions. Repeating the
// request would not help, so each stands until its partition is sent again.
type problems struct {
	partitions map[metadata.PartitionKey]int16
	// summary describes partitions, or is empty if it must be made anew.
	summary string
	// strays is set if the broker failed every full LeaderAndIsr.
	strays bool
}

func (p *problems) note(key metadata.PartitionKey, code int16) {
	if code == 0 {
		return
	}
	if p.partitions == nil {
		p.partitions = map[metadata.PartitionKey]int16{}
	}
	p.partitions[key], p.summary = code, ""
}

func (p *problems) forget(partitions []*metadata.Partition) {
	if len(p.partitions) == 0 {
		return
	}
	for _, partition := range partitions {
		delete(p.partitions, partition.Key())
		p.summary = ""
	}
}

func (p *problems) String() string {
	switch {
	case len(p.partitions) == 0 && p.strays:
		return "it cannot check for stray logs, most likely because a log directory of no known topic lacks partition.metadata; see the broker's log"
	case len(p.partitions) == 0 || p.summary != "":
		return p.summary
	}
	var first metadata.PartitionKey
	for key := range p.partitions {
		if first.Topic == "" || key.Topic < first.Topic || key.Topic == first.Topic && key.Index < first.Index {
			first = key
		}
	}
	p.summary = fmt.Sprintf("it answered %s for %s", kerr.TypedErrorForCode(p.partitions[first]).Message, first)
	if others := len(p.partitions) - 1; others > 0 {
		p.summary += fmt.Sprintf(", and an error for %d more", others)
	}
	p.summary += "; see its state-change.log"
	return p.summary
}
