//go:build kafka

package node_test

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/phases"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

func TestABadStartIsExplainedAndChangesNothing(t *testing.T) {
	c := newCluster(t, 1, nil)
	n, before := c.nodes[0], c.znodes()
	good := n.properties
	nowhere, err := c.env.FreeAddr()
	require.NoError(t, err)
	for want, change := range map[string]testenv.Properties{
		"node.id":                   {"node.id": ""},
		"zookeeper.connect":         {"zookeeper.connect": ""},
		"controller.quorum.voters":  {"controller.quorum.voters": "91@nowhere"},
		"bridge.verify.intervall":   {"bridge.verify.intervall": "5"},
		"num.partitions":            {"num.partitions": "many"},
		"create.topic.policy.class": {"create.topic.policy.class.name": "com.example.Policy"},
		nowhere:                     {"zookeeper.connect": nowhere, "zookeeper.connection.timeout.ms": "500"},
		"no Kafka cluster":          {"zookeeper.connect": c.zooKeeper.Connect() + "/elsewhere"},
	} {
		n.properties = good.With(change)
		c.start(n)
		assert.Equal(t, 1, c.exitCode(n), want)
		assert.Contains(t, n.stderr.String(), want)
		assert.Contains(t, n.stderr.String(), n.file, want)
		assert.NoDirExists(t, n.dir, want)
	}
	assert.Equal(t, before, c.znodes())

	n.properties = good
	require.NoError(t, os.MkdirAll(n.dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "meta.properties"), nil, 0o600))
	c.start(n)
	assert.Equal(t, 1, c.exitCode(n))
	assert.Contains(t, n.stderr.String(), "needs no format step")
}

func TestAnotherClustersDirectoryStopsTheNode(t *testing.T) {
	c := newCluster(t, 1, nil)
	n := c.nodes[0]
	c.start(n)
	c.await(settled(phases.Mirror))
	n.stop()
	other := []byte(`{"version":"1","id":"q3Lx0bTnRkW7c2Vd9hYp1A"}`)
	require.NoError(t, c.tree.Multi(t.Context(), zktree.Op{Kind: zktree.OpSet, Path: "/cluster/id", Data: other, Version: zktree.AnyVersion}))
	c.start(n)
	assert.Equal(t, 1, c.exitCode(n))
	assert.Contains(t, n.stderr.String(), n.dir+" belongs to cluster "+clusterID)
}

func TestAMalformedZnodeBlocksTheTakeoverUntilItIsMended(t *testing.T) {
	const path = "/config/clients/app"
	c := newCluster(t, 1, nil)
	c.create(path, `{"version":1,"config":`)
	before := c.znodes()
	c.start(c.nodes...)
	assert.Equal(t, path, c.await(settled(phases.Mirror)).Warnings[0].Subject)
	code, output := c.run("takeover")
	assert.Equal(t, 3, code)
	assert.Contains(t, output, path)
	assert.Equal(t, before, c.znodes())

	require.NoError(t, c.tree.Multi(t.Context(), zktree.Op{Kind: zktree.OpDelete, Path: path}))
	c.must("takeover", "--wait", "30s")
}

func TestABadRequestIsExplainedAndChangesNothing(t *testing.T) {
	c := newCluster(t, 1, nil)
	n := c.nodes[0]
	c.start(n)
	c.await(settled(phases.Mirror))
	c.must("takeover")
	status, before := c.await(settled(phases.DualWrite)), c.znodes()

	frame := func(size uint32, key, version uint16, body ...byte) []byte {
		header := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, size), key), version)
		return append(append(header, 0, 0, 0, 1, 0, 0), body...) // a correlation id and an empty client id
	}
	for want, bytes := range map[string][]byte{
		"frame too large":                     frame(100<<20, 19, 4),
		"CreateTopics version 4 is malformed": frame(14, 19, 4, 0x7f, 0xff, 0xff, 0xff),
		"CreateTopics version 99":             frame(11, 19, 99, 0),
		"Produce version 3":                   frame(10, 0, 3),
		"speaks TLS":                          {0x16, 0x03, 0x01, 0x02, 0x00, 0x01, 0x00, 0x01},
	} {
		conn, err := net.Dial("tcp", n.address)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
		_, err = conn.Write(bytes)
		require.NoError(t, err)
		reply, err := io.ReadAll(conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "%s: the node hangs up, as Kafka does", want)
		assert.Empty(t, reply)
		conn.Close()
		assert.Eventually(t, func() bool { return strings.Contains(n.stderr.String(), want) }, patience, 10*time.Millisecond, want)
	}
	for _, key := range []int16{wire.KeyPeer, wire.KeyOperator} {
		response, err := c.dial(n).Do(t.Context(), &wire.RawRequest{APIKey: key, Body: []byte("nonsense")})
		require.NoError(t, err)
		assert.NotZero(t, response.(*wire.RawResponse).ErrorCode)
		assert.NotEmpty(t, response.(*wire.RawResponse).Body)
	}
	assert.Equal(t, status.EndOffset, c.await(func(*api.Status) bool { return true }).EndOffset)
	assert.Equal(t, before, c.znodes())
}
