package raftloop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/raft"
)

const (
	testTick = 10 * time.Millisecond
	patience = time.Minute
)

// cluster is a quorum of real loops and stores in one process, joined by a Call that can lose requests and responses.
type cluster struct {
	t           testing.TB
	voters      []int32
	dirs        map[int32]string
	lossPercent atomic.Int32
	foundings   atomic.Int32
	prepare     func(*Loop) // runs between Open and Run

	mu      sync.Mutex
	running map[int32]*member
}

// member is a running loop and its consumer, whose state is the list of its entries' data.
type member struct {
	*Loop
	stop func()
	err  chan error

	mu sync.Mutex
	consumerState
}

type consumerState struct {
	founding   *raft.Founding
	role       raft.Role
	index      uint64
	data       []string
	snapshots  int
	replayedAt []uint64
}

func newCluster(t testing.TB, size int) *cluster {
	c := &cluster{t: t, dirs: map[int32]string{}, running: map[int32]*member{}, prepare: func(*Loop) {}}
	for id := range int32(size) {
		c.voters, c.dirs[id] = append(c.voters, id), t.TempDir()
	}
	t.Cleanup(func() { c.stop(c.voters...) })
	return c
}

func (c *cluster) config(id int32) Config {
	return Config{
		Dir: c.dirs[id], ClusterID: "cluster", NodeID: id, Voters: c.voters, Call: c.call, Tick: testTick, TailEntries: 2, Log: zerolog.Nop(),
		Found: func(context.Context) ([16]byte, int32, error) { return [16]byte{byte(c.foundings.Add(1))}, 1000, nil },
	}
}

func (c *cluster) call(ctx context.Context, peer int32, _ Lane, request []byte) ([]byte, error) {
	m := c.member(peer)
	if m == nil || rand.Int32N(100) < c.lossPercent.Load() {
		return nil, errors.New("connection refused")
	}
	response, err := m.Handle(ctx, request)
	if rand.Int32N(100) < c.lossPercent.Load() {
		return nil, errors.New("connection reset")
	}
	return response, err
}

func (c *cluster) member(id int32) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[id]
}

func (c *cluster) start(ids ...int32) {
	for _, id := range ids {
		c.startWith(c.config(id))
	}
}

func (c *cluster) startWith(cfg Config) {
	loop, err := Open(cfg)
	require.NoError(c.t, err)
	c.prepare(loop)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	m := &member{Loop: loop, err: make(chan error, 1), stop: func() { cancel(); wg.Wait() }}
	wg.Go(func() { m.err <- loop.Run(ctx) })
	wg.Go(func() {
		for {
			select {
			case e := <-loop.Events():
				if err := m.consume(e); err != nil {
					c.t.Error(err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[cfg.NodeID] = m
}

func (c *cluster) stop(ids ...int32) {
	for _, id := range ids {
		m := c.member(id)
		if m == nil {
			continue
		}
		c.mu.Lock()
		delete(c.running, id)
		c.mu.Unlock()
		m.stop()
		select {
		case err := <-m.err:
			require.NoError(c.t, err)
		default: // the test took it
		}
	}
}

func (c *cluster) wipe(ids ...int32) {
	c.stop(ids...)
	for _, id := range ids {
		require.NoError(c.t, os.RemoveAll(c.dirs[id]))
	}
	c.start(ids...)
}

func (m *member) consume(e Event) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Founded != nil {
		m.founding = e.Founded
	}
	if s := e.Snapshot; s != nil {
		file, err := os.ReadFile(s.Path)
		if err != nil || string(s.State) != fmt.Sprint(s.Index) {
			return errors.Join(err, fmt.Errorf("bad snapshot at %d", s.Index))
		}
		m.index, m.data, m.snapshots = s.Index, strings.Split(string(file), "\n"), m.snapshots+1
	}
	for _, entry := range e.Entries {
		if m.index++; entry.Index != m.index {
			return fmt.Errorf("got entry %d in place of %d", entry.Index, m.index)
		}
		if len(entry.Data) > 0 {
			m.data = append(m.data, string(entry.Data))
		}
	}
	if e.Role != nil {
		m.role = *e.Role
	}
	if e.Replayed {
		m.replayedAt = append(m.replayedAt, m.index)
	}
	return nil
}

func (m *member) state() consumerState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.consumerState
}

func (c *cluster) compact(id int32) (path string) {
	m := c.member(id)
	s := m.state()
	path = filepath.Join(c.dirs[id], fmt.Sprint("kraftbridge-own-", s.index))
	require.NoError(c.t, os.WriteFile(path, []byte(strings.Join(s.data, "\n")), 0o600))
	m.Compact(s.index, fmt.Append(nil, s.index), path)
	require.NoError(c.t, m.Flush(c.t.Context()))
	return path
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	require.Eventually(c.t, done, patience, time.Millisecond, what)
}

func (c *cluster) leader() (leader *member) {
	c.await("a leader", func() bool {
		for _, id := range c.voters {
			if leader = c.member(id); leader != nil && leader.state().role.IsLeader {
				return true
			}
		}
		return false
	})
	return leader
}

// commit relies on the promise of Propose: the entry is committed or the role changes. It may commit data twice.
func (c *cluster) commit(data string) {
	for committed := false; !committed; {
		m := c.leader()
		role := m.state().role
		m.Propose(role.Term, []byte(data))
		c.await("a commit or a new role", func() bool {
			s := m.state()
			committed = slices.Contains(s.data, data)
			return committed || s.role != role || !role.IsLeader
		})
	}
}

// agree waits until the running members hold the same entries, which are want but for repeats.
func (c *cluster) agree(want ...string) {
	c.t.Helper()
	c.await("agreement", func() bool {
		var seen [][]string
		for _, id := range c.voters {
			if m := c.member(id); m != nil {
				if seen = append(seen, m.state().data); m.Status().Waiting != "" || !slices.Equal(seen[0], seen[len(seen)-1]) {
					return false
				}
			}
		}
		return slices.Equal(want, slices.Compact(slices.Clone(seen[0])))
	})
}

// awaitFailure returns the error with which a loop stops by itself.
func (c *cluster) awaitFailure(id int32) error {
	c.t.Helper()
	m := c.member(id)
	c.await("the loop to stop", func() bool { return len(m.err) > 0 })
	return <-m.err
}

func (c *cluster) awaitWaiting(id int32, text string) {
	c.t.Helper()
	c.await(text, func() bool { return strings.Contains(c.member(id).Status().Waiting, text) })
}

func (c *cluster) awaitFiles(id int32, count int) {
	c.t.Helper()
	c.await("old snapshots to be deleted", func() bool {
		files, err := os.ReadDir(c.dirs[id])
		return err == nil && len(files) == count
	})
}
