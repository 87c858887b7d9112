package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

const commandLog = "command"

// transition runs a command under faults. Once they are healed it runs the command again, as an operator would, and a
// run that no fault disturbs must succeed.
func (c *chaos) transition(ctx context.Context, t phases.Transition, aims []aim, args ...string) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if err := c.arm(aims, func(a aim) { c.strikeAndHeal(ctx, abort, a) }); err != nil {
		return err
	}
	defer func() {
		c.disarm()
		abort(nil)
		c.healing.Wait()
	}()
	if aims[0].Point == atDrain {
		if err := c.leaveWorkToDrain(ctx); err != nil {
			return err
		}
	}
	args = slices.Concat([]string{string(t), "--bootstrap-controller", c.lab.Controllers(), "--wait", transitionWait}, args)
	for {
		struck := c.struck()
		switch failure, err := c.runCommand(ctx, args); {
		case err != nil:
			return err
		case c.struck() > struck: // a fault disturbed it
		case failure != nil:
			return fmt.Errorf("with every fault healed, the %s failed: %w", t, failure)
		default:
			return c.locked(func() error {
				if left := c.trigger.aims; len(left) > 0 {
					return fmt.Errorf("the %s ended, and %s was never seen", t, left[0].Point)
				}
				return nil
			})
		}
	}
}

// runCommand returns once the command has ended and every fault is healed. failure is the command's own.
func (c *chaos) runCommand(ctx context.Context, args []string) (failure, err error) {
	err = c.locked(func() (err error) {
		c.command, err = c.env.Start(commandLog, c.lab.migrator(nil, args...)...)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = testenv.Await(ctx, "the "+args[0], func() error {
		return c.locked(func() error {
			return cmp.Or(c.lab.Crashed(), unless(c.unhealed == 0, "a victim does not serve again"),
				unless(!c.command.Running(), "it still runs; see %s", c.command.LogFile))
		})
	})
	if err == nil && c.command.Wait(ctx) != nil {
		failure = c.command.Exited()
	}
	return failure, err
}

func (c *chaos) struck() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.result.Faults)
}

func (c *chaos) arm(aims []aim, strike func(aim)) error {
	t := &trigger{aims: aims}
	logs := map[party]string{theCommand: c.lab.path(commandLog + ".log")}
	for _, n := range c.lab.Nodes {
		logs[party(n.ID)] = n.LogFile
	}
	for writer, path := range logs {
		log, err := openTail(writer, path)
		if err != nil {
			t.close()
			return err
		}
		t.logs = append(t.logs, log)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trigger, c.strike = t, strike
	return nil
}

func (c *chaos) disarm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trigger.close()
	c.trigger = nil
}

// leaveWorkToDrain holds up the controller's next message to a broker. With nothing outstanding the drain takes no time.
func (c *chaos) leaveWorkToDrain(ctx context.Context) error {
	delay := c.net.cut(func(l link) bool { return l.from.isNode() && l.to.isBroker() })
	c.mu.Lock()
	c.delay = delay
	c.mu.Unlock()
	select {
	case <-delay.holding:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the controller tells the brokers nothing: %w", context.Cause(ctx))
	}
}

// observe sees all that crosses a link. While it holds c.mu, nothing does.
func (c *chaos) observe(l link, data []byte, reply bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.trigger
	if t == nil || len(t.aims) == 0 {
		return
	}
	t.see(l, data, reply)
	if t.at == atRelease && t.writing != nil && t.awaits(atElect) && c.delay == nil {
		// Brokers would otherwise elect one of them before the step that waits for that begins.
		c.delay = c.net.cut(func(l link) bool { return l.from.isBroker() && l.to == theZooKeeper })
	}
	if a, due := t.due(); due {
		c.strike(a)
		c.net.mend(c.delay)
		c.delay = nil
	}
}

// strikeAndHeal runs with c.mu held, and leaves the healing to a goroutine.
func (c *chaos) strikeAndHeal(ctx context.Context, abort context.CancelCauseFunc, a aim) {
	h, err := c.inflict(ctx, a)
	if err != nil {
		abort(fmt.Errorf("%s at %s: %w", a.fault, a.Point, err))
		return
	}
	c.trigger.read()
	c.result.Faults = append(c.result.Faults, Strike{
		Fault: a.fault, Victim: h.victim, Aimed: a.Point, Landed: c.trigger.at, AfterWrite: a.late && c.trigger.written, Time: time.Now(),
	})
	c.unhealed++
	c.healing.Go(func() {
		if wait.For(ctx, h.lasts) != nil {
			return
		}
		if err := h.heal(ctx); err != nil {
			abort(fmt.Errorf("heal %s at %s: %w", a.fault, a.Point, err))
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unhealed--
	})
}

func (c *chaos) locked(do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return do()
}
