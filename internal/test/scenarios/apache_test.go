//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// apacheCluster is driven from the file that init writes, through the lab's hook.
type apacheCluster struct {
	*cluster
	file string
}

// init has its flags end with those that only give the hook, and shorten the test.
func (c *apacheCluster) init(ctx context.Context, t *testing.T, hook []string) string {
	c.file = filepath.Join(c.Env.Dir, "prod.properties")
	args := []string{"init", "--bootstrap-server", c.broker(1).Addr, "--write", c.file, "--set", "roll.settle.ms=200", "--set", "wait.ms=60000"}
	if len(c.Nodes) > 1 {
		var voters []string
		for _, n := range c.Nodes {
			voters = append(voters, strconv.Itoa(n.ID)+"@"+n.Addr)
		}
		args = append(args, "--set", "controller.quorum.voters="+strings.Join(voters, ","))
	}
	for _, key := range []string{"hook", "controller.hook"} {
		args = append(args, "--set", key+"="+hook[0], "--set", key+".arg.1="+hook[1], "--set", key+".arg.2="+hook[2])
	}
	out, err := c.Migrator(ctx, args...)
	require.NoError(t, err)
	return out
}

func (c *apacheCluster) command(ctx context.Context, t *testing.T, code int, args ...string) string {
	t.Helper()
	out, err := c.Migrator(ctx, append(args, "--cluster", c.file)...)
	t.Log(out)
	require.Equal(t, code, exitCode(err), "%v", err)
	if err != nil {
		out += err.Error()
	}
	return out
}

func (c *apacheCluster) serveHook(t *testing.T) []string {
	hook, stop, err := c.ServeHook(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stop()) })
	return hook
}

// guarded requires that the custom authorizer denies what it should, and no more.
func (c *apacheCluster) guarded(ctx context.Context, t *testing.T, name string) {
	t.Helper()
	c.soon(ctx, t, "the denial", func() error {
		_, err := c.admin.CreateTopic(ctx, 1, 3, nil, "forbidden-"+name)
		if err == nil {
			return testenv.Permanent(kerr.TopicAlreadyExists)
		}
		return unless(errors.Is(err, kerr.TopicAuthorizationFailed), "%v", err)
	})
	require.NoError(t, c.CreateTopic(ctx, "allowed-"+name))
}

// guardedRelease is a release with the authorizer beside its jars.
func guardedRelease(t *testing.T, version, jar string) *testenv.Release {
	home := t.TempDir()
	jars, err := filepath.Glob(realtest.Release(t, version).Libs() + "/*.jar")
	require.NoError(t, errors.Join(err, os.Mkdir(home+"/libs", 0o755)))
	for _, path := range append(jars, jar) {
		require.NoError(t, os.Symlink(path, filepath.Join(home, "libs", filepath.Base(path))))
	}
	release, err := testenv.Distribution(home)
	require.NoError(t, err)
	return release
}

func TestApacheWithACustomAuthorizer(t *testing.T) {
	classes, jar := t.TempDir(), filepath.Join(t.TempDir(), "guard.jar")
	for _, argv := range [][]string{
		{"javac", "-cp", realtest.Release(t, "3.9.2").Libs() + "/*", "-d", classes, "testdata/Guard.java"}, {"jar", "--create", "--file", jar, "-C", classes, "."},
	} {
		out, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput()
		require.NoError(t, err, string(out))
	}
	c := &apacheCluster{cluster: open(t, rehearsal.Options{
		From: guardedRelease(t, "3.9.2", jar), To: guardedRelease(t, "4.2.2", jar), Apache: true,
		BrokerProperties: testenv.Properties{"authorizer.class.name": "Guard", "guard.prefix": "forbidden-"},
	})}
	hook := c.serveHook(t)
	c.must(t, "plan and init propose Apache's controller", func(ctx context.Context, t *testing.T) {
		c.guarded(ctx, t, "before")
		require.NoError(t, c.StartTraffic(ctx))
		out, err := c.Migrator(ctx, append([]string{"plan", "--zookeeper", c.Connect()}, c.BrokerFlags()...)...)
		require.Equal(t, 3, exitCode(err))
		require.Regexp(t, `(?s)custom-authorizer.*The bridge cannot serve this cluster`, out)
		require.NoError(t, c.ConfigureBridge(ctx))
		require.Contains(t, c.init(ctx, t, hook), "Apache's own controller will")
		require.Regexp(t, `(?s)apache-plugin.*about\s+6\s+s`, c.command(ctx, t, 0, "plan"))
	})
	c.must(t, "--until mirror stops before the last broker", func(ctx context.Context, t *testing.T) {
		c.command(ctx, t, 0, "run", "--until", "mirror")
		status := c.command(ctx, t, 0, "status")
		require.Regexp(t, `(?s)Phase +mirror.*Apache waits for broker \d: it runs without the migration flag\n.*migrator takeover`, status)
		last := regexp.MustCompile(`waits for broker (\d)`).FindStringSubmatch(status)[1]
		require.Contains(t, c.command(ctx, t, 3, "gate", "before", "mirror", last), "begins by itself")
	})
	c.must(t, "the takeover is a command of its own", func(ctx context.Context, t *testing.T) {
		require.Contains(t, c.command(ctx, t, 0, "takeover"), "the phase is dual-write")
		c.guarded(ctx, t, "in-dual-write")
	})
	c.must(t, "monitor tells a divergence, and repair mends it", c.divergeAndRepair)
	c.must(t, "it goes back from the middle of the roll", func(ctx context.Context, t *testing.T) {
		c.command(ctx, t, 0, "run", "--canary")
		require.Contains(t, c.command(ctx, t, 3, "rollback"), "is in KRaft mode")
		require.Contains(t, c.command(ctx, t, 0, "run", "--back"), "Undone")
		conn := c.session(ctx, t)
		for _, path := range []string{znode.MigrationPath, znode.MarkerPath, znode.LeasePath} {
			require.ErrorIs(t, readZnode(ctx, t, conn, path).Err, zktree.ErrNoNode, path)
		}
		require.NoError(t, conn.Close())
		c.guarded(ctx, t, "back")
	})
	c.must(t, "it migrates again", func(ctx context.Context, t *testing.T) { c.command(ctx, t, 0, "run") })
	c.must(t, "and ends on the target", func(ctx context.Context, t *testing.T) {
		c.finish(ctx, t)
		c.guarded(ctx, t, "after")
		c.audit(ctx, t)
	})
}

