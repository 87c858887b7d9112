// Package report renders a plan: as text for a terminal, as a change record in
// Markdown, and as one HTML page that needs nothing else. Names come from
// whoever could write to the cluster, so each format keeps them as plain text.
package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/template"
	"unicode"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/verify"
)

// functions are those of every format's template.
var functions = template.FuncMap{
	"number": text.Number, "counted": text.Counted, "visible": visible, "literal": literal, "wrap": wrap,
	"headline": headline, "tally": tally, "source": source, "conversion": conversion, "restarts": restarts,
	"counts": counts, "holdings": holdings, "waivers": waivers, "groups": groups, "subject": subject,
	"ordinal": func(i int) int { return i + 1 },
}

// group is the findings of one code, of which a format shows the first few.
type group struct {
	Code, Remedy string
	Severity     problem.Severity
	Shown        []problem.Problem
	Total        int
}

// Hidden counts the findings that are not shown.
func (g group) Hidden() int { return g.Total - len(g.Shown) }

// groups relies on the plan's order.
func groups(findings []problem.Problem, limit int) []group {
	var all []group
	for _, finding := range findings {
		if len(all) == 0 || all[len(all)-1].Code != finding.Code {
			all = append(all, group{Code: finding.Code, Remedy: finding.Remedy, Severity: finding.Severity})
		}
		last := &all[len(all)-1]
		if last.Total++; len(last.Shown) < limit {
			last.Shown = append(last.Shown, finding)
		}
	}
	return all
}

// waiver is the waived findings that share a code and a reason.
type waiver struct{ Code, Where, Reason string }

func waivers(waived []plan.Waived) []waiver {
	var all []waiver
	for len(waived) > 0 {
		first, n := waived[0], 1
		for n < len(waived) && waived[n].Code == first.Code && waived[n].Reason == first.Reason {
			n++
		}
		w := waiver{first.Code, first.Path, cmp.Or(first.Reason, "no reason given")}
		if n > 1 {
			w.Where += fmt.Sprintf(" and %s more", text.Number(n-1))
		}
		all, waived = append(all, w), waived[n:]
	}
	return all
}

func headline(p *plan.Plan) string {
	if p.Verdict == plan.Blocked {
		return "Blocked"
	}
	return "Ready to migrate"
}

func tally(p *plan.Plan) string {
	parts := []string{
		text.Counted(p.Count(problem.Blocker), "blocker"),
		text.Counted(p.Count(problem.Warning), "warning"),
		text.Counted(p.Count(problem.Info), "note"),
	}
	if len(p.Waived) > 0 {
		parts = append(parts, text.Number(len(p.Waived))+" waived")
	}
	if len(p.Unchecked) > 0 {
		parts = append(parts, text.Counted(len(p.Unchecked), "check")+" not made")
	}
	return strings.Join(parts, ", ")
}

func source(p *plan.Plan) string {
	if p.ReadAt.IsZero() {
		return p.Source
	}
	return p.Source + ", read at " + p.ReadAt.UTC().Format("2006-01-02 15:04:05 UTC")
}

// count is one figure of the inventory.
type count struct {
	N    int
	Noun string // singular
}

func counts(i plan.Inventory) []count {
	return []count{
		{i.Brokers, "broker"}, {i.Topics, "topic"}, {i.Partitions, "partition"}, {i.Replicas, "replica"},
		{i.TopicConfigs, "topic setting"}, {i.BrokerConfigs, "broker setting"}, {i.ACLs, "ACL"}, {i.Quotas, "quota"},
		{i.Credentials, "SCRAM credential"}, {i.Tokens, "delegation token"},
	}
}

func holdings(i plan.Inventory) string {
	var parts []string
	for _, c := range counts(i) {
		parts = append(parts, text.Counted(c.N, c.Noun))
	}
	return strings.Join(parts, ", ")
}

func conversion(p *plan.Plan) string {
	if p.Image == nil {
		return "The metadata could not be written as a KRaft log."
	}
	return fmt.Sprintf("Written as a KRaft log of %s (%s) at metadata version %s, and read back: %s.",
		text.Counted(p.Log.Records, "record"), text.Counted(p.Log.Bytes, "byte"), p.Log.MetadataVersion,
		text.Counted(len(p.Differences), "difference"))
}

func subject(d verify.Difference) string { return strings.TrimSpace(d.Resource + " " + d.Field) }

func restarts(r plan.Route) string {
	if r.Name == plan.CutoverRoute {
		return fmt.Sprintf("one stop of the whole cluster, %s in all", text.Counted(r.Restarts, "broker restart"))
	}
	return fmt.Sprintf("%s, %s in all", text.Counted(r.Rolls, "rolling restart"), text.Counted(r.Restarts, "broker restart"))
}

// visible spells out the characters that would steer a terminal, break a line
// or reorder text.
func visible(s string) string { return text.Escape(s, unicode.IsGraphic) }
