package plan

import (
	"maps"

	"kraftbridge/internal/base/problem"
	"kraftbridge/zkreader"
)

//go:generate go test -run TestTheReferencePageIsCurrent -update

// rules holds the rule of every finding that a plan can hold. Each is declared beside its check, and
// docs/reference/findings.md is made from them.
var rules = zkreader.Rules()

// Rules returns them all.
func Rules() problem.Rules { return maps.Clone(rules) }

func blocker(code, cause, remedy string) problem.Rule {
	return rules.Declare(code, problem.Blocker, cause, remedy)
}

func warning(code, cause, remedy string) problem.Rule {
	return rules.Declare(code, problem.Warning, cause, remedy)
}

func info(code, cause, remedy string) problem.Rule {
	return rules.Declare(code, problem.Info, cause, remedy)
}

// SettingChanged is the code by which an operator accepts that a setting differs after a broker's restart. Its path is
// the key. The gates and cutover verify find it; no plan can.
const SettingChanged = "setting-changed"

var _ = blocker(SettingChanged,
	"Found by [`roll`](../how-to/roll.md), `gate` and `cutover verify`, not by `plan`: a setting differs after a broker's restart, or the broker does not apply a dynamic one. The path is the key.",
	"Put the value right and start the broker again, or accept the new one.")
