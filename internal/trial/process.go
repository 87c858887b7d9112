package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// process is the stock command with all that it starts.
type process struct {
	output string
	// The watchdog leads their process group and kills it when lifeline closes, which the kernel sees to even if the
	// node is killed. testenv has its own, since it may share no code with the product.
	watchdog *exec.Cmd
	lifeline io.Closer
	command  *exec.Cmd
	ended    chan struct{}
}

func start(command []string, file, output string) (*process, error) {
	out, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	p := &process{output: output, watchdog: exec.Command("/bin/sh", "-c", `trap "" HUP; read line; kill -s KILL 0`), ended: make(chan struct{})}
	p.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if p.lifeline, err = p.watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.watchdog.Start(); err != nil {
		return nil, err
	}
	p.command = exec.Command(command[0], append(slices.Clone(command[1:]), file)...)
	p.command.Stdout, p.command.Stderr = out, out
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.watchdog.Process.Pid}
	if err := p.command.Start(); err != nil {
		close(p.ended)
		p.kill()
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // ProcessState has the result
		close(p.ended)
	}()
	return p, nil
}

func (p *process) kill() {
	p.lifeline.Close()
	_ = p.watchdog.Wait() // it dies of its own signal
	if p.command.Process != nil {
		_ = p.command.Process.Kill() // in case it has left the group
	}
	<-p.ended
}

// await repeats check until it passes, the command ends or ctx does.
func (p *process) await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-p.ended:
			return errors.New("it ended with " + p.command.ProcessState.String() + p.cause())
		case <-ctx.Done():
			return fmt.Errorf("%w, and %w", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}

// scannedBytes bounds how much of the output's end is searched for a cause.
const scannedBytes = 1 << 20

var exception = regexp.MustCompile(`(?m)(?:^|Caused by: |" )\s*(?:[a-z0-9]+\.)+([A-Z]\w*(?:Exception|Error))\b`)

// cause names the last Java exception, and not its message, which can quote a secret.
func (p *process) cause() string {
	file, err := os.Open(p.output)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-scannedBytes, io.SeekEnd) // a shorter file is read whole
	text, _ := io.ReadAll(io.LimitReader(file, scannedBytes))
	found := exception.FindAllSubmatch(text, -1)
	if found == nil {
		return ""
	}
	return " after " + string(found[len(found)-1][1])
}
