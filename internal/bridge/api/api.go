// Package api holds what the commands and the nodes say to each other
// under the private operator key of the controller listener, as JSON. Fields
// are only ever added, so that commands and nodes of different releases agree.
package api

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/problem"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// Op is what a Request asks for.
type Op string

// The operations.
const (
	// OpStatus is answered by any node; only the leader's answer is complete.
	OpStatus Op = "status"
	// OpPlan has the leader run a transition's checks.
	OpPlan Op = "plan"
	// OpBegin has the leader run the checks and, if they pass, begin the transition.
	OpBegin Op = "begin"
	// OpProbe has a node try its access to ZooKeeper and to the registered brokers, or for a handover, its stock command.
	OpProbe Op = "probe"
	// OpExports swaps what two nodes know of the exports of a handover.
	OpExports Op = "exports"
	// OpLease asks one node for the right to drive the migration.
	OpLease Op = "lease"
)

// Rights gives the right on the cluster that each operation needs. A node serves no other operation.
var Rights = map[Op]metadata.Operation{
	OpStatus:  metadata.OpDescribe,
	OpPlan:    metadata.OpAlter,
	OpBegin:   metadata.OpAlter,
	OpProbe:   metadata.OpClusterAction,
	OpExports: metadata.OpClusterAction,
	OpLease:   metadata.OpAlter,
}

// Request is one call.
type Request struct {
	Op         Op                `json:"op"`
	Transition phases.Transition `json:"transition,omitempty"`
	// ClusterID confirms an OpBegin; the node refuses one that is not its own.
	ClusterID string `json:"cluster_id,omitempty"`
	// Changes identifies the differences that the operator agreed to repair.
	Changes string  `json:"changes,omitempty"`
	Exports Exports `json:"exports,omitempty"`

	Lease *LeaseRequest `json:"lease,omitempty"`
}

// Exports maps a node id to the digest of the log that it has exported.
type Exports map[int32]string

// Response answers a Request.
type Response struct {
	Status *Status      `json:"status,omitempty"`
	Plan   *phases.Plan `json:"plan,omitempty"`
	// Begun means that the transition is committed, or for a repair, done.
	Begun bool `json:"begun,omitempty"`
	// Dump is where the leader saved ZooKeeper before a takeover.
	Dump string `json:"dump,omitempty"`
	// Changes identifies the differences that a repair would overwrite.
	Changes  string            `json:"changes,omitempty"`
	Problems []problem.Problem `json:"problems,omitempty"`
	Exports  Exports           `json:"exports,omitempty"`
	Lease    *Lease            `json:"lease,omitempty"`
	// Target is the release that a probed node holds the cluster's settings to.
	Target string `json:"target,omitempty"`
}

// Status is where a migration stands.
type Status struct {
	Phase     phases.Phase `json:"phase"`
	ClusterID string       `json:"cluster_id"`
	// Controller is [Apache], or empty for the bridge.
	Controller string `json:"controller,omitempty"`
	// NodeID is the node that answered, or -1.
	NodeID int32 `json:"node_id"`
	// LeaderID is -1 while there is no active leader.
	LeaderID int32 `json:"leader_id"`
	// Transition is the one under way and Step its current step.
	Transition phases.Transition `json:"transition"`
	Step       string            `json:"step"`
	// GivenUp is the last transition if it was given up, and Failure says why.
	GivenUp         phases.Transition `json:"given_up,omitempty"`
	Failure         string            `json:"failure,omitempty"`
	MetadataVersion string            `json:"metadata_version"`
	EndOffset       int64             `json:"end_offset"`
	// Target is the release that the migration ends on, if the node's file names one.
	Target string `json:"target,omitempty"`
	// Outdated means that ZooKeeper or a broker has seen more of the log than the nodes hold. They serve nobody.
	Outdated bool `json:"outdated,omitempty"`
	// Lost means that another controller has taken ZooKeeper from the quorum.
	Lost bool `json:"claim_lost,omitempty"`
	// Unmarked means that someone has finalized Apache's migration by hand, and the rest of the handover is still to do.
	Unmarked bool `json:"unmarked,omitempty"`
	// RolledBackAt is the end of the last rollback.
	RolledBackAt time.Time `json:"rolled_back_at,omitzero"`
	// Lag counts changes that have not reached the other store.
	Lag int64 `json:"lag"`
	// ZooKeeperController is the broker that is controller in mirror, or -1.
	ZooKeeperController int32    `json:"zookeeper_controller"`
	Voters              []Voter  `json:"voters"`
	Brokers             []Broker `json:"brokers"`
	Verifier            Verifier `json:"verifier"`
	// Warnings need an operator's attention whatever comes next.
	Warnings []problem.Problem `json:"warnings"`
	// Alarms are why someone must act now. Those that a node raises are among its Warnings too.
	Alarms []problem.Problem `json:"alarms"`
	// Waiting is empty when NextCommand can run.
	Waiting     []string `json:"waiting"`
	Rollback    Rollback `json:"rollback"`
	NextCommand string   `json:"next_command"`
}

