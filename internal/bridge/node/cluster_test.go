//go:build kafka

package node_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/cli"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

const (
	clusterID = "HYM-lfgvTN68zf3vcBYsdA"
	patience  = time.Minute
)

// cluster is bridge nodes, run in this process through the command line, on a
// real ZooKeeper that holds a Kafka cluster with no broker.
type cluster struct {
	t         testing.TB
	env       *testenv.Env
	zooKeeper *testenv.ZooKeeper
	tree      *zkclient.Conn
	nodes     []*bridgeNode
	// flags are added to every command.
	flags []string
}

type bridgeNode struct {
	id                 int32
	address, dir, file string
	properties         testenv.Properties
	stock              []string
	stop               context.CancelFunc
	exited             chan int
	stdout, stderr     *syncBuffer
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func newCluster(t testing.TB, size int, extra testenv.Properties) *cluster {
	c := &cluster{t: t, zooKeeper: borrowZooKeeper(t), env: realtest.Env(t)}
	var err error
	c.tree, err = zkclient.Connect(t.Context(), c.zooKeeper.Connect(), nil, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { c.tree.Close() })
	for _, path := range strings.Fields(`/cluster /brokers /brokers/ids /brokers/topics /admin /admin/delete_topics /config /config/topics
		/config/clients /config/users /config/changes /latest_producer_id_block`) {
		c.create(path, "")
	}
	c.create("/cluster/id", `{"version":"1","id":"`+clusterID+`"}`)
	c.create("/controller_epoch", "3")

	var voters []string
	for i := range size {
		address, err := c.env.FreeAddr()
		require.NoError(t, err)
		n := &bridgeNode{id: int32(91 + i), address: address, dir: filepath.Join(t.TempDir(), "metadata"), file: filepath.Join(t.TempDir(), "node.properties")}
		c.nodes, voters = append(c.nodes, n), append(voters, fmt.Sprintf("%d@%s", n.id, address))
	}
	for _, n := range c.nodes {
		n.properties = realtest.MigrationController(c.zooKeeper.Connect()).With(testenv.Properties{
			"process.roles": "controller", "node.id": fmt.Sprint(n.id), "controller.quorum.voters": strings.Join(voters, ","),
			"controller.listener.names": "CONTROLLER", "listeners": "CONTROLLER://" + n.address, "log.dirs": n.dir,
			"inter.broker.listener.name": "PLAINTEXT", "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
			"bridge.metadata.version": "3.9", "bridge.takeover.grace.ms": "100",
		}, extra)
	}
	return c
}

func (c *cluster) create(path, data string) {
	op := zktree.Op{Kind: zktree.OpCreate, Path: path}
	if data != "" {
		op.Data = []byte(data)
	}
	require.NoError(c.t, c.tree.Multi(c.t.Context(), op))
}

// electBroker deletes /controller, and writes what broker 1 would on finding it gone.
func (c *cluster) electBroker() {
	require.NoError(c.t, c.tree.Multi(c.t.Context(),
		zktree.Op{Kind: zktree.OpDelete, Path: "/controller", Version: zktree.AnyVersion},
		zktree.Op{Kind: zktree.OpCreate, Path: "/controller", Data: []byte(`{"version":2,"brokerid":1,"timestamp":"1","kraftControllerEpoch":-1}`)},
		zktree.Op{Kind: zktree.OpSet, Path: "/controller_epoch", Data: []byte("5"), Version: zktree.AnyVersion}))
}

// znodes returns every znode of Kafka's with its data and version.
func (c *cluster) znodes() map[string]string {
	all := map[string]string{}
	require.NoError(c.t, zktree.Walk(c.t.Context(), c.tree, []string{"/"}, func(node zktree.Node) error {
		all[node.Path] = fmt.Sprintf("%s@%d", node.Data, node.Version)
		return nil
	}))
	return all
}

func (c *cluster) start(nodes ...*bridgeNode) {
	for _, n := range nodes {
		require.NoError(c.t, n.properties.Write(n.file))
		ctx, stop := context.WithCancel(context.Background())
		exited, done, stdout, stderr := make(chan int, 1), make(chan struct{}), &syncBuffer{}, &syncBuffer{}
		n.exited, n.stdout, n.stderr, n.stop = exited, stdout, stderr, func() { stop(); <-done }
		go func() {
			defer close(done)
			exited <- cli.Run(ctx, append([]string{"serve", "--config", n.file, "--"}, n.stock...), nil, stdout, stderr)
		}()
		halt := n.stop
		c.t.Cleanup(func() {
			if halt(); c.t.Failed() {
				c.t.Logf("node %d:\n%s", n.id, stderr)
			}
		})
	}
}

func (c *cluster) exitCode(n *bridgeNode) int {
	select {
	case code := <-n.exited:
		return code
	case <-time.After(patience):
		require.FailNow(c.t, "the node is still running", "node %d", n.id)
		return 0
	}
}

func (c *cluster) wipe(n *bridgeNode) {
	n.stop()
	require.NoError(c.t, os.RemoveAll(n.dir))
}

func (c *cluster) addresses() string {
	var addresses []string
	for _, n := range c.nodes {
		addresses = append(addresses, n.address)
	}
	return strings.Join(addresses, ",")
}

// run runs a command against the quorum, and returns all that it printed.
func (c *cluster) run(command string, args ...string) (code int, output string) {
	var out syncBuffer
	args = append(append([]string{command, "--bootstrap-controller", c.addresses()}, args...), c.flags...)
	return cli.Run(c.t.Context(), args, strings.NewReader(""), &out, &out), out.String()
}

func (c *cluster) must(command string, args ...string) string {
	code, output := c.run(command, args...)
	require.Zero(c.t, code, output)
	return output
}

func (c *cluster) eventually(what string, check func() error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	require.NoError(c.t, testenv.Await(ctx, what, check))
}

// await returns the first status that is as wanted.
func (c *cluster) await(wanted func(*api.Status) bool) *api.Status {
	c.t.Helper()
	var status *api.Status
	c.eventually("the status", func() error {
		status = &api.Status{}
		if _, output := c.run("status", "--output", "json"); json.Unmarshal([]byte(output), status) != nil || !wanted(status) {
			return fmt.Errorf("it is %s", output)
		}
		return nil
	})
	return status
}

func settled(phase phases.Phase) func(*api.Status) bool {
	return func(s *api.Status) bool {
		return s.Phase == phase && s.NodeID == s.LeaderID && s.Transition == phases.None && s.Verifier.Compared && s.Lag == 0
	}
}

func (c *cluster) leader(phase phases.Phase) *bridgeNode {
	return c.nodes[c.await(settled(phase)).LeaderID-c.nodes[0].id]
}

// others returns every node but n.
func (c *cluster) others(n *bridgeNode) (others []*bridgeNode) {
	for _, other := range c.nodes {
		if other != n {
			others = append(others, other)
		}
	}
	return others
}

func (c *cluster) dial(n *bridgeNode) *wire.Client {
	dialer, err := transport.CommandDialer(nil)
	require.NoError(c.t, err)
	client, err := dialer.Dial(c.t.Context(), n.address)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { client.Close() })
	return client
}

// setQuota makes an admin change, and returns its error code.
func (c *cluster) setQuota(client *wire.Client, clientID string, rate float64) int16 {
	response, err := client.Do(c.t.Context(), quotaRequest(clientID, rate))
	require.NoError(c.t, err)
	return response.(*kmsg.AlterClientQuotasResponse).Entries[0].ErrorCode
}

func quotaRequest(clientID string, rate float64) kmsg.Request {
	return &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &clientID}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: rate}},
	}}}
}
