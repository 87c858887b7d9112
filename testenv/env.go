package testenv

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// Ports come from below the ephemeral ranges of Linux and macOS, so that no outgoing connection takes one while its
// server is down.
const (
	firstPort = 20000
	portCount = 12000
)

var errClosed = errors.New("the environment is closed")

// Env owns a directory, ports and processes. It is safe for concurrent use.
type Env struct {
	Dir string // absolute; each process logs to NAME.log here

	javaPath string

	// The watchdog leads the process group that every child joins, and kills that group when lifeline closes. The
	// kernel closes it however this program ends, so no signal handler is needed and SIGKILL is covered too.
	watchdog *exec.Cmd
	lifeline io.Closer

	mu        sync.Mutex
	closed    bool
	ports     []io.Closer
	processes []*Process
	noted     map[string]*Release // the releases whose classes are being noted, by class list
}

// New returns an environment in dir, which it creates if need be. The caller must close it.
func New(dir string) (*Env, error) {
	java, err := findJava()
	if err != nil {
		return nil, err
	}
	return newEnv(dir, java.path)
}

func newEnv(dir, java string) (*Env, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := errors.Join(serverLogging.write(dir), toolLogging.write(dir)); err != nil {
		return nil, err
	}
	// The kernel sends SIGHUP to an orphaned group that has a paused member.
	e := &Env{Dir: dir, javaPath: java, noted: map[string]*Release{}, watchdog: exec.Command("/bin/sh", "-c", `trap "" HUP; read line; kill -s KILL 0`)}
	e.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if e.lifeline, err = e.watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := e.watchdog.Start(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	return e, nil
}

// Close kills every process, waits for them, and frees the ports. It leaves the directory.
func (e *Env) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	e.closed = true
	e.lifeline.Close()
	_ = e.watchdog.Wait() // it dies of its own signal
	for _, p := range e.processes {
		p.Kill()
	}
	for _, port := range e.ports {
		port.Close()
	}
	e.keepClassLists()
}

// FreeAddr returns a loopback HOST:PORT that no Env, in any process, hands out again until this one is closed.
func (e *Env) FreeAddr() (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return "", errClosed
	}
	start := rand.IntN(portCount)
	for i := range portCount {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+(start+i)%portCount)
		// The UDP port of the same number is the reservation: exclusive, and gone with its holder.
		reservation, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		probe, err := net.Listen("tcp", addr)
		if err != nil {
			reservation.Close()
			continue
		}
		probe.Close()
		e.ports = append(e.ports, reservation)
		return addr, nil
	}
	return "", fmt.Errorf("no loopback port is free from %d to %d", firstPort, firstPort+portCount-1)
}

// launch starts cmd in the watchdog's process group.
func (e *Env) launch(name string, cmd *exec.Cmd) (*Process, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errClosed
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: e.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{Name: name, cmd: cmd, done: make(chan struct{})}
	go func() {
		p.exit = cmd.Wait()
		close(p.done)
	}()
	e.processes = append(e.processes, p)
	return p, nil
}
