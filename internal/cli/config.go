package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
)

func newConfig(e *env) *cobra.Command {
	command := group(&cobra.Command{
		Use:   "config STEP",
		Short: "Make a broker's or controller's properties file for a step, from your own",
		Long: "Make a broker's or controller's properties file for a step, from your own.\n\n" +
			"The new file goes to stdout and holds the same secrets as the old. Comments, order and\n" +
			"line endings are kept. Repeating a step changes nothing. With --env-file, a broker's step\n" +
			"edits a container's variables instead.\n\n" +
			"The steps kraft and cutover read the cluster's dynamic settings and put their values in the file.",
	}, "a step: controller, upgrade, mirror, kraft, stock, rollback, zookeeper or cutover")
	command.AddCommand(newControllerStep(e))
	for _, step := range stepconfig.Steps {
		command.AddCommand(newBrokerStep(e, step))
	}
	command.AddCommand(newConfigStep(e, "stock", "A stock controller's file, from a bridge node's or a migration controller's", "that",
		func(_ *cobra.Command, in stepInput) (*stepOutput, error) {
			return outputOf(stepconfig.Stock(in.file))
		}))
	return command
}

func newControllerStep(e *env) *cobra.Command {
	var (
		voters  []string
		node    stepconfig.Node
		waivers waiverFlags
	)
	command := newConfigStep(e, "controller", "The file of a bridge node, of Apache's migration controller or of a cutover's controller, from a broker's", "a ZooKeeper-mode broker's",
		func(_ *cobra.Command, in stepInput) (_ *stepOutput, err error) {
			if node.Voters, err = config.ParseVoters(voters); err != nil {
				return nil, usagef("--voters: %w", err)
			}
			node.ListenerName = strings.ToUpper(node.ListenerName)
			if err := node.Check(); err != nil {
				return nil, usageError{err}
			}
			waived, err := waivers.read()
			if err == nil {
				err = plan.Enforce(plan.Defects(node.To, nil), waived)
			}
			if err == nil && in.env != nil {
				in.file, err = in.env.ForController()
			}
			if err != nil {
				return nil, err
			}
			return outputOf(plan.MakeController(in.file, node, waived))
		})
	waivers.add(command)
	addTarget(command, &node.To)
	addRoute(command, &node.Cutover)
	addApache(command, &node.Apache)
	addLevel(command, &node.Level, "for Apache's controller: the brokers' protocol `VERSION`, if their file does not name it")
	command.Flags().Int32Var(&node.ID, "node-id", 0, "this node's `ID`, which no broker may have")
	command.Flags().StringSliceVar(&voters, "voters", nil, "all 1, 3 or 5 nodes: `ID@HOST:PORT[,...]`")
	command.Flags().StringVar(&node.Dir, "dir", "", "this node's metadata `DIRECTORY`")
	command.Flags().StringVar(&node.ListenerName, "listener-name", "CONTROLLER", "`NAME` of the controller listener")
	for _, flag := range []string{"node-id", "voters", "dir"} {
		_ = command.MarkFlagRequired(flag) // fails only for a flag that does not exist
	}
	return command
}

// configInputs are the flags whose files a step only reads. --file is not among them, since a step may edit it.
var configInputs = []string{"controller-config", "dump", "command-config", "waivers"}

