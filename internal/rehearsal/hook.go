package rehearsal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

// HookCommand is the hidden command of migrator that runs [CallHook].
const HookCommand = "lab-hook"

type hookRequest struct {
	Step   Step
	Broker string
}

// ServeHook returns a hook for "migrator roll", which restarts the lab's brokers as an operator's would: stop, config,
// check-dirs before a KRaft start, start. after, which may be nil, is called once the broker has started, and its error
// fails the hook.
//
// The hook drives the lab from a goroutine of its own, so leave the brokers to it while one may run. stop waits for a
// hook under way, and reports it if two ever ran at once.
func (l *Lab) ServeHook(ctx context.Context, after func(context.Context, Step, *Broker) error) (argv []string, stop func() error, err error) {
	// A socket's path must be short, and the lab's directory may not be.
	dir, err := os.MkdirTemp("", "hook-")
	if err != nil {
		return nil, nil, err
	}
	socket := filepath.Join(dir, "socket")
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	var server errgroup.Group
	server.Go(func() error { return serveHooks(listener, func(r hookRequest) error { return l.hook(ctx, r, after) }) })
	stop = func() error {
		listener.Close()
		return errors.Join(server.Wait(), os.RemoveAll(dir))
	}
	return []string{l.opts.Migrator, HookCommand, socket}, stop, nil
}

// serveHooks answers each call with the text of its error.
func serveHooks(listener net.Listener, act func(hookRequest) error) (overlap error) {
	busy := make(chan struct{}, 1)
	for {
		conn, err := listener.Accept()
		if err != nil {
			busy <- struct{}{}
			return overlap
		}
		select {
		case busy <- struct{}{}:
		default:
			overlap = errors.New("a hook was run while another was still at work")
			busy <- struct{}{}
		}
		go func() {
			defer conn.Close()
			var request hookRequest
			err := json.NewDecoder(conn).Decode(&request)
			if err == nil {
				err = act(request)
			}
			<-busy
			var failure string
			if err != nil {
				failure = err.Error()
			}
			_ = json.NewEncoder(conn).Encode(failure) // the caller may have been killed
		}()
	}
}

func (l *Lab) hook(ctx context.Context, r hookRequest, after func(context.Context, Step, *Broker) error) error {
	if i := slices.IndexFunc(l.Nodes, func(n *Node) bool { return strconv.Itoa(n.ID) == r.Broker }); i >= 0 {
		return l.Control(ctx, string(r.Step), l.Nodes[i])
	}
	i := slices.IndexFunc(l.Brokers, func(b *Broker) bool { return strconv.Itoa(b.ID) == r.Broker })
	if i < 0 {
		return fmt.Errorf("the lab has no broker %q", r.Broker)
	}
	b := l.Brokers[i]
	configure := func(ctx context.Context) error { return l.Configure(ctx, b, r.Step) }
	checkDirs := func(ctx context.Context) error {
		_, err := l.Operate(ctx, "check-dirs", "--file", b.printed)
		return err
	}
	start := func(ctx context.Context) error { return startBrokers(ctx, b) }
	report := func(ctx context.Context) error { return after(ctx, r.Step, b) }
	return inOrder(ctx, b.Stop, configure, when(r.Step == StepKRaft, checkDirs), start, when(after != nil, report))
}

// CallHook has the lab that listens on socket take a broker to a step.
func CallHook(ctx context.Context, socket string, step Step, broker string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(hookRequest{step, broker}); err != nil {
		return err
	}
	var failure string
	if err := json.NewDecoder(conn).Decode(&failure); err != nil {
		return fmt.Errorf("the lab did not answer: %w", err)
	}
	return unless(failure == "", "%s", failure)
}

// RollFlags are the flags by which "migrator roll" and "migrator gate" reach the lab.
func (l *Lab) RollFlags() []string {
	flags := []string{"--bootstrap-server", l.servers(), "--command-config", l.adminConfig(), "--to", l.opts.To.Version}
	if len(l.Nodes) > 0 {
		flags = append(flags, "--bootstrap-controller", l.Controllers(), "--controller-command-config", l.commandConfig())
	}
	return flags
}