func (c *apacheCluster) finish(ctx context.Context, t *testing.T) {
	require.Contains(t, c.command(ctx, t, 0, "run", "--confirm", c.ClusterID), "Finished")
	require.NoError(t, c.ZooKeeper.Stop(ctx))
	for _, process := range []*testenv.Process{c.Nodes[0].Process, c.broker(1).Process} {
		require.NoError(t, process.AwaitLog(ctx, "Kafka version: 4.2.2"))
	}
	dumps, _ := filepath.Glob(filepath.Join(c.Env.Dir, "prod.state", "*.dump"))
	require.Empty(t, dumps)
	require.NoError(t, c.AwaitTraffic(ctx))
}

func (c *apacheCluster) divergeAndRepair(ctx context.Context, t *testing.T) {
	address, err := c.Env.FreeAddr()
	require.NoError(t, err)
	monitor, err := c.Env.Start("monitor", *migrator, "monitor", "--cluster", c.file, "--listen", address)
	require.NoError(t, err)
	shows := func(path string, pattern string) {
		c.soon(ctx, t, pattern, func() error {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			return errors.Join(err, unless(regexp.MustCompile(pattern).Match(body), "%.3000s", body))
		})
	}
	shows("/metrics", `(?s)kraftbridge_active_controller\S* 1\n.*kraftbridge_divergent_resources\S* 0\n`)
	conn := c.session(ctx, t)
	require.NoError(t, conn.Multi(ctx, zktree.Op{Kind: zktree.OpSet, Path: "/config/topics/allowed-before", Version: zktree.AnyVersion,
		Data: []byte(`{"version":1,"config":{"retention.ms":"1234567"}}`)}))
	require.NoError(t, conn.Close())
	shows("/metrics", `kraftbridge_divergent_resources\S* 1\n`)
	shows("/status.json", `"controller":"apache".*1234567`)
	require.Contains(t, c.command(ctx, t, 3, "status"), "DIVERGED")
	require.Contains(t, c.command(ctx, t, 3, "run"), "diverged")
	c.command(ctx, t, 0, "repair", "--confirm", c.ClusterID)
	shows("/metrics", `kraftbridge_divergent_resources\S* 0\n`)
	require.NoError(t, monitor.Stop(ctx))
}

