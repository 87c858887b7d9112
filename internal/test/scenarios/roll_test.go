//go:build kafka && long

package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// rolled is a cluster whose brokers only "migrator roll" restarts.
type rolled struct {
	*cluster
	hook []string
	// A hook that finds a token in hold says so on held, and then waits for release.
	hold, held, release chan struct{}
}

func TestRoll(t *testing.T) {
	c := &rolled{
		cluster: open(t, rehearsal.Options{From: realtest.Release(t, "2.5.1"), Via: realtest.Release(t, "3.9.2"), BridgeNodes: 1}),
		hold:    make(chan struct{}, 1), held: make(chan struct{}, 1), release: make(chan struct{}),
	}
	var stop func() error
	var err error
	c.hook, stop, err = c.ServeHook(t.Context(), c.maybeHold)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stop()) })

	c.must(t, "a topic with one replica is named before any restart", c.singleReplica)
	c.must(t, "a roll killed in its hook resumes, and takes ZooKeeper's controller last", c.killedUpgrade)
	c.must(t, "a broker that freezes just after it rejoins halts the roll", c.frozenMirror)
	c.must(t, "a replica without partition.metadata is named before the KRaft start", c.missingTopicID)
	c.must(t, "the gates notice lost records", c.lostRecords)
}

func (c *rolled) maybeHold(ctx context.Context, _ rehearsal.Step, _ *rehearsal.Broker) error {
	select {
	case <-c.hold:
		c.held <- struct{}{}
	default:
		return nil
	}
	select {
	case <-c.release:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *rolled) args(step string, flags ...string) []string {
	return slices.Concat([]string{"roll", step, "--state-dir", c.Env.Dir, "--settle", "1s", "--timeout", "50s"}, c.RollFlags(), flags, []string{"--"}, c.hook)
}

// roll returns the output of a roll that ends with the code.
func (c *rolled) roll(ctx context.Context, t *testing.T, code int, step string, flags ...string) string {
	t.Helper()
	out, err := c.Migrator(ctx, c.args(step, flags...)...)
	t.Log(out)
	require.Equal(t, code, exitCode(err), "%v", err)
	return out
}

func (c *rolled) startRoll(t *testing.T, step string, flags ...string) *testenv.Process {
	p, err := c.Env.Start("roll", append([]string{*migrator}, c.args(step, flags...)...)...)
	require.NoError(t, err)
	t.Cleanup(func() {
		log, _ := p.Log()
		t.Log(log)
	})
	return p
}

func (c *rolled) gate(ctx context.Context, t *testing.T, code int, args ...string) string {
	t.Helper()
	out, err := c.Migrator(ctx, slices.Concat([]string{"gate"}, args, []string{"--exempt", "single", "--timeout", "50s"}, c.RollFlags())...)
	t.Log(out)
	require.Equal(t, code, exitCode(err), "%v", err)
	return out
}

func (c *rolled) pids() (pids []int) {
	for _, b := range c.Brokers {
		pids = append(pids, b.Pid())
	}
	return pids
}

func (c *rolled) metadata(ctx context.Context, t *testing.T) (m kadm.Metadata) {
	require.NoError(t, c.WithAdmin(func(admin *kadm.Client) (err error) {
		m, err = admin.Metadata(ctx, "single", "spread")
		return err
	}))
	return m
}

func (c *rolled) singleReplica(ctx context.Context, t *testing.T) {
	_, err := c.admin.CreateTopic(ctx, 1, 1, nil, "single")
	require.NoError(t, err)
	_, err = c.admin.CreateTopic(ctx, 3, 3, nil, "spread")
	require.NoError(t, err)
	require.NoError(t, c.client.ProduceSync(ctx, &kgo.Record{Topic: "single"}, &kgo.Record{Topic: "single"}, &kgo.Record{Topic: "spread"}).FirstErr())
	require.NoError(t, c.StartTraffic(ctx))
	pids := c.pids()
	require.Contains(t, c.roll(ctx, t, 3, "upgrade"), "topic single: has one replica")
	require.Equal(t, pids, c.pids())
}

func (c *rolled) killedUpgrade(ctx context.Context, t *testing.T) {
	controller := c.metadata(ctx, t).Controller
	c.hold <- struct{}{}
	killed := c.startRoll(t, "upgrade", "--exempt", "single")
	c.awaitHeld(ctx, t, killed)
	require.Contains(t, c.roll(ctx, t, 3, "upgrade", "--exempt", "single"), "another roll of this cluster is running")
	killed.Kill()

	resumed := c.startRoll(t, "upgrade", "--exempt", "single", "--canary")
	require.NoError(t, resumed.AwaitLog(ctx, "waiting for the hook of an earlier roll"))
	close(c.release)
	require.NoError(t, resumed.Wait(ctx))

	var result struct{ Restarts []struct{ Broker int32 } }
	require.NoError(t, json.Unmarshal([]byte(c.roll(ctx, t, 0, "upgrade", "--exempt", "single", "--output", "json")), &result))
	require.Len(t, result.Restarts, 2)
	require.Equal(t, controller, result.Restarts[1].Broker)
	for _, p := range c.metadata(ctx, t).Topics["spread"].Partitions {
		require.Equal(t, p.Replicas[0], p.Leader, "the leaders are restored")
	}
	require.Empty(t, c.gate(ctx, t, 0, "next", "upgrade"))
}

// awaitHeld waits until the roll's hook is being held.
func (c *rolled) awaitHeld(ctx context.Context, t *testing.T, roll *testenv.Process) {
	require.NoError(t, testenv.Await(ctx, "the hook", func() error {
		if err := roll.Exited(); err != nil || len(c.held) > 0 {
			return err
		}
		return fmt.Errorf("%s has not got that far", roll.Name)
	}))
	<-c.held
}

func (c *rolled) frozenMirror(ctx context.Context, t *testing.T) {
	require.NoError(t, c.StartBridge(ctx))
	var first int
	_, err := fmt.Sscan(c.gate(ctx, t, 0, "next", "mirror"), &first)
	require.NoError(t, err)
	frozen, pids := c.Brokers[first-1], c.pids()

	p := c.startRoll(t, "mirror", "--exempt", "single", "--settle", "30s")
	require.NoError(t, p.AwaitLog(ctx, fmt.Sprintf("broker %d: has rejoined", first)))
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))
	code := exitCode(p.Wait(ctx))
	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	require.Equal(t, 3, code)
	require.NoError(t, p.AwaitLog(ctx, fmt.Sprintf("broker %d failed after it had rejoined", first)))
	pids[first-1] = frozen.Pid()
	require.Equal(t, pids, c.pids(), "no other broker was restarted")

	require.NoError(t, c.AwaitHealthy(ctx))
	c.roll(ctx, t, 0, "mirror", "--exempt", "single")
	require.Equal(t, pids[first-1], frozen.Pid(), "the broker that thawed is not restarted again")
}

