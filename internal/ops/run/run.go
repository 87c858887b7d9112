// Package run drives a whole migration from one file.
//
// Each turn it reads the cluster, lets [route.Decide] pick the next step from those
// facts, and does it with the code of the command of the same name. Nothing
// else carries over from an earlier run, so any interrupt is resumed the same
// way. The journal only feeds the report.
package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

// The files in the state directory.
const (
	lockName    = "lock"
	journalName = "journal.jsonl"
	reportName  = "report"
	archiveName = "znodes.archive"
)

// Options is the command line of one run.
type Options struct {
	Confirm      string // the cluster id, or empty
	Until        route.Stage
	Back, DryRun bool
	// Ask is given the cluster id before the one-way step, and returns what the operator types. It may be nil.
	Ask func(clusterID string) string

	// These shape each roll, as in [roll.Options].
	Canary    bool
	RollUntil time.Time
	Pause     time.Duration
	PauseFile string
	Stopped   map[int32]string

	// Progress gets a line for each thing done or awaited.
	Progress io.Writer
	Log      zerolog.Logger
}

// refusal is a failed check, as opposed to a failure to find out or to act.
type refusal struct{ error }

// stopped is an end that the operator has asked for.
type stopped string

func (s stopped) Error() string { return string(s) }

// ArchivePath is where the decommission saves the znodes.
func ArchivePath(file *clusterfile.File) string { return filepath.Join(file.StateDir, archiveName) }

// run is one process's part of a migration.
type run struct {
	*reached
	options Options
	goal    route.Goal
	who     string

	lock    *lock
	lease   *lease.Lease // nil until the nodes have answered
	journal *journal
	// started means that this run has the right to act, and is in the journal.
	started bool
	// admitted means that the target has been judged.
	admitted bool
}

// Run takes the cluster as far as the options allow. The report is nil if it could not begin. A failed check is no
// error: the report's outcome is Refused.
func Run(ctx context.Context, file *clusterfile.File, o Options) (*Report, error) {
	c, err := reach(file, o.Log)
	if err != nil {
		return nil, err
	}
	defer c.controller.Close()
	r := &run{reached: c, options: o, goal: route.Goal{Until: o.Until, Confirmed: o.Confirm != "", Back: o.Back}, who: lease.WhoAmI(), journal: &journal{}}
	if c.back = o.Back; o.DryRun {
		return r.preview(ctx)
	}
	if r.lock, err = takeLock(file.StateDir, r.who); err != nil {
		return nil, err
	}
	defer r.lock.file.Close()
	if r.journal, err = openJournal(r.path(journalName)); err != nil {
		return nil, err
	}
	defer r.journal.file.Close()
	defer func() {
		// A hook may still be at work, and a run from elsewhere could not know.
		if r.lease != nil && roll.InHand(file.StateDir, r.clusterID) == 0 {
			r.lease.Release(ctx)
		}
	}()
	last, err := r.drive(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted; the same command carries on")
	}
	if !r.started {
		return nil, err
	}
	if r.facts.Phase == phases.Mirror {
		err = errors.Join(err, Rest(ctx, file, r.controller, func(line string) { r.say(route.RollMirror, line) }))
	}
	return r.finish(last, err)
}

// drive returns the decision that ended it, unless it fails.
func (r *run) drive(ctx context.Context) (route.Decision, error) {
	for {
		decision, err := r.decide(ctx)
		if err != nil {
			return decision, err
		}
		if entry, missing := r.journal.rollback(r.facts.Phase, r.rolledBackAt); missing {
			if r.did(route.Rollback) {
				entry.Who = r.who
			}
			if err := r.record(entry); err != nil {
				return decision, err
			}
		}
		if !r.started {
			r.started = true
			end := "to end on Kafka " + r.file.To.String()
			if r.goal.Back {
				end = "to go back to ZooKeeper"
			}
			if err := r.record(Entry{Text: fmt.Sprintf("started on cluster %s in phase %s, %s", r.clusterID, r.facts.Phase, end)}); err != nil {
				return decision, err
			}
		}
		if decision.Verdict == route.Unconfirmed && r.options.Ask != nil && r.options.Ask(r.clusterID) == r.clusterID {
			r.options.Confirm, r.goal.Confirmed = r.clusterID, true
			continue
		}
		switch decision.Verdict {
		case route.Halt:
			return decision, refusal{errors.New(decision.Reason)}
		case route.Arrived, route.Unconfirmed:
			return decision, r.recordLevels(ctx)
		}
		if err := r.admit(ctx); err != nil {
			return decision, err
		}
		if err := r.perform(ctx, decision.Step); err != nil {
			return decision, fmt.Errorf("%s: %w", decision.Step, err)
		}
		r.facts.Done = append(r.facts.Done, decision.Step)
	}
}

// decide reads the cluster until there is something to do, on facts that were read under the lease.
func (r *run) decide(ctx context.Context) (decision route.Decision, err error) {
	err = r.await(ctx, func() (obstacle string, err error) {
		for {
			held := r.lease != nil && r.lease.Trusted()
			if obstacle, err = r.observe(ctx); errors.Is(err, errUnseen) {
				return obstacle, nil
			} else if err != nil {
				return "", err
			}
			if err := r.checkIdentity(); err != nil {
				return "", err
			}
			if decision = route.Decide(r.facts, r.goal); decision.Verdict == route.Wait {
				return obstacle, nil
			}
			if !r.needsLease() {
				if r.facts.Apache { // its lease is a znode, and a session
					r.releaseLease(ctx)
				}
				return "", nil
			}
			if r.lease == nil {
				r.lease = lease.New(r.controller.Lease(r.clusterID), r.lock.holder, r.who)
			}
			switch err := r.lease.Take(ctx); {
			case errors.Is(err, lease.ErrHeld):
				return "", err
			case err != nil:
				return err.Error(), nil //nolint:nilerr // nodes that are away or have restarted are waited for
			case held:
				return "", nil
			}
		}
	})
	return decision, err
}

