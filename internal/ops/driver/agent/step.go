package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

// Step makes a broker's next file, as "migrator config" does.
type Step struct {
	// Names are taken in turn. A container's file is always made from the one that it had at first.
	Names    []string
	Broker   int32
	From, To release.Release
	Level    metadata.Level
	Node     []byte // any node's file
	Waivers  string
	// Trial is the start script that is to load the result, or empty.
	Trial string
	// Fit has the log directories of a running broker checked.
	Fit bool
	// Stopped says that the broker is down and about to start on the result, so its directories are held against the quorum.
	Stopped bool
}

// Last is the step that the broker ends on.
func (s *Step) Last() stepconfig.Step { return stepconfig.Named(s.Names[len(s.Names)-1]) }

func (s *Step) take(ctx context.Context, given *props.Document) (a Answer, err error) {
	r, b, err := s.make(ctx, given)
	if err != nil {
		return a, err
	}
	switch last := s.Last(); {
	case s.Stopped && last.EntersKRaft:
		err = s.checkStart(ctx, r.File, b.Controller)
	case s.Stopped && last.Back:
		err = r.Unformat(true)
	case s.Fit:
		a.Problems = fit(r.File.Settings(), s.Broker)
		if _, err := transport.PeerDialer(r.File.Settings(), b.Controller.ListenerName); err != nil && b.Controller.Apache {
			a.Problems = append(a.Problems, plan.LayoutUnknown.At("", fmt.Sprintf("Before its KRaft start a driver logs in to the controllers as the broker, and cannot: %v.", err)))
		}
	}
	if err == nil && s.Trial != "" {
		err = s.try(ctx, r.File)
	}
	a.File, a.Notes, a.Change = r.File.Bytes(), r.Notes, props.Compare(given.Unresolved(), r.File.Unresolved())
	a.Shown = stepconfig.DiffOf(a.Change).Lines()
	if b.Cluster != nil {
		own := b.Cluster.Config(metadata.ConfigResource{Type: metadata.ConfigBroker, Name: strconv.Itoa(int(s.Broker))})
		for key := range own {
			if slices.ContainsFunc(a.Change, func(e props.Edit) bool { return e.Key == key }) {
				a.Own = append(a.Own, key)
			}
		}
	}
	return a, err
}

func (s *Step) make(ctx context.Context, file *props.Document) (r *stepconfig.Result, b *stepconfig.Broker, err error) {
	waivers, err := plan.ParseWaivers("waivers", s.Waivers)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range s.Names {
		step := stepconfig.Named(name)
		if b, err = s.broker(step, file); err != nil {
			return nil, nil, err
		}
		r, err = survey.Dynamic{Log: zerolog.Nop()}.MakeBroker(ctx, step, b, waivers)
		if _, blocked := errors.AsType[plan.Blockers](err); err != nil && (!blocked || !s.Last().Back) { // no finding bars the way back
			return nil, nil, err
		}
		file = r.File
	}
	return r, b, nil
}

func (s *Step) broker(step stepconfig.Step, file *props.Document) (*stepconfig.Broker, error) {
	b := &stepconfig.Broker{File: file, ID: s.Broker, From: s.From, To: s.To, Level: s.Level}
	if step.Quorum == nil {
		return b, nil
	}
	node, err := props.Parse("the nodes' file", s.Node)
	if err != nil {
		return nil, err
	}
	return b, step.Join(b, node, true)
}

func fit(p *props.Props, broker int32) (problems []problem.Problem) {
	inventory, err := logdirs.Inspect(config.LogDirs(p))
	if err != nil {
		return []problem.Problem{plan.HostUnfit.At("", err.Error()+".")}
	}
	for _, unfit := range roll.CheckDirs(inventory, broker, metadata.Empty()).Problems { // with no topic, no replica is judged
		problems = append(problems, plan.HostUnfit.At("", unfit.Sentence()))
	}
	return problems
}

// checkStart logs in to the controllers as the broker will.
func (s *Step) checkStart(ctx context.Context, file *props.Document, node *nodeconfig.Config) error {
	report, image, err := askQuorum(ctx, file, node)
	switch {
	case err != nil:
		return err
	case image.MigrationState() != metadata.MigrationDualWrite && image.MigrationState() != metadata.MigrationDone:
		return errors.New("the nodes have not taken over, so no controller would serve this broker in KRaft mode")
	case len(report.Problems) > 0:
		return fmt.Errorf("broker %d must not start in KRaft mode:\n%s", report.Broker, strings.Join(problem.Sentences(report.Problems), "\n"))
	}
	return nil
}

func askQuorum(ctx context.Context, file *props.Document, node *nodeconfig.Config) (roll.DirsReport, *metadata.Image, error) {
	dialer, err := transport.PeerDialer(file.Settings(), node.ListenerName)
	if err != nil {
		return roll.DirsReport{}, nil, err
	}
	return CheckDirs(ctx, file, dialer, config.VoterAddresses(node.Voters))
}

// try is "migrator check-config".
func (s *Step) try(ctx context.Context, file *props.Document) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	out, err := shell.Read(ctx, bytes.NewReader(file.Bytes()), self, "check-config", "--output=json", "--file=/dev/stdin", "--to="+s.To.String(), "--", s.Trial)
	var verdict struct{ Refusal []string }
	if json.Unmarshal(out, &verdict) == nil && len(verdict.Refusal) > 0 {
		return fmt.Errorf("%s would not start on the broker's next file: %s", s.Trial, strings.Join(verdict.Refusal, "; "))
	}
	return err
}
