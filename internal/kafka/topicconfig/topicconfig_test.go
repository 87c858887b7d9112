package topicconfig

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/release"
)

func TestTableIsSortedAndTakesItsDefaults(t *testing.T) {
	require.True(t, slices.IsSortedFunc(table, func(a, b definition) int { return strings.Compare(a.name, b.name) }))
	for _, d := range table {
		require.NoError(t, Check(d.name, d.fallback))
	}
}

func TestCheck(t *testing.T) {
	for name, row := range map[string]struct{ good, bad []string }{
		"segment.bytes":                         {[]string{"14", " +20 "}, []string{"13", "2147483648", "1e3", ""}},
		"min.cleanable.dirty.ratio":             {[]string{"1", ".5f", "1e-1"}, []string{"1.1", "NaN", "0x1p-1"}},
		"cleanup.policy":                        {[]string{"", "compact , delete"}, []string{"Compact", "compact,"}},
		"compression.gzip.level":                {[]string{"-1", "9"}, []string{"0", "10"}},
		"preallocate":                           {[]string{"TRUE"}, []string{"1"}},
		"leader.replication.throttled.replicas": {[]string{"*", "0:1, 1:2,"}, []string{"*,*", "0"}},
		"message.format.version":                {[]string{"0.10.2.1", "2.8.1", "2.7-IV2"}, []string{"0.10", "2.7-IV3", "0.9.0-IV0"}},
		"no.such.config":                        {nil, []string{"1"}},
	} {
		for _, value := range row.good {
			require.NoError(t, Check(name, value))
		}
		for _, value := range row.bad {
			require.ErrorContains(t, Check(name, value), name, value)
		}
	}
}

func configs(text string) map[string]string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

func TestValidateAcrossConfigs(t *testing.T) {
	const tiered = "remote.storage.enable=true "
	server := Server{File: configs("log.retention.minutes=1 log.retention.hours=9"), TieredStorage: true}
	for after, problem := range map[string]string{
		tiered + "local.retention.ms=60000":                             "",
		tiered + "local.retention.ms=60001":                             "keeps more",
		tiered + "local.retention.ms=-1 retention.ms=-1":                "",
		tiered + "local.retention.bytes=-1 retention.bytes=5":           "keeps more",
		tiered + "local.retention.ms=1 remote.log.copy.disable=true":    "must equal",
		tiered + "cleanup.policy=delete,compact":                        "compacted",
		tiered + "min.compaction.lag.ms=2 max.compaction.lag.ms=1":      "is above",
		"remote.storage.enable=false":                                   "switched off",
		"remote.storage.enable=false remote.log.delete.on.disable=true": "",
	} {
		if err := server.Validate(configs(tiered), configs(after)); problem == "" {
			require.NoError(t, err, after)
		} else {
			require.ErrorContains(t, err, problem, after)
		}
	}
}

func TestKafka4(t *testing.T) {
	for _, name := range []string{"message.downconversion.enable", "message.format.version", "message.timestamp.difference.max.ms"} {
		_, gone := release.Latest.RemovedFromTopics(name)
		require.True(t, gone && Known(name), name)
	}
	require.Error(t, Refuses("segment.bytes", "1048575", release.Kafka40))
	require.NoError(t, Refuses("segment.bytes", "1048576", release.Kafka40))
}

func FuzzCheck(f *testing.F) {
	f.Add(uint8(0), "compact, delete")
	f.Add(uint8(17), "0.10.2-IV0")
	f.Fuzz(func(t *testing.T, row uint8, value string) {
		name := table[int(row)%len(table)].name
		require.Equal(t, Check(name, value) == nil, Check(name, " "+value+"\r\n") == nil, "space around a value matters")
	})
}
