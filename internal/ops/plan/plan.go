// Package plan judges a cluster before a migration. [Assess] turns [Facts] into a [Plan], with one file of checks
// per subject. It opens no socket, and reads only the local files that the settings name, as config and serve would.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/release"
)

// The verdicts.
const (
	Ready   = "ready"
	Blocked = "blocked"
)

// Plan is the result of a dry run. Its JSON is the command's.
type Plan struct {
	ClusterID string    `json:"cluster_id"`
	Source    string    `json:"source"`
	ReadAt    time.Time `json:"read_at,omitzero"`
	From      string    `json:"from"` // in words, since it may be only partly known
	To        string    `json:"to"`
	Verdict   string    `json:"verdict"`
	Inventory Inventory `json:"inventory"`
	// Findings has the blockers first, then warnings, each by code and path.
	Findings  []problem.Problem `json:"findings"`
	Waived    []Waived          `json:"waived"`
	Unchecked []string          `json:"unchecked"`
	Conversion
	Brokers []BrokerLoad `json:"brokers"`
	Route   Route        `json:"route"`
}

// Count returns the number of findings of a severity that are not waived.
func (p *Plan) Count(severity problem.Severity) int {
	n := 0
	for _, finding := range p.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// assessment is the work in progress of one [Assess].
type assessment struct {
	*Facts
	waivers   []Waiver
	versions  versions
	findings  []problem.Problem
	unchecked []string
}

// Assess runs every check that the facts allow, and says which it could not.
func Assess(facts *Facts, waivers []Waiver) *Plan {
	a := &assessment{Facts: facts, waivers: waivers, versions: readVersions(facts), findings: []problem.Problem{}, unchecked: []string{}}
	for _, check := range []func(){
		a.checkConversionFindings, a.checkOwnership, a.checkEdition, a.checkZnodes, a.checkZooKeeperUsers,
		a.checkBrokers, a.checkPartitions, a.checkTopicSettings, a.checkDynamicSettings, a.checkQuotas,
		a.checkBrokerSettings, a.checkPlugins, a.checkVersions, a.checkController, a.checkKafka4, a.checkDefects, a.checkSteps, a.checkCutover, a.checkApache, a.checkSite,
	} {
		check()
	}
	plan := &Plan{
		ClusterID: facts.View.ClusterID, Source: facts.Source, ReadAt: facts.ReadAt,
		From: a.versions.describe(), To: facts.To.String(), Verdict: Ready,
		Inventory: inventory(facts.View), Brokers: brokerLoads(facts.View),
		Conversion: a.convert(), Route: a.route(), Unchecked: a.unchecked,
	}
	a.findings, plan.Waived = waive(a.findings, waivers)
	slices.SortStableFunc(a.findings, compareFindings)
	if plan.Findings = a.findings; plan.Count(problem.Blocker) > 0 {
		plan.Verdict = Blocked
	}
	return plan
}

var severities = []problem.Severity{problem.Blocker, problem.Warning, problem.Info}

func compareFindings(a, b problem.Problem) int {
	return cmp.Or(
		cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)),
		cmp.Compare(a.Code, b.Code), cmp.Compare(a.Path, b.Path))
}

func (a *assessment) add(r problem.Rule, path, format string, args ...any) {
	a.findings = append(a.findings, r.At(path, fmt.Sprintf(format, args...)))
}

func (a *assessment) skip(format string, args ...any) {
	a.unchecked = append(a.unchecked, fmt.Sprintf(format, args...))
}

func (a *assessment) toKafka4() bool { return a.To >= release.Kafka40 }

// maxExamples bounds the items that one message names.
const maxExamples = 5

func some[T any](items []T) string { return text.Some(items, maxExamples) }
