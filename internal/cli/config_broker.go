package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

// brokerStep is a step of "config" that edits a broker's file.
type brokerStep struct {
	connection
	step stepconfig.Step

	broker               stepconfig.Broker
	waivers              waiverFlags
	controllerFile, dump string
}

func newBrokerStep(e *env, step stepconfig.Step) *cobra.Command {
	s := &brokerStep{step: step}
	command := newConfigStep(e, step.Name, step.Summary, "the broker's", func(command *cobra.Command, in stepInput) (*stepOutput, error) {
		s.broker.File = in.file
		if err := s.readController(command.Flags().Changed("to")); err != nil {
			return nil, err
		}
		if in.env != nil {
			return s.onEnvFile(command.Context(), e, in.env)
		}
		made, err := s.run(command.Context(), e)
		dryRun, _ := command.Flags().GetBool("dry-run")
		write := command.Flags().Changed("write") && !dryRun
		if err == nil && step.Back {
			err = made.Unformat(write)
		}
		if err == nil && write && (s.apache || s.broker.Controller != nil && s.broker.Controller.Apache) {
			err = made.ForgetQuorum()
		}
		return outputOf(made, err)
	})
	addTarget(command, &s.broker.To)
	s.waivers.add(command)
	s.addCommandConfig(command)
	flags := command.Flags()
	if !step.Cutover && !step.UsesFrom {
		addApache(command, &s.apache)
	}
	if step.Back && step.Quorum != nil {
		s.broker.Level, _ = metadata.ParseLevel(os.Getenv(stepconfig.LevelVariable)) // only a roll tells it
		addLevel(command, &s.broker.Level, "the cluster's metadata `VERSION`, for a file that was put in KRaft mode by hand (default $"+stepconfig.LevelVariable+")")
	}
	if step.UsesFrom {
		flags.Var(versionFlag(&s.broker.From, "release", release.ParseOrigin), "from", "Kafka `RELEASE` that the broker runs now, such as 2.8")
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
	if s.apache {
		nodeconfig.ForApache(document)
	}
	return s.step.Join(&s.broker, document, targetGiven)
}

func (s *brokerStep) run(ctx context.Context, e *env) (_ *stepconfig.Result, err error) {
	source := survey.Dynamic{Dump: s.dump, Log: e.log}
	var waivers []plan.Waiver
	if !s.step.Back {
		if waivers, err = s.waivers.read(); err != nil {
			return nil, err
		}
		if source.Security, err = s.props(); err != nil {
			return nil, err
		}
	}
	return source.MakeBroker(ctx, s.step, &s.broker, waivers)
}
