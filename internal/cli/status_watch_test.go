package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
)

// watched runs a watch over the statuses, of which nil is an outage, on a terminal if rows is not 0.
func watched(t *testing.T, asJSON bool, rows int, statuses ...*api.Status) (stdout, stderr string) {
	var out, log strings.Builder
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	w := statusWatch{
		env:    &env{stdout: &out, log: zerolog.New(&log), json: asJSON},
		screen: func() (int, int, bool) { return 80, rows, rows > 0 },
		read: func(ctx context.Context) (status *api.Status, err error) {
			if len(statuses) == 0 {
				stop()
				return nil, ctx.Err()
			}
			if status, statuses = statuses[0], statuses[1:]; status == nil {
				err = errors.Join(errors.New("no controller answers"), fmt.Errorf("\x1b[2J refused %d", len(statuses)))
			}
			return status, err
		},
	}
	require.NoError(t, w.run(ctx, 0))
	return out.String(), log.String()
}

func TestWatchPrintsEachChangeOnceAndOutlastsAnOutage(t *testing.T) {
	mirror, over := api.NewStatus(phases.Mirror, "id"), api.NewStatus(phases.HandedOver, "id")
	text, _ := watched(t, false, 0, mirror, mirror, nil, nil, over, over)
	assert.Regexp(t, `(?s)Phase +mirror.*NO CONTACT: no controller answers.*Phase +handed-over`, text)
	assert.Equal(t, 2, strings.Count(text, "Phase"))
	assert.Equal(t, 1, strings.Count(text, "NO CONTACT"), "nor is the interrupt an outage")
	assert.NotContains(t, text, "\x1b")

	text, log := watched(t, true, 24, mirror, mirror, nil, nil, over)
	var seen []phases.Phase
	for line := range strings.Lines(text) {
		var status api.Status
		require.NoError(t, json.Unmarshal([]byte(line), &status))
		seen = append(seen, status.Phase)
	}
	assert.Equal(t, []phases.Phase{phases.Mirror, phases.HandedOver}, seen)
	assert.Equal(t, 1, strings.Count(log, "no contact"))
}

func TestWatchKeepsThePhaseAndTheNextCommandOnASmallTerminal(t *testing.T) {
	status := api.NewStatus(phases.Mirror, "id")
	status.NextCommand = "migrator takeover"
	status.Brokers = []api.Broker{{ID: 1, Mode: phases.KRaft}, {ID: 2, Mode: phases.KRaft, Fenced: true}, {ID: 3, Mode: phases.KRaft}}
	status.Waiting = slices.Repeat([]string{"something"}, 100)
	text, _ := watched(t, false, 24, status, status)
	frames := strings.Split(text, cursorHome+eraseBelow)
	require.Len(t, frames, 3, "each look redraws")
	assert.Equal(t, 23, strings.Count(frames[1], "\n"))
	assert.Regexp(t, `(?s)Phase +mirror.*1, 3: KRaft mode\n +2: KRaft mode, fenced\n.*more than fits.*Then +migrator takeover\n$`, frames[1])

	assert.Equal(t, 4, strings.Count(fit(strings.Repeat(strings.Repeat("x", 100)+"\n", 9), 80, 8), "\n"), "a wrapped line counts twice")
	assert.Contains(t, fit("a\nb\n", 1, 1), "b")
}

func TestWatchRefusesAnIntervalThatMakesNoSense(t *testing.T) {
	for _, flags := range []string{"--watch --interval 0s", "--interval 1s"} {
		got := invoke(t, "status --bootstrap-controller "+untouched(t)+" "+flags)
		assert.Equal(t, exitUsage, got.code, flags)
		assert.Contains(t, got.stderr, "want --watch, and a duration of 100ms or more")
	}
}
