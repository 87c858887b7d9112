//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/traffic"
)

// runbookHook asks the test for a restart, and waits for it as long as its roll lives.
const runbookHook = `#!/bin/sh
echo "$1 $2" > asking && mv asking asked
while [ -e asked ] && kill -0 $PPID; do sleep 0.1; done
`

// reader follows the manual as its reader would. Each host is a directory.
type reader struct {
	*testing.T
	ctx      context.Context
	env      *testenv.Env
	to       *testenv.Release
	brokers  []*testenv.Server
	voters   []*testenv.Server
	preamble string
}

// TestTheRunbookAsWritten runs the manual's own lines. It changes only addresses, paths, the node id and the time to settle.
func TestTheRunbookAsWritten(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	r := &reader{T: t, ctx: ctx, env: realtest.Env(t), to: realtest.Release(t, "4.2.2")}
	servers, clusterID := r.startCluster()
	oldRecords := r.keepOldRecords(servers)
	load, err := traffic.Start(ctx, traffic.Config{Brokers: servers})
	require.NoError(t, err)
	defer load.Stop(ctx)

	dryRun, blocks := r.blocks("docs/how-to/plan.md")[0], r.blocks("docs/how-to/runbook.md")
	require.Len(t, blocks, 11, "the runbook has gained or lost a block")
	plan, start, rollMirror, mirror, takeover, rollKRaft, kraft, handover, decommission :=
		blocks[1], blocks[2], blocks[3], blocks[4], blocks[5], blocks[6], blocks[7], blocks[8], blocks[9]

	r.run("operator", strings.NewReplacer("zk1:2181,zk2:2181,zk3:2181/kafka", "$ZK", "broker1:9092", "$BROKERS").Replace(dryRun))
	require.FileExists(t, r.file("operator", "plan.html"))
	r.run("operator", plan)
	r.startNodes(start)
	r.roll(rollMirror, mirror, r.brokers[0].Release)
	r.run("operator", takeover)
	r.roll(rollKRaft, kraft, r.to)
	r.run("operator", "exec <<<"+clusterID+"\n"+handover)
	r.run("operator", "exec <<<"+clusterID+"\n"+decommission)
	require.FileExists(t, r.file("operator", "kafka-znodes.dump"))
	require.NoError(t, testenv.Await(ctx, "the feature upgrade", func() error {
		_, err := r.env.Tool(ctx, r.to, "features", "--bootstrap-server", servers[0], "upgrade", "--release-version", "4.2")
		return err
	}))
	require.Contains(t, r.run("operator", "migrator status --zookeeper $ZK --bootstrap-controller $QUORUM"), "decommissioned")
	report, err := load.Audit(ctx)
	require.NoError(t, err)
	require.NoError(t, report.Err())
	require.EqualValues(t, 100, oldRecords())
}

// keepOldRecords writes records that only a dynamic default keeps, beside one that is too far from the brokers' files
// for a KRaft start. It returns what counts them.
func (r *reader) keepOldRecords(servers []string) (count func() int64) {
	const topic = "aged"
	client, err := kgo.NewClient(kgo.SeedBrokers(servers...), kgo.DefaultProduceTopic(topic))
	require.NoError(r, err)
	r.Cleanup(client.Close)
	admin := kadm.NewClient(client)
	for _, setting := range [][2]string{{"log.retention.ms", "-1"}, {"num.replica.fetchers", "2"}, {"num.replica.fetchers", "4"}} {
		require.NoError(r, testenv.Await(r.ctx, setting[0], func() error { // four is refused until the broker runs two
			results, err := admin.AlterBrokerConfigs(r.ctx, []kadm.AlterConfig{{Name: setting[0], Value: &setting[1]}})
			if err != nil {
				return err
			}
			return results[0].Err
		}))
	}
	_, err = admin.CreateTopic(r.ctx, 1, 3, nil, topic)
	require.NoError(r, err)
	for range 100 {
		require.NoError(r, client.ProduceSync(r.ctx, &kgo.Record{Timestamp: time.Now().AddDate(0, 0, -30)}).FirstErr())
	}
	return func() int64 {
		starts, startErr := admin.ListStartOffsets(r.ctx, topic)
		ends, endErr := admin.ListEndOffsets(r.ctx, topic)
		require.NoError(r, errors.Join(startErr, endErr, starts.Error(), ends.Error()))
		return ends[topic][0].Offset - starts[topic][0].Offset
	}
}

