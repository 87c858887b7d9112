package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/nodeconfig"
	"kraftbridge/internal/privatefile"
	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
	"kraftbridge/internal/stepconfig"
)

func init() { commands = append(commands, newConfig) }

func newConfig(e *env) *cobra.Command {
	command := &cobra.Command{
		Use:   "config STEP",
		Short: "Make a broker's or controller's properties file for a step, from your own",
		Long: "Make a broker's or controller's properties file for a step, from your own.\n\n" +
			"The new file goes to stdout and holds the same secrets as the old. Comments, order and\n" +
			"line endings are kept. Repeating a step changes nothing.",
		Args: cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, _ []string) error {
			return usagef("want a step: controller, upgrade, mirror, kraft, stock, rollback, zookeeper or cutover")
		},
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}, // a mistyped step is the error, not its flags
	}
	command.AddCommand(
		newControllerStep(e),
		newBrokerStep(e, "upgrade", "An old broker's file for Kafka 3.9 binaries, on the old protocol", stepconfig.Upgrade),
		newBrokerStep(e, "mirror", "A broker's file with the migration flag on", stepconfig.Mirror),
		newBrokerStep(e, "kraft", "A broker's file for KRaft mode on the --to release", stepconfig.KRaft),
		newBrokerStep(e, "rollback", "A KRaft-mode broker's file back in ZooKeeper mode, with the flag on", stepconfig.Rollback),
		newBrokerStep(e, "zookeeper", "A broker's file with the migration flag off again", stepconfig.ZooKeeper),
		newBrokerStep(e, "cutover", "A ZooKeeper-mode broker's file straight to KRaft mode, for migrator cutover", stepconfig.Cutover),
		newStockStep(e),
	)
	return command
}

func newBrokerStep(e *env, name, short string, step func(stepconfig.Broker) (*stepconfig.Result, error)) *cobra.Command {
	var (
		to             targetFlag
		controllerFile string
		broker         stepconfig.Broker
	)
	command := newConfigStep(e, name, short, "the broker's", func(file *props.Document) (*stepconfig.Result, error) {
		broker.File, broker.To = file, to.release
		switch {
		case broker.ID < -1:
			return nil, usagef("--broker-id %d: want 0 or more", broker.ID)
		case name == "zookeeper", name == "upgrade":
			return step(broker)
		case controllerFile == "":
			return nil, usagef("--controller-config is required: give any bridge node's or controller's file")
		}
		document, err := props.Read(controllerFile)
		if err != nil {
			return nil, err
		}
		inspect := nodeconfig.Inspect
		if name == "cutover" {
			inspect = nodeconfig.InspectQuorum
		}
		var problems []error
		if broker.Controller, problems = inspect(document); len(problems) > 0 {
			return nil, errors.Join(problems...)
		}
		return step(broker)
	})
	to.add(command)
	if name == "upgrade" || name == "cutover" {
		command.Flags().Var(originFlag{&broker.From}, "from", "Kafka `RELEASE` that the broker runs now, such as 2.8")
	}
	command.Flags().StringVar(&controllerFile, "controller-config", "", "any bridge node's or controller's properties `FILE`")
	command.Flags().Int32Var(&broker.ID, "broker-id", -1, "the broker's `ID`, if it is generated and its meta.properties is not on this host")
	return command
}

