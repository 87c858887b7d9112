package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/clean"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/stepconfig"
)

const unitDir = "/etc/systemd/system"

// dropIns start another release than the unit's own. The later name wins, and both win over override.conf.
var dropIns = map[string]string{"upgrade": "release-1-upgrade.conf", "kraft": "release-2-kraft.conf"}

// public is the access of a unit file.
var public = statefile.Access{Mode: 0o644}

// broker is a unit that starts Kafka in a way that is understood.
type broker struct {
	*unit
	launch
	env  map[string]string
	path string
	// running is zero while the broker is down, and runningEnv is its process's.
	running    server
	runningEnv map[string]string
	// neighbour is another unit that runs Kafka here.
	neighbour string
}

func loadBroker(ctx context.Context, name string) (*broker, error) {
	u, err := loadUnit(ctx, name)
	if err != nil {
		return nil, err
	}
	b := &broker{unit: u}
	if b.launch, err = parseLaunch(u.start); err != nil {
		return nil, fmt.Errorf("%s: %w", u.name, err)
	}
	for _, s := range servers() {
		if s.unit == u.name {
			b.running = s
		} else {
			b.neighbour = s.unit
		}
	}
	seen, err := u.place(nil).Ask(ctx, agent.Request{Process: b.running.pid})
	if err != nil {
		return nil, err
	}
	b.env, b.runningEnv = seen.Env, seen.Running
	if b.path, err = filepath.EvalSymlinks(b.expand(b.file)); err != nil {
		return nil, fmt.Errorf("the file that %s names: %w", u.name, err)
	}
	return b, nil
}

func (b *broker) expand(path string) string {
	if path = os.Expand(path, func(name string) string { return b.env[name] }); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join("/", strings.TrimLeft(b.shown["WorkingDirectory"], "!-"), path)
}

// home is where the unit's start script belongs, through any link.
func (b *broker) home() string { return filepath.Dir(filepath.Dir(b.expand(b.script))) }

// An edited start script or a shell may give the broker these, and another release would lose them. Kafka's own scripts
// add to the second kind.
var (
	passedOn = []string{"KAFKA_OPTS", "KAFKA_HEAP_OPTS", "KAFKA_JVM_PERFORMANCE_OPTS", "JMX_PORT"}
	addedTo  = []string{"JAVA_HOME", "KAFKA_JMX_OPTS", "CLASSPATH", "EXTRA_ARGS"}
)

const defaultHeap = "-Xmx1G -Xms1G"

// checkRunning holds the unit against what it has started.
func (b *broker) checkRunning() error {
	if file, _ := filepath.EvalSymlinks(b.expand(b.running.file)); b.running.file != "" && file != b.path {
		return fmt.Errorf("%s names %s, but its broker runs on %s: restart it first, or use a hook", b.name, b.path, b.running.file)
	}
	for _, name := range slices.Concat(passedOn, addedTo) {
		value, own := b.runningEnv[name], b.env[name]
		if value != "" && value != cmp.Or(own, defaultHeap) && (own == "" || slices.Contains(passedOn, name)) {
			return fmt.Errorf("the broker gets %s from a script and not from %s, so another release would lose it: give it the same value in the unit, which needs no restart", name, b.name)
		}
	}
	return nil
}

// checkUnit refuses what would stop a broker unasked, or keep the target from starting.
func (b *broker) checkUnit() error {
	for _, kind := range []string{"Requires", "Requisite", "BindsTo", "PartOf"} {
		for _, other := range strings.Fields(b.shown[kind]) {
			if strings.HasSuffix(other, ".service") && zooKeeperUnit.MatchString(other) {
				return fmt.Errorf("%s has %s=%s, so ZooKeeper's end would stop the broker: change that to Wants= and run systemctl daemon-reload", b.name, kind, other)
			}
		}
	}
	if b.stopsAll() && b.neighbour != "" {
		return fmt.Errorf("the ExecStop of %s would stop %s too: take it out and run systemctl daemon-reload; systemd sends the same signal", b.name, b.neighbour)
	}
	for _, path := range strings.Fields(b.shown["DropInPaths"]) {
		name := filepath.Base(path)
		if text, _ := os.ReadFile(path); name > dropIns["upgrade"] && name != dropIns["kraft"] && setsStart.Match(text) {
			return fmt.Errorf("%s sets ExecStart, and would win over the drop-in that starts another release: rename it to override.conf", path)
		}
	}
	return nil
}

var (
	zooKeeperUnit = regexp.MustCompile(`(?i)zookeeper|\bzk\b`)
	setsStart     = regexp.MustCompile(`(?m)^\s*ExecStart\s*=`)
)

// stopsAll reports whether the unit stops with the script that signals every Kafka on the host, a controller too.
func (b *broker) stopsAll() bool { return strings.Contains(b.shown["ExecStop"], "kafka-server-stop") }

// logDir is where the broker writes its own logs, and so where it may. The JVM does not start without.
func (b *broker) logDir() string {
	own := filepath.Join(b.home(), "logs")
	if b.home() == "/usr" { // Confluent's packages
		own = "/var/log/kafka"
	}
	return filepath.Clean(cmp.Or(b.env["LOG_DIR"], b.running.logs, own))
}