func (r *reader) startCluster() (servers []string, clusterID string) {
	from := realtest.Release(r, "3.9.2")
	ensemble, err := r.env.StartZooKeeper(r.ctx, from, testenv.ZooKeeperOptions{})
	require.NoError(r, err)
	zooKeeper := ensemble.Connect() + "/kafka"
	var quorum []string
	for id := 1; id <= 3; id++ {
		broker, err := r.env.NewBroker(from, id, testenv.Properties{
			"zookeeper.connect": zooKeeper, "offsets.topic.replication.factor": "3", "transaction.state.log.replication.factor": "3",
			"log.initial.task.delay.ms": "1000", "log.retention.check.interval.ms": "1000",
		})
		require.NoError(r, err)
		voter, err := realtest.NewController(r.env, r.to, 3000+id, nil)
		require.NoError(r, err)
		r.brokers, r.voters = append(r.brokers, broker), append(r.voters, voter)
		servers, quorum = append(servers, broker.Addr), append(quorum, voter.Addr)
	}
	require.NoError(r, testenv.StartServers(r.ctx, r.brokers...))
	require.NoError(r, os.Symlink(*migrator, r.file("bin", "migrator")))
	r.preamble = fmt.Sprintf("set -e\nexport PATH='%s':$PATH XDG_STATE_HOME=$PWD\nZK=%s VOTERS=%s QUORUM=%s BROKERS=%s\n",
		r.file("bin", ""), zooKeeper, realtest.Voters(r.voters...), strings.Join(quorum, ","), strings.Join(servers, ","))

	client, err := kgo.NewClient(kgo.SeedBrokers(servers...))
	require.NoError(r, err)
	defer client.Close()
	cluster, err := kadm.NewClient(client).BrokerMetadata(r.ctx)
	require.NoError(r, err)
	return servers, cluster.Cluster
}

func (r *reader) blocks(page string) (blocks []string) {
	text, err := os.ReadFile(filepath.Join("..", "..", "..", page))
	require.NoError(r, err)
	for _, match := range regexp.MustCompile("(?s)```sh\r?\n(.*?)\\s*```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "\r", ""))
	}
	return blocks
}

func (r *reader) file(host, name string) string {
	dir := filepath.Join(r.env.Dir, "hosts", host)
	require.NoError(r, os.MkdirAll(dir, 0o700))
	return filepath.Join(dir, name)
}

// shell refuses a line with an address of its own, which would be the manual's example and not this cluster's.
func (r *reader) shell(host, lines string) []string {
	require.NotRegexp(r, `[a-z]\w*:\d{4}`, lines)
	return []string{"bash", "-c", `cd "$0" || exit` + "\n" + r.preamble + lines, r.file(host, "")}
}

func (r *reader) run(host, lines string) string {
	r.Helper()
	out, err := r.env.Run(r.ctx, lines, r.shell(host, lines)...)
	require.NoError(r, err)
	r.Logf("%s$ %s\n%s", host, strings.TrimSpace(lines), out)
	return out
}

func (r *reader) startNodes(lines string) {
	stock := r.file("opt", "kafka-server-start.sh")
	require.NoError(r, os.WriteFile(stock, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\"\n", strings.Join(r.env.KafkaCommand(r.to), "' '")), 0o700))
	for _, voter := range r.voters {
		host := fmt.Sprint("c", voter.ID)
		require.NoError(r, r.brokers[0].Properties.Write(r.file(host, "server.properties")))
		own := strings.NewReplacer("3001", strconv.Itoa(voter.ID), "/var/lib/kraft", voter.Dir, "/opt/kafka/bin/kafka-server-start.sh", stock, "migrator serve", "exec migrator serve")
		_, err := r.env.Start(host, r.shell(host, own.Replace(lines))...)
		require.NoError(r, err)
	}
	require.NoError(r, testenv.Await(r.ctx, "the phase mirror", func() error {
		out, err := r.env.Run(r.ctx, "status", r.shell("operator", "migrator status --bootstrap-controller $QUORUM --output json | tr -d ' '")...)
		if err == nil && !strings.Contains(out, `"phase":"mirror"`) {
			err = errors.New(out)
		}
		return err
	}))
}

// roll runs a roll, and for each call of its hook runs onBroker between that broker's stop and its start on release.
func (r *reader) roll(lines, onBroker string, release *testenv.Release) {
	require.NoError(r, os.WriteFile(r.file("operator", "restart-broker"), []byte(runbookHook), 0o700))
	lines = strings.NewReplacer("migrator roll", "exec migrator roll", " -- ", " --settle 1s -- ").Replace(lines)
	roll, err := r.env.Start("roll", r.shell("operator", lines)...)
	require.NoError(r, err)
	for range r.brokers {
		var asked []byte
		require.NoError(r, testenv.Await(r.ctx, "the hook", func() (err error) {
			asked, err = os.ReadFile(r.file("operator", "asked"))
			return errors.Join(err, roll.Exited())
		}))
		id, err := strconv.Atoi(strings.Fields(string(asked))[1])
		require.NoError(r, err)
		r.restart(r.brokers[id-1], onBroker, release)
		require.NoError(r, os.Remove(r.file("operator", "asked")))
	}
	err = roll.Wait(r.ctx)
	log, _ := roll.Log()
	require.NoError(r, err, log)
	r.Logf("operator$ %s\n%s", strings.TrimSpace(lines), log)
}

func (r *reader) restart(broker *testenv.Server, lines string, release *testenv.Release) {
	host := fmt.Sprint("b", broker.ID)
	controller, err := os.ReadFile(r.file("c3001", "controller.properties"))
	require.NoError(r, err)
	require.NoError(r, os.WriteFile(r.file(host, "controller.properties"), controller, 0o600))
	require.NoError(r, broker.Properties.Write(r.file(host, "server.properties")))
	require.NoError(r, broker.Stop(r.ctx))
	r.run(host, lines)
	broker.Properties, err = testenv.ReadProperties(r.file(host, "server.properties"))
	require.NoError(r, err)
	broker.Release = release
	require.NoError(r, broker.Start())
}
