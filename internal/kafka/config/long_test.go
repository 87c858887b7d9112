//go:build kafka && long

package config

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/test/realtest"
)

var update = flag.Bool("update", false, "rewrite definitions.tsv")

// versions holds the build of each release in [Surveyed].
var versions = []string{"2.5.1", "2.8.2", "3.4.1", "3.6.2", "3.7.2", "3.9.2", "4.0.2", "4.1.2", "4.2.2", "4.3.2", "4.4.0"}

func TestTheDefinitionsAreEveryReleases(t *testing.T) {
	require.Len(t, versions, len(Surveyed))
	var rows []string
	for _, scope := range []Scope{Broker, Topic} {
		last := map[string]Definition{}
		for i, version := range versions {
			require.True(t, strings.HasPrefix(version, Surveyed[i].String()+"."))
			now := printed(t, version, scope)
			for key := range last {
				if _, kept := now[key]; !kept {
					now[key] = Definition{}
				}
			}
			for key, d := range now {
				if d != last[key] {
					row := strings.Join([]string{string(scope), key, Surveyed[i].String(), d.Type, d.Default, d.Valid, d.Update}, "\t")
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
	for i, version := range versions {
		env, jars := realtest.Env(t), realtest.Release(t, version)
		argv := env.KafkaCommand(jars)
		source, err := filepath.Abs("testdata/Classes.java")
		require.NoError(t, err)
		out, err := env.Run(t.Context(), "classes", append(argv[:len(argv)-1], source, jars.Libs())...)
		require.NoError(t, err)
		has := strings.Fields(out)
		require.Contains(t, has, JMXReporter)
		for _, class := range earlier {
			successor := Successor(class, Surveyed[i])
			require.Equal(t, slices.Contains(has, class), successor == class, "%s in %s: correct lostClasses", class, version)
			if successor != "" && !strings.HasSuffix(successor, "DefaultKafkaPrincipalBuilder") { // which Kafka makes with arguments
				require.Contains(t, has, successor, version)
			}
		}
		if Surveyed[i] <= release.Kafka39 {
			earlier = append(earlier, has...)
		}
	}
}
