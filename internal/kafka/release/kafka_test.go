//go:build kafka

package release

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
)

var (
	printedKey   = regexp.MustCompile(`(?s)<h4>.*?>([^<>]+)</a></h4>.*?<table>(.*?)</table>\s*</li>`)
	printedField = regexp.MustCompile(`<th>([^<]+):</th><td>(.*?)</td>`)
	printedUnits = regexp.MustCompile(`^(-?\d+) \(.*\)$`)
)

// printed has a release print its own definitions.
func printed(t *testing.T, version string, scope Scope) map[string]Definition {
	env, release := realtest.Env(t), realtest.Release(t, version)
	argv := env.KafkaCommand(release)
	switch main := &argv[len(argv)-1]; {
	case scope == Broker:
		*main = "kafka.server.KafkaConfig"
	case release.AtLeast(3, 5):
		*main = "org.apache.kafka.storage.internals.log.LogConfig"
	default:
		*main = "kafka.log.LogConfig"
	}
	out, err := env.Run(t.Context(), "definitions", argv...)
	require.NoError(t, err)
	all := map[string]Definition{}
	for _, key := range printedKey.FindAllStringSubmatch(out, -1) {
		fields := map[string]string{}
		for _, field := range printedField.FindAllStringSubmatch(key[2], -1) {
			fields[field[1]] = html.UnescapeString(field[2])
		}
		d := Definition{fields["Type"], printedUnits.ReplaceAllString(fields["Default"], "$1"), fields["Valid Values"], fields["Update Mode"]}
		if d.Default == "null" || d.Default == `""` {
			d.Default = ""
		}
		// Prose, and the lists of every protocol version, are left out.
		if d.Valid != "" && (d.Valid[0] != '[' || !strings.HasSuffix(d.Valid, "]") || strings.Count(d.Valid, "[") > 1 || len(d.Valid) > 80) {
			d.Valid = "other"
		}
		all[key[1]] = d
	}
	require.Len(t, all, strings.Count(out, "<h4>"))
	require.NotEmpty(t, all)
	return all
}

func TestTheDefinitionsAreThoseOfTheDefaultRoute(t *testing.T) {
	for version, in := range map[string]Release{"3.9.2": Kafka39, "4.2.2": Kafka42} {
		for scope, keys := range definitions() {
			have := map[string]Definition{}
			for key := range keys {
				if d, ok := scope.Define(key, in); ok {
					have[key] = d
				}
			}
			require.Equal(t, printed(t, version, scope), have, "the %s keys of %s: run go generate", scope, version)
		}
	}
}
