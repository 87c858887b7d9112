package cli

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/run"
)

// apart are the commands that take nothing from a cluster file. restore writes to a ZooKeeper that must be named.
var apart = []string{"init", "serve", "rehearse", "restore", "version", "agent", "completion", "help"}

// clusterPaths returns those of --cluster, or else the one of the environment.
func (e *env) clusterPaths() []string {
	if path := os.Getenv(clusterfile.Variable); len(e.clusters) == 0 && path != "" {
		return []string{path}
	}
	return e.clusters
}

// readCluster gives the flags that the command line leaves out their values from the cluster file, if there is one.
func (e *env) readCluster(command *cobra.Command, args []string) (err error) {
	words := strings.Fields(command.CommandPath())
	paths, name := e.clusterPaths(), words[min(1, len(words)-1)]
	switch {
	case name == "run" && command.Flags().Changed("file"):
		path, _ := command.Flags().GetString("file")
		paths = []string{path}
	case name == "status" && len(e.clusters)+len(args) > 0:
		if paths = slices.Concat(e.clusters, args); len(paths) > 1 {
			e.clusters = paths
			return nil
		}
	}
	switch {
	case len(paths) == 0 || slices.Contains(apart, name):
		return nil
	case len(paths) > 1:
		return usagef("--cluster is given %d times: only status takes several", len(paths))
	}
	if e.cluster, err = clusterfile.Load(paths[0]); err != nil {
		return err
	}
	if flag := command.Flags().Lookup("controller"); flag != nil && flag.Changed && e.cluster.Driven() && e.cluster.Apache != (flag.Value.String() == api.Apache) {
		return usagef("--controller %s: a driver installs what %s says, so set controller=%[1]s there, or run init again", flag.Value, paths[0])
	} else if flag != nil && flag.Changed {
		e.cluster.Apache = flag.Value.String() == api.Apache
	}
	driver.Resolve(e.cluster)
	for flag, values := range flagValues(e.cluster, name, command.Flags().Changed) {
		route := command.Flags().Lookup("route")
		if command.Flags().Lookup(flag) == nil || command.Flags().Changed(flag) || flag == "controller" && route != nil && route.Value.String() == "cutover" {
			continue
		}
		for _, value := range slices.DeleteFunc(values, func(value string) bool { return value == "" }) {
			err = errors.Join(err, command.Flags().Set(flag, value))
		}
	}
	return errors.Join(err, e.readLogins(command, name, args))
}

// flagValues has what the file says for each flag of a command. given tells of a flag whether the command line has it.
func flagValues(f *clusterfile.File, command string, given func(flag string) bool) map[string][]string {
	values := map[string][]string{"to": {f.To.String()}, "waivers": {f.Waivers}, "bootstrap-controller": f.Controllers}
	if f.Apache {
		values["controller"] = []string{api.Apache}
	}
	if command == "plan" && given("dump") {
		return values
	}
	if command == "rollback" && !given("force") {
		if f.Apache {
			values["zookeeper"] = []string{f.ZooKeeper}
		}
		return values
	}
	values["zookeeper"], values["bootstrap-server"] = []string{f.ZooKeeper}, f.Servers
	switch command {
	case "plan":
		values["broker-config"], values["controller-config"] = f.BrokerConfigs, []string{f.ControllerConfig}
	case "roll", "gate":
		values["exempt"], values["state-dir"] = f.Exempt, []string{f.StateDir}
		values["settle"], values["timeout"] = []string{f.Settle.String()}, []string{f.Timeout.String()}
		if f.ByRack {
			values["by"] = []string{"rack"}
		}
	case "decommission":
		values["archive"], values["ignore-clients"] = []string{run.ArchivePath(f)}, []string{strconv.FormatBool(f.IgnoreClients)}
	}
	return values
}

// readLogins gives a command that asks no broker the controllers' keys. config and clean use the server's own.
func (e *env) readLogins(command *cobra.Command, name string, args []string) error {
	flags := command.Flags()
	if name == "config" || name == "clean" || flags.Lookup("command-config") == nil {
		return nil
	}
	logins, err := e.cluster.Logins()
	if err != nil {
		return err
	}
	own := flags.Lookup("command-config").Value.(keysFlag)
	if own.clusterID = e.cluster.ClusterID; !flags.Changed("command-config") {
		own.commandConfig, own.loaded = e.cluster.CommandConfig, logins.Controllers
		if flags.Changed("bootstrap-server") || slices.ContainsFunc(args, func(view string) bool { return strings.HasPrefix(view, "broker://") }) {
			own.loaded = logins.Brokers
		}
	}
	if flag := flags.Lookup("controller-command-config"); flag != nil {
		quorum := flag.Value.(keysFlag)
		if quorum.clusterID = e.cluster.ClusterID; !flag.Changed {
			quorum.loaded = logins.Controllers
		}
	}
	return nil
}

// keysFlag names a connection's file of security keys.
type keysFlag struct{ *connection }

func (f keysFlag) String() string { return f.commandConfig }
func (f keysFlag) Type() string   { return "string" }

func (f keysFlag) Set(path string) error {
	f.commandConfig = path
	return nil
}
