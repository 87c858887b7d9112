package run

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

func bare(wait time.Duration) (*run, *strings.Builder) {
	shown := &strings.Builder{}
	return &run{reached: &reached{file: &clusterfile.File{Wait: wait}}, options: Options{Progress: shown}, journal: &journal{}}, shown
}

func TestAWaitWhoseDetailsChangeIsShownOnce(t *testing.T) {
	r, shown := bare(time.Minute)
	looks := []string{"no answer: a, b", "no answer: b, a", "no leader", ""}
	require.NoError(t, r.await(t.Context(), func() (obstacle string, _ error) {
		obstacle, looks = looks[0], looks[1:]
		return obstacle, nil
	}))
	require.Regexp(t, `^\S+  waiting: no answer: a, b\n\S+  waiting: no leader\n$`, shown.String())
}

func TestACheckThatNeverPassesRefusesAndIsReportedWhole(t *testing.T) {
	r, shown := bare(0)
	var problems []problem.Problem
	for i := range maxProblemsShown + 5 {
		problems = append(problems, problem.Problem{Subject: fmt.Sprint("topic ", i), Message: "has no\nid", Remedy: "exempt it"})
	}
	err := r.awaitCheck(t.Context(), route.TopicIDs, "ids", "every topic has an id", func() ([]problem.Problem, error) { return problems, nil })
	require.ErrorAs(t, err, new(refusal))
	require.Contains(t, shown.String(), "- topic 0: has no id; exempt it\n")
	require.Contains(t, shown.String(), "and 5 more")
	check := newReport(r.journal).Checks[0]
	require.Equal(t, phases.Failed, check.Result)
	require.Len(t, check.Problems, len(problems))

	err = r.awaitCheck(t.Context(), route.TopicIDs, "ids", "", func() ([]problem.Problem, error) { return nil, errors.New("unreadable") })
	require.NotErrorAs(t, err, new(refusal), "a check that could not run has found nothing")
}
