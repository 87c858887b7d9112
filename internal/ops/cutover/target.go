package cutover

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
)

// target is the release that the operator named, or else the one of the build in hand, which may be nil.
func (j *Job) target(b *Build) release.Release {
	if j.To == 0 && b != nil {
		return cmp.Or(b.Target, release.DefaultTarget)
	}
	return cmp.Or(j.To, release.DefaultTarget)
}

// enforce refuses the findings that block and are not waived.
func (j *Job) enforce(r *Result, findings []problem.Problem) {
	blockers, _ := errors.AsType[plan.Blockers](plan.Enforce(findings, j.Waivers))
	for _, f := range blockers {
		r.refuse(fmt.Sprintf("%s (%s)", f.Code, f.Path), f.Remedy+" To accept it, give --waive "+f.Code+".", "%s", f.Message)
	}
}

// checkTarget is the first phase of each step up to the build. The route takes no tiered topic, so the target's
// faults do not depend on the metadata.
func (j *Job) checkTarget(w *work) error {
	if to := j.target(nil); to < release.Kafka40 {
		w.refuse("--to", "Choose 4.0 or later, or take the live route.", "a cutover ends on Kafka 4, not on %s", to)
	} else {
		j.enforce(&w.Result, plan.Defects(to, nil))
	}
	return nil
}

// checkReleases judges the releases that the brokers really run. A build that names no target accepts any.
func (j *Job) checkReleases(v *verdict) {
	to, problems := cmp.Or(j.To, v.build.Target), len(v.Problems)
	running := map[release.Release]bool{}
	for _, id := range slices.Sorted(maps.Keys(v.sight.settings)) {
		switch subject, runs := fmt.Sprintf("broker %d", id), v.sight.settings[id].Release; {
		case runs == 0:
			v.note(subject, "See for yourself that it runs the target.", "it does not tell its release")
		case to != 0 && runs != to:
			v.refuse(subject, "Restart it on the target's binaries. If every broker is meant to run that release, give it with --to.", "it runs Kafka %s, and the target is %s", runs, to)
		case !running[runs]:
			running[runs] = true
			j.enforce(&v.Result, plan.Defects(runs, nil))
		}
	}
	v.final = v.final || len(v.Problems) > problems
}
