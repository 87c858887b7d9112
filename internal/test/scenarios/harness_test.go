//go:build kafka && long

package scenarios

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/zktree"
)

var (
	migrator    = flag.String("migrator", "", "absolute path of the binary to test, instead of building it")
	stepTimeout = flag.Duration("step-timeout", 3*time.Minute, "how long one step of a scenario may take")
)

func TestMain(m *testing.M) {
	flag.Parse()
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	if *migrator != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "kraftbridge-build-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	*migrator = filepath.Join(dir, "migrator")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-o", *migrator, "kraftbridge/cmd/migrator").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build migrator: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// cluster is a lab with a super user's clients, which last as long as it does.
type cluster struct {
	*rehearsal.Lab
	client *kgo.Client
	admin  *kadm.Client
}

// open starts ZooKeeper and three brokers, which go from 3.9.2 to 4.2.2 unless opts says otherwise.
// They end with the test, and their logs are kept if it fails.
func open(t *testing.T, opts rehearsal.Options) *cluster {
	t.Helper()
	if opts.From == nil {
		opts.From = realtest.Release(t, "3.9.2")
	}
	if opts.To == nil {
		opts.To = realtest.Release(t, "4.2.2")
	}
	opts.Migrator = cmp.Or(opts.Migrator, *migrator)
	ctx, cancel := context.WithTimeout(t.Context(), *stepTimeout)
	defer cancel()
	lab, err := rehearsal.Open(ctx, realtest.Env(t), opts)
	require.NoError(t, err)
	client, err := lab.Client()
	require.NoError(t, err)
	t.Cleanup(func() {
		client.Close()
		if lab.Traffic != nil {
			lab.Traffic.Stop(ctx) // ctx has ended, so this does not wait
		}
	})
	return &cluster{Lab: lab, client: client, admin: kadm.NewClient(client)}
}

// stepFunc is a step of a scenario. ctx ends with the step.
type stepFunc func(ctx context.Context, t *testing.T)

// step runs a subtest that later ones do not depend on. The test ends if a process has crashed.
func (c *cluster) step(t *testing.T, name string, run stepFunc) bool {
	t.Helper()
	passed := t.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), *stepTimeout)
		defer cancel()
		run(ctx, t)
	})
	require.NoError(t, c.Crashed())
	return passed
}

// must runs a subtest that later ones depend on.
func (c *cluster) must(t *testing.T, name string, run stepFunc) {
	t.Helper()
	if !c.step(t, name, run) {
		t.FailNow()
	}
}

// verified is a step after which ZooKeeper and the log must agree.
func (c *cluster) verified(t *testing.T, name string, run stepFunc) {
	t.Helper()
	c.step(t, name, func(ctx context.Context, t *testing.T) {
		run(ctx, t)
		require.NoError(t, c.Verify(ctx))
	})
}

func (c *cluster) broker(id int) *rehearsal.Broker { return c.Brokers[id-1] }

// mirror starts the bridge and rolls every broker with the migration flag.
func (c *cluster) mirror(ctx context.Context, t *testing.T) {
	require.NoError(t, c.StartBridge(ctx))
	require.NoError(t, c.Roll(ctx, rehearsal.StepMirror, c.Brokers...))
}

func (c *cluster) audit(ctx context.Context, t *testing.T) {
	report, err := c.Traffic.Audit(ctx)
	require.NoError(t, err)
	require.NoError(t, report.Err())
	strays, _, err := c.Strays()
	require.NoError(t, err)
	require.Empty(t, strays)
	t.Logf("%+v", report.Load)
}

// await fails the test unless check returns nil before ctx ends.
func (c *cluster) await(ctx context.Context, t *testing.T, what string, check func() error) {
	t.Helper()
	require.NoError(t, c.Await(ctx, what, check))
}

// spreadTime is ample for a change to reach every broker.
const spreadTime = 30 * time.Second

// soon is await for something that needs no restart.
func (c *cluster) soon(ctx context.Context, t *testing.T, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, spreadTime)
	defer cancel()
	c.await(ctx, t, what, check)
}

// onEveryBroker waits until check passes for each running broker.
func (c *cluster) onEveryBroker(ctx context.Context, t *testing.T, what string, check func(*rehearsal.Broker) error) {
	t.Helper()
	for _, b := range c.RunningBrokers() {
		c.soon(ctx, t, fmt.Sprintf("%s on broker %d", what, b.ID), func() error { return check(b) })
	}
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// session is a client of the cluster's ZooKeeper, as any other program might have.
func (c *cluster) session(ctx context.Context, t *testing.T) *zkclient.Conn {
	t.Helper()
	conn, err := zkclient.Connect(ctx, c.Connect(), nil, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func readZnode(ctx context.Context, t *testing.T, tree zktree.Reader, path string) zktree.Node {
	t.Helper()
	nodes, err := tree.Get(ctx, path)
	require.NoError(t, err)
	return nodes[0]
}

// exitCode is that of the command which returned err, or -1 if it did not exit by itself.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