// open reads the broker's file into the agent's request.
func (h *host) open(ctx context.Context) (*broker, error) {
	b, err := loadBroker(ctx, h.Unit)
	if err != nil {
		return nil, err
	}
	step := h.Agent.Step
	if h.answer.Release = releaseIn(b.home()); step != nil {
		step.From = h.answer.Release
	}
	if step != nil && step.Trial != "" {
		if step.Trial = b.expand(b.script); h.Home != "" {
			step.Trial, err = startIn(h.Home)
		}
	}
	if err == nil && (h.Op == Beside || step != nil && !step.Last().Back) {
		err = cmp.Or(b.checkUnit(), b.checkRunning())
	}
	if err != nil {
		return nil, err
	}
	h.Agent.File, err = props.ReadBounded(b.path)
	h.Agent.Source, h.answer.Given, h.answer.Path = b.path, h.Agent.File, b.path
	return b, err
}

func (h *host) ask(ctx context.Context, u *unit, r agent.Request) (err error) {
	var java map[string]string
	if h.Java != "" && h.Home != "" {
		java = map[string]string{"JAVA_HOME": h.Java}
	}
	h.answer.Answer, err = u.place(java).Ask(ctx, r)
	return err
}

func (h *host) beside(ctx context.Context) error {
	b, err := h.open(ctx)
	if err != nil {
		return err
	}
	if err = h.ask(ctx, b.unit, h.Agent); err == nil && h.Agent.Step != nil {
		_, err = h.access(b)
	}
	return err
}

// access is that of the broker's next file.
func (h *host) access(b *broker) (statefile.Access, error) {
	next, err := props.Parse(b.path, h.answer.File)
	if err != nil {
		return statefile.Access{}, err
	}
	access, _, err := stepconfig.AccessFor(b.path, b.path, next)
	return access, err
}

// restart fails while the broker still runs if it can. It is safe to repeat from any point.
func (h *host) restart(ctx context.Context) error {
	b, err := h.open(ctx)
	if err != nil {
		return err
	}
	if err := h.ask(ctx, b.unit, h.Agent); err != nil {
		return err
	}
	access, err := h.access(b)
	if err != nil {
		return err
	}
	// Units that require the broker's are not ours to stop.
	if err := h.systemctl(ctx, "stop", "--job-mode=ignore-requirements", b.name); err != nil {
		return err
	}
	if err := h.startAtStep(ctx, b, access); err != nil {
		return fmt.Errorf("%w\n%s is stopped", err, b.name)
	}
	return nil
}

func (h *host) startAtStep(ctx context.Context, b *broker, access statefile.Access) error {
	step := h.Agent.Step
	if !h.DryRun { // again, for the directories and for dynamic settings that have changed meanwhile
		step.Trial, step.Stopped = "", true
		if err := h.ask(ctx, b.unit, h.Agent); err != nil {
			return err
		}
	}
	if err := h.write(b.path, access, h.answer.File); err != nil {
		return err
	}
	for _, line := range h.answer.Shown {
		h.Shell.Say("  " + line)
	}
	if err := h.switchRelease(ctx, b, step.Last()); err != nil {
		return err
	}
	return h.systemctl(ctx, "start", b.name)
}

func (h *host) switchRelease(ctx context.Context, b *broker, step stepconfig.Step) error {
	if step.Back {
		return h.removeDropIn(ctx, b.dropInPath(dropIns["kraft"]))
	}
	if h.Home == "" {
		return nil
	}
	script, err := startIn(h.Home)
	if err != nil {
		return err
	}
	path, text := b.dropInPath(dropIns[step.Name]), b.dropIn(script, h.Java)
	if err := h.write(path, public, []byte(text)); err != nil {
		return err
	}
	for line := range strings.Lines(text) {
		h.Shell.Say("  " + strings.TrimSpace(line))
	}
	return h.systemctl(ctx, "daemon-reload")
}

func (b *broker) dropInPath(name string) string { return filepath.Join(unitDir, b.name+".d", name) }

func (h *host) removeDropIn(ctx context.Context, path string) error {
	err := h.remove(path)
	if err == nil && !h.DryRun {
		_ = os.Remove(filepath.Dir(path)) // unless it has others
	}
	return errors.Join(err, h.systemctl(ctx, "daemon-reload"))
}

// dropIn changes only the script. The file and the logs stay where they are.
func (b *broker) dropIn(script, java string) string {
	var words []string
	for _, word := range b.start {
		words = append(words, quote(strings.Replace(word, b.script, script, 1)))
	}
	lines := []string{"[Service]", "ExecStart=", "ExecStart=" + strings.Join(words, " ")}
	if b.stopsAll() { // without it systemd sends the same signal
		lines = append(lines, "ExecStop=")
	}
	if java != "" {
		lines = append(lines, "Environment="+quote("JAVA_HOME="+java))
	}
	lines = append(lines, "Environment="+quote("LOG_DIR="+b.logDir()))
	return strings.Join(lines, "\n") + "\n"
}

func (h *host) cleanBroker(ctx context.Context) error {
	b, err := h.open(ctx)
	if err != nil {
		return err
	}
	return h.Shell.Change("take the migration's marks and secrets out of "+b.path, func() error {
		// The caller has seen the decommission.
		items, err := clean.Find(ctx, []string{b.path}, func(context.Context, *props.Props, string, int32) error { return nil })
		for _, item := range items {
			err = errors.Join(err, item.Remove())
		}
		return err
	})
}

func (h *host) forgetNodes(ctx context.Context) error {
	b, err := h.open(ctx)
	if err != nil {
		return err
	}
	if path := b.dropInPath(spareDropIn); exists(path) {
		if err := h.removeDropIn(ctx, path); err != nil {
			return err
		}
	}
	h.Agent.Forget = true
	return h.Shell.Change("remove "+logdirs.MetadataLog+" from the log directories of "+b.name, func() error { return h.ask(ctx, b.unit, h.Agent) })
}
