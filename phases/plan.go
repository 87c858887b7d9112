package phases

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/problem"
)

// Plan is what a transition would check and do.
type Plan struct {
	Transition Transition `json:"transition"`
	// Done means that the cluster is already where the transition leads.
	Done bool `json:"done"`
	// Underway means that the transition has begun, so only its steps remain.
	Underway bool    `json:"underway"`
	Checks   []Check `json:"checks"`
	Steps    []Step  `json:"steps"`
}

// Result is the outcome of a check.
type Result string

// The results of a check.
const (
	Passed Result = "passed"
	Failed Result = "failed"
	// NotRun is a costly check whose facts have not been gathered.
	NotRun Result = "not-run"
)

// Label shows a result in a list of checks.
func (r Result) Label() string {
	return map[Result]string{Passed: "ok", Failed: "FAILED", NotRun: "not run"}[r]
}

// Check is one condition of a transition.
type Check struct {
	Name     string            `json:"name"`
	Summary  string            `json:"summary"`
	Result   Result            `json:"result"`
	Problems []problem.Problem `json:"problems"`
}

// Step is one repeatable action of a transition.
type Step struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// NewPlan checks a known transition against the facts.
func NewPlan(t Transition, f Facts) Plan {
	r := routes[t]
	plan := Plan{Transition: t, Checks: []Check{}, Steps: t.Steps()}
	switch {
	case f.Underway == t:
		plan.Underway = true
	case f.Underway == None && r.from != r.to && f.Phase == r.to:
		plan.Done = true
	default:
		phase := phaseCheck(t, f)
		plan.Checks = []Check{phase}
		if phase.Result == Passed {
			plan.Checks = append(plan.Checks, r.checks(f)...)
		}
	}
	return plan
}

// Problems lists the reasons of all failed checks.
func (p Plan) Problems() []problem.Problem {
	var problems []problem.Problem
	for _, check := range p.Checks {
		problems = append(problems, check.Problems...)
	}
	return problems
}

// Has reports whether any check has the result.
func (p Plan) Has(result Result) bool {
	return slices.ContainsFunc(p.Checks, func(c Check) bool { return c.Result == result })
}

// Ready reports whether every check has passed.
func (p Plan) Ready() bool { return !p.Has(Failed) && !p.Has(NotRun) }

// WayBack returns why a rollback is not possible, even after its brokers have
// been rolled back, or nil if it is.
func WayBack(f Facts) *problem.Problem {
	if f.Marked || f.Underway == Handover || f.Phase == HandedOver || f.Phase == Decommissioned {
		return &problem.Problem{Subject: "cluster", Message: "the handover has begun, and it is one-way"}
	}
	return nil
}

func phaseCheck(t Transition, f Facts) Check {
	from := routes[t].from
	var problems []problem.Problem
	switch closed := WayBack(f); {
	case t == Rollback && closed != nil:
		problems = []problem.Problem{*closed}
	case f.Underway != None:
		problems = []problem.Problem{problem.Of("cluster", fmt.Sprintf("%s is under way", f.Underway), fmt.Sprintf("run `migrator %s` to see it finish", f.Underway))}
	case f.Phase != from:
		problems = []problem.Problem{problem.Of("cluster", fmt.Sprintf("the phase is %s", f.Phase), "`migrator status` says what comes next")}
	}
	return NewCheck("phase", "the cluster is in "+string(from), problems)
}

// NewCheck has failed if there are problems.
func NewCheck(name, summary string, problems []problem.Problem) Check {
	if len(problems) > 0 {
		return Check{name, summary, Failed, problems}
	}
	return Check{name, summary, Passed, []problem.Problem{}}
}

// costly is a check that passes only once its facts have been gathered.
func costly(name, summary string, gathered bool, problems []problem.Problem) Check {
	c := NewCheck(name, summary, problems)
	if !gathered && c.Result == Passed {
		c.Result = NotRun
	}
	return c
}
