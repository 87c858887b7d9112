package roll

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
)

const (
	// keeper is the hook's parent, and holds the lock on descriptor 3 for exactly as long as the hook runs: also when
	// the roll is killed, and not for as long as a broker that the hook leaves behind. No value is part of this text.
	// The keepers of a group share the lock, which lasts until the last has ended.
	keeper = `trap : HUP INT TERM; "$@" 3>&-; exit $?`
	// quotedBytes is how much of a failed hook's output is quoted.
	quotedBytes = 4096
)

// hook is the operator's program, and the right to run it.
type hook struct {
	argv        []string
	controllers []string
	waivers     []plan.Waiver
	level       string // the metadata version, if it is known
	lock        *os.File
}

// findHook makes the program's path absolute, so that it names a file and never a builtin.
func findHook(argv []string) ([]string, error) {
	if len(argv) == 0 {
		return nil, errors.New("no hook is given")
	}
	program, err := exec.LookPath(argv[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("the hook cannot be run: %w", err)
	}
	return append([]string{program}, argv[1:]...), nil
}

// run runs the hook in a session of its own, with its output in a file, so that the end of the roll does not cut it
// short with the broker stopped. Only the timeout does.
func (h hook) run(ctx context.Context, g goal, b *Baseline, logPath string, timeout time.Duration) error {
	if b.Host == "" || strings.HasPrefix(b.Host, "-") {
		return fmt.Errorf("broker %d: %.80q is not a host name", b.Broker, b.Host)
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintf(log, "== %s %s, broker %d\n", time.Now().Format(time.RFC3339), g.step, b.Broker)
	start, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	cmd := h.command(g, b)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the hook: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		return fmt.Errorf("%w; the hook goes on with broker %d, and the next roll waits for it", context.Cause(ctx), b.Broker)
	case <-time.After(timeout):
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // fails only if it has just ended
		err = fmt.Errorf("told to stop after %s", timeout)
	}
	if err == nil {
		return nil
	}
	return &Trouble{fmt.Sprintf("the hook failed on broker %d (%v)", b.Broker, err), append(lastLines(log, start),
		problem.OfBroker(b.Broker, "may be stopped", "mend the cause and roll again, to this step or back; all the hook's output is in "+logPath))}
}

func (h hook) command(g goal, b *Baseline) *exec.Cmd {
	id := strconv.Itoa(int(b.Broker))
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", keeper, "hook"}, h.argv, []string{string(g.step), id, b.Host})...)
	var waivers []string
	for _, waiver := range h.waivers {
		waivers = append(waivers, waiver.String())
	}
	cmd.Env = append(os.Environ(), plan.WaiversVariable+"="+strings.Join(waivers, "\n"),
		"KRAFTBRIDGE_STEP="+string(g.step), "KRAFTBRIDGE_BROKER_ID="+id, "KRAFTBRIDGE_BROKER_HOST="+b.Host, stepconfig.LevelVariable+"="+h.level,
		"KRAFTBRIDGE_TO="+g.to.String(), "KRAFTBRIDGE_CLUSTER_ID="+b.ClusterID, "KRAFTBRIDGE_CONTROLLERS="+strings.Join(h.controllers, ","))
	cmd.ExtraFiles = []*os.File{h.lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func lastLines(log *os.File, start int64) (problems []problem.Problem) {
	end, _ := log.Seek(0, io.SeekEnd) // the failure is the news, with or without its output
	start = max(start, end-quotedBytes)
	tail, _ := io.ReadAll(io.NewSectionReader(log, start, end-start))
	for line := range strings.Lines(strings.ToValidUTF8(string(tail), "?")) {
		if line = strings.TrimSpace(line); line != "" {
			problems = append(problems, problem.Problem{Subject: "hook", Message: line})
		}
	}
	return problems
}
