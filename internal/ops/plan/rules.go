package plan

import (
	"maps"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/zkreader"
)

// rule is a kind of finding. Its code never changes, since waivers name it.
type rule struct {
	code     string
	severity problem.Severity
	remedy   string
}

// rules holds every rule by code. Each is declared beside its check.
var rules = map[string]*rule{}

func declare(code string, severity problem.Severity, remedy string) *rule {
	rules[code] = &rule{code, severity, remedy}
	return rules[code]
}

func blocker(code, remedy string) *rule { return declare(code, problem.Blocker, remedy) }
func warning(code, remedy string) *rule { return declare(code, problem.Warning, remedy) }
func info(code, remedy string) *rule    { return declare(code, problem.Info, remedy) }

func (r *rule) finding(path, message string) problem.Problem {
	return problem.Problem{Code: r.code, Severity: r.severity, Path: path, Message: message, Remedy: r.remedy}
}

func (r *rule) made(f problem.Problem) bool { return f.Code == r.code }

// Codes lists the code of every finding that a plan can hold, in order.
func Codes() []string {
	codes := slices.AppendSeq(zkreader.Codes(), maps.Keys(rules))
	slices.Sort(codes)
	return codes
}
