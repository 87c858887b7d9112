package plan

import (
	"maps"
	"slices"

	"kraftbridge/zkreader"
)

// rule is a kind of finding. Its code never changes, since waivers name it.
type rule struct {
	code     string
	severity zkreader.Severity
	remedy   string
}

// rules holds every rule by code. Each is declared beside its check.
var rules = map[string]*rule{}

func declare(code string, severity zkreader.Severity, remedy string) *rule {
	rules[code] = &rule{code, severity, remedy}
	return rules[code]
}

func blocker(code, remedy string) *rule { return declare(code, zkreader.Blocker, remedy) }
func warning(code, remedy string) *rule { return declare(code, zkreader.Warning, remedy) }
func info(code, remedy string) *rule    { return declare(code, zkreader.Info, remedy) }

func (r *rule) finding(path, message string) Finding {
	return Finding{Code: r.code, Severity: r.severity, Path: path, Message: message, Remedy: r.remedy}
}

func (r *rule) made(f Finding) bool { return f.Code == r.code }

// Codes lists the code of every finding that a plan can hold, in order.
func Codes() []string {
	codes := slices.AppendSeq(zkreader.Codes(), maps.Keys(rules))
	slices.Sort(codes)
	return codes
}
