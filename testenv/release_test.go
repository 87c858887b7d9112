package testenv

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/testenv/internal/jars"
)

func TestCompareSums(t *testing.T) {
	const lock = "11  a.jar\r\n22  b.jar\n"
	require.NoError(t, compareSums(lock, map[string]string{"a.jar": "11", "b.jar": "22"}))
	require.ErrorContains(t, compareSums(lock, map[string]string{"a.jar": "11"}), "b.jar is missing")
	require.ErrorContains(t, compareSums(lock, map[string]string{"a.jar": "11", "b.jar": "23"}), "b.jar has SHA-256 23")
	require.ErrorContains(t, compareSums(lock, map[string]string{"a.jar": "11", "b.jar": "22", "c.jar": "33"}), "c.jar is not in the lock")
}

func TestOnlyLockedReleasesResolve(t *testing.T) {
	_, err := Resolve(t.Context(), "../3.9.2", io.Discard)
	require.ErrorContains(t, err, "choose one of 2.5.1, ")
}

func TestMissingToolsSayHowToInstallThem(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("JAVA_HOME", "")
	require.ErrorContains(t, jars.Fetch(t.Context(), "3.9.2", t.TempDir()), "apt install maven")
	_, err := lookForJava()
	require.ErrorContains(t, err, "apt install openjdk-17")

	for version, enough := range map[string]bool{"1.8.0_392": false, "11.0.2": false, "17.0.15": true, "21": true} {
		script := "#!/bin/sh\necho 'openjdk version \"" + version + "\"' >&2\n"
		require.NoError(t, os.WriteFile(filepath.Join(bin, "java"), []byte(script), 0o700))
		if _, err := lookForJava(); enough {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, version)
		}
	}
}
