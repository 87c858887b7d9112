//go:build long

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// overlayOf returns the file that has the go command build with other contents for some paths.
func overlayOf(t *testing.T, files map[string][]byte) string {
	replace := map[string]string{}
	for path, source := range files {
		replace[path] = filepath.Join(t.TempDir(), "planted.go")
		require.NoError(t, os.WriteFile(replace[path], source, 0o600))
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	require.NoError(t, err)
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}

func TestPlantedBugsAreCaught(t *testing.T) {
	marked := findSites(t)
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlayOf(t, bug.plant(t, marked)), "-vet=off", "-count=1", "-cpu=1",
				"-run=^TestSeeds$", ".", "-seeds=1000", "-failures=1").CombinedOutput()
			caught := regexp.MustCompile(`seed \d+ breaks ` + bug.rule + `:.*`).Find(output)
			require.NotNil(t, caught, "no seed breaks %s:\n%s", bug.rule, output)
			t.Logf("%s", caught)
		})
	}
}