func (c *rolled) missingTopicID(ctx context.Context, t *testing.T) {
	require.Contains(t, c.roll(ctx, t, 3, "kraft", "--exempt", "single"), "run `migrator takeover` first")
	require.NoError(t, c.Takeover(ctx))
	require.Contains(t, c.roll(ctx, t, 3, "zookeeper", "--exempt", "single"), "the phase is dual-write")
	b := c.Brokers[0]
	replica := filepath.Join(b.LogDirs[0], "spread-0")
	require.NoError(t, os.Remove(filepath.Join(replica, "partition.metadata")))
	pid := b.Pid()

	require.Contains(t, c.roll(ctx, t, 3, "kraft", "--exempt", "single"), replica+": it has no topic id")
	require.Equal(t, pid, b.Pid(), "the broker was not started")
	require.False(t, b.Running())

	c.roll(ctx, t, 0, "rollback", "--exempt", "single")
	require.FileExists(t, filepath.Join(replica, "partition.metadata"), "the remedy works")
	c.roll(ctx, t, 0, "kraft", "--exempt", "single")
	c.audit(ctx, t)
	c.Traffic = nil
}

func (c *rolled) lostRecords(ctx context.Context, t *testing.T) {
	b := c.Brokers[c.metadata(ctx, t).Topics["single"].Partitions[0].Leader-1]
	id, offsets := strconv.Itoa(b.ID), filepath.Join(c.Env.Dir, "offsets.json")
	c.gate(ctx, t, 0, "before", "kraft", id, "--offsets", offsets)
	require.NoError(t, b.Stop(ctx))
	other := strconv.Itoa(b.ID%len(c.Brokers) + 1)
	out, err := c.Migrator(ctx, append([]string{"gate", "before", "kraft", other, "--exempt", "single", "--timeout", "1s"}, c.RollFlags()...)...)
	require.Equal(t, 3, exitCode(err))
	require.Contains(t, out, "below min.insync.replicas=2")

	require.NoError(t, os.RemoveAll(filepath.Join(b.LogDirs[0], "single-0")))
	require.NoError(t, b.Start())
	require.Contains(t, c.gate(ctx, t, 3, "after", "kraft", id, "--offsets", offsets), "single-0: ended at offset 2 before the restart, and now at 0")
}
