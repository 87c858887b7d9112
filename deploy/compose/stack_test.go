//go:build compose

package compose

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	root           = "../.."
	buildTimeout   = 30 * time.Minute
	commandTimeout = 6 * time.Minute
)

// stack is docker-compose.yml under a name and on ports of its own, so that it spares a stack that someone is using.
type stack struct {
	t     *testing.T
	env   []string
	ports map[string]int // by the variable that sets each
}

func startStack(t *testing.T) *stack {
	s := &stack{t: t, ports: map[string]int{}, env: append(os.Environ(),
		"COMPOSE_PROJECT_NAME=kraftbridge-test", "COMPOSE_PROGRESS=quiet", "SANDBOX_IMAGE=kraftbridge-sandbox:test")}
	s.choosePorts()
	down := []string{"compose", "--profile", "operator", "down", "--volumes", "--remove-orphans", "--timeout", "1"}
	s.docker(down...) // what an interrupted test left
	t.Cleanup(func() {
		if t.Failed() {
			s.keepLogs()
		}
		s.docker(down...)
	})
	s.run(buildTimeout, os.Stdout, "compose", "build")
	s.docker("compose", "up", "--detach", "--wait", "--wait-timeout", "180")
	return s
}

func (s *stack) choosePorts() {
	for i := 1; i <= 3; i++ {
		for _, kind := range []string{"NODE", "BROKER"} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(s.t, err)
			defer listener.Close() // after the loop, so that all differ
			name, port := fmt.Sprintf("%s_%d_PORT", kind, i), listener.Addr().(*net.TCPAddr).Port
			s.ports[name], s.env = port, append(s.env, name+"="+strconv.Itoa(port))
		}
	}
}

func (s *stack) addr(variable string) string { return "127.0.0.1:" + strconv.Itoa(s.ports[variable]) }

// run fails the test unless docker succeeds. It returns stdout, and copies all output to echo.
func (s *stack) run(timeout time.Duration, echo io.Writer, args ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), timeout) // the test's own has ended before the clean-up
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = root, s.env, time.Second
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, echo), io.MultiWriter(&stderr, echo)
	err := cmd.Run()
	require.NoError(s.t, err, "docker %s\n%s", strings.Join(args, " "), &stderr)
	return stdout.String()
}

func (s *stack) docker(args ...string) string {
	s.t.Helper()
	return s.run(commandTimeout, io.Discard, args...)
}

// operator runs a line as it would be typed into the operator's shell.
func (s *stack) operator(line string) string {
	s.t.Helper()
	s.t.Logf("%s $ %s", time.Now().Format(time.TimeOnly), line)
	return s.run(commandTimeout, os.Stdout, "compose", "run", "--rm", "-T", "operator", "bash", "-c", line)
}

func (s *stack) keepLogs() {
	dir, err := os.MkdirTemp("", "kraftbridge-compose-")
	require.NoError(s.t, err)
	path := filepath.Join(dir, "containers.log")
	require.NoError(s.t, os.WriteFile(path, []byte(s.docker("compose", "logs", "--no-color", "--timestamps")), 0o600))
	s.t.Logf("the containers' logs are in %s", path)
}

// container is the part of "docker inspect" that the test judges.
type container struct {
	Name   string
	Config struct{ User string }
	State  struct {
		Running   bool
		StartedAt string
	}
	HostConfig struct {
		PortBindings map[string][]struct{ HostIP string }
	}
	Mounts []struct{ Type string }
}

func (s *stack) containers() (all []container) {
	ids := strings.Fields(s.docker("compose", "ps", "--all", "--quiet"))
	require.NoError(s.t, json.Unmarshal([]byte(s.docker(append([]string{"inspect"}, ids...)...)), &all))
	slices.SortFunc(all, func(a, b container) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// program is the name of a service's first process.
func (s *stack) program(service string) string {
	return strings.TrimSpace(s.docker("compose", "exec", "-T", service, "cat", "/proc/1/comm"))
}