// Apache names Apache's own migration controller.
const Apache = "apache"

// NewStatus returns a Status that knows nothing and has no null lists.
func NewStatus(phase phases.Phase, clusterID string) *Status {
	return &Status{
		Phase: phase, ClusterID: clusterID, NodeID: -1, LeaderID: -1, ZooKeeperController: -1,
		Voters: []Voter{}, Brokers: []Broker{}, Warnings: []problem.Problem{}, Alarms: []problem.Problem{}, Waiting: []string{},
		Verifier: Verifier{Differences: []Difference{}},
	}
}

// ClaimLost reports whether the quorum no longer owns ZooKeeper.
func (s *Status) ClaimLost() bool { return s.Transition == phases.None && s.Lost }

// Voter is one node of the quorum, as the leader sees it.
type Voter struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Up      bool   `json:"up"`
}

// Broker is one broker.
type Broker struct {
	ID            int32         `json:"id"`
	Mode          phases.Mode   `json:"mode"`
	Fenced        bool          `json:"fenced"`
	Epoch         int64         `json:"epoch"`
	IncarnationID metadata.UUID `json:"incarnation_id"`
}

// Verifier is what the continuous comparison of the two stores has found.
type Verifier struct {
	// Compared is false until the first full comparison in this phase and under this leader.
	Compared bool `json:"compared"`
	// Divergent counts the differences that lag does not explain. Differences lists the first of them.
	Divergent   int          `json:"divergent"`
	Differences []Difference `json:"differences"`
}

// Difference is one field on which the stores disagree. Secrets are masked.
type Difference struct {
	Path      string `json:"path"`
	Resource  string `json:"resource"`
	Field     string `json:"field"`
	ZooKeeper string `json:"zookeeper"`
	Log       string `json:"log"`
}

func (d Difference) String() string {
	what := d.Resource
	if d.Field != "" {
		what += ", " + d.Field
	}
	return fmt.Sprintf("%s: ZooKeeper has %s, the log has %s", what, cmp.Or(d.ZooKeeper, "nothing"), cmp.Or(d.Log, "nothing"))
}

// Error is a node's refusal of a call.
type Error struct {
	Code    *kerr.Error
	Message string
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Code }

// Errorf returns a refusal.
func Errorf(code *kerr.Error, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Rollback says whether the way back is open and, if not, why.
type Rollback struct {
	Open   bool   `json:"open"`
	Reason string `json:"reason"`
}

// Upgrade fills in the fields that an older node does not send, from those that it does.
func (s *Status) Upgrade() {
	if s.Alarms == nil {
		s.Alarms, s.Lost = []problem.Problem{}, s.NextCommand == "migrator rollback"
		for _, warning := range s.Warnings {
			if warning.Subject == "/controller" || warning.Subject == "ZooKeeper" {
				s.Alarms = append(s.Alarms, warning)
			}
		}
	}
	for i, warning := range s.Warnings {
		if warning.Code == "" && strings.HasPrefix(warning.Subject, "config of ") {
			s.Warnings[i].Code = CodeUnfitSetting
		}
	}
	if transition, _, failed := strings.Cut(s.Failure, ":"); failed && s.GivenUp == phases.None {
		s.GivenUp = phases.Transition(transition)
	}
}
