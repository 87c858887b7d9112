package cli

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRollAndGateUsage(t *testing.T) {
	server := " --bootstrap-server " + untouched(t)
	upgrade := "roll upgrade" + server + " "
	for line, says := range map[string]string{
		upgrade + "true":                    "the hook after --",
		upgrade + "--":                      "the hook after --",
		upgrade + "--until soon -- true":    "--until",
		upgrade + "--by zone -- true":       "want broker or rack",
		upgrade + "--stopped 2 -- true":     "ID=HOST",
		upgrade + "--stopped 2=-oX -- true": "ID=HOST",
		upgrade + "--settle -1s -- true":    "negative",
		upgrade + "--timeout 0 -- true":     "--timeout",
		upgrade + "--exempt [ -- true":      "exempt topic",
		"roll kraf" + server + " -- true":   "is not a step",
		"roll kraft" + server + " -- true":  "--bootstrap-controller is required",
		"gate befor kraft 1" + server:       "want a gate",
		"gate after upgrade x" + server:     "a broker's id",
	} {
		o := invoke(t, line)
		require.Equal(t, exitUsage, o.code, line)
		require.Contains(t, o.stderr, says, line)
	}
	require.Contains(t, invoke(t, upgrade+"-- ./no-such-hook").stderr, "the hook cannot be run")
}

func TestUntilIsTheNextSuchTime(t *testing.T) {
	now := time.Date(2030, 1, 31, 22, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{"23:30": 90 * time.Minute, " 5:00": 7 * time.Hour, "2030-01-31T22:00:00+01:00": -time.Hour} {
		at, err := parseUntil("--until", text, now)
		require.NoError(t, err)
		require.Equal(t, want, at.Sub(now), text)
	}
}

func TestCheckDirsRefusesDirectoriesThatNoBrokerHasUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("data", 0o700))
	putFile(t, "server", "broker.id=1\nlog.dirs=data\n")
	o := invoke(t, "check-dirs --file server --bootstrap-controller "+untouched(t))
	require.Equal(t, exitFailed, o.code)
	require.Contains(t, o.stderr, "no broker has run in")
}
