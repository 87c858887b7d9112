package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/plan"
)

type initFlags struct {
	connection
	to                              release.Release
	driver, write, image, nodeImage string
	hosts, settings                 []string
}

func newInit(e *env) *cobra.Command {
	var f initFlags
	var keys strings.Builder
	table := tabwriter.NewWriter(&keys, 0, 0, 2, ' ', 0)
	for _, key := range clusterfile.Keys {
		fmt.Fprintf(table, "  %s\t%s\n", key.Name, key.Meaning)
	}
	table.Flush()
	command := &cobra.Command{
		Use:   "init --bootstrap-server HOST:PORT --driver DRIVER --write FILE",
		Short: "Ask a running cluster what it is, and write its cluster file",
		Long: `Ask a running cluster what it is, and write its cluster file.

It finds ZooKeeper, the brokers, and through the driver each one's unit, service
or pod, and proposes the nodes. It changes nothing, and copies no secret.
It exits 3 if the file lacks something, which it names there and here.

Every command takes the file as --cluster, or in KRAFTBRIDGE_CLUSTER; a flag
overrides it. Its paths are relative to its own directory. Its keys:
` + strings.TrimSuffix(keys.String(), "\n"),
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if flag := command.Flags().Lookup("controller"); flag.Changed {
				f.settings = append(f.settings, "controller="+flag.Value.String())
			}
			given, err := f.given()
			if err != nil {
				return err
			}
			if _, err := os.Lstat(f.write); err == nil {
				return usagef("--write: %s exists, and a migration may depend on it: remove it, or choose another name", f.write)
			}
			draft, err := driver.Discover(command.Context(), f.write, given, f.hosts, e.log)
			if err != nil {
				return err
			}
			err = errors.Join(statefile.Write(f.write, draft.File.Bytes()), e.print(initResult{f.write, draft.File.Unresolved().String("cluster.id", ""), draft.Summary, draft.Missing}))
			return verdictOf(err, len(draft.Missing) > 0)
		},
	}
	f.addBootstrapServer(command, true)
	addTarget(command, &f.to)
	addApache(command, &f.apache)
	flags := command.Flags()
	flags.StringVar(&f.driver, "driver", clusterfile.Hook, "the `DRIVER` that restarts servers: "+strings.Join(clusterfile.Drivers, ", "))
	flags.StringVar(&f.write, "write", "", "the cluster `FILE`, which must be new")
	flags.StringSliceVar(&f.hosts, "controllers", nil, "the nodes' `HOSTS`; without it three brokers' hosts, or new services or pods")
	flags.StringVar(&f.image, "image", "", "for compose and kubernetes: the brokers' `IMAGE` in the target release")
	flags.StringVar(&f.nodeImage, "node-image", "", "for kubernetes: that `IMAGE` with migrator on top")
	flags.StringArrayVar(&f.settings, "set", nil, "give any key of the file: `KEY=VALUE`; may be repeated")
	_ = command.MarkFlagRequired("write") // the flag exists
	return command
}

// given returns the keys that the command line sets.
func (f *initFlags) given() (map[string]string, error) {
	if f.driver = strings.ToLower(f.driver); !slices.Contains(clusterfile.Drivers, f.driver) {
		return nil, usagef("--driver %.40q: want one of %s", f.driver, strings.Join(clusterfile.Drivers, ", "))
	}
	settings := []string{"driver=" + f.driver, "to=" + f.to.String(), "bootstrap.servers=" + f.servers.String()}
	for key, value := range map[string]string{f.driver + ".image": f.image, f.driver + ".node.image": f.nodeImage} {
		if _, known := clusterfile.Find(key); value != "" && (!known || f.driver == clusterfile.SSH) {
			return nil, usagef("driver %s has no use for %s", f.driver, value)
		} else if value != "" {
			settings = append(settings, key+"="+value)
		}
	}
	if f.commandConfig != "" {
		path, err := filepath.Abs(f.commandConfig)
		if settings = append(settings, "command.config="+path); err != nil {
			return nil, err
		}
	}
	given := map[string]string{}
	for _, setting := range append(settings, f.settings...) {
		key, value, ok := strings.Cut(setting, "=")
		if _, known := clusterfile.Find(key); !ok || !known {
			return nil, usagef("--set %s: want KEY=VALUE, with a key of the cluster file", props.Format(key, "..."))
		}
		given[key] = value
	}
	return given, nil
}

type initResult struct {
	Written   string            `json:"written"`
	ClusterID string            `json:"cluster_id"`
	Summary   string            `json:"summary"`
	Missing   []problem.Problem `json:"missing"`
}

func (r initResult) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Cluster %s: %s.\nWrote %s.\n", text.Line(r.ClusterID), text.Line(r.Summary), r.Written)
	if len(r.Missing) > 0 {
		fmt.Fprintln(w, "It lacks these, each marked TO DO:")
		writeProblemList(w, r.Missing)
	}
	fmt.Fprintf(w, "Read it, and then run: migrator plan --cluster %s\n", plan.Quote(r.Written))
}
