//go:build kafka

package stepconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/test/realtest"
)

func TestKafkaAcceptsEveryStep(t *testing.T) {
	for _, version := range []string{"3.9.2", "4.2.2", "4.4.0"} {
		t.Run(version, func(t *testing.T) { requireAccepted(t, version) })
	}
}

// requireAccepted has a release's own code validate the files, with no server started.
func requireAccepted(t *testing.T, version string) {
	env, jars := realtest.Env(t), realtest.Release(t, version)
	to, err := release.ParseTarget(version)
	require.NoError(t, err)
	b, n := brokerOf(t, veteran(t), veteran(t), ""), node
	b.To, n.To = to, to
	controller, err := Controller(b.File, n)
	require.NoError(t, err)
	files := map[string]*props.Document{"kraft": after(t, b, KRaft).File, "stock": nodeconfig.Stock(controller.File)}
	if to >= release.Kafka40 {
		cutover := cutoverBroker(t, kafka2)
		n.Cutover = true
		stock, err := Controller(cutover.File, n)
		require.NoError(t, err)
		files["cutover"], files["cutover-controller"] = after(t, cutover, Cutover).File, stock.File
	} else {
		files["upgrade"] = after(t, oldBroker(t, kafka2, 205), Upgrade).File
		mirror := after(t, b, Mirror)
		files["mirror"], files["zookeeper"], files["controller"] = mirror.File, after(t, mirror, ZooKeeper).File, controller.File
	}

	argv := env.KafkaCommand(jars)
	argv[len(argv)-1], err = filepath.Abs("testdata/Check.java") // in place of the main class
	require.NoError(t, err)
	for name, file := range files {
		argv = append(argv, filepath.Join(env.Dir, name+".properties"))
		require.NoError(t, os.WriteFile(argv[len(argv)-1], file.Bytes(), 0o600))
	}
	out, err := env.Run(t.Context(), "check", argv...)
	require.NoError(t, err)
	require.Contains(t, out, "undefined super.users", "the authorizer's own key shows that the check ran")
	for line := range strings.Lines(out) {
		if key, ok := strings.CutPrefix(strings.TrimSpace(line), "undefined "); ok && to >= release.Kafka40 {
			require.Regexp(t, `^(listener\.name\.|metrics\.jmx\.exclude|super\.users)`, key)
		}
	}
}
