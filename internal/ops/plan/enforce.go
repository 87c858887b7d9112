package plan

import (
	"fmt"
	"strings"

	"kraftbridge/internal/base/problem"
)

// Blockers is the error of a command that refuses what plan blocks.
type Blockers []problem.Problem

func (b Blockers) Error() string {
	lines := make([]string, len(b))
	for i, f := range b {
		lines[i] = fmt.Sprintf("%s (%s): %s\n  %s", f.Code, f.Path, f.Message, f.Remedy)
	}
	return strings.Join(lines, "\n")
}

// Enforce returns the [Blockers] among findings that are not waived, or nil.
func Enforce(findings []problem.Problem, waivers []Waiver) error {
	var blockers Blockers
	for _, f := range findings {
		if f.Severity == problem.Blocker && !Waives(waivers, f.Code, f.Path) {
			blockers = append(blockers, f)
		}
	}
	if blockers == nil {
		return nil
	}
	return blockers
}
