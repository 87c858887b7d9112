//go:build kafka

package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
)

func TestZooKeepersClientReadsTheSame(t *testing.T) {
	env := realtest.Env(t)
	argv := env.KafkaCommand(realtest.Release(t, "3.9.2"))
	source, err := filepath.Abs("testdata/Connect.java")
	require.NoError(t, err)
	argv[len(argv)-1] = source // in place of the main class
	out, err := env.Run(t.Context(), "connect", slices.AppendSeq(argv, maps.Keys(ensembles))...)
	require.NoError(t, err)
	for connect, want := range ensembles {
		require.Contains(t, out, fmt.Sprintf("%s is %v under %s.\n", connect, want.Servers, want.Chroot))
	}
}
