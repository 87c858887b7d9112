package cli

import (
	"context"

	"github.com/spf13/cobra"

	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/stepconfig"
)

// envFlags name a broker's env file, in place of its properties file.
type envFlags struct{ path, image, syntax string }

func (f *envFlags) add(command *cobra.Command) {
	command.Flags().StringVar(&f.path, "env-file", "", "the broker's env `FILE`, in place of --file")
	command.Flags().StringVar(&f.image, "image", "", "the `KIND` of image that reads the --env-file: apache, confluent or bitnami (default: by the variables' names)")
	command.Flags().StringVar(&f.syntax, "env-syntax", "", "the `READER` of the --env-file: compose or docker (default: by the file's quoting)")
}

func (f *envFlags) read() (_ *stepconfig.EnvFile, err error) {
	var convention image.Convention
	if f.image != "" {
		if convention, err = image.Parse(f.image); err != nil {
			return nil, usagef("--image: %w", err)
		}
	}
	syntax := image.Syntax(f.syntax)
	if syntax != "" && syntax != image.Compose && syntax != image.Docker {
		return nil, usagef("--env-syntax %q: want compose or docker", f.syntax)
	}
	return stepconfig.ReadEnvFile(f.path, convention, syntax)
}

// onEnvFile takes the step. It leaves the log directories alone: their paths are the container's.
func (s *brokerStep) onEnvFile(ctx context.Context, e *env, before *stepconfig.EnvFile) (*stepOutput, error) {
	if err := before.Check(s.step, s.broker); err != nil {
		return nil, err
	}
	made, err := s.run(ctx, e)
	if err != nil {
		return nil, err
	}
	// Before KRaft mode no image uses the file's cluster id, so it may be any.
	clusterID := before.Image.ClusterID(before.File.Env())
	if s.step.EntersKRaft && (!before.InKRaftMode() || clusterID == "") {
		security, err := s.props()
		if err != nil {
			return nil, err
		}
		if clusterID, err = survey.ClusterID(ctx, s.dump, stepconfig.BeforeKRaft(before.Document).With(security), e.log); err != nil {
			return nil, err
		}
	}
	after, err := before.Apply(made, clusterID)
	if err != nil {
		return nil, err
	}
	return &stepOutput{env: after, diff: after.Diff(before), notes: made.Notes}, nil
}
