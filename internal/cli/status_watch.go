package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
)

const (
	defaultWatchInterval = 2 * time.Second
	leastWatchInterval   = 100 * time.Millisecond

	cursorHome = "\x1b[H"
	eraseBelow = "\x1b[J"
)

// statusWatch shows the status until it is interrupted. It outlasts any
// failure, since the controllers are away for a moment in every handover.
type statusWatch struct {
	*env
	read func(context.Context) (*api.Status, error)
	// screen returns the terminal's size, or false if the output is not one.
	screen func() (columns, rows int, ok bool)
	// shown is the last output, less its time.
	shown string
}

func (e *env) screen() (columns, rows int, ok bool) {
	file, ok := e.stdout.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	return columns, rows, err == nil && columns > 0 && rows > 0
}

func (w *statusWatch) run(ctx context.Context, interval time.Duration) error {
	for {
		status, err := w.read(ctx)
		if ctx.Err() == nil {
			if err := w.show(status, err, time.Now()); err != nil {
				return err
			}
		}
		if wait.For(ctx, interval) != nil {
			return nil //nolint:nilerr // an interrupt is how a watch ends
		}
	}
}

// show redraws a terminal. Anything else gets each change once.
func (w *statusWatch) show(status *api.Status, failure error, now time.Time) error {
	var body bytes.Buffer
	switch {
	case failure != nil:
		for line := range strings.SplitSeq("NO CONTACT: "+failure.Error(), "\n") {
			fmt.Fprintln(&body, text.Line(line))
		}
	case w.json:
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(status); err != nil {
			return err
		}
	default:
		result := statusResult{status}
		result.write(&body, groupBrokers(result.brokerLines()))
	}
	// Nodes fail in any order, so the text of one outage keeps changing.
	state, _, _ := strings.Cut(body.String(), "\n")
	if failure == nil {
		state = body.String()
	}
	changed := state != w.shown
	w.shown = state

	var out string
	switch columns, rows, terminal := w.screen(); {
	case terminal && !w.json:
		out = cursorHome + eraseBelow + fit(now.Format(time.DateTime)+"; Ctrl-C ends the watch\n\n"+body.String(), columns, rows)
	case !changed:
	case !w.json:
		out = now.Format(time.DateTime) + "\n" + body.String() + "\n"
	case failure != nil:
		w.log.Warn().Err(failure).Msg("no contact; still trying")
	default:
		out = body.String()
	}
	_, err := io.WriteString(w.stdout, out)
	return err
}

// groupBrokers joins the "ID: STATE" lines of one state, which leaves the screen to what is awaited.
func groupBrokers(lines []string) (groups []string) {
	ids := map[string][]string{}
	for _, line := range lines {
		id, state, _ := strings.Cut(line, ": ")
		ids[state] = append(ids[state], id)
	}
	for _, state := range slices.Sorted(maps.Keys(ids)) {
		groups = append(groups, strings.Join(ids[state], ", ")+": "+state)
	}
	return groups
}

// fit drops lines from the middle of a text that would scroll: the phase is at its top and the next command at its foot.
func fit(text string, columns, rows int) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	height := func(line string) int { return max(1, (len([]rune(line))+columns-1)/columns) }
	need := 1 // for the cursor
	for _, line := range lines {
		need += height(line)
	}
	if need <= rows {
		return text
	}
	const gap = "... more than fits; see `migrator status`"
	last := lines[len(lines)-1]
	room, kept := rows-1-height(gap)-height(last), 0
	for ; height(lines[kept]) <= room; kept++ {
		room -= height(lines[kept])
	}
	return strings.Join(append(lines[:kept], gap, last), "\n") + "\n"
}