// needsLease is false before the nodes are there, and once they have left. What is done then is safe to do twice at once.
func (r *run) needsLease() bool {
	if f := r.facts; f.Apache && f.Phase != phases.Decommissioned {
		return f.Underway != phases.None || f.Unmarked || f.Phase != phases.HandedOver && (f.Phase != phases.Starting || !f.Untouched)
	}
	return r.facts.Led && r.facts.Phase != phases.HandedOver && r.facts.Phase != phases.Decommissioned
}

func (r *run) releaseLease(ctx context.Context) {
	if r.lease != nil {
		r.lease.Release(ctx)
		r.lease = nil
	}
}

// checkIdentity refuses a wrong cluster id at the start, and not hours later at the one-way step.
func (r *run) checkIdentity() error {
	switch other := r.journal.otherCluster(r.clusterID); {
	case r.clusterID == "":
	case r.goal.Confirmed && r.options.Confirm != r.clusterID:
		return fmt.Errorf("--confirm: this is cluster %s, not %.40q; nothing was changed", r.clusterID, r.options.Confirm)
	case other != "":
		return fmt.Errorf("%s is the record of cluster %.40q, and this is %s; give each cluster its own state.dir", r.path(journalName), other, r.clusterID)
	}
	return nil
}

// perform does one step, and renews the lease meanwhile.
func (r *run) perform(ctx context.Context, step route.Step) error {
	leased, lose := context.WithCancelCause(ctx)
	kept := make(chan struct{})
	go func(needed bool) {
		defer close(kept)
		if needed {
			lose(r.lease.Keep(leased, lease.Renewal))
		}
	}(r.needsLease() && step != route.Stay && step != route.RemoveNodes)
	defer func() { lose(nil); <-kept }()

	r.say(step, step.Entry().For(r.facts.Apache).Summary)
	if warning := step.Warning(r.facts); warning != "" {
		if err := r.record(Entry{Step: step, Text: warning}); err != nil {
			return err
		}
	}
	err := r.do(ctx, leased, step)
	if err != nil && ctx.Err() == nil && leased.Err() != nil && (step != route.Handover || r.facts.Apache) {
		return context.Cause(leased)
	}
	return err
}

func (r *run) finish(last route.Decision, failure error) (*Report, error) {
	outcome, message := Stopped, fmt.Sprintf("all is done up to --until %s", r.goal.Until)
	switch {
	case errors.As(failure, new(refusal)):
		outcome, message, failure = Refused, failure.Error(), nil
	case errors.As(failure, new(stopped)):
		message, failure = failure.Error()+"; the same command carries on", nil
	case failure != nil:
		outcome, message = Failed, failure.Error()
	case r.goal.Back && (r.facts.Driven || r.facts.Apache):
		outcome, message = Undone, "the cluster runs on ZooKeeper alone, and the nodes are gone"
	case r.goal.Back:
		outcome, message = Undone, "the cluster runs on ZooKeeper alone; stop the nodes, and delete their directories and each broker's __cluster_metadata-0, which hold secrets"
	case r.facts.Phase == phases.Decommissioned:
		outcome, message = Finished, "Kafka no longer needs this ZooKeeper"
	case last.Verdict == route.Unconfirmed:
		message = fmt.Sprintf("the %s cannot be undone; to go ahead, run this again with --confirm=%s", last.Step, r.clusterID)
	}
	if r.goal.Back && r.facts.Phase == phases.Decommissioned { // the finished migration's report stays
		return r.report(outcome, message), failure
	}
	err := r.journal.add(r.stamp(Entry{Text: fmt.Sprintf("%s: %s", outcome, message)}))
	report := r.report(outcome, message)
	report.Notes = append(report.Notes, "The report is in "+r.path(reportName+".txt")+".")
	return report, errors.Join(failure, err, r.save(report))
}

func (r *run) report(outcome Outcome, message string) *Report {
	report := newReport(r.journal)
	report.ClusterID, report.Phase, report.To, report.Outcome, report.Message = r.clusterID, r.facts.Phase, r.file.To.String(), outcome, message
	report.driven = r.facts.Driven
	for _, step := range r.goal.Left(r.facts) {
		report.Remaining = append(report.Remaining, Remaining{step, step.Entry().For(r.facts.Apache).Summary, step.Warning(r.facts)})
	}
	if r.facts.Phase == phases.HandedOver || r.facts.Phase == phases.Decommissioned {
		report.FeatureUpgrade = featureUpgrade(report.LevelsAfter, r.file)
	}
	return report
}

func (r *run) save(report *Report) error {
	var text bytes.Buffer
	report.writeRecord(&text)
	report.writeEnding(&text)
	data, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(statefile.Write(r.path(reportName+".txt"), text.Bytes()), statefile.Write(r.path(reportName+".json"), append(data, '\n')))
}

func (r *run) path(name string) string { return filepath.Join(r.file.StateDir, name) }

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
