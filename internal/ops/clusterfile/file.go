// Package clusterfile reads the file that says where a cluster is, how its servers are restarted, and how it is to be
// migrated. The file holds no secret.
package clusterfile

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/roll"
)

// Variable names the file where no flag does.
const Variable = "KRAFTBRIDGE_CLUSTER"

// Terms has the file's keys, for a remedy to name.
var Terms = cluster.Terms{
	Servers: "bootstrap.servers", Controllers: "bootstrap.controllers", Keys: "command.config", ControllerFile: "plan.controller.config",
	BrokerFiles: "plan.broker.configs", Exempt: "roll.exempt.topics", IgnoreClients: "set decommission.ignore.clients=true",
}

// The drivers.
const (
	Hook       = "hook"
	SSH        = "ssh"
	Compose    = "compose"
	Kubernetes = "kubernetes"
)

// Drivers holds them all.
var Drivers = []string{Hook, SSH, Compose, Kubernetes}

const defaultWait = 10 * time.Minute

// File is a cluster file. Its paths are absolute.
type File struct {
	Path                 string
	ClusterID            string // may be empty with a hook
	ZooKeeper            string
	Servers, Controllers []string
	To                   release.Release
	StateDir             string

	// CommandConfig reaches the brokers and ZooKeeper. See [File.Logins] for the controllers.
	CommandConfig, ControllerCommandConfig  string
	ControllerProtocol, ControllerMechanism string

	// Apache means that its controller migrates, and not the bridge.
	Apache bool
	// ControllerHook acts on those controllers. foreign means that no driver does, even without a hook.
	ControllerHook []string
	foreign        bool

	Driver string
	// Hook is empty unless that is the driver. Of the fields below it, Nodes and the driver's own are set.
	Hook       []string
	Nodes      Nodes
	SSH        SSHKeys
	Compose    ComposeKeys
	Kubernetes KubernetesKeys

	ByRack          bool
	Exempt          []string
	Settle, Timeout time.Duration
	DualWrite       time.Duration

	Waivers, ControllerConfig string
	BrokerConfigs             []string
	IgnoreClients             bool
	// Wait bounds each wait for the controllers or for a check.
	Wait time.Duration

	keys *props.Props
}

// Nodes describes those that a driver starts.
type Nodes struct {
	Voters         []config.Voter
	Listener, Heap string
	// Settings and Migrator are paths, and may be empty.
	Settings, Migrator string
}

// Driven reports whether a driver of ours runs the servers.
func (f *File) Driven() bool { return f.Driver != Hook }

// OwnsNodes reports whether the driver also runs the controllers.
func (f *File) OwnsNodes() bool { return f.Driven() && !f.foreign }

// Load reads a cluster file, and like [Parse] reports all that is wrong with it at once.
func Load(path string) (*File, error) {
	p, err := props.Load(path)
	if err != nil {
		return nil, err
	}
	return Parse(p, path)
}

// FindHook fails unless the hook can be run. Only a command that restarts brokers needs that.
func (f *File) FindHook() error {
	if f.Hook[0] == "" {
		return f.keys.Errorf("hook", "not set: want the executable that restarts one broker, or another driver")
	}
	if _, err := exec.LookPath(f.Hook[0]); err != nil {
		return f.keys.Errorf("hook", "%v; want one executable, with its arguments in hook.arg.1, hook.arg.2 and so on", err)
	}
	return nil
}

