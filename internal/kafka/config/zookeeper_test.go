package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// ensembles is checked against ZooKeeper's own parser by the kafka suite.
var ensembles = map[string]Ensemble{
	"zk1:2182, zk2,[::1]:2183,[::2],/kafka/prod": {[]string{"zk1:2182", "zk2:2181", "[::1]:2183", "[::2]:2181"}, "/kafka/prod"},
	"zk1/":                {[]string{"zk1:2181"}, ""},
	",a:1,,b:2,":          {[]string{"a:1", "b:2"}, ""},
	"a:,b:02":             {[]string{"a:2181", "b:2"}, ""},
	"::1:2182":            {[]string{"[::1]:2182"}, ""},
	"a:1/kafka,b:1/kafka": {[]string{"a:1"}, "/kafka,b:1/kafka"},
	"a:1/kafka,":          {[]string{"a:1"}, "/kafka,"},
	"a:1 /k a":            {[]string{"a:1"}, "/k a"},
}

func TestParseEnsemble(t *testing.T) {
	for connect, want := range ensembles {
		got, err := ParseEnsemble(connect)
		require.NoError(t, err)
		require.Equal(t, want, got, connect)
	}
	got, err := ParseEnsemble(" :1/kafka/ ")
	require.NoError(t, err)
	require.Equal(t, Ensemble{[]string{"localhost:1"}, "/kafka"}, got)

	for connect, want := range map[string]string{
		"": "names no server", "/kafka": "names no server", "zk://a:1": "scheme", "a:b": "not a port", "a:0": "not a port",
		"[a:1": "not a host", "a b:1": "not a host", "a:1/x//y": "chroot", "a:1/..": "chroot", "a:1///": "chroot",
	} {
		_, err := ParseEnsemble(connect)
		require.ErrorContains(t, err, want, connect)
	}
}
