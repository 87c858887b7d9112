// Package driver runs a cluster's servers where they are: under systemd, Compose or Kubernetes. It decides nothing about
// when: ops/run and ops/roll do, and a roll reaches it as it would an operator's hook.
//
// Every method that changes something is safe to repeat after an end at any point.
package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

// platform is one way to run servers.
type platform interface {
	// discover adds the platform's keys, and the nodes' hosts if none were given.
	discover(ctx context.Context, p *proposal) error
	// look returns a broker's file, or why its layout is not understood.
	look(ctx context.Context, id int32) (*props.Document, error)
	// ask does a request beside a broker, on that file. Of a step it also checks that the platform can make the change.
	ask(ctx context.Context, id int32, r agent.Request) (agent.Answer, error)
	// site returns a node's directory, and the broker whose file and secrets it starts from.
	site(voter config.Voter) (dir string, model int32)
	// nodeFile returns that of any node that has been installed, or nil.
	nodeFile(ctx context.Context) ([]byte, error)
	// check judges the nodes' places, and all else that is the platform's own. reach has what a node connects to.
	check(ctx context.Context, nodes []node, reach []string) []problem.Problem

	startNodes(ctx context.Context, nodes []node) error
	restart(ctx context.Context, step agent.Step) error
	// control does an action other than the installation on one of Apache's controllers.
	control(ctx context.Context, action apache.Action, voter config.Voter) error
	finish(ctx context.Context, whole func(context.Context) error) error
	withdraw(ctx context.Context) error
	// close takes away what was only needed for looking.
	close(ctx context.Context)
}

// node is one that is to be started.
type node struct {
	config.Voter
	model int32
	file  []byte
	env   map[string]string
}

// job is what every platform is given.
type job struct {
	file  *clusterfile.File
	shell shell.Shell
}

// Driver drives one cluster.
type Driver struct {
	job
	platform platform
	waivers  string
}

// Open asks nothing yet. The file must be [clusterfile.File.Driven].
func Open(file *clusterfile.File, sh shell.Shell, waivers []plan.Waiver) *Driver {
	d := &Driver{job: job{file, sh}}
	for _, waiver := range waivers {
		d.waivers += waiver.String() + "\n"
	}
	switch file.Driver {
	case clusterfile.SSH:
		d.platform = &ssh{job: d.job, SSHKeys: file.SSH, hosts: map[string]*sshHost{}}
	case clusterfile.Compose:
		d.platform = &compose{job: d.job, ComposeKeys: file.Compose}
	case clusterfile.Kubernetes:
		d.platform = &kubernetes{job: d.job, KubernetesKeys: file.Kubernetes, helpers: map[int32]string{}}
	}
	return d
}

// RestartCommand is the command that a roll runs as its hook.
const RestartCommand = "restart-broker"

// Hook returns what restarts one broker of the cluster: the operator's program, or this one.
func Hook(file *clusterfile.File) ([]string, error) {
	if !file.Driven() {
		return file.Hook, file.FindHook()
	}
	self, err := os.Executable()
	return []string{self, RestartCommand, "--cluster", file.Path}, err
}

// Close must end every use.
func (d *Driver) Close(ctx context.Context) { d.platform.close(context.WithoutCancel(ctx)) }

// StartNodes installs those that are not yet, and starts them.
func (d *Driver) StartNodes(ctx context.Context) error {
	nodes, problems, err := d.makeNodes(ctx, true)
	if len(problems) > 0 {
		return plan.Blockers(problems)
	} else if err != nil {
		return err
	}
	return d.platform.startNodes(ctx, nodes)
}

// Restart takes one broker to a step. It passes no gate.
func (d *Driver) Restart(ctx context.Context, name string, broker int32) error {
	if !slices.Contains(d.file.Brokers(), broker) {
		return d.unlisted(broker)
	}
	step, err := d.stepOnNodes(ctx, name, broker)
	if err != nil {
		return err
	}
	if d.shell.DryRun && name == "zookeeper" { // the roll before it has not been made
		step.Names = []string{"rollback", name}
	}
	return d.platform.restart(ctx, step)
}

// stepOnNodes makes the nodes' file anew for a dry run, and for the way back from nodes that are lost.
func (d *Driver) stepOnNodes(ctx context.Context, name string, broker int32) (agent.Step, error) {
	if !d.file.OwnsNodes() {
		file, err := d.foreignFile()
		return d.step(name, broker, file), err
	}
	file, err := d.platform.nodeFile(ctx)
	if file == nil && (d.shell.DryRun || stepconfig.Named(name).Back) {
		var nodes []node
		if nodes, _, err = d.makeNodes(ctx, false); err == nil {
			file = nodes[0].file
		}
	}
	if file == nil && err == nil && stepconfig.Named(name).Quorum != nil {
		err = errors.New("no node is installed: `migrator run` starts them")
	}
	return d.step(name, broker, file), err
}

