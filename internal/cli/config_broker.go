package cli

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/stepconfig"
)

// brokerStep is a step of "config" that edits a broker's file.
type brokerStep struct {
	connection
	name string
	edit func(stepconfig.Broker) (*stepconfig.Result, error)

	broker               stepconfig.Broker
	to                   targetFlag
	waivers              waiverFlags
	controllerFile, dump string
}

func newBrokerStep(e *env, name, short string, edit func(stepconfig.Broker) (*stepconfig.Result, error)) *cobra.Command {
	s := &brokerStep{name: name, edit: edit}
	command := newConfigStep(e, name, short, "the broker's", func(command *cobra.Command, file *props.Document) (*stepconfig.Result, error) {
		s.broker.File, s.broker.To = file, s.to.release
		if err := s.readController(command.Flags().Changed("to")); err != nil {
			return nil, err
		}
		made, err := s.run(command.Context(), e)
		if err != nil || !s.goesBack() {
			return made, err
		}
		dryRun, _ := command.Flags().GetBool("dry-run")
		return made, unformat(made, command.Flags().Changed("write") && !dryRun)
	})
	s.to.add(command)
	s.waivers.add(command)
	s.addCommandConfig(command)
	flags := command.Flags()
	if name == "upgrade" || name == "cutover" {
		flags.Var(originFlag{&s.broker.From}, "from", "Kafka `RELEASE` that the broker runs now, such as 2.8")
	}
	if name == "mirror" || s.entersKRaft() {
		flags.StringVar(&s.dump, "dump", "", "read the cluster's dynamic settings from this `FILE`, made by migrator dump")
	}
	flags.StringVar(&s.controllerFile, "controller-config", "", "any bridge node's or controller's properties `FILE`")
	flags.Int32Var(&s.broker.ID, "broker-id", -1, "the broker's `ID`, if it is generated and its meta.properties is not on this host")
	return command
}

func (s *brokerStep) entersKRaft() bool { return s.name == "kraft" || s.name == "cutover" }
func (s *brokerStep) goesBack() bool    { return s.name == "rollback" || s.name == "zookeeper" }

// readController also settles the target: the quorum refuses what its own would refuse, so there can be only one.
func (s *brokerStep) readController(targetGiven bool) error {
	switch {
	case s.broker.ID < -1:
		return usagef("--broker-id %d: want 0 or more", s.broker.ID)
	case s.name == "zookeeper", s.name == "upgrade":
		return nil
	case s.controllerFile == "":
		return usagef("--controller-config is required: give any bridge node's or controller's file")
	}
	document, err := props.Read(s.controllerFile)
	if err != nil {
		return err
	}
	inspect := nodeconfig.Inspect
	if s.name == "cutover" {
		inspect = nodeconfig.InspectQuorum
	}
	controller, problems := inspect(document)
	switch s.broker.Controller = controller; {
	case len(problems) > 0 || controller.Target == 0:
	case !targetGiven:
		s.broker.To = controller.Target
	case s.name == "kraft" && s.broker.To != controller.Target:
		return controller.Props.Errorf(nodeconfig.TargetKey, "is %s, but --to says %s: leave the flag out, or change the key on every node and restart each", controller.Target, s.broker.To)
	}
	return errors.Join(problems...)
}

// run edits the file once without the cluster, so that a mistake in it shows before anything is asked.
func (s *brokerStep) run(ctx context.Context, e *env) (*stepconfig.Result, error) {
	draft, err := s.make()
	if err != nil || !s.entersKRaft() && !s.loginMayBeDynamic() {
		return draft, err
	}
	source := survey.Dynamic{Controller: s.broker.Controller, Dump: s.dump, Cutover: s.name == "cutover", Log: e.log}
	source.Before = stepconfig.BeforeKRaft(s.broker.File)
	source.After, _ = draft.File.ResolveSome() // a secret that is out of reach shows when it is needed
	if source.Broker, err = s.broker.Identify(); err != nil {
		return nil, err
	}
	if source.Security, err = s.props(); err != nil {
		return nil, err
	}
	if s.broker.Cluster, err = source.Read(ctx); err == nil {
		return s.make()
	}
	if s.entersKRaft() || s.dump != "" {
		return nil, fmt.Errorf("%w\nWithout them a start in KRaft mode can lose data. Run this on the broker's host with its KAFKA_OPTS, "+
			"or give --command-config, or a fresh `migrator dump` as --dump", err)
	}
	// In ZooKeeper mode nothing is at stake but the registration, for which the gate after the restart waits.
	draft.Notes = append(draft.Notes, fmt.Sprintf("If this broker's key store or login is a dynamic setting, give --dump: %v.", err))
	return draft, nil
}

// make refuses what plan blocks, but nothing on the way back.
func (s *brokerStep) make() (*stepconfig.Result, error) {
	made, err := s.edit(s.broker)
	if err != nil || s.goesBack() {
		return made, err
	}
	waivers, err := s.waivers.read()
	if err != nil {
		return nil, err
	}
	p, _ := made.File.ResolveSome()
	id, _ := p.Int("node.id", -1, 0, math.MaxInt32)
	id, _ = p.Int("broker.id", id, 0, math.MaxInt32)
	return made, plan.Enforce(plan.Refusals(s.broker.To, s.name == "cutover", s.broker.Cluster, p, int32(id)), waivers)
}

// loginMayBeDynamic reports whether the mirror step copies a key store or a login that a dynamic setting may override.
func (s *brokerStep) loginMayBeDynamic() bool {
	if s.name != "mirror" {
		return false
	}
	protocol, _ := config.Protocol(s.broker.Controller.Props, s.broker.Controller.ListenerName)
	return protocol != "PLAINTEXT"
}

// unformat sees to the log directories of a broker that was added in dual-write, on which none starts in ZooKeeper mode.
func unformat(made *stepconfig.Result, write bool) error {
	p, _ := made.File.ResolveSome()
	convert, note := logdirs.Formatted, "%s was formatted for KRaft, and a ZooKeeper-mode broker does not start on it: run this step with --write on the broker's host, which converts its meta.properties."
	if write {
		convert, note = logdirs.ForZooKeeper, "%s/meta.properties is now version 0, which a ZooKeeper-mode broker needs."
	}
	dirs, err := convert(config.LogDirs(p))
	for _, dir := range dirs {
		made.Notes = append(made.Notes, fmt.Sprintf(note, dir))
	}
	return err
}
