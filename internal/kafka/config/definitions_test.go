package config

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
)

// eachKey visits every key that some release defines.
func eachKey(t *testing.T, visit func(scope release.Scope, key string)) {
	table, err := os.ReadFile("../release/definitions.tsv")
	require.NoError(t, err)
	rows := regexp.MustCompile(`(?m)^(broker|topic)\t(\S+)`).FindAllStringSubmatch(string(table), -1)
	require.Greater(t, len(rows), 300)
	for _, row := range rows {
		visit(release.Scope(row[1]), row[2])
	}
}

func TestEveryKeyThatIsGoneIsAccountedFor(t *testing.T) {
	eachKey(t, func(scope release.Scope, key string) {
		for r := release.Oldest + 1; r <= release.Latest; r++ {
			_, had := scope.Define(key, r-1)
			if _, has := scope.Define(key, r); !had || has {
				continue
			}
			_, removed := r.Removed(key)
			if scope == release.Topic {
				_, removed = r.RemovedFromTopics(key)
			}
			assert.True(t, removed || ZooKeeperOnly(key), "%s key %s is gone in %s: add it to that release's row", scope, key, r)
		}
	})
}

func TestEveryReleaseAcceptsItsOwnDefaults(t *testing.T) {
	eachKey(t, func(_ release.Scope, key string) {
		for to := release.Kafka39; to <= release.Latest; to++ {
			if d, _ := release.Broker.Define(key, to); d.Default != "" {
				assert.NoError(t, Refuses(key, d.Default, to))
			}
		}
	})
}
