//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// TestNothingIsLeftAndNothingElseIsTaken migrates one broker at the root of a ZooKeeper that other programs use, that
// lists no clients, and that holds a znode above the default limit.
func TestNothingIsLeftAndNothingElseIsTaken(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	env, from, to := realtest.Env(t), realtest.Release(t, "3.9.2"), realtest.Release(t, "4.2.2")
	ensemble, err := env.StartZooKeeper(ctx, from, testenv.ZooKeeperOptions{
		JVMFlags: []string{"-Djute.maxbuffer=2000000"}, Settings: testenv.Properties{"4lw.commands.whitelist": "srvr"},
	})
	require.NoError(t, err)
	zk := ensemble.Connect()
	broker, err := env.NewBroker(from, 1, testenv.Properties{
		"zookeeper.connect": zk, "password.encoder.secret": "encoder-secret",
		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:ANONYMOUS",
	})
	require.NoError(t, err)
	voter, err := realtest.NewController(env, to, 3001, nil)
	require.NoError(t, err)
	require.NoError(t, testenv.StartServers(ctx, broker))
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr))
	require.NoError(t, err)
	defer client.Close()
	allow := func(principals ...string) {
		require.NoError(t, testenv.Await(ctx, "the ACLs", func() error {
			made, err := kadm.NewClient(client).CreateACLs(ctx, kadm.NewACLs().Topics("big").ResourcePatternType(kadm.ACLPatternLiteral).
				Allow(principals...).AllowHosts("*").Operations(kadm.OpRead))
			for _, acl := range made {
				err = errors.Join(err, acl.Err)
			}
			return err
		}))
	}
	var long []string
	for i := range 40 {
		long = append(long, fmt.Sprint("User:", i, strings.Repeat("x", 30_000)))
	}
	allow(long...)

	tree, err := zkclient.Connect(ctx, zk, nil, zerolog.Nop())
	require.NoError(t, err)
	defer tree.Close()
	clusterID, err := znode.ClusterID(ctx, tree)
	require.NoError(t, err)
	theirs := []string{"/admin/x", "/cluster/b", "/cluster/b/config", "/config/other-program", "/consumers/billing", "/brokers/seqid/lock"}
	for _, path := range theirs {
		require.NoError(t, tree.Multi(ctx, zktree.Op{Kind: zktree.OpCreate, Path: path, Data: []byte("their-secret")}))
	}

	try := func(args ...string) (string, error) {
		return env.Run(ctx, args[0], append([]string{*migrator}, args...)...)
	}
	run := func(args ...string) string {
		t.Helper()
		out, err := try(args...)
		require.NoError(t, err, out)
		t.Logf("migrator %s\n%s", args[0], out)
		return out
	}
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	dir := t.TempDir()
	file, nodeFile, stock := filepath.Join(dir, "server.properties"), filepath.Join(dir, "controller.properties"), filepath.Join(dir, "start")
	require.NoError(t, broker.Properties.Write(file))
	run("config", "controller", "--file", file, "--node-id", "3001", "--voters", realtest.Voters(voter), "--dir", voter.Dir, "--write", nodeFile)
	require.NoError(t, os.WriteFile(nodeFile, []byte(read(nodeFile)+"\nbridge.trial.timeout.ms=0\n"), 0o600))
	require.NoError(t, os.WriteFile(stock, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\"\n", strings.Join(env.KafkaCommand(to), "' '")), 0o700))
	serve := func() *testenv.Process {
		node, err := env.Start("node", *migrator, "serve", "--config", nodeFile, "--", stock)
		require.NoError(t, err)
		return node
	}
	restart := func(step string, release *testenv.Release) {
		broker.Kill()
		if step != "" {
			run("config", step, "--file", file, "--controller-config", nodeFile, "--write", file)
		}
		broker.Properties, err = testenv.ReadProperties(file)
		require.NoError(t, err)
		broker.Release = release
		require.NoError(t, testenv.StartServers(ctx, broker))
	}
	quorum := "--bootstrap-controller=" + voter.Addr
	node := serve()
	require.NoError(t, testenv.Await(ctx, "the mirror", func() error {
		if out, _ := try("status", quorum, "--output=json"); !strings.Contains(strings.ReplaceAll(out, " ", ""), `"phase":"mirror"`) {
			return errors.New(out)
		}
		return nil
	}))
	require.NoError(t, broker.Stop(ctx))
	restart("mirror", from)
	run("takeover", quorum, "--wait=1m")
	dumps, _ := filepath.Glob(filepath.Join(voter.Dir, "kraftbridge-takeover-*.dump"))
	require.Len(t, dumps, 1)
	require.NotContains(t, read(dumps[0]), "their-secret")
	allow("User:late")
	nodes, err := tree.Get(ctx, "/kafka-acl/Topic/big")
	require.NoError(t, err)
	require.Greater(t, len(nodes[0].Data), zktree.MaxRequestBytes)
	require.True(t, strings.Contains(string(nodes[0].Data), "User:late"), "it is written back")

	require.NoError(t, broker.Stop(ctx))
	restart("kraft", to)
	_, err = try("clean", file, nodeFile)
	require.ErrorContains(t, err, "exit status 3")
	require.Contains(t, read(file), "encoder-secret")
	run("handover", quorum, "--wait=1m", "--confirm="+clusterID)

	archive := filepath.Join(dir, "archive")
	decommission := []string{"decommission", quorum, "--zookeeper", zk, "--archive", archive, "--confirm=" + clusterID}
	out, err := try(decommission...)
	require.Error(t, err)
	require.Contains(t, out+err.Error(), "could not check", "this test's session is counted")
	require.FileExists(t, filepath.Join(voter.Dir, "kraftbridge.db"))
	require.NoError(t, tree.Close())
	out = run(append(decommission, "--wait=2m")...)
	require.Contains(t, out, "/cluster/b is not this cluster's")
	require.Contains(t, out, "migrator clean")
	require.NotContains(t, read(archive), "their-secret")
	left, _ := filepath.Glob(filepath.Join(voter.Dir, "kraftbridge*"))
	require.Equal(t, []string{filepath.Join(voter.Dir, "kraftbridge-stock.properties")}, left)
	tree, err = zkclient.Connect(ctx, zk, nil, zerolog.Nop())
	require.NoError(t, err)
	defer tree.Close()
	var kept []string
	require.NoError(t, zktree.Walk(ctx, tree, []string{"/"}, func(node zktree.Node) error {
		if !strings.HasPrefix(node.Path, "/zookeeper") {
			kept = append(kept, node.Path)
		}
		return nil
	}))
	require.ElementsMatch(t, append(theirs, "/", "/admin", "/brokers", "/brokers/seqid", "/cluster", "/config", "/consumers", "/kraftbridge"), kept)
	run("restore", "--zookeeper", zk+"/copy", "--file", archive)

	realtest.KillZooKeeper(ensemble)
	require.NoError(t, testenv.Await(ctx, "the cleaning", func() error { _, err := try("clean", "--dry-run", file, nodeFile); return err }))
	require.Contains(t, read(file), "#kraftbridge")
	run("clean", file, nodeFile)
	require.NotContains(t, read(file)+read(nodeFile), "encoder-secret")
	require.NotContains(t, read(file), "#kraftbridge")
	node.Kill()
	serve()
	restart("", to)
	allow("User:last")
}
