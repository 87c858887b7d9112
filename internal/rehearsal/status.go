package rehearsal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// Phases and broker modes, as "migrator status" names them.
const (
	PhaseMirror         = "mirror"
	PhaseDualWrite      = "dual-write"
	PhaseHandedOver     = "handed-over"
	PhaseDecommissioned = "decommissioned"

	ModeUnflagged = "unflagged"
	ModeZooKeeper = "zookeeper"
	ModeKRaft     = "kraft"
)

// Status is what the lab reads of "migrator status --output json". It is declared here, as an operator's script would,
// so that a change to those names breaks the rehearsal.
type Status struct {
	Phase    string         `json:"phase"`
	LeaderID int            `json:"leader_id"`
	Brokers  []BrokerStatus `json:"brokers"`
	Verifier struct {
		Compared    bool              `json:"compared"`
		Divergent   int               `json:"divergent"`
		Differences []json.RawMessage `json:"differences"`
	} `json:"verifier"`
	Waiting []string `json:"waiting"`
	Alarms  []struct {
		Subject string `json:"subject"`
		Message string `json:"message"`
	} `json:"alarms"`
}

// exitFound comes with a status that has alarms.
const exitFound = 3

// BrokerStatus is one broker in a [Status].
type BrokerStatus struct {
	ID          int    `json:"id"`
	Mode        string `json:"mode"`
	Fenced      bool   `json:"fenced"`
	Epoch       int64  `json:"epoch"`
	Incarnation string `json:"incarnation_id"`
}

// Status runs "migrator status" once.
func (l *Lab) Status(ctx context.Context) (Status, error) { return l.statusFrom(ctx, l.Controllers()) }

func (l *Lab) statusFrom(ctx context.Context, controllers string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	args := []string{"status", "--bootstrap-controller", controllers, "--command-config", l.commandConfig(), "--output", "json"}
	if slices.ContainsFunc(l.ZooKeeper.Nodes, (*testenv.ZooKeeperNode).Running) {
		if args = append(args, "--zookeeper", l.Connect()); l.opts.Apache {
			args = append(args, "--controller", "apache")
		}
	}
	var s Status
	out, err := l.Migrator(ctx, args...)
	if exit := (*exec.ExitError)(nil); err != nil && (!errors.As(err, &exit) || exit.ExitCode() != exitFound) {
		return s, err
	}
	if err := json.Unmarshal([]byte(out), &s); err != nil {
		return s, testenv.Permanent(fmt.Errorf("read the output of migrator status: %w", err))
	}
	l.noteVerifier(s)
	return s, nil
}

// Condition says why a status is not the one awaited, or nil.
type Condition func(Status) error

// AwaitStatus returns the first status that meets all conditions.
func (l *Lab) AwaitStatus(ctx context.Context, conditions ...Condition) (s Status, err error) {
	err = l.Await(ctx, "the bridge's status", func() (err error) {
		if s, err = l.Status(ctx); err != nil {
			return err
		}
		err = each.Do(conditions, func(condition Condition) error { return condition(s) })
		return unless(err == nil, "%w (status awaits: %s)", err, strings.Join(s.Waiting, "; "))
	})
	return s, err
}

// until is [Lab.AwaitStatus] as an action.
func (l *Lab) until(conditions ...Condition) action {
	return func(ctx context.Context) error {
		_, err := l.AwaitStatus(ctx, conditions...)
		return err
	}
}

func (l *Lab) allInKRaft(s Status) error {
	return each.Do(l.Brokers, func(b *Broker) error { return BrokerIn(b.ID, ModeKRaft)(s) })
}

// InPhase holds in one phase.
func InPhase(phase string) Condition {
	return func(s Status) error {
		return unless(s.Phase == phase, "the phase is %q, not %s", s.Phase, phase)
	}
}

// HasLeader holds when the quorum has a leader.
func HasLeader(s Status) error {
	return unless(s.LeaderID > 0, "there is no leader")
}

// BrokerIn holds when a broker is registered in a mode and unfenced.
func BrokerIn(id int, mode string) Condition {
	return func(s Status) error {
		return unless(slices.ContainsFunc(s.Brokers, func(b BrokerStatus) bool { return b.ID == id && b.Mode == mode && !b.Fenced }), "broker %d is not unfenced in mode %s", id, mode)
	}
}

// Compared holds once the bridge's verifier has compared the two stores.
func Compared(s Status) error {
	return unless(s.Verifier.Compared, "the verifier has not compared yet")
}

// Calm holds when nobody must act.
func Calm(s Status) error {
	if len(s.Alarms) > 0 {
		return fmt.Errorf("status raises an alarm: %s %s", s.Alarms[0].Subject, s.Alarms[0].Message)
	}
	return nil
}

// Alarmed holds when an alarm about subject says text.
func Alarmed(subject, text string) Condition {
	return func(s Status) error {
		for _, alarm := range s.Alarms {
			if alarm.Subject == subject && strings.Contains(alarm.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("no alarm says of %s %q", subject, text)
	}
}
