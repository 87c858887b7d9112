//go:build kafka

package testenv

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func resolved(t *testing.T, version string) *Release {
	r, err := Resolve(t.Context(), version, t.Output())
	require.NoError(t, err)
	return r
}

func TestEveryToolIsFound(t *testing.T) {
	for _, version := range []string{"3.9.2", "4.4.0"} {
		kafka := resolved(t, version)
		for name := range toolClasses {
			_, err := kafka.toolClass(name)
			require.NoError(t, err)
		}
	}
}

func TestAlteredCacheIsRefused(t *testing.T) {
	cached, home := resolved(t, "3.9.2"), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	cache, err := cacheDir("kafka")
	require.NoError(t, err)
	libs := filepath.Join(cache, "3.9.2")
	require.NoError(t, os.CopyFS(libs, os.DirFS(cached.Libs())))
	require.NoError(t, os.Truncate(filepath.Join(libs, "kafka-clients-3.9.2.jar"), 100))
	_, err = Resolve(t.Context(), "3.9.2", io.Discard)
	require.ErrorContains(t, err, "kafka-clients-3.9.2.jar has SHA-256")
	require.ErrorContains(t, err, "remove "+libs)
}
