package testenv

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
)

// tailLines is how much of a log an error quotes.
const tailLines = 15

// Process is one run of a command.
type Process struct {
	Name    string
	LogFile string // stdout and stderr, after those of earlier runs under the same name

	cmd      *exec.Cmd
	logStart int64 // where this run begins in LogFile
	done     chan struct{}
	exit     error       // valid once done is closed
	ended    atomic.Bool // Stop or Kill was called
}

// Start runs a command in the background, with its output appended to NAME.log.
func (e *Env) Start(name string, argv ...string) (*Process, error) {
	log, err := os.OpenFile(filepath.Join(e.Dir, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	start, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := e.launch(name, cmd)
	if err != nil {
		return nil, err
	}
	p.LogFile, p.logStart = log.Name(), start
	return p, nil
}

// Run runs a command to its end and returns its stdout, also on failure. The error quotes the end of the output and
// wraps the [exec.ExitError]. It leaves out the arguments, which may be secret.
func (e *Env) Run(ctx context.Context, name string, argv ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	p, err := e.launch(name, cmd)
	if err != nil {
		return "", err
	}
	if err := p.Wait(ctx); err != nil {
		p.Kill()
		return stdout.String(), fmt.Errorf("%s: %w\n%s", name, err, strings.TrimSpace(tail(stdout.String())+"\n"+tail(stderr.String())))
	}
	return stdout.String(), nil
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit. A nil one has never started.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns when the process has exited: nil for status 0, or else an [exec.ExitError].
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.exit
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Signal sends a signal; SIGSTOP and SIGCONT pause and resume.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Stop sends SIGTERM and waits. If ctx ends first, it kills the process and says so.
func (p *Process) Stop(ctx context.Context) error {
	p.ended.Store(true)
	_ = p.Signal(syscall.SIGTERM) // fails only if it is gone already
	select {
	case <-p.done:
		return nil
	case <-ctx.Done():
		p.Kill()
		return fmt.Errorf("%s did not stop and was killed, see %s: %w", p.Name, p.LogFile, context.Cause(ctx))
	}
}

// Kill ends the process with no chance to clean up, and waits.
func (p *Process) Kill() {
	p.ended.Store(true)
	_ = p.cmd.Process.Kill() // fails only if it is gone already
	<-p.done
}

// Log returns what this run has printed so far.
func (p *Process) Log() (string, error) {
	f, err := os.Open(p.LogFile)
	if err != nil {
		return "", err
	}
	defer f.Close()
	log, err := io.ReadAll(io.NewSectionReader(f, p.logStart, math.MaxInt64))
	return string(log), err
}

// Exited is nil while the process runs. After that it is a [Permanent] error that quotes the end of the log.
func (p *Process) Exited() error {
	if p.Running() {
		return nil
	}
	log, _ := p.Log() // the exit is the news, with or without it
	return Permanent(fmt.Errorf("%s ended (%s); the end of %s:\n%s", p.Name, p.cmd.ProcessState, p.LogFile, tail(log)))
}

// Crashed is [Process.Exited], but nil for a process that was stopped or killed, or that is nil.
func (p *Process) Crashed() error {
	if p == nil || p.ended.Load() {
		return nil
	}
	return p.Exited()
}

// AwaitLog waits until this run has printed text. It fails as soon as the process exits without having done so.
func (p *Process) AwaitLog(ctx context.Context, text string) error {
	return Await(ctx, p.Name, func() error {
		exited := p.Exited()
		log, err := p.Log()
		switch {
		case err != nil:
			return Permanent(err)
		case strings.Contains(log, text):
			return nil
		case exited != nil:
			return exited
		}
		return fmt.Errorf("%q is not in %s", text, p.LogFile)
	})
}

func tail(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
