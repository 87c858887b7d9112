package census

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/zktree"
)

const (
	sampleCons = ` /10.0.0.1:40001[1](queued=0,recved=9,sent=9,sid=0x1a,lop=PING,est=1,to=18000)
 /10.0.0.1:40002[1](queued=0,recved=9,sent=9,sid=0x1b,lop=PING,est=1,to=18000)
 /[0:0:0:0:0:0:0:1]:40003[1](queued=0,recved=9,sent=9,sid=0x1c,lop=PING,est=1,to=18000)
 /fe80:0:0:0:0:0:0:2:40004[1](queued=0,recved=9,sent=9,sid=0x1d,lop=PING,est=1,to=18000)
 /10.0.0.9:40005[0](queued=0,recved=1,sent=0)
`
	sampleDump = "Sessions with Ephemerals (2):\n0x1a:\n\t/kafka/controller\n\t/kafka/brokers/ids/1\n0x1c:\n\t/locks/a\n"
)

func TestCountTellsBrokersFromOthers(t *testing.T) {
	census := count([]answer{
		{server: "a:2181", cons: sampleCons, dump: sampleDump, srvr: "Zookeeper version: 3.8.4-93, built on"},
		{server: "alias-of-a:2181", cons: sampleCons},
		{server: "b:2181", err: errors.New("refused")},
		{server: "c:2181", cons: "This ZooKeeper instance is not currently serving requests\n"},
	}, 0)
	require.Equal(t, []Host{{"0:0:0:0:0:0:0:1", 1, 0}, {"10.0.0.1", 2, 1}, {"fe80:0:0:0:0:0:0:2", 1, 0}}, census.Hosts)
	require.Equal(t, []Host{census.Hosts[0], census.Hosts[2]}, census.Others())
	require.Equal(t, []string{"could not check b:2181: refused", "could not check c:2181: it is not serving, or is not ZooKeeper"}, census.Unchecked)
	require.Equal(t, "3.8.4", census.Version)
}

func TestCountLeavesOutTheCallersSession(t *testing.T) {
	const cons = " /10.0.0.1:1[1](queued=0,sid=0xfffffffffffffffe,to=1)\n /10.0.0.2:1[1](queued=0,sid=0x1a,to=1)\n"
	require.Equal(t, []Host{{"10.0.0.2", 1, 0}}, count([]answer{{cons: cons}}, -2).Hosts)
	require.Equal(t, []Host{{"10.0.0.1", 1, 0}}, count([]answer{{cons: cons}}, 0x1a).Hosts)
}

func TestOldConsumers(t *testing.T) {
	tree := zktree.NewMemory()
	groups, err := OldConsumers(t.Context(), tree)
	require.NoError(t, err)
	require.Empty(t, groups)

	tree.Set("/consumers/empty/offsets", nil)
	tree.Set("/consumers/idle/offsets/orders/0", []byte("17"))
	tree.Set("/consumers/live/ids/c1", []byte("{}"))
	tree.Put(zktree.Node{Path: "/consumers/locked/offsets", Err: zktree.ErrNoAuth})
	groups, err = OldConsumers(t.Context(), tree)
	require.NoError(t, err)
	require.Len(t, groups, 3)
	require.Equal(t, []string{"orders"}, groups[0].Topics)
	require.Equal(t, 1, groups[1].Members)
	require.True(t, groups[2].Unreadable)
}

func FuzzCount(f *testing.F) {
	f.Add(sampleCons, sampleDump)
	f.Fuzz(func(t *testing.T, cons, dump string) {
		for _, host := range count([]answer{{cons: cons, dump: dump}}, 0).Hosts {
			require.Positive(t, host.Sessions)
			require.LessOrEqual(t, host.Brokers, host.Sessions)
		}
	})
}

func TestCountTakesInWhatConsDoesNotList(t *testing.T) {
	census := count([]answer{{server: "a:2181", cons: sampleCons, srvr: "Connections: 7"}})
	require.Contains(t, census.Others(), Host{Address: "the other client port of a:2181", Sessions: 2})

	census = count([]answer{{server: "a:2181", err: errors.New("not allowed"), srvr: "Connections: 3"}}, 0x1a)
	require.Equal(t, []string{"could not check a:2181, which has 2 connections: not allowed"}, census.Unchecked)
	require.Empty(t, census.Without(0x1b).Unchecked, "both are known")
}

func TestOwnSessionsOnTheOtherPortAreNoClients(t *testing.T) {
	census := count([]answer{{server: "a:2181", cons: sampleCons, srvr: "Connections: 7"}}, 0x1a)
	other := Host{Address: "the other client port of a:2181", Sessions: 2}
	require.NotContains(t, census.Without(0x2a, 0x2b).Hosts, other)
	require.Contains(t, census.Without(0x2a).Hosts, other)
}

func TestOwnSessionsHideNoOthers(t *testing.T) {
	server := func(mode, connections string) answer {
		return answer{err: errors.New("not allowed"), srvr: "Connections: " + connections + "\nMode: " + mode}
	}
	ensemble := []answer{server("follower", "4"), server("leader", "1"), server("follower", "1")}
	require.Empty(t, count(ensemble, 1).Without(2, 3).Unchecked)
	require.NotEmpty(t, count(ensemble, 1).Without(2, 3, 4).Unchecked, "one has ended, so more may have")
	require.NotEmpty(t, count(ensemble[:1], 1).Without(2, 3).Unchecked, "they may be on the other servers")
	require.Empty(t, count([]answer{server("standalone", "2")}, 1).Without(2).Unchecked, "only the caller is there")
}
