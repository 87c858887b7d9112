//go:build kafka && long

package effective

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// started restarts a broker on a release, and reads it once it has a topic and a dynamic setting.
func started(t *testing.T, broker *testenv.Server, version string) *Settings {
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	broker.Release = realtest.Release(t, version)
	if broker.Process != nil {
		require.NoError(t, broker.Stop(ctx))
	}
	require.NoError(t, testenv.StartServers(ctx, broker))
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr))
	require.NoError(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	var s *Settings
	require.NoError(t, testenv.Await(ctx, "the settings of "+version, func() (err error) {
		// Each fails harmlessly when it is repeated, and the result is what is awaited.
		_, _ = admin.CreateTopic(ctx, 1, 1, map[string]*string{"segment.ms": new("600000")}, "t")
		_, _ = admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.cleaner.min.cleanable.ratio", Value: new("0.40")}})
		if s, err = Read(ctx, client.SeedBrokers()[0].Request, 1, []string{"t", "gone"}); err == nil &&
			s.Topics["min.cleanable.dirty.ratio"].Value+" "+s.Broker["log.cleaner.min.cleanable.ratio"].Value != "0.4 0.4" {
			return errors.New("the topic or the dynamic setting is not there yet")
		}
		return err
	}))
	assert.True(t, strings.HasPrefix(version, s.Release.String()+"."), "%s is taken for %s", version, s.Release)
	assert.Equal(t, "86400000", s.Topics["retention.ms"].Value)
	assert.NotContains(t, s.Topics, "segment.ms")
	stored, err := json.Marshal(s)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "hunter2")
	return s
}

func fileOf(t *testing.T, server *testenv.Server) *props.Document {
	path, err := server.WriteConfig()
	require.NoError(t, err)
	file, err := props.Read(path)
	require.NoError(t, err)
	return file
}

func TestNoRouteChangesASettingUnplanned(t *testing.T) {
	ctx, env, last := t.Context(), realtest.Env(t), realtest.Release(t, "3.9.2")
	zk, err := env.StartZooKeeper(ctx, last, testenv.ZooKeeperOptions{})
	require.NoError(t, err)
	broker, err := env.NewBroker(last, 1, testenv.Properties{
		"zookeeper.connect": zk.Connect(), "log.retention.hours": "24", "ssl.key.password": "hunter2", "plugin.token": "hunter2",
		"authorizer.class.name": config.AclAuthorizer, "super.users": "User:ANONYMOUS", "listener.name.plaintext.max.connections": "500",
	})
	require.NoError(t, err)
	origins := map[string]*Settings{}
	for _, version := range []string{"2.5.1", "2.8.2", "3.6.2", "3.9.2"} {
		origins[version] = started(t, broker, version)
	}
	require.NoError(t, broker.Stop(ctx))
	realtest.KillZooKeeper(zk)
	compare := func(version string, after *Settings) {
		for origin, before := range origins {
			assert.Empty(t, Compare(before, after, Dynamic{}), "from %s to %s", origin, version)
			assert.Empty(t, Compare(after, before, Dynamic{}), "from %s back to %s", version, origin)
		}
	}
	compare("3.9.2 with ZooKeeper", origins["3.9.2"])

	controller, err := realtest.NewController(env, last, 9, nil)
	require.NoError(t, err)
	cluster := realtest.NewClusterID()
	require.NoError(t, controller.Format(ctx, cluster))
	require.NoError(t, testenv.StartServers(ctx, controller))
	quorum, problems := nodeconfig.InspectQuorum(fileOf(t, controller))
	require.Empty(t, problems)
	old := fileOf(t, broker)
	require.NoError(t, os.RemoveAll(broker.Dir))
	for i, version := range []string{"3.9.2", "4.0.2", "4.1.2", "4.2.2", "4.3.2", "4.4.0"} {
		to, err := release.ParseTarget(version)
		require.NoError(t, err)
		made, err := stepconfig.KRaft(stepconfig.Broker{File: old, Controller: quorum, To: to, ID: -1})
		require.NoError(t, err)
		broker.Properties = testenv.Properties{}
		for _, key := range made.File.Keys() {
			broker.Properties[key] = made.File.Unresolved().String(key, "")
		}
		if i == 0 {
			require.NoError(t, broker.Format(ctx, cluster))
		}
		compare(version, started(t, broker, version))
	}
}
