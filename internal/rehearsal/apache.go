package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"kraftbridge/testenv"
)

// The actions that "migrator" has its hook do on one of Apache's controllers.
const (
	ActionInstall  = "install"
	ActionStart    = "start"
	ActionStop     = "stop"
	ActionRemove   = "remove"
	ActionFinalize = "finalize"
	ActionUpgrade  = "upgrade"
)

// service is what a supervisor keeps running.
type service struct {
	release *testenv.Release
	file    string
}

// apacheRelease is what Apache's controllers start on.
func (o Options) apacheRelease() *testenv.Release {
	if o.From.AtLeast(3, 9) {
		return o.From
	}
	return o.Via
}

// Control does an action on one of Apache's controllers, as an operator's hook would, and does not wait for its start.
func (l *Lab) Control(ctx context.Context, action string, n *Node) error {
	l.services.Lock()
	defer l.services.Unlock()
	next := service{l.opts.apacheRelease(), n.ConfigFile}
	switch action {
	case ActionInstall:
		if _, err := l.Env.Tool(ctx, next.release, "storage", "format", "--config", n.ConfigFile, "--cluster-id="+l.ClusterID, "--ignore-formatted"); err != nil {
			return err
		}
	case ActionStart:
	case ActionStop:
		n.service = nil
		return n.stopIfRunning(ctx)
	case ActionRemove:
		return errors.Join(unless(!n.Running(), "%s was to be emptied while it runs", n.name()), os.RemoveAll(n.Dir))
	case ActionFinalize, ActionUpgrade:
		name := n.name() + ".stock.properties"
		if _, err := l.config(ctx, name, "stock", "--file", n.ConfigFile); err != nil {
			return err
		}
		if next.file = l.path(name); action == ActionUpgrade {
			next.release = l.opts.To
		}
		if err := n.stopIfRunning(ctx); err != nil {
			return err
		}
	default:
		return fmt.Errorf("%q is no action on a controller", action)
	}
	n.service = &next
	return l.supervise(n)
}

func (n *Node) stopIfRunning(ctx context.Context) error {
	if !n.Running() {
		return nil
	}
	return n.Stop(ctx)
}

// supervise starts a controller that is to run and does not.
func (l *Lab) supervise(n *Node) error {
	if n.service == nil || n.Running() {
		return nil
	}
	return l.launch(n, append(l.kafkaCommand(n.service.release), n.service.file))
}

// apacheScript is the migration around Apache's controller, which "migrator run" drives from one stage to the next.
func (r *run) apacheScript() []step {
	to, secured := r.plan.To.Version, r.plan.Security != ""
	start := []step{{"format and start Apache's controllers", func(ctx context.Context) error { return r.driver.through("--until", "upgraded")(ctx) }}}
	kraft := r.roll("into KRaft mode on "+to, r.runWith())
	migrate := func(phase string) []step {
		return slices.Concat(r.restarts(r.runWith("--until", "mirror"), "roll the first broker with the migration flag", "roll the second broker with the migration flag"),
			[]step{{"see that Apache waits for the last", r.apacheWaits}},
			r.restarts(r.runWith("--until", "taken-over"), "take over, by the last broker's restart"),
			[]step{kraft[0], {"kill the leader in dual-write", r.killLeader}, kraft[1], kraft[2], {"compare ZooKeeper and the log", r.verify(phase)}})
	}
	s := r.opening("make the controllers' files")
	s.addIf(r.plan.NeedsUpgrade(), r.roll("onto "+r.plan.apacheRelease().Version, r.runWith("--until", "upgraded"))...)
	s.add(slices.Concat(start, migrate(PhaseDualWrite))...)
	s.addIf(secured || r.plan.Rollback, step{"make a topic, a user, an ACL and a token", r.change})
	if r.plan.Rollback {
		s.add(r.restarts(r.runWith("--back"),
			"roll the first broker back into ZooKeeper mode", "roll the second broker back", "roll the last broker back",
			"roll back, and take the flag off the first broker", "take the flag off the second", "take the flag off the last")...)
		s.add(step{"change that topic and its ACL under ZooKeeper", func(ctx context.Context) error { return r.changes.Amend(ctx) }})
		s.add(slices.Concat(start, migrate("dual-write, after the rollback"))...)
	}
	s.add(step{"finalize, and take the controllers to " + to, r.handover})
	return append(s, r.ending()...)
}

// apacheWaits shows that nothing has begun by itself.
func (r *run) apacheWaits(ctx context.Context) error {
	s, err := r.lab.AwaitStatus(ctx, HasLeader)
	if err != nil {
		return err
	}
	return cmp.Or(InPhase(PhaseMirror)(s), unless(len(s.Waiting) == 1 && strings.HasPrefix(s.Waiting[0], "Apache waits for broker "), "status awaits %q", s.Waiting))
}
