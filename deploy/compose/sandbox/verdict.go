package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"kraftbridge/testenv/traffic"
)

var errAuditFailed = errors.New("the audit failed")

type verdict struct {
	Rounds []roundReport
	Strays []string
	Halted string // why no new round has begun
}

type roundReport struct {
	Begun, Ended time.Time
	traffic.Report
}

func askAudit(ctx context.Context, addr string, out io.Writer) error {
	fmt.Fprintln(out, "Stopping the traffic and reading everything back.")
	v, err := ask[verdict](ctx, http.MethodPost, addr, "/audit")
	if err != nil {
		return err
	}
	v.write(out)
	if !v.passed() {
		return errAuditFailed
	}
	return nil
}

func (v verdict) passed() bool {
	violated := slices.ContainsFunc(v.Rounds, func(r roundReport) bool { return r.Err() != nil })
	return len(v.Rounds) > 0 && !violated && len(v.Strays) == 0 && v.Halted == ""
}

func (v verdict) write(w io.Writer) {
	for i, r := range v.Rounds {
		fmt.Fprintf(w, "\nRound %d, from %s UTC for %s\n", i+1, r.Begun.UTC().Format(time.DateTime), r.Ended.Sub(r.Begun).Round(time.Second))
		r.write(w)
	}
	fmt.Fprintln(w)
	for _, stray := range v.Strays {
		fmt.Fprintf(w, "FAILED  a replica was set aside on %s\n", stray)
	}
	if v.Halted != "" {
		fmt.Fprintf(w, "FAILED  %s\n", v.Halted)
	}
	if v.passed() {
		fmt.Fprintln(w, "PASS: no record lost, duplicated or reordered; transactions, offsets and topics intact; no stray replica")
	} else {
		fmt.Fprintln(w, "FAIL")
	}
}

func (r roundReport) write(w io.Writer) {
	l := r.Load
	fmt.Fprintf(w, "  records        %d acknowledged, %d with no clear answer, %d consumed\n", l.Acknowledged, l.Unknown, l.Consumed)
	fmt.Fprintf(w, "  transactions   %d committed, %d records aborted\n", l.Transactions, l.Aborted)
	fmt.Fprintf(w, "  topics         %d created, %d deleted\n", l.TopicsCreated, l.TopicsDeleted)
	label := "longest pause"
	for _, p := range r.Pauses {
		fmt.Fprintf(w, "  %-13s  %.1f s, %s\n", label, p.Duration.Seconds(), p.Client)
		label = ""
	}
	for _, violation := range r.Violations {
		fmt.Fprintf(w, "  FAILED         %s\n", violation)
	}
}
