package cli

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheVersionIsTheSameByFlagCommandAndJSON(t *testing.T) {
	stampedVersion = "v1.2.3"
	t.Cleanup(func() { stampedVersion = "" })
	platform := runtime.GOOS + "/" + runtime.GOARCH
	line := "migrator v1.2.3 (" + runtime.Version() + ", " + platform + ")\n"
	assert.Equal(t, line, invoke(t, "version").ok(t))
	assert.Equal(t, line, invoke(t, "--version").ok(t))

	var fields map[string]string
	require.NoError(t, json.Unmarshal([]byte(invoke(t, "version --output json").ok(t)), &fields))
	assert.Equal(t, map[string]string{"version": "v1.2.3", "go": runtime.Version(), "platform": platform}, fields)
	assert.Equal(t, exitUsage, invoke(t, "version 2").code)
}

func TestAnUnstampedBuildGivesWhatGoRecorded(t *testing.T) {
	assert.Equal(t, "v2", chooseVersion("v2", "v1"))
	assert.Equal(t, "v1", chooseVersion("", "v1"))
	assert.Equal(t, "devel", chooseVersion("", "(devel)"))
	assert.Equal(t, "devel", chooseVersion("", ""))
}
