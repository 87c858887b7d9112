// Package report renders a plan: as text for a terminal, as a change record in
// Markdown, and as one HTML page that needs nothing else. Names come from
// whoever could write to the cluster, so each format keeps them as plain text.
package report

import (
	"fmt"
	"strings"
	"unicode"

	"kraftbridge/internal/plain"
	"kraftbridge/internal/preflight"
	"kraftbridge/zkreader"
)

// group is the findings of one code, of which a format shows the first few.
type group struct {
	Code, Remedy string
	Severity     zkreader.Severity
	Shown        []preflight.Finding
	Total        int
}

// Hidden counts the findings that are not shown.
func (g group) Hidden() int { return g.Total - len(g.Shown) }

// groups relies on the plan's order.
func groups(findings []preflight.Finding, limit int) []group {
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

func waivers(waived []preflight.Waived) []waiver {
	var all []waiver
	for len(waived) > 0 {
		first, n := waived[0], 1
		for n < len(waived) && waived[n].Code == first.Code && waived[n].Reason == first.Reason {
			n++
		}
		w := waiver{first.Code, first.Path, first.Reason}
		if n > 1 {
			w.Where += fmt.Sprintf(" and %s more", plain.Number(n-1))
		}
		if w.Reason == "" {
			w.Reason = "no reason given"
		}
		all, waived = append(all, w), waived[n:]
	}
	return all
}

func headline(p *preflight.Plan) string {
	if p.Verdict == preflight.Blocked {
		return "Blocked"
	}
	return "Ready to migrate"
}

func tally(p *preflight.Plan) string {
	parts := []string{
		plain.Counted(p.Count(zkreader.Blocker), "blocker"),
		plain.Counted(p.Count(zkreader.Warning), "warning"),
		plain.Counted(p.Count(zkreader.Info), "note"),
	}
	if len(p.Waived) > 0 {
		parts = append(parts, plain.Number(len(p.Waived))+" waived")
	}
	if len(p.Unchecked) > 0 {
		parts = append(parts, plain.Counted(len(p.Unchecked), "check")+" not made")
	}
	return strings.Join(parts, ", ")
}

func source(p *preflight.Plan) string {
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

func counts(i preflight.Inventory) []count {
	return []count{
		{i.Brokers, "broker"}, {i.Topics, "topic"}, {i.Partitions, "partition"}, {i.Replicas, "replica"},
		{i.TopicConfigs, "topic setting"}, {i.BrokerConfigs, "broker setting"}, {i.ACLs, "ACL"}, {i.Quotas, "quota"},
		{i.Credentials, "SCRAM credential"}, {i.Tokens, "delegation token"},
	}
}

func holdings(i preflight.Inventory) string {
	var parts []string
	for _, c := range counts(i) {
		parts = append(parts, plain.Counted(c.N, c.Noun))
	}
	return strings.Join(parts, ", ")
}

func conversion(p *preflight.Plan) string {
	if p.Image == nil {
		return "The metadata could not be written as a KRaft log."
	}
	return fmt.Sprintf("Written as a KRaft log of %s (%s) at metadata version %s, and read back: %s.",
		plain.Counted(p.Log.Records, "record"), plain.Counted(p.Log.Bytes, "byte"), p.Log.MetadataVersion,
		plain.Counted(len(p.Differences), "difference"))
}

func restarts(r preflight.Route) string {
	if r.Name == preflight.CutoverRoute {
		return fmt.Sprintf("one stop of the whole cluster, %s in all", plain.Counted(r.Restarts, "broker restart"))
	}
	return fmt.Sprintf("%s, %s in all", plain.Counted(r.Rolls, "rolling restart"), plain.Counted(r.Restarts, "broker restart"))
}

// visible spells out the characters that would steer a terminal, break a line
// or reorder text.
func visible(text string) string { return plain.Escape(text, unicode.IsGraphic) }