func newControllerStep(e *env) *cobra.Command {
	var (
		to     targetFlag
		voters []string
		node   stepconfig.Node
	)
	command := newConfigStep(e, "controller", "A bridge node's file, or with --route cutover a stock controller's, from a broker's", "a ZooKeeper-mode broker's",
		func(file *props.Document) (_ *stepconfig.Result, err error) {
			if node.Voters, err = serverconfig.ParseVoters(voters); err != nil {
				return nil, usagef("--voters: %w", err)
			}
			node.To, node.ListenerName = to.release, strings.ToUpper(node.ListenerName)
			if err := node.Check(); err != nil {
				return nil, usageError{err}
			}
			return stepconfig.Controller(file, node)
		})
	to.add(command)
	(*cutoverFlag)(&node.Cutover).add(command)
	command.Flags().Int32Var(&node.ID, "node-id", 0, "this node's `ID`, which no broker may have")
	command.Flags().StringSliceVar(&voters, "voters", nil, "all 1, 3 or 5 nodes: `ID@HOST:PORT[,...]`")
	command.Flags().StringVar(&node.Dir, "dir", "", "this node's metadata `DIRECTORY`")
	command.Flags().StringVar(&node.ListenerName, "listener-name", "CONTROLLER", "`NAME` of the controller listener")
	for _, flag := range []string{"node-id", "voters", "dir"} {
		_ = command.MarkFlagRequired(flag) // fails only for a flag that does not exist
	}
	return command
}

func newStockStep(e *env) *cobra.Command {
	return newConfigStep(e, "stock", "A stock controller's file, from a bridge node's", "the bridge node's",
		func(file *props.Document) (*stepconfig.Result, error) {
			if p := file.Unresolved(); p.String("process.roles", "") != "controller" {
				return nil, p.Errorf("process.roles", "is not controller: give a bridge node's file")
			}
			return &stepconfig.Result{File: nodeconfig.Stock(file)}, nil
		})
}

// newConfigStep adds what all steps share: the file to read, and what to do with the new one.
func newConfigStep(e *env, name, short, whose string, step func(*props.Document) (*stepconfig.Result, error)) *cobra.Command {
	var (
		path string
		diff bool
		out  = configResult{Step: name}
	)
	command := &cobra.Command{
		Use:   name + " --file FILE",
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			before, err := props.Read(path)
			if err != nil {
				return err
			}
			made, err := step(before)
			if err != nil {
				return err
			}
			if name == "controller" {
				before = props.New(path) // a new file, not an edit of the broker's
			}
			out.Diff, out.Notes = stepconfig.Compare(before, made.File), append([]string{}, made.Notes...)
			return out.deliver(e, made.File, diff)
		},
	}
	command.Flags().StringVar(&path, "file", "", whose+" properties `FILE`")
	command.Flags().BoolVar(&diff, "diff", false, "print only the keys to set and remove, with secrets masked")
	command.Flags().StringVar(&out.Written, "write", "", "write the new file to `FILE`, with mode 0600, and print the diff; it may be the --file")
	_ = command.MarkFlagRequired("file")
	return command
}

type configResult struct {
	Step string `json:"step"`
	stepconfig.Diff
	Notes      []string `json:"notes"`
	Written    string   `json:"written,omitempty"`
	Properties string   `json:"properties,omitempty"`
}

func (r configResult) deliver(e *env, file *props.Document, diffOnly bool) error {
	if !e.json {
		for _, note := range r.Notes {
			e.log.Warn().Msg(note)
		}
	}
	switch {
	case r.Written != "":
		if err := privatefile.Write(r.Written, file.Bytes()); err != nil {
			return err
		}
	case diffOnly:
	case e.json:
		r.Properties = file.ASCII()
	default:
		_, err := e.stdout.Write(file.Bytes()) // a file cut short must not pass for a whole one
		return err
	}
	return e.print(r)
}

func (r configResult) WriteText(w io.Writer) {
	for _, setting := range r.Set {
		fmt.Fprintf(w, "set     %s\n", props.Format(setting.Key, setting.Value))
	}
	for _, key := range r.Remove {
		fmt.Fprintf(w, "remove  %s\n", strings.TrimSuffix(props.Format(key, ""), "="))
	}
	if len(r.Set)+len(r.Remove) == 0 {
		fmt.Fprintln(w, "no setting changes")
	}
	if r.Written != "" {
		fmt.Fprintf(w, "wrote   %s\n", r.Written)
	}
}