// beginByHand follows Apache's guide, with nothing of ours, until one broker runs in KRaft mode.
func beginByHand(t *testing.T) *apacheCluster {
	c := &apacheCluster{cluster: open(t, rehearsal.Options{Apache: true, BridgeNodes: 1})}
	c.must(t, "someone begins by Apache's guide", func(ctx context.Context, t *testing.T) {
		require.NoError(t, c.StartTraffic(ctx))
		require.NoError(t, c.ConfigureBridge(ctx)) // for its address; the file is replaced
		n, old := c.Nodes[0], c.broker(1).Properties
		quorum := testenv.Properties{
			"controller.quorum.bootstrap.servers": n.Addr, "controller.listener.names": "CONTROLLER", "zookeeper.metadata.migration.enable": "true",
			"listener.security.protocol.map": old["listener.security.protocol.map"] + ",CONTROLLER:PLAINTEXT",
		}
		require.NoError(t, quorum.With(testenv.Properties{
			"process.roles": "controller", "node.id": strconv.Itoa(n.ID), "listeners": "CONTROLLER://" + n.Addr, "log.dirs": n.Dir,
			"zookeeper.connect": c.Connect(), "inter.broker.listener.name": "INTERNAL", "password.encoder.secret": old["password.encoder.secret"],
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": old["super.users"],
			"delegation.token.secret.key": old["delegation.token.secret.key"], "default.replication.factor": "3",
		}).Write(n.ConfigFile))
		_, err := c.Env.Tool(ctx, c.broker(1).Release, "storage", "format", "--standalone", "--config", n.ConfigFile, "--cluster-id="+c.ClusterID)
		require.NoError(t, errors.Join(err, c.Control(ctx, rehearsal.ActionStart, n)))
		for _, b := range c.Brokers {
			b.Properties = b.Properties.With(quorum)
			require.NoError(t, c.RestartBroker(ctx, b))
		}
		require.NoError(t, n.AwaitLog(ctx, "to DUAL_WRITE state"))
		b := c.broker(2)
		b.Properties = b.Properties.With(testenv.Properties{"process.roles": "broker", "node.id": "2", "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"})
		maps.DeleteFunc(b.Properties, func(key, _ string) bool {
			return strings.HasPrefix(key, "zookeeper.") || key == "broker.id" || key == "password.encoder.secret"
		})
		require.NoError(t, c.RestartBroker(ctx, b))
	})
	hook := c.serveHook(t)
	c.must(t, "init, status and verify join it", func(ctx context.Context, t *testing.T) {
		require.Contains(t, c.init(ctx, t, hook), "it joins the migration that is under way, in phase dual-write")
		require.Regexp(t, `(?s)dual-write.*ZooKeeper and the log agree.*2: KRaft mode.*broker 1: runs in ZooKeeper mode`, c.command(ctx, t, 0, "status"))
		c.command(ctx, t, 0, "verify")
	})
	return c
}

func TestJoiningApachesMigration(t *testing.T) {
	t.Run("to its end", func(t *testing.T) {
		c := beginByHand(t)
		c.must(t, "run finishes it", func(ctx context.Context, t *testing.T) {
			c.finish(ctx, t)
			c.audit(ctx, t)
		})
	})
	t.Run("and back", func(t *testing.T) {
		c := beginByHand(t)
		c.must(t, "rollback is one command", func(ctx context.Context, t *testing.T) {
			c.command(ctx, t, 0, "roll", "rollback")
			require.Regexp(t, `(?s)broker \d is the controller.*the phase is starting`, c.command(ctx, t, 0, "rollback"))
			require.NoDirExists(t, c.Nodes[0].Dir)
			require.Contains(t, c.command(ctx, t, 0, "status"), "migrator roll zookeeper")
			require.Contains(t, c.command(ctx, t, 3, "plan"), "apache-flag-too-early")
			c.command(ctx, t, 0, "roll", "zookeeper")
			c.audit(ctx, t)
		})
		c.must(t, "an old /migration is named before any controller starts", func(ctx context.Context, t *testing.T) {
			conn := c.session(ctx, t)
			require.NoError(t, conn.Multi(ctx, zktree.Op{Kind: zktree.OpCreate, Path: znode.MigrationPath, Data: znode.Migration{Offset: 812, Epoch: 4}.Encode()}))
			for _, command := range []string{"status", "run"} {
				require.Contains(t, c.command(ctx, t, 3, command), "would skip the copy")
			}
			require.False(t, c.Nodes[0].Running())
			c.command(ctx, t, 0, "rollback")
			require.ErrorIs(t, readZnode(ctx, t, conn, znode.MigrationPath).Err, zktree.ErrNoNode)
		})
	})
	t.Run("with its controller lost", func(t *testing.T) {
		c := beginByHand(t)
		c.must(t, "only a forced rollback goes back", func(ctx context.Context, t *testing.T) {
			c.command(ctx, t, 0, "roll", "rollback")
			c.Nodes[0].Kill()
			require.NoError(t, os.RemoveAll(c.Nodes[0].Dir))
			require.Contains(t, c.command(ctx, t, 3, "status"), "never format them")
			require.Contains(t, c.command(ctx, t, 3, "rollback"), "--force")
			c.command(ctx, t, 0, "rollback", "--force", "--confirm", c.ClusterID)
			require.NoError(t, errors.Join(c.AwaitHealthy(ctx), c.AwaitTraffic(ctx)))
			c.audit(ctx, t)
		})
	})
}
