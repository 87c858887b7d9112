package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/ops/cutover"
)

const (
	defaultCutoverWait = 5 * time.Minute
	// A look at a cluster that is starting should fail soon and be taken again.
	cutoverRetryTimeout = 3 * time.Second
	cutoverMetadataAge  = 100 * time.Millisecond
)

// cutoverStep is one subcommand: its flags, and what they have opened.
type cutoverStep struct {
	connection
	secretFile secretFile
	waivers    waiverFlags

	e       *env
	command *cobra.Command
	job     cutover.Job
	files   []string
	wait    time.Duration

	nodes  []cutover.Node
	client *kgo.Client
}

func newCutover(e *env) *cobra.Command {
	command := group(&cobra.Command{
		Use:   "cutover STEP",
		Short: "Move a stopped cluster, of Kafka 2 or 3, to Kafka 4 in KRaft mode",
		Long: `Move a stopped cluster, of Kafka 2 or 3, to Kafka 4 in KRaft mode.

  1. record    once, with the clients stopped; then stop every broker
  2. inspect   on each broker
  3. build     once, with all reports
  4. prepare   on each broker and controller; then start them on Kafka 4
  5. verify    once; then let the clients in

The steps pass files in --dir, which you copy between hosts. ZooKeeper must run until the
last prepare, and is only read. Each step can be repeated, also after it was killed.
A broker that starts in KRaft mode unprepared sets its logs aside and starts empty.

Exit codes: 0 done, 1 failed, 3 refused with nothing changed, or the final check failed.`,
	}, "a step: record, inspect, build, prepare, verify, undo or all")
	type step = cutoverStep
	add := func(name, short string, run func(context.Context, *step) (*cutover.Result, error)) *step {
		s := &step{e: e, command: &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}}
		s.command.RunE = func(command *cobra.Command, _ []string) error { return s.execute(command.Context(), run) }
		s.command.Flags().BoolVar(&s.job.DryRun, "dry-run", false, "make every check and change nothing")
		command.AddCommand(s.command)
		return s
	}
	add("record", "Note the running cluster's offsets and settings, for the final check", func(ctx context.Context, s *step) (*cutover.Result, error) {
		return s.job.Record(ctx, s.client)
	}).withDir().withTarget().withBrokers(true)
	add("inspect", "Report what a stopped broker's log directories hold", func(ctx context.Context, s *step) (*cutover.Result, error) {
		return s.job.Inspect(ctx, s.nodes)
	}).withDir().withTarget().withZooKeeper().withFiles("a broker's")
	add("build", "Make the controllers' metadata from ZooKeeper and every broker's report", func(ctx context.Context, s *step) (*cutover.Result, error) {
		return s.job.Build(ctx)
	}).withDir().withTarget().withZooKeeper().withBuild()
	add("prepare", "Make a broker's or controller's directories fit to start on the build", func(ctx context.Context, s *step) (*cutover.Result, error) {
		return s.job.Prepare(ctx, s.nodes)
	}).withDir().withBuildsTarget().withZooKeeper().withFiles("the KRaft-mode broker's or controller's")
	add("verify", "Compare the running cluster's offsets and settings with those before the stop", func(ctx context.Context, s *step) (*cutover.Result, error) {
		return s.job.Verify(ctx, s.client, s.wait)
	}).withDir().withBuildsTarget().withBrokers(true).withWait()
	add("undo", "Take back what prepare wrote, until the first start in KRaft mode", func(ctx context.Context, s *step) (*cutover.Result, error) {
		return s.job.Undo(ctx, s.nodes)
	}).withFiles("a broker's or controller's")
	add("all", "Inspect, build and prepare local directories; with --bootstrap-server, then await the start and verify", cutoverAll).
		withDir().withTarget().withZooKeeper().withFiles("every broker's and controller's").withBuild().withBrokers(false).withWait()
	return command
}

