package plan_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/verify"
	"kraftbridge/zktree"
)

// The files of the cluster that the samples come from.
const (
	secrets = `zookeeper.connect=localhost:2181
password.encoder.secret=lab-encoder-secret
delegation.token.secret.key=lab-token-key
super.users=User:ANONYMOUS;User:admin
`
	brokerFile = secrets + `broker.id=1
authorizer.class.name=kafka.security.authorizer.AclAuthorizer
`
	controllerFile = secrets + `process.roles=controller
node.id=91
controller.quorum.voters=91@a:9093,92@b:9093,93@c:9093
controller.listener.names=CONTROLLER
listeners=CONTROLLER://:9093
log.dirs=/data
broker.session.timeout.ms=18000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
`
	gone = "remove this znode"
)

// scene is a sample of real Kafka's znodes and its files, with something changed.
type scene struct {
	sample               string            // 3.9.2 unless set
	znodes               map[string]string // to set or remove
	tree                 func(*zktree.Memory)
	broker, controller   string // lines to add
	second               string // lines of a second broker's file
	noFiles, cutover     bool
	noController, apache bool
	to                   release.Release
	waivers              string
	facts                func(*plan.Facts) // for what only a running cluster can say
}

func (s scene) plan(t *testing.T) *plan.Plan {
	t.Helper()
	dir := t.TempDir()
	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	sources := survey.Sources{Dump: write("dump", s.dump(t)), Cutover: s.cutover, Apache: s.apache}
	if !s.noFiles {
		sources.BrokerFiles, sources.ControllerFile = []string{write("broker", brokerFile+s.broker)}, write("controller", controllerFile+s.controller)
	}
	if s.noController {
		sources.ControllerFile = ""
	}
	if s.second != "" {
		sources.BrokerFiles = append(sources.BrokerFiles, write("second", brokerFile+"broker.id=2\n"+s.second))
	}
	if s.to == 0 {
		s.to = release.DefaultTarget
	}
	facts, err := survey.Gather(t.Context(), sources, s.to)
	require.NoError(t, err)
	if s.facts != nil {
		s.facts(facts)
	}
	waivers, err := plan.ParseWaivers("waivers", s.waivers)
	require.NoError(t, err)
	return plan.Assess(facts, waivers)
}

func (s scene) dump(t *testing.T) string {
	if s.sample == "" {
		s.sample = "3.9.2"
	}
	sample, err := os.Open("../../../testdata/znodes-" + s.sample + ".jsonl")
	require.NoError(t, err)
	defer sample.Close()
	tree, _, err := zktree.ReadDump(sample)
	require.NoError(t, err)
	for path, data := range s.znodes {
		if data == gone {
			tree.Remove(path)
		} else {
			tree.Set(path, []byte(data))
		}
	}
	if s.tree != nil {
		s.tree(tree)
	}
	top, err := tree.List(t.Context(), "/")
	require.NoError(t, err)
	var options zktree.DumpOptions
	for _, name := range top[0].Names {
		options.Roots = append(options.Roots, "/"+name)
	}
	var dump strings.Builder
	_, err = zktree.WriteDump(t.Context(), &dump, tree, options)
	require.NoError(t, err)
	return dump.String()
}

func codes(plan *plan.Plan) []string {
	var all []string
	for _, finding := range plan.Findings {
		all = append(all, finding.Code)
	}
	return slices.Compact(all)
}

func TestCleanSamplesHaveNoBlocker(t *testing.T) {
	for sample, rolls := range map[string]int{"2.5.1": 3, "2.8.2": 3, "3.9.2": 2} {
		for _, noFiles := range []bool{true, false} {
			assessed := scene{sample: sample, noFiles: noFiles}.plan(t)
			require.Equal(t, plan.Ready, assessed.Verdict, "%s: %v", sample, assessed.Findings)
			require.Equal(t, rolls, assessed.Route.Rolls)
			require.Equal(t, 3*rolls, assessed.Route.Restarts)
			require.Equal(t, 27, assessed.Image.PartitionCount())
			require.Equal(t, noFiles, strings.Contains(fmt.Sprint(assessed.Unchecked), "give --controller-config"))
		}
	}
}

