//go:build kafka && long

package release

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
)

var update = flag.Bool("update", false, "rewrite definitions.tsv")

// surveyed returns the rows that name a build.
func surveyed() []row {
	return slices.DeleteFunc(slices.Clone(table), func(r row) bool { return r.build == "" })
}

func TestTheDefinitionsAreEveryReleases(t *testing.T) {
	var rows []string
	for _, scope := range []Scope{Broker, Topic} {
		last := map[string]Definition{}
		for _, r := range surveyed() {
			require.True(t, strings.HasPrefix(r.build, r.release.String()+"."))
			now := printed(t, r.build, scope)
			for key := range last {
				if _, kept := now[key]; !kept {
					now[key] = Definition{}
				}
			}
			for key, d := range now {
				if d != last[key] {
					row := strings.Join([]string{string(scope), key, r.release.String(), d.Type, d.Default, d.Valid, d.Update}, "\t")
					rows = append(rows, strings.TrimRight(row, "\t")+"\n")
				}
			}
			last = now
		}
	}
	slices.Sort(rows)
	table := "# Made by go generate. Scope, key, since, type (none once the key is gone), default, valid values, update mode.\n" + strings.Join(rows, "")
	if *update {
		require.NoError(t, os.WriteFile("definitions.tsv", []byte(table), 0o644))
		return
	}
	require.Equal(t, table, definitionsTable, "run go generate, then classify what has changed")
}

func TestEveryClassThatAReleaseLosesHasASuccessor(t *testing.T) {
	var earlier []string
	for _, r := range surveyed() {
		env, jars := realtest.Env(t), realtest.Release(t, r.build)
		argv := env.KafkaCommand(jars)
		source, err := filepath.Abs("testdata/Classes.java")
		require.NoError(t, err)
		out, err := env.Run(t.Context(), "classes", append(argv[:len(argv)-1], source, jars.Libs())...)
		require.NoError(t, err)
		has := strings.Fields(out)
		require.Contains(t, has, "org.apache.kafka.common.metrics.JmxReporter")
		for _, class := range earlier {
			successor := r.release.Successor(class)
			require.Equal(t, slices.Contains(has, class), successor == class, "%s in %s: correct lostClasses", class, r.build)
			if successor != "" && !strings.HasSuffix(successor, "DefaultKafkaPrincipalBuilder") { // which Kafka makes with arguments
				require.Contains(t, has, successor, r.build)
			}
		}
		if r.release <= Kafka39 {
			earlier = append(earlier, has...)
		}
	}
}
