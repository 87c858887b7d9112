package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/testenv/each"
)

// transitionWait is the --wait of every transition.
const transitionWait = "60s"

// Migrator runs the binary to its end and returns its stdout. An error wraps the [os/exec.ExitError]. Commands and their
// output are appended to commands.log, except for polls of the status and for properties, which hold secrets.
func (l *Lab) Migrator(ctx context.Context, args ...string) (string, error) {
	begun := time.Now()
	var jvmFlags []string
	if args[0] == "config" || args[0] == "cutover" { // they run on a server's host, and log in to ZooKeeper as it does
		jvmFlags = l.setUp.jvmFlags
	}
	argv := append([]string{"env", plan.WaiversVariable + "=" + l.opts.waivers()}, l.migrator(jvmFlags, args...)...)
	out, err := l.Env.Run(ctx, "migrator "+args[0], argv...)
	if args[0] == "status" {
		return out, err
	}
	entry := fmt.Sprintf("[%s] migrator %s\n", begun.Format(time.DateTime+".000"), strings.Join(args, " "))
	if args[0] != "config" {
		entry += out
	}
	if err != nil {
		entry += err.Error() + "\n"
	}
	return out, errors.Join(err, appendFile(l.path("commands.log"), entry))
}

// waivers accepts the faults of the target release itself, since a throwaway cluster is the place to meet them.
func (o Options) waivers() string {
	return strings.Join(each.Map(plan.Defects(o.target(), nil), func(defect problem.Problem) string { return defect.Code }), "\n")
}

func (o Options) target() release.Release {
	if o.To == nil {
		return release.DefaultTarget
	}
	to, _ := release.Parse(o.To.Version) // a Release's is always valid
	return to
}

func appendFile(path, text string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// Operate runs a command of migrator against the quorum.
func (l *Lab) Operate(ctx context.Context, command string, args ...string) (string, error) {
	return l.Migrator(ctx, append([]string{command, "--bootstrap-controller", l.Controllers(), "--command-config", l.commandConfig()}, args...)...)
}

// Plan runs "migrator plan" on all that it can read, and keeps its reports in the lab's directory.
func (l *Lab) Plan(ctx context.Context) error {
	args := append([]string{"plan", "--zookeeper", l.Connect()}, l.BrokerFlags()...)
	args = append(args, "--controller-config", l.Nodes[0].ConfigFile, "--to", l.opts.To.Version, "--html", l.path("plan.html"), "--change-record", l.path("plan.md"))
	for _, b := range l.Brokers {
		file, err := b.file()
		if err != nil {
			return err
		}
		args = append(args, "--broker-config", file)
	}
	_, err := l.Migrator(ctx, args...)
	return err
}

// Rollback makes a ZooKeeper-mode broker the controller again.
func (l *Lab) Rollback(ctx context.Context) error {
	return l.Transition(ctx, PhaseMirror, "rollback")
}

// Transition runs the command of one, and waits until the cluster has settled in its phase.
func (l *Lab) Transition(ctx context.Context, phase, command string, args ...string) error {
	if _, err := l.Operate(ctx, command, append(args, "--wait", transitionWait)...); err != nil {
		return errors.Join(err, l.Crashed())
	}
	return l.Settle(ctx, phase)
}

// Settle waits until the cluster is in a phase and healthy, and the traffic moves.
func (l *Lab) Settle(ctx context.Context, phase string) error {
	return inOrder(ctx, l.until(InPhase(phase)), l.AwaitHealthy, l.AwaitTraffic)
}

// Verify requires that the bridge's own verifier has compared the stores and found no divergence, and that
// "migrator verify" finds ZooKeeper and the log equal.
func (l *Lab) Verify(ctx context.Context) error {
	return inOrder(ctx, l.until(Compared), func(context.Context) error { return l.divergence }, l.verifyViews)
}

func (l *Lab) verifyViews(ctx context.Context) error {
	_, err := l.Migrator(ctx, "verify", "zk://"+l.Connect(), "controller://"+l.Controllers(), "--command-config", l.commandConfig())
	return err
}

// noteVerifier remembers the first divergence in any status, even one that heals.
func (l *Lab) noteVerifier(s Status) {
	if s.Verifier.Divergent > 0 && l.divergence == nil {
		l.divergence = fmt.Errorf("in %s the verifier reported %d divergent: %s", s.Phase, s.Verifier.Divergent, s.Verifier.Differences)
	}
}
