package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"kraftbridge/testenv"
)

// settleMs is short because the script also waits, after each restart, for full ISRs and for the traffic.
const settleMs = 200

// WriteRunFile writes the file of "migrator run" for this lab, and returns its path. stateDir is relative to the lab's.
func (l *Lab) WriteRunFile(name string, hook []string, stateDir string) (string, error) {
	p := testenv.Properties{
		"zookeeper.connect": l.Connect(), "bootstrap.servers": l.servers(), "bootstrap.controllers": l.Controllers(),
		"to": l.opts.To.Version, "state.dir": l.path(stateDir),
		"command.config": l.adminConfig(), "controller.command.config": l.commandConfig(),
		"plan.controller.config": l.Nodes[0].ConfigFile, "plan.waivers": l.path("waivers"),
		"roll.settle.ms": strconv.Itoa(settleMs), "roll.exempt.topics": l.exempt(), "wait.ms": "60000",
	}
	setHook := func(key string) {
		p[key] = hook[0]
		for i, arg := range hook[1:] {
			p[fmt.Sprintf("%s.arg.%d", key, i+1)] = arg
		}
	}
	setHook("hook")
	if l.opts.Apache {
		p["controller"], p["controller.quorum.voters"] = "apache", l.voters()
		setHook("controller.hook")
	}
	return l.path(name), errors.Join(p.Write(l.path(name)), os.WriteFile(l.path("waivers"), []byte(l.opts.waivers()), 0o600))
}

// exempt covers a dump's topics, which are empty and may have one replica.
func (l *Lab) exempt() string {
	if l.opts.Model != nil {
		return "*"
	}
	return ""
}

// driver runs "migrator run" and "migrator roll" beside the script. The hook holds each restart open until the script
// lets it go, so the two take turns with the lab, and the script can act in the middle of a roll.
type driver struct {
	lab  *Lab
	hook []string
	file string

	ctx      context.Context // ends at close
	cancel   context.CancelFunc
	stopHook func() error

	restarted chan *Broker
	letGo     chan struct{}
	holding   bool
	exited    chan error // of the command that runs
}

// newDriver's hook holds nothing open unless it is to.
func newDriver(ctx context.Context, lab *Lab, holds bool) (_ *driver, err error) {
	d := &driver{lab: lab, restarted: make(chan *Broker), letGo: make(chan struct{}, 1)}
	d.ctx, d.cancel = context.WithCancel(context.WithoutCancel(ctx))
	after := d.hold
	if !holds {
		after = nil
	}
	if d.hook, d.stopHook, err = lab.ServeHook(d.ctx, after); err != nil {
		d.cancel()
		return nil, err
	}
	d.file, err = lab.WriteRunFile("run.properties", d.hook, "")
	return d, err
}

func (d *driver) hold(ctx context.Context, _ Step, b *Broker) error {
	select {
	case d.restarted <- b:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-d.letGo:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close fails if two hooks ever ran at once.
func (d *driver) close() error {
	d.cancel()
	return d.stopHook()
}

// run is the command line of "migrator run".
func (d *driver) run(args ...string) []string {
	return append([]string{"run", "--file", d.file}, args...)
}

// roll is the command line of "migrator roll".
func (d *driver) roll(step Step) []string {
	l := d.lab
	args := append([]string{"roll", string(step), "--state-dir", l.Env.Dir, "--settle", fmt.Sprintf("%dms", settleMs)}, l.RollFlags()...)
	if l.exempt() != "" {
		args = append(args, "--exempt", l.exempt())
	}
	return append(append(args, "--"), d.hook...)
}

func (d *driver) start(args []string) {
	exited := make(chan error, 1)
	d.exited = exited
	go func() {
		_, err := d.lab.Migrator(d.ctx, args...)
		exited <- err
	}()
}

// advance lets the command go on until it has restarted a broker, or has ended, in which case the broker is nil.
func (d *driver) advance(ctx context.Context) (*Broker, error) {
	if d.holding {
		d.holding = false
		d.letGo <- struct{}{}
	}
	select {
	case b := <-d.restarted:
		d.holding = true
		return b, nil
	case err := <-d.exited:
		return nil, errors.Join(err, d.lab.Crashed())
	case <-ctx.Done():
		d.cancel()
		return nil, errors.Join(context.Cause(ctx), <-d.exited) // which quotes what the command was waiting for
	}
}

// nextBroker returns once one more broker has rejoined in its new mode, and the traffic moves.
func (d *driver) nextBroker(ctx context.Context) error {
	b, err := d.advance(ctx)
	if b == nil {
		return cmp.Or(err, errors.New("the command ended before it had restarted every broker"))
	}
	return inOrder(ctx, d.lab.AwaitHealthy, d.lab.AwaitTraffic, with(d.lab.AwaitRegistered, b))
}

// end waits for the command to exit.
func (d *driver) end(ctx context.Context) error {
	b, err := d.advance(ctx)
	if b != nil {
		return fmt.Errorf("the command restarted broker %d, which was not due", b.ID)
	}
	return err
}

// through is a "migrator run" that restarts no broker.
func (d *driver) through(args ...string) action {
	return func(ctx context.Context) error {
		d.start(d.run(args...))
		return d.end(ctx)
	}
}
