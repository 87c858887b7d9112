package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/stepconfig"
)

// brokerStep is a step of "config" that edits a broker's file.
type brokerStep struct {
	connection
	step stepconfig.Step

	broker               stepconfig.Broker
	to                   targetFlag
	waivers              waiverFlags
	controllerFile, dump string
}

func newBrokerStep(e *env, step stepconfig.Step) *cobra.Command {
	s := &brokerStep{step: step}
	command := newConfigStep(e, step.Name, step.Summary, "the broker's", func(command *cobra.Command, in stepInput) (*stepOutput, error) {
		s.broker.File, s.broker.To = in.file, s.to.release
		if err := s.readController(command.Flags().Changed("to")); err != nil {
			return nil, err
		}
		if in.env != nil {
			return s.onEnvFile(command.Context(), e, in.env)
		}
		made, err := s.run(command.Context(), e)
		if err != nil || !step.Back {
			return outputOf(made, err)
		}
		dryRun, _ := command.Flags().GetBool("dry-run")
		return outputOf(made, made.Unformat(command.Flags().Changed("write") && !dryRun))
	})
	s.to.add(command)
	s.waivers.add(command)
	s.addCommandConfig(command)
	flags := command.Flags()
	if step.UsesFrom {
		flags.Var(originFlag{&s.broker.From}, "from", "Kafka `RELEASE` that the broker runs now, such as 2.8")
	}
	if step.UsesCluster {
		flags.StringVar(&s.dump, "dump", "", "read the cluster's dynamic settings from this `FILE`, made by migrator dump")
	}
	flags.StringVar(&s.controllerFile, "controller-config", "", "any bridge node's or controller's properties `FILE`")
	flags.Int32Var(&s.broker.ID, "broker-id", -1, "the broker's `ID`, if it is generated and its meta.properties is not on this host")
	return command
}

func (s *brokerStep) readController(targetGiven bool) error {
	switch {
	case s.broker.ID < -1:
		return usagef("--broker-id %d: want 0 or more", s.broker.ID)
	case s.step.Quorum == nil:
		return nil
	case s.controllerFile == "":
		return usagef("--controller-config is required: give any bridge node's or controller's file")
	}
	document, err := props.Read(s.controllerFile)
	if err != nil {
		return err
	}
	return s.step.Join(&s.broker, document, targetGiven)
}

// run edits the file once without the cluster, so that a mistake in it shows before anything is asked.
func (s *brokerStep) run(ctx context.Context, e *env) (*stepconfig.Result, error) {
	if s.step.Back {
		return s.step.Make(s.broker)
	}
	waivers, err := s.waivers.read()
	if err != nil {
		return nil, err
	}
	draft, err := plan.MakeBroker(s.step, s.broker, waivers)
	if err != nil || !s.step.NeedsCluster(s.broker) {
		return draft, err
	}
	source := survey.Dynamic{Controller: s.broker.Controller, Dump: s.dump, Cutover: s.step.Cutover, Log: e.log}
	source.Before = stepconfig.BeforeKRaft(s.broker.File)
	source.After = draft.File.Settings() // a secret that is out of reach shows when it is needed
	if source.Broker, err = s.broker.Identify(); err != nil {
		return nil, err
	}
	if source.Security, err = s.props(); err != nil {
		return nil, err
	}
	if s.broker.Cluster, err = source.Read(ctx); err == nil {
		return plan.MakeBroker(s.step, s.broker, waivers)
	}
	if s.step.EntersKRaft || s.dump != "" {
		return nil, fmt.Errorf("%w\nWithout them a start in KRaft mode can lose data. Run this on the broker's host with its KAFKA_OPTS, "+
			"or give --command-config, or a fresh `migrator dump` as --dump", err)
	}
	// In ZooKeeper mode nothing is at stake but the registration, for which the gate after the restart waits.
	draft.Notes = append(draft.Notes, fmt.Sprintf("If this broker's key store or login is a dynamic setting, give --dump: %v.", err))
	return draft, nil
}
