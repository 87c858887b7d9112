//go:build kafka

package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	"kraftbridge/internal/cli"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

func TestRunActsOnlyWithTheLeaseAndTheRightClusterID(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.start(c.nodes...)
	c.await(settled(phases.Mirror))
	c.must("takeover", "--wait", "30s")
	dir := t.TempDir()
	file := filepath.Join(dir, "run.properties")
	require.NoError(t, testenv.Properties{
		"zookeeper.connect": c.zooKeeper.Connect(), "bootstrap.controllers": c.addresses(), "bootstrap.servers": c.addresses(), // there is no broker to ask
		"to": "4.2", "hook": "false", "state.dir": "state", "wait.ms": "30000",
	}.Write(file))
	run := func(wantCode int, want string, args ...string) {
		t.Helper()
		var out syncBuffer
		code := cli.Run(t.Context(), append([]string{"run", "--file", file}, args...), strings.NewReader(""), &out, &out)
		require.Equal(t, wantCode, code, out.String())
		require.Contains(t, out.String(), want)
	}
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	rival := func(release bool, nodes ...*bridgeNode) {
		for _, n := range nodes {
			response, err := apiclient.Call(t.Context(), dialer, n.address, api.Request{
				Op: api.OpLease, ClusterID: clusterID, Lease: &api.LeaseRequest{Holder: "rival", Who: "someone@elsewhere", Release: release},
			})
			require.NoError(t, err)
			require.Equal(t, !release, response.Lease.Granted)
		}
	}

	leader := c.leader(phases.DualWrite)
	run(0, "This is the one-way step", "--dry-run")
	require.NoDirExists(t, filepath.Join(dir, "state"))
	run(1, "this is cluster "+clusterID, "--confirm", "another")
	run(0, "run this again with --confirm="+clusterID)

	rival(false, c.nodes...) // so that run has released it
	leader.stop()
	run(1, "another run is driving this cluster (someone@elsewhere)", "--confirm", clusterID)
	rival(true, c.others(leader)...)

	require.NoError(t, os.Remove(filepath.Join(dir, "state", "journal.jsonl")))
	run(0, "Stopped, in phase dual-write")
}
