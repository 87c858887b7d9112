package roll

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/base/text"
)

// pace is what this roll has measured, from each group's gate before to the end of its settle time.
type pace struct {
	groups int
	spent  time.Duration
}

// line says how far the roll is. It gives no time before one has been measured.
func (p pace) line(done, total, waits int, pause time.Duration) string {
	line := fmt.Sprintf("%d of %s done", done, text.Counted(total, "broker"))
	if waits == 0 || p.groups == 0 {
		return line
	}
	left := time.Duration(waits) * (p.spent/time.Duration(p.groups) + pause)
	about := max(left.Round(time.Second), time.Second).String()
	if left >= 10*time.Minute {
		about = strings.TrimSuffix(left.Round(time.Minute).String(), "0s")
	}
	return fmt.Sprintf("%s, about %s left", line, about)
}

// howFar counts a broker in hand as not done, whatever its mode.
func (r *roller) howFar(ctx context.Context, s *sight) string {
	pending := r.pending(s)
	left := slices.Concat(ids(pending), without(r.inHand.ids(), ids(pending)))
	var least minISRs
	if r.options.ByRack && len(pending) > 1 {
		least, _ = r.minISRs(ctx, s, ids(pending)) // without them the estimate may be low, and no more
	}
	total := len(s.brokers)
	if s.apache() && s.last >= 0 {
		total--
	}
	return r.pace.line(total-len(left), total, r.waits(s, least, pending, r.options.ByRack), r.options.Pause)
}
