//go:build kafka

package compare_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/cli"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/testenv"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// cluster is a real ZooKeeper and two real brokers with the migration flag.
type cluster struct {
	env     *testenv.Env
	brokers []*testenv.Server
	// controller has its address and its properties, but is not running.
	controller *testenv.Server
	tree       *zkclient.Conn
	admin      *kadm.Client

	zkView, controllerView, brokerView string
	secret                             string // the flag that gives password.encoder.secret
}

func startCluster(ctx context.Context, t *testing.T, version string) *cluster {
	return startClusterOn(ctx, t, version, version)
}

// startClusterOn takes ZooKeeper from another release of Kafka than the brokers.
func startClusterOn(ctx context.Context, t *testing.T, zooKeeperOf, version string) *cluster {
	c, kafka := &cluster{env: realtest.Env(t)}, realtest.Release(t, version)
	zk, err := c.env.StartZooKeeper(ctx, realtest.Release(t, zooKeeperOf), testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	connect := zk.Connect() + "/kafka"
	shared := testenv.Properties{"password.encoder.secret": encoderSecret, "super.users": "User:ANONYMOUS", "zookeeper.connect": connect}
	c.controller, err = realtest.NewController(c.env, kafka, 3000, shared.With(realtest.MigrationController(connect), testenv.Properties{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	}))
	require.NoError(t, err)
	for id := 1; id <= 2; id++ {
		broker, err := c.env.NewBroker(kafka, id, shared.With(realtest.MigrationBroker(realtest.Voters(c.controller)), testenv.Properties{
			"inter.broker.protocol.version": version[:3], "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
			"initial.broker.registration.timeout.ms": "600000",
		}))
		require.NoError(t, err)
		c.brokers = append(c.brokers, broker)
	}
	require.NoError(t, testenv.StartServers(ctx, c.brokers...))

	c.tree, err = zkclient.Connect(ctx, connect, nil, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { c.tree.Close() })
	client, err := kgo.NewClient(kgo.SeedBrokers(c.brokers[0].Addr), kgo.MetadataMinAge(100*time.Millisecond))
	require.NoError(t, err)
	c.admin = kadm.NewClient(client)
	t.Cleanup(c.admin.Close)
	c.zkView, c.controllerView, c.brokerView = "zk://"+connect, "controller://"+c.controller.Addr, "broker://"+c.brokers[0].Addr
	c.secret = "--password-secret-file=" + writeFile(t, c.env.Dir, "secret", encoderSecret)
	return c
}

// startBridge runs one node in this process, on the file that Apache's controller would get.
func (c *cluster) startBridge(ctx context.Context, t *testing.T) {
	config, err := c.controller.WriteConfig()
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(c.env.Dir, "bridge.log"))
	require.NoError(t, err)
	serving, stop := context.WithCancel(ctx)
	var node sync.WaitGroup
	node.Go(func() { cli.Run(serving, []string{"serve", "--config", config}, strings.NewReader(""), log, log) })
	t.Cleanup(func() { stop(); node.Wait(); log.Close() })
}

// migrateWithApache starts Apache's migration controller and waits for dual-write.
func migrateWithApache(ctx context.Context, t *testing.T, c *cluster) {
	id, err := znode.ClusterID(ctx, c.tree)
	require.NoError(t, err)
	require.NoError(t, c.controller.Format(ctx, id))
	require.NoError(t, testenv.StartServers(ctx, c.controller))
	first := int64(-1)
	require.NoError(t, testenv.Await(ctx, "write-back", func() error {
		view, err := zkreader.Read(ctx, c.tree, zkreader.Options{})
		if err != nil || first > 0 && view.MigrationOffset > first {
			return err
		}
		first = view.MigrationOffset
		return errors.Join(errors.New("/migration does not advance"), c.controller.Exited())
	}))
}

// tamper changes the config of the topic "quiet" in ZooKeeper, behind the controller's back.
func (c *cluster) tamper(ctx context.Context, t *testing.T) {
	data := znode.Config{Values: map[string]string{"retention.ms": "1234567"}}.Encode()
	require.NoError(t, c.tree.Multi(ctx, zktree.Op{Kind: zktree.OpSet, Path: "/config/topics/quiet", Data: data, Version: zktree.AnyVersion}))
}

// requireOnlyTampering wants the difference that cluster.tamper makes, with ZooKeeper's value on the left.
func requireOnlyTampering(t *testing.T, differences []verify.Difference) {
	require.Equal(t, []verify.Difference{{
		Kind: verify.Different, Resource: "config of topic quiet", Field: "retention.ms", Left: "1234567", Right: "7654321",
	}}, differences)
}

func (c *cluster) createQuietTopic(ctx context.Context, t *testing.T) {
	_, err := c.admin.CreateTopic(ctx, 2, 2, map[string]*string{"retention.ms": new("7654321")}, "quiet")
	require.NoError(t, err)
}