// Align comes before a transition, when every broker runs at a step. It sees that each would also start there again.
func (d *Driver) Align(ctx context.Context, name string) error {
	k, shared := d.platform.(*kubernetes)
	if !shared { // elsewhere a server's definition changes only while it is stopped
		return nil
	}
	step, err := d.stepOnNodes(ctx, name, d.file.Brokers()[0])
	if err != nil {
		return err
	}
	return k.align(ctx, step)
}

// Finish leaves the stock controllers as ordinary services, and takes away all that was the migration's. It is for after
// the decommission. whole returns once every controller serves.
func (d *Driver) Finish(ctx context.Context, whole func(context.Context) error) error {
	return d.platform.finish(ctx, func(ctx context.Context) error {
		return d.shell.Change("wait for every controller", func() error { return whole(ctx) })
	})
}

// Withdraw removes the nodes and what brokers kept of their log. Every broker must run without the migration flag.
func (d *Driver) Withdraw(ctx context.Context) error { return d.platform.withdraw(ctx) }

func (d *Driver) unlisted(broker int32) error {
	return fmt.Errorf("broker %d is not in %s: add %s.broker.%[1]d", broker, d.file.Path, d.file.Driver)
}

// onTrial asks for a trial. The platform puts its own start script in its place.
const onTrial = "kafka-server-start"

func (d *Driver) step(name string, broker int32, nodeFile []byte) agent.Step {
	s := agent.Step{Names: []string{name}, Broker: broker, To: d.file.To, Node: nodeFile, Waivers: d.waivers}
	s.Level, _ = metadata.ParseLevel(os.Getenv(stepconfig.LevelVariable)) // only a roll tells it
	if !d.shell.DryRun && !s.Last().Back {                                // the way back is to what has run before
		s.Trial = onTrial
	}
	return s
}

// makeNodes returns the blockers of the nodes' files beside them.
func (d *Driver) makeNodes(ctx context.Context, installing bool) (nodes []node, problems []problem.Problem, err error) {
	logins, err := d.file.Logins()
	if err != nil {
		return nil, nil, err
	}
	keys := d.file.Nodes
	request := agent.Node{Waivers: d.waivers, Operator: logins.Derived}
	if keys.Settings != "" {
		if request.Settings, err = props.ReadBounded(keys.Settings); err != nil {
			return nil, nil, fmt.Errorf("controller.settings: %w", err)
		}
	}
	level, err := d.startLevel(ctx, logins, installing)
	if err != nil {
		return nil, nil, err
	}
	for _, voter := range keys.Voters {
		dir, model := d.platform.site(voter)
		request.Node = stepconfig.Node{ID: voter.ID, Voters: keys.Voters, Dir: dir, ListenerName: keys.Listener, To: d.file.To, Apache: d.file.Apache, Level: level}
		made, err := d.platform.ask(ctx, model, agent.Request{Node: &request})
		if err != nil {
			return nil, nil, fmt.Errorf("make the file of node %d from broker %d's: %w", voter.ID, model, err)
		}
		made.Env["KAFKA_HEAP_OPTS"] = "-Xmx" + keys.Heap
		nodes, problems = append(nodes, node{voter, model, made.File, made.Env}), made.Problems
		request.Settings = withLogin(request.Settings, made.File, keys.Listener)
	}
	return nodes, problems, nil
}

// withLogin gives every node the first one's users: brokers may each have their own, and nodes must admit each other.
func withLogin(settings, first []byte, listener string) []byte {
	file, _ := props.Parse("", first) // the agent has made it
	key := stepconfig.PlainKey(listener)
	if entry, has := file.Unresolved().Get(key); has {
		return fmt.Appendf(slices.Clone(settings), "\n\n%s\n", props.Format(key, entry))
	}
	return settings
}

// program is the migrator that runs on the servers, and the start of its SHA-256.
func (j job) program() (data []byte, sum string, err error) {
	path := j.file.Nodes.Migrator
	if path == "" && runtime.GOOS != "linux" {
		return nil, "", errors.New("this binary does not run on the servers: name the one for Linux in migrator.path")
	}
	self, _ := os.Executable() // a failure shows below
	data, err = os.ReadFile(cmp.Or(path, self))
	return data, fmt.Sprintf("%x", sha256.Sum256(data))[:12], err
}

func (j job) show(lines []string) {
	for _, line := range lines {
		j.shell.Say("  " + line)
	}
}

func sortedIDs[T any](byID map[int32]T) []int32 { return slices.Sorted(maps.Keys(byID)) }

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// findings are gathered from several places at once.
type findings struct {
	mu   sync.Mutex
	list []problem.Problem
}

// add files an answer's problems under a place, and its error under a rule.
func (f *findings) add(place string, rule problem.Rule, problems []problem.Problem, err error) {
	if err != nil {
		problems = append(problems, rule.At("", strings.TrimSuffix(strings.ReplaceAll(err.Error(), "\n", "; "), ".")+"."))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range problems {
		p.Path = place
		f.list = append(f.list, p)
	}
}

func brokerName(id int32) string { return fmt.Sprintf("broker %d", id) }
func nodeName(id int32) string   { return fmt.Sprintf("node %d", id) }
