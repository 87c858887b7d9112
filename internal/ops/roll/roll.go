// Package roll restarts a cluster's brokers through the operator's hook, by broker or by rack, with a gate before and
// after each. [Run] is the whole loop; [Next], [Before] and [After] are its parts, for a program that owns the loop.
//
// Which brokers are done is read from the brokers themselves. The only thing stored is the brokers in hand, since a
// stopped broker can tell neither its host nor its offsets.
package roll

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/transition"
)

const (
	// DefaultSettle is Kafka's replica.lag.time.max.ms, the time in which a stalled follower leaves its ISRs.
	DefaultSettle = 30 * time.Second
	// DefaultTimeout stands in for an [Options.Timeout] of zero.
	DefaultTimeout = 15 * time.Minute
)

// Cluster says how to reach the brokers and the quorum.
type Cluster struct {
	Dialer  *transport.Dialer
	Servers []string
	Quorum  *cluster.Quorum // may be nil for Upgrade, which asks it only for the lease
	// Controller runs on Quorum. If it is nil, that is the bridge.
	Controller transition.Controller
	// Leased means that the caller sees to the lease. Otherwise [Run] takes it.
	Leased bool
}

// Options describes a roll. The gates read only Step, To, Waivers, Exempt, Settle and Timeout.
type Options struct {
	Terms cluster.Terms
	Step  Step
	To    string // the release that the migration ends on; if empty, the quorum's target or else the default
	// Waivers accept a fault of the target, or a changed setting. The hook is given them too.
	Waivers []plan.Waiver
	// Exempt names the topics, or patterns with *, that may fall below min.insync.replicas.
	Exempt  []string
	Settle  time.Duration // how long all must stay well after a restart
	Timeout time.Duration // of each wait, and of each run of the hook

	// ByRack restarts a rack's brokers together, where every partition can spare them.
	ByRack bool
	// TakeOver also restarts the broker on whose registration Apache's controller begins.
	TakeOver bool

	Hook []string
	// StateDir holds the locks, the hook's output and the brokers in hand; [defaultStateDir] if empty.
	StateDir string
	// Stopped gives the hosts of brokers that are down, and that the hook is to start at the step.
	Stopped   map[int32]string
	Limit     int           // stop no running broker beyond this many restarts; 0 is all
	Until     time.Time     // begin no broker after this; zero is never
	Pause     time.Duration // between brokers, or groups of them
	PauseFile string        // begin no broker while it exists
}

// Check refuses options that no cluster could satisfy.
func (o Options) Check() error {
	_, stepErr := ParseStep(string(o.Step))
	_, toErr := o.target()
	errs := []error{stepErr, toErr}
	for _, pattern := range o.Exempt {
		if _, err := path.Match(pattern, ""); err != nil {
			errs = append(errs, fmt.Errorf("exempt topic %.60q: want a name, or a pattern with *", pattern))
		}
	}
	if o.Settle < 0 || o.Timeout < 0 || o.Pause < 0 || o.Limit < 0 {
		errs = append(errs, errors.New("the settle time, the timeout, the pause and the limit cannot be negative"))
	}
	return errors.Join(errs...)
}

func (o Options) target() (release.Release, error) {
	return release.ParseTarget(cmp.Or(o.To, release.DefaultTarget.String()))
}

// Outcome is how a roll ended.
type Outcome string

// The outcomes. Run returns a [*Trouble] with the last two.
const (
	Done    Outcome = "done"    // every broker is at the step
	Stopped Outcome = "stopped" // by Limit or Until, with all well
	Refused Outcome = "refused" // before the hook was run at all
	Halted  Outcome = "halted"
)

// Result is what a roll did.
type Result struct {
	Step      Step              `json:"step"`
	ClusterID string            `json:"cluster_id"`
	Outcome   Outcome           `json:"outcome"`
	Restarts  []Restart         `json:"restarts"`
	Remaining []int32           `json:"remaining"`
	Reason    string            `json:"reason,omitempty"` // of any outcome but Done, or why a broker was left out
	Problems  []problem.Problem `json:"problems"`
}

// Restart is a broker that has passed the gate after its restart.
type Restart struct {
	Broker  int32   `json:"broker"`
	Seconds float64 `json:"seconds"`
	// Compared counts the partitions whose end offsets are no lower than before the restart.
	Compared int `json:"offsets_compared"`
	// Settings counts those that were compared. It is zero if none were read before the restart.
	Settings int `json:"settings_compared"`
}

// Kind is what an [Event] reports.
type Kind string

// The kinds of event. The last three come in this order for each broker.
const (
	Waiting    Kind = "waiting"
	Warning    Kind = "warning"
	Grouped    Kind = "grouped" // which brokers go next in a roll by rack, and why no more
	Restarting Kind = "restarting"
	Rejoined   Kind = "rejoined"
	Passed     Kind = "passed" // the last of a group also says how far the roll is
)

// Event is a line of progress.
type Event struct {
	Kind    Kind
	Broker  int32 // or -1
	Message string
}

func (e Event) String() string {
	if e.Broker < 0 {
		return e.Message
	}
	return fmt.Sprintf("broker %d: %s", e.Broker, e.Message)
}

// Trouble is the error of a gate that stays shut, or of a hook that failed.
type Trouble struct {
	Reason   string
	Problems []problem.Problem
}

func (t *Trouble) Error() string {
	return strings.Join(append([]string{t.Reason}, problem.Sentences(t.Problems)...), "\n  ")
}

// joined is the errors as one [*Trouble] if any is one, so that none hides another. Otherwise it is the first.
func joined(errs ...error) error {
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	if len(errs) < 2 || !errors.As(errors.Join(errs...), new(*Trouble)) {
		return cmp.Or(errs...)
	}
	var reasons []string
	var problems []problem.Problem
	for _, err := range errs {
		if trouble, ok := errors.AsType[*Trouble](err); ok {
			reasons, problems = append(reasons, trouble.Reason), append(problems, trouble.Problems...)
		} else {
			reasons = append(reasons, err.Error())
		}
	}
	return &Trouble{strings.Join(reasons, "; "), problems}
}

func clusterProblem(message, remedy string) []problem.Problem {
	return []problem.Problem{{Subject: "cluster", Message: message, Remedy: remedy}}
}
