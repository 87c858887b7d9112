package cutover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
)

func (w *world) waive(lines string) {
	var err error
	w.job.Waivers, err = plan.ParseWaivers("test", lines)
	require.NoError(w, err)
}

func (w *world) refused(do step, says string) {
	w.Helper()
	result, err := do(w)
	require.NoError(w, err)
	require.True(w, result.Failed(), rendered(result))
	require.Contains(w, rendered(result), says)
}

func TestTheFinalCheckOfTheBrokers(t *testing.T) {
	on := func(runs release.Release, retention string) map[int32]*effective.Settings {
		return map[int32]*effective.Settings{1: {Release: runs, Broker: map[string]effective.Setting{"log.retention.ms": {Value: retention}}}}
	}
	w := newWorld(t)
	w.record(Record{Settings: on(208, "-1")})
	w.must(inspect, build)
	b := w.built()
	check := func(now map[int32]*effective.Settings, fails bool, says string) {
		t.Helper()
		v := w.job.judgeBrokers(b, &sight{Metadata: kadm.Metadata{Cluster: clusterID}, settings: now})
		assert.Equal(t, []bool{fails, fails}, []bool{v.Failed(), v.final})
		assert.Contains(t, rendered(&v.Result), says)
	}
	check(on(402, "-1"), false, "1 broker: no setting changed")
	check(on(402, "5"), true, "broker 1: log.retention.ms is 5, and was -1\n  STOP THESE BROKERS NOW")
	check(on(404, "-1"), true, "it runs Kafka 4.4, and the target is 4.2")
	w.job.To = release.Kafka44
	check(on(404, "-1"), true, "transaction-defect")
	w.waive("transaction-defect\nsetting-changed log.retention.ms")
	check(on(404, "5"), false, "OK")
	assert.True(t, Retention{Millis: -1}.becomes(Retention{Millis: 5}, w.job.Waivers))
	assert.False(t, Retention{Bytes: -1}.becomes(Retention{Bytes: 5}, w.job.Waivers))

	w.job.To, b.Target, b.Before.Settings = 0, 0, nil
	check(on(401, "5"), false, "its settings were not compared")
	v := w.job.judge(b, &sight{Metadata: kadm.Metadata{Cluster: "other"}}, time.Now())
	assert.Contains(t, rendered(&v.Result), "their records were not compared")
}

func TestEveryStepKnowsTheTarget(t *testing.T) {
	w := newWorld(t)
	w.job.To = release.Kafka39
	w.refused(inspect, "ends on Kafka 4")
	w.job.To = release.Kafka43
	for _, do := range []step{inspect, build, all} {
		w.refused(do, "transaction-defect")
	}
	w.waive("transaction-defect")
	w.must(inspect, build)
	w.job.To, w.job.Waivers = 0, nil
	w.refused(prepare, "transaction-defect")
	w.job.To = release.Kafka42
	w.refused(prepare, "the build is for Kafka 4.3, not 4.2")
	w.must(build, prepare)
}

func TestPrepareWantsTheDynamicValuesInABrokersFile(t *testing.T) {
	w := newWorld(t)
	w.config("brokers/<default>", `"log.retention.ms":"-1","unclean.leader.election.enable":"true","log.message.timestamp.difference.max.ms":"5"`)
	w.must(inspect, build)
	with := func(lines string) step {
		w.addNode("process.roles=broker\nnode.id=1\nlog.dirs=%s,%s\n%s", w.path("1a"), w.path("1b"), lines)
		return func(w *world) (*Result, error) { return w.job.Prepare(w.Context(), w.nodes[len(w.nodes)-1:]) }
	}
	const rest = "unclean.leader.election.enable=true\nlog.message.timestamp.before.max.ms=5\nlog.message.timestamp.after.max.ms=5\n"
	w.refused(with(rest), "its log.retention.ms is not what")
	w.refused(with(rest+"log.retention.ms=7\n"), "its log.retention.ms is not what")
	w.must(with(rest + "log.retention.ms=-1\n"))
}

func TestPrepareWantsControllersThatCanElect(t *testing.T) {
	w := newWorld(t)
	w.must(inspect, build)
	with := func(superUsers string) step {
		w.addNode("process.roles=controller\nnode.id=9\nlog.dirs=%s\ncontroller.quorum.voters=9@c:9093,8@d:9093,7@e:9093\nlisteners=C://c:9093\n"+
			"controller.listener.names=C\nlistener.security.protocol.map=C:PLAINTEXT\nauthorizer.class.name=%s\nsuper.users=%s\n",
			w.path("controller"), config.StandardAuthorizer, superUsers)
		return func(w *world) (*Result, error) { return w.job.Prepare(w.Context(), w.nodes[len(w.nodes)-1:]) }
	}
	w.refused(with("User:admin"), "controller-not-super-user")
	w.must(with("User:ANONYMOUS"))
}
