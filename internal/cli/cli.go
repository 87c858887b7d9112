// Package cli is the command line of migrator: one file per command, each of
// which builds one result and prints it as text or JSON.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/plan"
)

// Exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
	exitFound  = 3
)

// errFound ends a command whose printed result shows differences or blockers.
var errFound = errors.New("differences or blockers found")

// verdictOf is how a command ends once it has printed its result: with err, or else with errFound if it found anything.
func verdictOf(err error, found bool) error {
	if err == nil && found {
		return errFound
	}
	return err
}

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// env is what every command shares.
type env struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	log            zerolog.Logger
	json           bool
	// clusters has the paths of --cluster, and cluster the file if there is exactly one.
	clusters []string
	cluster  *clusterfile.File
	// atEnd closes what the command has left open.
	atEnd []func()
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	e := &env{stdin: stdin, stdout: stdout, stderr: stderr}
	root, started := newRoot(e)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	for _, end := range e.atEnd {
		end()
	}
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFound):
		return exitFound
	case !*started || errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "error: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(stderr, "error: %v\n", err)
	if errors.As(err, new(plan.Blockers)) {
		return exitFound
	}
	return exitFailed
}

// newRoot also returns a flag that is set once the command line has been accepted.
func newRoot(e *env) (*cobra.Command, *bool) {
	var output, level string
	started := new(bool)
	root := &cobra.Command{
		Use:   "migrator",
		Short: "Move a live Apache Kafka cluster from ZooKeeper to KRaft",
		Long: "Move a live Apache Kafka cluster from ZooKeeper to KRaft.\n\n" +
			"Exit codes: 0 fine, 1 failed, 2 wrong usage, 3 differences or blockers found.",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			if err := e.configure(output, level); err != nil {
				return err
			}
			if err := e.readCluster(command, args); err != nil {
				*started = true // the file is wrong, and not the command line
				return err
			}
			err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
			*started = err == nil
			return err
		},
	}
	root.SetIn(e.stdin)
	root.SetOut(e.stdout)
	root.SetErr(e.stderr)
	root.PersistentFlags().StringVarP(&output, "output", "o", "text", "`format` of the result: text or json")
	root.PersistentFlags().StringVar(&level, "log-level", "info", "lowest `level` logged to stderr: debug, info, warn or error")
	root.PersistentFlags().StringArrayVar(&e.clusters, "cluster", nil, "the cluster `FILE` from migrator init, for what no flag says (default $"+clusterfile.Variable+")")
	addVersionFlag(root)
	root.AddCommand(
		newInit(e), newPlan(e), newRehearse(e), newRun(e), newCutover(e),
		newConfig(e), newCheckConfig(e), newCheckDirs(e), newServe(e), newRoll(e), newGate(e), newDrain(e),
		newTakeover(e), newRollback(e), newRepair(e), newHandover(e), newDecommission(e), newClean(e),
		newStatus(e), newMonitor(e), newVerify(e), newDump(e), newRestore(e), newVersion(e),
		newAgent(e), newRestartBroker(e), newLabHook(),
	)
	return root, started
}

// group completes a command that only has subcommands. A mistyped one is the error, and not its flags.
func group(command *cobra.Command, want string) *cobra.Command {
	command.Args, command.FParseErrWhitelist.UnknownFlags = cobra.ArbitraryArgs, true
	command.RunE = func(*cobra.Command, []string) error { return usagef("want %s", want) }
	return command
}

func (e *env) configure(output, level string) error {
	output = strings.ToLower(output)
	if output != "text" && output != "json" {
		return fmt.Errorf("--output %q: want text or json", output)
	}
	e.json = output == "json"
	threshold, err := zerolog.ParseLevel(strings.ToLower(level))
	if err != nil || level == "" {
		return fmt.Errorf("--log-level %q: want debug, info, warn or error", level)
	}
	out := zerolog.SyncWriter(e.stderr)
	if !e.json {
		out = zerolog.ConsoleWriter{Out: out, NoColor: true, TimeFormat: time.DateTime + ".000"}
	}
	e.log = zerolog.New(out).Level(threshold).With().Timestamp().Logger()
	return nil
}

func init() { zerolog.TimeFieldFormat = time.RFC3339Nano }

// narration is where progress goes. With JSON, stdout holds only the result.
func (e *env) narration() io.Writer {
	if e.json {
		return e.stderr
	}
	return e.stdout
}

func (e *env) say(line string) { fmt.Fprintln(e.narration(), line) }

// result is what a command prints: itself as JSON, or its text.
type result interface {
	WriteText(w io.Writer)
}

func (e *env) print(r result) error {
	if !e.json {
		out := bufio.NewWriter(e.stdout) // it keeps the first error for Flush
		r.WriteText(out)
		return out.Flush()
	}
	encoder := json.NewEncoder(e.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
