package node

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

func TestPacedRereadKeepsItsRateUntilItIsAwaited(t *testing.T) {
	tree := zktree.NewMemory()
	var paths []string
	for i := range 1000 {
		paths = append(paths, fmt.Sprint("/", i))
		tree.Set(paths[i], []byte(paths[i]))
	}
	want, err := tree.Get(t.Context(), paths...)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		perSecond          int
		awaitedAfter, took time.Duration
	}{
		"no limit": {0, time.Hour, 0},
		"limited":  {100, time.Hour, 10 * time.Second},
		"slowest":  {1, time.Hour, 1000 * time.Second},
		"awaited":  {100, 3 * time.Second, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				session := &pacedSession{Session: tree, perSecond: c.perSecond, awaited: func() bool { return time.Since(start) >= c.awaitedAfter }}
				got, err := session.Get(t.Context(), paths...)
				require.NoError(t, err)
				require.Equal(t, want, got)
				require.Equal(t, c.took, time.Since(start))
			})
		})
	}
}

type unwatchable struct{ zktree.Session }

func (unwatchable) Watch(context.Context, func(zktree.Event)) error {
	return zktree.ErrWatchUnsupported
}

func TestAReturningBrokerDoesNotWaitForAPacedReread(t *testing.T) {
	const broker = `{"version":4,"host":"b","port":9092,"endpoints":["PLAINTEXT://b:9092"],"listener_security_protocol_map":{"PLAINTEXT":"PLAINTEXT"}}`
	for name, c := range map[string]struct {
		path         string
		after        time.Duration
		blind, paced bool
	}{
		"during it":               {path: "/brokers/ids/1", after: 3 * time.Second},
		"just before it":          {path: "/brokers/ids/1"},
		"with no watch":           {path: "/brokers/ids/1", after: 3 * time.Second, blind: true},
		"another change is paced": {path: "/config/clients/other", after: 3 * time.Second, paced: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tree := zktree.NewMemory()
				tree.Set("/cluster/id", []byte(`{"version":"1","id":"MkU3OEVBNTcwNTJENDM2Qg"}`))
				for i := range 1000 {
					tree.Set(fmt.Sprint("/config/clients/", i), []byte(`{"version":1,"config":{}}`))
				}
				session := &pacedSession{Session: tree, perSecond: 10, awaited: func() bool { return false }}
				if c.blind {
					session.Session = unwatchable{tree}
				}
				tail, err := zkreader.Follow(t.Context(), session, zkreader.Options{})
				require.NoError(t, err)
				time.AfterFunc(c.after, func() { tree.Set(c.path, []byte(broker)) })
				synctest.Wait()

				start := time.Now()
				_, err = tail.Reread(t.Context())
				require.NoError(t, err)
				require.Equal(t, c.paced, time.Since(start) > c.after+time.Second, "it took %v", time.Since(start))
			})
		})
	}
}