func TestPlanOfTheSample(t *testing.T) {
	assessed := scene{to: release.Kafka39}.plan(t)
	require.Equal(t, []string{"authorizer-replaced"}, codes(assessed))
	require.Equal(t, plan.Inventory{
		Brokers: 3, Topics: 6, Partitions: 27, Replicas: 79, TopicConfigs: 13, BrokerConfigs: 3,
		ACLs: 9, Quotas: 5, Credentials: 2, Tokens: 1, NextProducerID: 2000,
	}, assessed.Inventory)
	require.Empty(t, assessed.Differences)
	require.Equal(t, 1+6+27+13+3+9+5+2+1+1, assessed.Log.Records)
	leaders := 0
	for i, broker := range assessed.Brokers {
		require.Equal(t, fmt.Sprint("rack-", i+1), broker.Rack)
		leaders += broker.Leaders
	}
	require.Equal(t, 27, leaders)
}

func TestTheDiffShowsWhatIsLeftBehind(t *testing.T) {
	plan := scene{znodes: map[string]string{"/admin/delete_topics/legacy": "", "/config/topics/orders": "{"}}.plan(t)
	var missing []string
	for _, d := range plan.Differences {
		require.Equal(t, verify.Missing, d.Kind)
		missing = append(missing, d.Resource)
	}
	require.ElementsMatch(t, []string{"/admin/delete_topics/legacy", "/config/topics/orders"}, missing)
	require.Equal(t, 5, plan.Inventory.Topics, "one bad znode does not end the run")
}

func TestExtraRollOnlyForOldBinaries(t *testing.T) {
	require.Equal(t, 3, scene{facts: running("2.8", 208)}.plan(t).Route.Rolls)
	require.Equal(t, 2, scene{facts: running("2.8", 309)}.plan(t).Route.Rolls)
	require.Equal(t, "3.7-IV4", scene{facts: running("3.7", 309)}.plan(t).Log.MetadataVersion)
}

func TestRouteCommandsSurviveAShell(t *testing.T) {
	const id = `it's $(exit 1); "x"`
	plan := scene{noFiles: true, facts: func(f *plan.Facts) { f.View.ClusterID = id }}.plan(t)
	last := plan.Route.Steps[len(plan.Route.Steps)-1].Commands[0]
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `migrator() { printf '%s\n' "$@"; }; `+last).Output()
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(string(out), "--confirm\n"+id+"\n"), string(out))
}

func TestWaivers(t *testing.T) {
	s := scene{znodes: map[string]string{"/config/topics/orders": "{", "/kafka-acl/Topic/a b#c": "{"}}
	s.waivers = "\ufeff# accepted\r\n\r\n  Malformed-Znode\t/kafka-acl/*/a b#c   # ticket 12\r\nkafka4-java\r\n"
	assessed := s.plan(t)
	require.Equal(t, 1, assessed.Count(problem.Blocker))
	require.Equal(t, []string{"/kafka-acl/Topic/a b#c", "ticket 12"}, []string{assessed.Waived[0].Path, assessed.Waived[0].Reason})
	require.NotContains(t, codes(assessed), "kafka4-java")

	s.waivers += "malformed-znode # all of them"
	require.Equal(t, plan.Ready, s.plan(t).Verdict)

	_, err := plan.ParseWaivers("w", "kafka4-java\nkafka4-jav\nkafka4-java,kafka4-logging\n")
	require.ErrorContains(t, err, "w:2: not a finding's code")
	require.ErrorContains(t, err, "w:3: not a finding's code")
}

func FuzzParseWaivers(f *testing.F) {
	f.Add("kafka4-java /a/* # why")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := plan.ParseWaivers("w", text); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "w:"))
		}
	})
}
