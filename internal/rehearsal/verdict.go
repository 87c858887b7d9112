package rehearsal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"kraftbridge/testenv/each"
	"kraftbridge/testenv/traffic"
)

// checkOf passes with what was measured, unless there is an error.
func checkOf(name, measured string, err error) Check {
	if err != nil {
		return Check{Name: name, Detail: err.Error()}
	}
	return Check{Name: name, Passed: true, Detail: measured}
}

// trafficChecks spreads an audit over lines of the verdict. The last line takes every kind that no other names, so
// that no violation can go unreported.
func trafficChecks(report traffic.Report) []Check {
	rest := slices.Clone(report.Violations)
	take := func(kinds ...traffic.Kind) error {
		var taken traffic.Report
		rest = slices.DeleteFunc(rest, func(v traffic.Violation) bool {
			mine := len(kinds) == 0 || slices.Contains(kinds, v.Kind)
			if mine {
				taken.Violations = append(taken.Violations, v)
			}
			return mine
		})
		return taken.Err()
	}
	l := report.Load
	return []Check{
		checkOf("no record lost, duplicated or reordered",
			fmt.Sprintf("%d acknowledged, %d with no clear answer", l.Acknowledged, l.Unknown),
			take(traffic.Lost, traffic.Duplicated, traffic.Reordered, traffic.Unexpected)),
		checkOf("no aborted record visible",
			fmt.Sprintf("%d records aborted, %d transactions committed", l.Aborted, l.Transactions),
			take(traffic.AbortedVisible, traffic.TornTransaction)),
		checkOf("committed offsets kept",
			fmt.Sprintf("%d commits, %d records consumed", l.OffsetCommits, l.Consumed),
			take(traffic.OffsetLost, traffic.Skipped)),
		checkOf("topics created and deleted",
			fmt.Sprintf("%d created, %d deleted", l.TopicsCreated, l.TopicsDeleted),
			take(traffic.TopicLost, traffic.TopicRevived)),
		checkOf("enough traffic", "every client worked to the end", take()),
	}
}

func strayCheck(strays []string, ofDeleted, brokers int) Check {
	detail := fmt.Sprintf("%d brokers scanned", brokers)
	if ofDeleted > 0 {
		detail += fmt.Sprintf("; Kafka set aside %d replicas of topics that were deleted on purpose", ofDeleted)
	}
	return checkOf("no stray log directory", detail, unless(len(strays) == 0, "%s", strings.Join(strays, ", ")))
}

// reportCheck reads what "migrator run" left, as an operator's script would.
func reportCheck(path string) Check {
	var report struct {
		Outcome   string
		Actions   []struct{}
		Checks    []struct{ Summary, Result string }
		Before    map[string]string                 `json:"levels_before"`
		After     map[string]string                 `json:"levels_after"`
		FinalDiff *struct{ Differences []struct{} } `json:"final_diff"`
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &report)
	}
	before, after := report.Before["inter.broker.protocol.version"], report.After["metadata.version"]
	err = cmp.Or(err, unless(report.Outcome == "finished", "its outcome is %q", report.Outcome),
		unless(before != "" && after != "", "it lacks the feature levels"),
		unless(report.FinalDiff != nil && len(report.FinalDiff.Differences) == 0, "it does not end on a comparison without differences"))
	for _, check := range report.Checks {
		err = errors.Join(err, unless(check.Result == "passed", "%s: %s", check.Result, check.Summary))
	}
	return checkOf("run's report", fmt.Sprintf("%d actions, %d checks passed, protocol %s to metadata.version %s",
		len(report.Actions), len(report.Checks), before, after), err)
}

// sameRegistrations fails if a broker registered again, as every new process does, or is not live.
func sameRegistrations(ids []int, before, after Status) error {
	find := func(s Status, id int) BrokerStatus {
		if i := slices.IndexFunc(s.Brokers, func(b BrokerStatus) bool { return b.ID == id }); i >= 0 {
			return s.Brokers[i]
		}
		return BrokerStatus{}
	}
	return each.Try(ids, func(id int) error {
		was, is := find(before, id), find(after, id)
		return cmp.Or(unless(was.Incarnation != "" && is.Incarnation != "", "status shows no registration of broker %d", id),
			unless(was.Incarnation == is.Incarnation && was.Epoch == is.Epoch, "broker %d registered again: broker epoch %d, then %d", id, was.Epoch, is.Epoch),
			unless(!is.Fenced, "broker %d is fenced", id))
	})
}