// Parse returns what it could read beside the error. It takes paths as relative to the file at path, so that a run
// resumes the same from any working directory.
func Parse(p *props.Props, path string) (*File, error) {
	path, err := filepath.Abs(path)
	r := &reader{Props: p, dir: filepath.Dir(path), errs: []error{err}}
	f := &File{
		keys: p, Path: path, ClusterID: p.String("cluster.id", ""), ZooKeeper: r.required("zookeeper.connect"), Servers: r.addresses("bootstrap.servers"),
		To: r.target(), StateDir: r.absolute(r.required("state.dir")), Driver: r.oneOf("driver", Drivers...),
		CommandConfig: r.path("command.config"), ControllerCommandConfig: r.path("controller.command.config"),
		ControllerProtocol:  r.oneOf("controller.security.protocol", append([]string{""}, config.SecurityProtocols...)...),
		ControllerMechanism: p.String("controller.sasl.mechanism", ""),

		ByRack: r.oneOf("roll.by", "broker", "rack") == "rack", Exempt: p.List("roll.exempt.topics"),
		Settle: r.duration("roll.settle.ms", roll.DefaultSettle, 0), Timeout: r.duration("roll.timeout.ms", roll.DefaultTimeout, 1),
		DualWrite: r.duration("dual.write.ms", 0, 0), Wait: r.duration("wait.ms", defaultWait, 0),
		Waivers: r.path("plan.waivers"), ControllerConfig: r.path("plan.controller.config"), BrokerConfigs: r.paths("plan.broker.configs"),
		IgnoreClients: r.flag("decommission.ignore.clients", false),
	}
	r.controllerKeys(f)
	if f.OwnsNodes() || p.Has(config.QuorumVoters) {
		f.Nodes = r.nodes(f.Apache)
	}
	if p.Has("bootstrap.controllers") || !f.OwnsNodes() && len(f.Nodes.Voters) == 0 {
		f.Controllers = r.addresses("bootstrap.controllers")
	} else {
		f.Controllers = config.VoterAddresses(f.Nodes.Voters)
	}
	r.driverKeys(f)
	if err := (roll.Options{Step: roll.Mirror, Exempt: f.Exempt}).Check(); err != nil {
		r.fail("roll.exempt.topics", "%v", err)
	}
	for _, key := range p.Keys() {
		owner, _, _ := strings.Cut(key, ".")
		if _, known := Find(key); !known && !strings.HasPrefix(key, "config.providers") {
			r.fail(key, "a cluster file has no such key; `migrator init --help` lists them, and security keys go in the file of command.config")
		} else if slices.Contains(Drivers, owner) && owner != f.Driver {
			r.fail(key, "belongs to driver=%s, and this file has driver=%s: remove it, or change the driver", owner, f.Driver)
		}
	}
	return f, errors.Join(r.errs...)
}

var (
	heapSize     = regexp.MustCompile(`^[1-9]\d*[mMgG]$`)
	listenerName = regexp.MustCompile(`^[A-Z0-9_-]+$`)
)

// Ask is the controller.hook that has the operator act.
const Ask = "ask"

func (r *reader) controllerKeys(f *File) {
	const key = "controller.hook"
	hook := r.String(key, "")
	switch f.Apache, f.foreign = r.oneOf("controller", "bridge", "apache") == "apache", hook != ""; {
	case hook == "":
		return
	case !f.Apache:
		r.fail(key, "is for controller=apache: remove it")
	case f.Driver == Compose || f.Driver == Kubernetes:
		r.fail(key, "driver=%s runs the controllers itself: remove the key, or use driver=hook", f.Driver)
	case f.Driven():
		r.required("plan.controller.config") // the brokers' files are made from it
	}
	if strings.Contains(hook, "/") {
		hook = r.path(key)
	}
	if hook != Ask {
		f.ControllerHook = append([]string{hook}, r.arguments(key+".arg.")...)
	}
}

func (r *reader) nodes(anyNumber bool) Nodes {
	n := Nodes{
		Listener: r.matching("controller.listener.name", "CONTROLLER", listenerName, "capitals, digits, - and _"),
		Heap:     r.matching("controller.heap", "1G", heapSize, "a size such as 512M or 2G"),
		Settings: r.path("controller.settings"), Migrator: r.path("migrator.path"),
	}
	if r.required(config.QuorumVoters) == "" {
		return n
	}
	var err error
	if n.Voters, err = config.ParseVoters(r.List(config.QuorumVoters)); err != nil {
		r.fail(config.QuorumVoters, "%v", err)
	} else if !anyNumber && !slices.Contains([]int{1, 3, 5}, len(n.Voters)) {
		r.fail(config.QuorumVoters, "lists %d nodes: list 1, 3 or 5", len(n.Voters))
	}
	return n
}

func (r *reader) target() release.Release {
	text := r.required("to")
	to, err := release.ParseTarget(cmp.Or(text, release.DefaultTarget.String()))
	if err != nil {
		r.fail("to", "%v", err)
	}
	return to
}
