package run

import (
	"cmp"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/roll"
)

const (
	hookArgPrefix = "hook.arg."
	defaultWait   = 10 * time.Minute
	maxDuration   = 7 * 24 * time.Hour
)

// FileKeys holds every key of a run file but the hook's arguments.
var FileKeys = []string{
	"zookeeper.connect", "bootstrap.servers", "bootstrap.controllers", "to", "hook", "state.dir",
	"command.config", "controller.command.config", "roll.exempt.topics", "roll.settle.ms", "roll.timeout.ms",
	"plan.waivers", "plan.controller.config", "plan.broker.configs", "decommission.ignore.clients", "wait.ms",
}

// File is a run file. Its paths are absolute.
type File struct {
	ZooKeeper            string
	Servers, Controllers []string
	To                   release.Release
	Hook                 []string
	StateDir             string

	// CommandConfig reaches the brokers and ZooKeeper, and ControllerCommandConfig the controllers.
	CommandConfig, ControllerCommandConfig string

	Exempt          []string
	Settle, Timeout time.Duration

	Waivers, ControllerConfig string
	BrokerConfigs             []string
	IgnoreClients             bool
	// Wait bounds each wait for the controllers or for a check.
	Wait time.Duration
}

// Load reads a run file, and reports all that is wrong with it at once.
func Load(path string) (*File, error) {
	p, err := props.Load(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	f, err := parse(p, dir)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(f.Hook[0]); err != nil {
		return nil, p.Errorf("hook", "%v; want one executable, with its arguments in hook.arg.1, hook.arg.2 and so on", err)
	}
	return f, nil
}

// parse takes paths as relative to dir, so that a run resumes the same from any working directory.
func parse(p *props.Props, dir string) (*File, error) {
	r := &fileReader{Props: p, dir: dir}
	r.required("state.dir", "a directory for the journal, the report and the archive")
	f := &File{
		ZooKeeper: r.required("zookeeper.connect", "the brokers' own value, with its chroot"),
		Servers:   r.addresses("bootstrap.servers"), Controllers: r.addresses("bootstrap.controllers"),
		To: r.target(), Hook: r.hook(), StateDir: r.path("state.dir"),
		CommandConfig: r.path("command.config"), ControllerCommandConfig: cmp.Or(r.path("controller.command.config"), r.path("command.config")),
		Exempt: p.List("roll.exempt.topics"), Settle: r.duration("roll.settle.ms", roll.DefaultSettle, 0), Timeout: r.duration("roll.timeout.ms", roll.DefaultTimeout, 1),
		Waivers: r.path("plan.waivers"), ControllerConfig: r.path("plan.controller.config"), Wait: r.duration("wait.ms", defaultWait, 0),
	}
	for _, path := range p.List("plan.broker.configs") {
		f.BrokerConfigs = append(f.BrokerConfigs, r.absolute(path))
	}
	var err error
	f.IgnoreClients, err = p.Bool("decommission.ignore.clients", false)
	r.errs = append(r.errs, err)
	if err := (roll.Options{Step: roll.Mirror, Exempt: f.Exempt}).Check(); err != nil {
		r.fail("roll.exempt.topics", "%v", err)
	}
	for _, key := range p.Keys() {
		if !slices.Contains(FileKeys, key) && !strings.HasPrefix(key, hookArgPrefix) && !strings.HasPrefix(key, "config.providers") {
			r.fail(key, "a run file has no such key; `migrator run --help` lists them, and security keys go in the file of command.config")
		}
	}
	return f, errors.Join(r.errs...)
}

type fileReader struct {
	*props.Props
	dir  string
	errs []error
}

func (r *fileReader) fail(key, format string, args ...any) {
	r.errs = append(r.errs, r.Errorf(key, format, args...))
}

func (r *fileReader) required(key, want string) string {
	value := r.String(key, "")
	if value == "" {
		r.fail(key, "not set: want %s", want)
	}
	return value
}

func (r *fileReader) path(key string) string { return r.absolute(r.String(key, "")) }

func (r *fileReader) absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

func (r *fileReader) duration(key string, fallback time.Duration, leastMs int64) time.Duration {
	ms, err := r.Int(key, fallback.Milliseconds(), leastMs, maxDuration.Milliseconds())
	r.errs = append(r.errs, err)
	return time.Duration(ms) * time.Millisecond
}

func (r *fileReader) target() release.Release {
	text := r.required("to", "the Kafka release to end on, such as "+release.DefaultTarget.String())
	to, err := release.ParseTarget(text)
	if err != nil && text != "" {
		r.fail("to", "%v", err)
	}
	return to
}

func (r *fileReader) addresses(key string) (addresses []string) {
	for _, entry := range r.List(key) {
		address, ok := config.BootstrapAddress(entry)
		if !ok {
			r.fail(key, "%.80q is not HOST:PORT", entry)
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 {
		r.fail(key, "not set: want HOST:PORT[,...]")
	}
	return addresses
}

func (r *fileReader) hook() []string {
	argv := []string{r.required("hook", "the executable that restarts one broker")}
	if strings.Contains(argv[0], "/") {
		argv[0] = r.path("hook")
	}
	args := map[uint64]string{}
	for _, key := range r.Keys() {
		suffix, is := strings.CutPrefix(key, hookArgPrefix)
		if !is {
			continue
		}
		n, err := strconv.ParseUint(suffix, 10, 16)
		if _, taken := args[n]; err != nil || taken {
			r.fail(key, "want a number of its own after %q", hookArgPrefix)
			continue
		}
		args[n] = r.String(key, "")
	}
	for _, n := range slices.Sorted(maps.Keys(args)) {
		argv = append(argv, args[n])
	}
	return argv
}