func cutoverAll(ctx context.Context, s *cutoverStep) (*cutover.Result, error) {
	prepared, err := s.job.All(ctx, s.nodes)
	if err != nil || prepared.Failed() || s.job.DryRun || s.client == nil {
		return prepared, err
	}
	s.e.log.Info().Stringer("wait", s.wait).Msg("the directories are prepared: start the controllers and brokers now")
	verified, err := s.job.Verify(ctx, s.client, s.wait)
	if err != nil {
		return nil, errors.Join(errors.New("the directories are prepared, and cutover verify remains to be run"), err)
	}
	verified.Notes, verified.Done = slices.Concat(prepared.Notes, verified.Notes), slices.Concat(prepared.Done, verified.Done)
	return verified, nil
}

func (s *cutoverStep) withDir() *cutoverStep {
	s.command.Flags().StringVar(&s.job.Dir, "dir", "", "`DIRECTORY` of the files that pass from step to step")
	_ = s.command.MarkFlagRequired("dir") // fails only for a flag that does not exist
	return s
}

func (s *cutoverStep) withTarget() *cutoverStep {
	addTarget(s.command, &s.job.To)
	s.waivers.add(s.command)
	return s
}

func (s *cutoverStep) withBuildsTarget() *cutoverStep {
	addOptionalTarget(s.command, &s.job.To, "the build's target")
	s.waivers.add(s.command)
	return s
}

func (s *cutoverStep) withFiles(whose string) *cutoverStep {
	s.command.Flags().StringArrayVar(&s.files, "file", nil, whose+" properties `FILE`; may be repeated")
	_ = s.command.MarkFlagRequired("file")
	return s
}

func (s *cutoverStep) withZooKeeper() *cutoverStep {
	s.addZooKeeper(s.command, true)
	return s
}

func (s *cutoverStep) withBrokers(required bool) *cutoverStep {
	s.addBootstrapServer(s.command, required)
	return s
}

func (s *cutoverStep) withBuild() *cutoverStep {
	s.secretFile.add(s.command)
	flags := s.command.Flags()
	flags.BoolVar(&s.job.WithoutRecord, "without-record", false, "go on without cutover record, and so without a check of committed offsets")
	flags.BoolVar(&s.job.Recover, "recover", false, "after a failed verify, bring back the logs that unprepared brokers set aside")
	return s
}

func (s *cutoverStep) withWait() {
	s.command.Flags().DurationVar(&s.wait, "wait", defaultCutoverWait, "how long to wait for leaders and full ISRs")
}

func (s *cutoverStep) execute(ctx context.Context, run func(context.Context, *cutoverStep) (*cutover.Result, error)) error {
	if err := s.readFiles(); err != nil {
		return err
	}
	if s.command.Flags().Changed("zookeeper") {
		session, err := s.connectZooKeeper(ctx, s.e.log)
		if err != nil {
			return err
		}
		defer session.Close()
		s.job.ZooKeeper = session
	}
	if len(s.servers) > 0 {
		dialer, err := s.dialer()
		if err != nil {
			return err
		}
		s.client, err = kgo.NewClient(append(dialer.KgoOptions(), kgo.SeedBrokers(s.servers...),
			kgo.RetryTimeout(cutoverRetryTimeout), kgo.MetadataMinAge(cutoverMetadataAge))...)
		if err != nil {
			return err
		}
		defer s.client.Close()
	}
	result, err := run(ctx, s)
	if err != nil {
		return err
	}
	return verdictOf(s.e.print(result), result.Failed())
}

func (s *cutoverStep) readFiles() error {
	switch {
	case s.command.Flags().Changed("dir") && s.job.Dir == "":
		return usagef("--dir: name a directory")
	case s.wait < 0:
		return usagef("--wait %s: want a duration of zero or more, such as 10m", s.wait)
	}
	p, err := s.props()
	if err != nil {
		return err
	}
	if s.job.Waivers, err = s.waivers.read(); err != nil {
		return err
	}
	if s.job.Secrets, err = s.secretFile.secrets(p); err != nil {
		return err
	}
	for _, file := range s.files {
		node, err := cutover.ReadNode(file)
		if err != nil {
			return err
		}
		s.nodes, s.job.Secrets = append(s.nodes, node), append(s.job.Secrets, node.Secrets...)
	}
	return nil
}