// newConfigStep adds what all steps share: the file to read, and what to do with the new one.
func newConfigStep(e *env, name, short, whose string, step func(*cobra.Command, stepInput) (*stepOutput, error)) *cobra.Command {
	var f configFlags
	command := &cobra.Command{
		Use:   name + " --file FILE",
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			for _, input := range configInputs {
				if flag := command.Flags().Lookup(input); flag != nil && f.write != "" && flag.Changed && sameFile(f.write, flag.Value.String()) {
					return usagef("--write would overwrite %s, which is the --%s: choose another name", f.write, input)
				}
			}
			if name == "controller" && f.write != "" && f.env.path != "" && sameFile(f.write, f.env.path) {
				return usagef("--write would replace the env file %s with a properties file: choose another name", f.write)
			}
			before, err := f.read()
			if err != nil {
				return err
			}
			made, err := step(command, before)
			if err != nil {
				return err
			}
			return f.deliver(e, made, configResult{Step: name, Diff: made.diff, Notes: append([]string{}, made.notes...)})
		},
	}
	command.Flags().StringVar(&f.file, "file", "", whose+" properties `FILE`")
	command.Flags().BoolVar(&f.diff, "diff", false, "print only the keys to set and remove, with secrets masked")
	command.Flags().StringVar(&f.write, "write", "", "write the new file to `FILE`, which keeps its owner, group and mode, and print the diff; it may be the --file")
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "make every check of --write, and print the diff, but write nothing")
	if name == "stock" { // a node has no env file
		_ = command.MarkFlagRequired("file")
	} else {
		f.env.add(command)
	}
	return command
}

type configFlags struct {
	file, write  string
	diff, dryRun bool
	env          envFlags
}

// stepInput is a properties file, or an env file and the settings that it gives.
type stepInput struct {
	file *props.Document
	env  *stepconfig.EnvFile
}

// stepOutput has either file or env.
type stepOutput struct {
	file  *props.Document
	env   *stepconfig.EnvFile
	diff  stepconfig.Diff
	notes []string
}

func outputOf(r *stepconfig.Result, err error) (*stepOutput, error) {
	if err != nil {
		return nil, err
	}
	return &stepOutput{file: r.File, diff: r.Diff(), notes: r.Notes}, nil
}

func (o *stepOutput) bytes() []byte {
	if o.env != nil {
		return o.env.File.Bytes()
	}
	return o.file.Bytes()
}

func (f configFlags) read() (in stepInput, err error) {
	switch {
	case (f.file == "") == (f.env.path == ""):
		return in, usagef("either --file or --env-file is required")
	case f.file != "" && f.env != envFlags{}:
		return in, usagef("--image and --env-syntax describe an --env-file: leave them out with --file")
	case f.file != "":
		in.file, err = props.Read(f.file)
	default:
		if in.env, err = f.env.read(); err == nil {
			in.file = in.env.Document
		}
	}
	return in, err
}

type configResult struct {
	Step string `json:"step"`
	stepconfig.Diff
	Notes      []string `json:"notes"`
	Written    string   `json:"written,omitempty"`
	Properties string   `json:"properties,omitempty"`
	Env        string   `json:"env,omitempty"`
}

func (f configFlags) deliver(e *env, made *stepOutput, r configResult) error {
	if f.write != "" {
		if err := f.save(made, &r); err != nil {
			return err
		}
	}
	if !e.json {
		for _, note := range r.Notes {
			e.log.Warn().Msg(note)
		}
	}
	switch {
	case f.write != "" || f.diff || f.dryRun:
	case e.json && made.env != nil:
		r.Env = string(made.bytes())
	case e.json:
		r.Properties = made.file.ASCII()
	default:
		_, err := e.stdout.Write(made.bytes()) // a file cut short must not pass for a whole one
		return err
	}
	return e.print(r)
}

func (f configFlags) save(made *stepOutput, r *configResult) (err error) {
	var (
		access statefile.Access
		note   string
	)
	if made.env != nil {
		access, err = made.env.AccessFor(f.write)
	} else {
		access, note, err = stepconfig.AccessFor(f.write, cmp.Or(f.file, f.env.path), made.file)
	}
	if err != nil || f.dryRun {
		return err
	}
	if r.Written = f.write; note != "" {
		r.Notes = append(r.Notes, note)
	}
	return access.Write(f.write, made.bytes())
}

func (r configResult) WriteText(w io.Writer) {
	for _, line := range r.Lines() {
		fmt.Fprintln(w, line)
	}
	if len(r.Set)+len(r.Remove) == 0 {
		fmt.Fprintln(w, "no setting changes")
	}
	if r.Written != "" {
		fmt.Fprintf(w, "wrote   %s\n", r.Written)
	}
}
