//go:build kafka && long

package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/zktree"
)

// noticeTime is how soon status must name a foreign write. The full comparison, every ten minutes, cannot meet it.
const noticeTime = 10 * time.Second

// divergentPaths bypasses the lab's Status, which would hold a divergence against all later steps.
func (c *cluster) divergentPaths(ctx context.Context) (paths []string, err error) {
	out, err := c.Operate(ctx, "status", "--output", "json")
	if err != nil && exitCode(err) != 3 {
		return nil, err
	}
	var status struct {
		Verifier struct{ Differences []struct{ Path string } }
	}
	err = json.Unmarshal([]byte(out), &status)
	for _, d := range status.Verifier.Differences {
		paths = append(paths, d.Path)
	}
	return paths, err
}

func (c *cluster) awaitNamed(ctx context.Context, t *testing.T, path string) {
	t.Helper()
	begun := time.Now()
	ctx, cancel := context.WithTimeout(ctx, noticeTime)
	defer cancel()
	c.await(ctx, t, "status to name "+path, func() error {
		paths, err := c.divergentPaths(ctx)
		return errors.Join(err, unless(slices.Contains(paths, path), "it names %v", paths))
	})
	t.Logf("%s was named after %v", path, time.Since(begun).Round(time.Millisecond))
}

// repair requires that the znode is shown first, and that showing it changes nothing.
func (c *cluster) repair(ctx context.Context, t *testing.T, tree zktree.Reader, path string) {
	t.Helper()
	written := readZnode(ctx, t, tree, path)
	out, err := c.Operate(ctx, "repair", "--dry-run")
	require.NoError(t, err)
	require.Contains(t, out, path+": ")
	require.Equal(t, written, readZnode(ctx, t, tree, path))

	out, err = c.Operate(ctx, "repair", "--confirm", c.ClusterID)
	require.NoError(t, err)
	require.Contains(t, out, path+": ")
	c.soon(ctx, t, "the stores to agree", func() error {
		paths, err := c.divergentPaths(ctx)
		return errors.Join(err, unless(len(paths) == 0, "they differ at %v", paths))
	})
}

func overwrite(path, data string) zktree.Op {
	return zktree.Op{Kind: zktree.OpSet, Path: path, Data: []byte(data), Version: zktree.AnyVersion}
}

func plant(path, data string) zktree.Op {
	return zktree.Op{Kind: zktree.OpCreate, Path: path, Data: []byte(data)}
}

// repairNotifies writes as an old tool does, with a notification, which a ZooKeeper-mode broker obeys whatever the log says.
func (c *cluster) repairNotifies(ctx context.Context, t *testing.T) {
	const topic, path = "meddled", "/config/topics/meddled"
	tree := c.session(ctx, t)
	c.createAssigned(ctx, t, topic, nil, []int32{1})
	require.NoError(t, tree.Multi(ctx, overwrite(path, `{"version":1,"config":{"max.message.bytes":"1000"}}`), zktree.Op{
		Kind: zktree.OpCreateSequential, Path: "/config/changes/config_change_", Data: []byte(`{"version":2,"entity_path":"topics/meddled"}`),
	}))
	c.awaitNamed(ctx, t, path)
	c.awaitLargeRecord(ctx, t, topic, kerr.MessageTooLarge)
	c.repair(ctx, t, tree, path)
	c.awaitLargeRecord(ctx, t, topic, nil)
}

// foreignWrites needs a cluster that is ready for the handover, so that each write alone is what blocks it.
func (c *cluster) foreignWrites(t *testing.T) {
	const topic, config = "kept", "/config/topics/kept"
	replicas, records := []int32{1, 2}, payload{label: topic, count: 10}
	c.must(t, "the handover can go ahead", func(ctx context.Context, t *testing.T) {
		c.createAssigned(ctx, t, topic, map[string]string{"retention.ms": "86400000"}, replicas)
		c.fill(ctx, t, topic, 1, records)
		_, err := c.Operate(ctx, "handover", "--dry-run", "--wait", "20s")
		require.NoError(t, err)
	})
	for _, write := range []struct {
		name string
		op   zktree.Op
	}{
		{"config", overwrite(config, `{"version":1,"config":{"retention.ms":"1"}}`)},
		{"topic", plant("/brokers/topics/intruder", `{"version":1,"partitions":{"0":[1]}}`)},
		{"ACL", plant("/kafka-acl/Topic/kept", `{"version":1,"acls":[{"principal":"User:eve","permissionType":"Allow","operation":"All","host":"*"}]}`)},
		{"deletion marker", plant("/admin/delete_topics/kept", "")},
		{"reassignment request", plant("/admin/reassign_partitions", `{"version":1,"partitions":[{"topic":"kept","partition":0,"replicas":[3]}]}`)},
		{"malformed config", overwrite(config, `{"version":`)},
		{"malformed topic", overwrite("/brokers/topics/kept", "not JSON")},
		{"malformed state", overwrite("/brokers/topics/kept/partitions/0/state", "{")},
	} {
		c.verified(t, "a foreign "+write.name, func(ctx context.Context, t *testing.T) {
			tree, path := c.session(ctx, t), write.op.Path
			before := readZnode(ctx, t, tree, path)
			require.NoError(t, tree.Multi(ctx, write.op))
			c.awaitNamed(ctx, t, path)
			out, err := c.Operate(ctx, "handover", "--confirm", c.ClusterID)
			require.Equal(t, 3, exitCode(err), out)
			require.Contains(t, out, path)

			c.repair(ctx, t, tree, path)
			after := readZnode(ctx, t, tree, path)
			if require.Equal(t, before.Err, after.Err); before.Err == nil {
				require.JSONEq(t, string(before.Data), string(after.Data))
			}
			// The repair wrote the log's values, and they are the old ones: nothing was adopted.
			c.awaitReplicas(ctx, t, topic, replicas)
			c.awaitTopicConfig(ctx, t, topic, "retention.ms", "86400000")
			c.awaitUnknown(ctx, t, "intruder")
			c.requireRecords(ctx, t, topic, 1, records)
		})
	}
}
