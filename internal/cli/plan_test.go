package cli

import (
	"encoding/json"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/test/wiretest"
)

const planSample = "../../testdata/znodes-3.9.2.jsonl"

// planned runs plan with JSON output.
func planned(t *testing.T, flags string, code int) plan.Plan {
	t.Helper()
	got := invoke(t, "plan -o json "+flags)
	require.Equal(t, code, got.code, got.stdout+got.stderr)
	var plan plan.Plan
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &plan))
	return plan
}

func TestPlanExitCodesAndFiles(t *testing.T) {
	sample := fileText(t, planSample)
	t.Chdir(t.TempDir())
	putFile(t, "clean", sample)
	putFile(t, "stale", sample+`{"path":"/migration","data":"{\"version\":0,\"kraft_controller_id\":9,\"kraft_controller_epoch\":1,\"kraft_metadata_offset\":89,\"kraft_metadata_epoch\":1}","version":1}`+"\n")
	putFile(t, "waivers", "stale-migration # known\n")
	putFile(t, "secret", "password.encoder.secret=lab-encoder-secret\n")

	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(invoke(t, "plan --dump clean -o json").ok(t)), &fields))
	require.JSONEq(t, `"HYM-lfgvTN68zf3vcBYsdA"`, string(fields["cluster_id"]))
	for _, list := range []string{"findings", "waived", "unchecked", "differences", "brokers"} {
		require.True(t, strings.HasPrefix(string(fields[list]), "["), list)
	}

	blocked := invoke(t, "plan --dump stale --command-config secret --html page --change-record record")
	require.Equal(t, exitFound, blocked.code, blocked.stderr)
	for _, text := range []string{blocked.stdout, fileText(t, "page"), fileText(t, "record")} {
		require.Contains(t, text, "stale-migration")
		require.Contains(t, strings.ToLower(text), "rollback ends")
		require.NotContains(t, text, "lab-key-password")
		require.NotContains(t, text, "password-not-checked")
	}
	require.Equal(t, "known", planned(t, "--dump stale --waivers waivers", exitOK).Waived[0].Reason)
}

func TestPlanMistakes(t *testing.T) {
	sample := fileText(t, planSample)
	t.Chdir(t.TempDir())
	putFile(t, "dump", sample)
	putFile(t, "other", `{"path":"/hbase","data":null,"version":0}`+"\n")
	putFile(t, "text", "hello\n")
	for flags, want := range map[string]outcome{
		"": {code: exitUsage, stderr: "give --cluster FILE, --zookeeper"},
		"--dump dump --zookeeper " + untouched(t): {code: exitUsage, stderr: "dump"},
		"--dump dump --to 5.0":                    {code: exitUsage, stderr: "4.0 to 4.4"},
		"--dump dump --html ./dump":               {code: exitUsage, stderr: "would overwrite it"},
		"--dump absent":                           {code: exitFailed, stderr: "no such file"},
		"--dump text":                             {code: exitFailed, stderr: "text: "},
		"--dump other":                            {code: exitFailed, stderr: "no Kafka cluster"},
		"--dump dump --waivers text":              {code: exitFailed, stderr: "text:1: not a finding's code"},
		"--dump dump --broker-config text":        {code: exitFailed, stderr: "zookeeper.connect: not set"},
	} {
		got := invoke(t, "plan "+flags)
		require.Equal(t, want.code, got.code, flags)
		require.Contains(t, got.stderr, want.stderr)
		require.Empty(t, got.stdout)
	}
	require.Equal(t, sample, fileText(t, "dump"))
}

func TestPlanNamesABrokerThatHangsUp(t *testing.T) {
	listener := wiretest.Listen(t, func(net.Conn) {})
	got := invoke(t, "plan --dump "+planSample+" --bootstrap-server "+listener.Addr().String())
	require.Equal(t, exitFailed, got.code)
	require.Contains(t, got.stderr, "--bootstrap-server: no answer from "+listener.Addr().String())
}

// The route is only of use if this binary takes its commands.
func TestPlanRouteUsesRealCommands(t *testing.T) {
	security := filepath.Join(t.TempDir(), "admin.properties")
	putFile(t, security, "")
	commands := 0
	steps := planned(t, "--dump "+planSample+" --command-config "+security, exitOK).Route.Steps
	for _, route := range []string{"live", "cutover"} {
		old := strings.Replace(planSample, "3.9.2", "2.5.1", 1)
		steps = append(steps, planned(t, "--dump "+old+" --command-config "+security+" --route "+route, exitOK).Route.Steps...)
	}
	for _, step := range steps {
		for _, line := range step.Commands {
			line = strings.ReplaceAll(line, "PRESENT_RELEASE", "2.5")
			root, _ := newRoot(&env{stdout: io.Discard, stderr: io.Discard})
			command, flags, err := root.Find(strings.Fields(line)[1:])
			require.NoError(t, err, line)
			require.NoError(t, command.ParseFlags(flags), line)
			require.NoError(t, command.ValidateRequiredFlags(), line)
			require.False(t, command.HasSubCommands(), line)
			commands++
		}
		for _, named := range regexp.MustCompile(`migrator (config \w+|\w+)`).FindAllStringSubmatch(step.Rollback, -1) {
			require.Contains(t, invoke(t, named[1]+" --help").ok(t), "migrator "+named[1])
		}
	}
	require.Positive(t, commands)
}
