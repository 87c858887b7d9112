package apache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// Action is something that is done to one controller. Each may be repeated from any point.
type Action string

// The actions.
const (
	Install  Action = "install"
	Start    Action = "start"
	Stop     Action = "stop"
	Remove   Action = "remove"
	Finalize Action = "finalize"
	Upgrade  Action = "upgrade"
)

// instructions say what each does, to an operator who has no hook for it.
var instructions = map[Action]string{
	Install:  "format its directory with kafka-storage.sh, unless it is formatted, and start it on Kafka 3.9 with the file from `migrator config controller --controller apache`",
	Start:    "start it on its own directory; do not format it",
	Stop:     "stop it, and keep it from starting again",
	Remove:   "empty its metadata directory, which holds secrets and must never be started on again",
	Finalize: "restart it on the same release with the file from `migrator config stock`",
	Upgrade:  "restart it on the target release with the file from `migrator config stock`",
}

// Actions lists what a transition does to each controller.
func Actions(t phases.Transition, to release.Release) []Action {
	switch {
	case t == phases.Rollback:
		return []Action{Stop, Remove}
	case t != phases.Handover:
		return nil
	case to < release.Kafka40:
		return []Action{Finalize}
	}
	return []Action{Finalize, Upgrade}
}

// Act does an action. It need not wait for the controller to serve.
type Act func(context.Context, Action, Voter) error

// Hook has the operator's program do each action.
func Hook(argv []string, clusterID string, to release.Release) Act {
	return func(ctx context.Context, action Action, v Voter) error {
		host, _, _ := net.SplitHostPort(v.Address)
		if v.ID < 0 || strings.HasPrefix(host, "-") {
			return errors.New("a hook needs its id and host: list it in controller.quorum.voters")
		}
		env := []string{"env", "KRAFTBRIDGE_CLUSTER_ID=" + clusterID, "KRAFTBRIDGE_TO=" + to.String(), "/bin/sh", "-c", `exec "$@"`, "hook"}
		_, err := shell.Read(ctx, nil, slices.Concat(env, argv, []string{string(action), strconv.Itoa(int(v.ID)), host})...)
		return err
	}
}

// job is one transition under way.
type job struct {
	*Controller
	outcome  *transition.Outcome
	progress func(string)
}

func (j *job) begin(name string) {
	steps := Steps[j.outcome.Transition]
	j.progress(name + ": " + steps[slices.IndexFunc(steps, func(s phases.Step) bool { return s.Name == name })].Summary)
}

func (j *job) act(ctx context.Context, action Action, v Voter) error {
	if j.Act == nil {
		j.progress(fmt.Sprintf("YOUR TURN, on %s: %s", v, instructions[action]))
		return nil
	}
	j.progress(fmt.Sprintf("%s %s", action, v))
	if err := j.Act(ctx, action, v); err != nil {
		return fmt.Errorf("%s %s: %w", action, v, err)
	}
	return nil
}

// await looks until there is no obstacle. It outlasts a ZooKeeper or a leader that is away.
func (j *job) await(ctx context.Context, obstacle func(*sight) (string, error)) (s *sight, err error) {
	last := ""
	err = wait.Until(ctx, wait.Options{Patience: wait.Forever, Every: pollInterval, Progress: func(why string) { j.progress("waiting: " + why) }}, func() (_ string, err error) {
		if s, err = j.look(ctx); errors.As(err, new(cluster.OtherCluster)) {
			return "", err
		} else if err != nil {
			last = err.Error()
			return last, nil //nolint:nilerr // it is waited out
		}
		last, err = obstacle(s)
		return last, err
	})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("stopped waiting (%s); run the command again to carry on: %w", last, err)
	}
	return s, err
}

// awaitThat is await with one obstacle.
func (j *job) awaitThat(ctx context.Context, obstacle string, gone func(*sight) bool) (*sight, error) {
	return j.await(ctx, func(s *sight) (string, error) {
		if gone(s) {
			return "", nil
		}
		return obstacle, nil
	})
}

// awaitWhole returns once every controller has all that was committed when they all first answered.
func (j *job) awaitWhole(ctx context.Context) (*sight, error) {
	committed := int64(-1)
	return j.await(ctx, func(s *sight) (string, error) {
		for _, v := range s.voters {
			if !v.up() {
				return v.String() + " does not answer yet", nil
			}
		}
		if s.log == nil && s.stock == nil {
			return "the controllers have no leader", nil
		}
		if committed < 0 {
			committed = s.committed
		}
		for id, end := range s.ends {
			if end < committed {
				return fmt.Sprintf("controller %d is catching up", id), nil
			}
		}
		return "", nil
	})
}

// StartNodes installs each controller that does not answer, unless all does that for it, and waits for them. It refuses
// wherever a new directory is a danger.
func (c *Controller) StartNodes(ctx context.Context, all func() error, progress func(string)) error {
	j := &job{Controller: c, progress: progress}
	s, err := c.look(ctx)
	if err != nil {
		return err
	}
	if hazards := s.hazards(); len(hazards) > 0 {
		return errors.New(hazards[0].Sentence())
	} else if s.claimed() || s.marked != "" || s.state() != unknownState && s.state() != metadata.MigrationPre {
		return errors.New("the migration has begun, so no controller may be formatted: start them on their own directories")
	}
	if all != nil {
		err = all()
	}
	for _, v := range s.voters {
		if all == nil && err == nil && !v.up() {
			err = j.act(ctx, Install, v)
		}
	}
	if err == nil {
		s, err = j.awaitWhole(ctx)
	}
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(s.voters, func(v Voter) bool { return v.release != release.Kafka39 }); i >= 0 {
		return fmt.Errorf("%s runs Kafka %s, and earlier controllers than 3.9 have faults in their migration: run `migrator run --back`, and give them 3.9", s.voters[i], s.voters[i].release)
	}
	return nil
}
