package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
)

var unusedWaiver = info("unused-waiver", "A line of the waivers file matches no finding.", "Remove the line, or correct its path.")

// WaiversVariable is the environment variable that carries a roll's waivers to the commands that its hook runs.
const WaiversVariable = "KRAFTBRIDGE_WAIVERS"

// Waiver accepts the findings of one code, at every path or at some.
type Waiver struct {
	where  string // FILE:LINE
	code   string
	glob   string // PATH as written; empty for every path
	path   *regexp.Regexp
	reason string
}

// String is the waiver as a line of a waivers file, less its reason.
func (w Waiver) String() string { return strings.TrimSpace(w.code + " " + w.glob) }

// Waives reports whether the findings of a code are accepted at a path.
func Waives(waivers []Waiver, code, path string) bool {
	return slices.ContainsFunc(waivers, func(w Waiver) bool { return w.covers(code, path) })
}

func (w Waiver) covers(code, path string) bool { return w.code == code && w.path.MatchString(path) }

// Waived is a finding that the operator has accepted.
type Waived struct {
	problem.Problem
	Reason string `json:"reason"`
}

var waiverLine = regexp.MustCompile(`^([^\s#]+)(?:\s+([^#\s].*?))??(?:\s+#\s*(.*))?$`)

// ParseWaivers reads lines of "CODE [PATH] [# REASON]", in which a * in PATH
// stands for any text. Its error holds every wrong line.
func ParseWaivers(source, text string) ([]Waiver, error) {
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s: UTF-16 or binary: save it as UTF-8", source)
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ").Replace(strings.ToValidUTF8(text, "\ufffd"))
	var waivers []Waiver
	var problems []error
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		where, parts := fmt.Sprintf("%s:%d", source, i+1), waiverLine.FindStringSubmatch(line)
		if parts == nil || rules[strings.ToLower(parts[1])].Code == "" {
			problems = append(problems, fmt.Errorf("%s: not a finding's code: want CODE [PATH] [# REASON], with a code that plan prints", where))
			continue
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(cmp.Or(parts[2], "*")), `\*`, ".*")
		path, err := regexp.Compile("(?s)^" + pattern + "$")
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: the path is too long", where))
			continue
		}
		waivers = append(waivers, Waiver{where, strings.ToLower(parts[1]), parts[2], path, parts[3]})
	}
	return waivers, errors.Join(problems...)
}

// waive splits findings, and adds one for each waiver that matched none.
func waive(findings []problem.Problem, waivers []Waiver) (kept []problem.Problem, waived []Waived) {
	kept, waived = []problem.Problem{}, []Waived{}
	used := make([]bool, len(waivers))
	for _, finding := range findings {
		first := -1
		for i, waiver := range slices.Backward(waivers) {
			if waiver.covers(finding.Code, finding.Path) {
				first, used[i] = i, true
			}
		}
		if first < 0 {
			kept = append(kept, finding)
		} else {
			waived = append(waived, Waived{finding, waivers[first].reason})
		}
	}
	for i, waiver := range waivers {
		if !used[i] {
			kept = append(kept, unusedWaiver.At(waiver.where, "This waiver of "+waiver.code+" matches no finding."))
		}
	}
	slices.SortStableFunc(waived, func(a, b Waived) int { return compareFindings(a.Problem, b.Problem) })
	return kept, waived
}
