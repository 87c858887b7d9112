package cli

import (
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outcome is how a command line ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// invoke runs a command line whose words have no spaces.
func invoke(t *testing.T, line string) outcome {
	var stdout, stderr strings.Builder
	code := Run(t.Context(), strings.Fields(line), nil, &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func (o outcome) ok(t *testing.T) string {
	t.Helper()
	require.Equal(t, exitOK, o.code, o.stdout+o.stderr)
	return o.stdout
}

func putFile(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func fileText(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// untouched returns the address of a listener that fails the test if anything connects to it.
func untouched(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			t.Error("a command connected before it had checked its input")
			conn.Close()
		}
	})
	t.Cleanup(func() { listener.Close(); accepting.Wait() })
	return listener.Addr().String()
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAResultThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var stderr strings.Builder
		assert.Equal(t, exitFailed, Run(t.Context(), []string{"version", "--output", format}, nil, fullDisk{}, &stderr), format)
		assert.Contains(t, stderr.String(), syscall.ENOSPC.Error(), format)
	}
}
