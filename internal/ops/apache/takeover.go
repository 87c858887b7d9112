package apache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/zk/archive"
	"kraftbridge/phases"
)

const dumpPrefix = "takeover-"

// DumpIn names a new dump in a state directory.
func DumpIn(dir string) string {
	return filepath.Join(dir, dumpPrefix+time.Now().UTC().Format("20060102T150405.000Z")+".dump")
}

// RemoveDumps is for the end of a migration, either way: they hold secrets.
func RemoveDumps(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // there may be no directory
	for _, entry := range entries {
		if ours, _ := filepath.Match(dumpPrefix+"*Z.dump", entry.Name()); ours {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// claimPatience is how long a leader gets to claim ZooKeeper. One that was elected while its ZooKeeper session had
// expired never does: Kafka logs that it will retry, and drops the event.
const claimPatience = 30 * time.Second

// idleness times one leader's failure to claim.
type idleness struct {
	since time.Time
	epoch int32
}

func (i *idleness) tooLong(s *sight, now time.Time) bool {
	if !s.due() {
		*i = idleness{}
		return false
	}
	if i.since.IsZero() || i.epoch != s.epoch {
		*i = idleness{now, s.epoch}
	}
	return now.Sub(i.since) >= claimPatience
}

// replaceIdleLeader acts once, so that a leader which is only slow gets to its claim. Until then a broker is the controller.
func (j *job) replaceIdleLeader(ctx context.Context) {
	var idle idleness
	j.seen = func(s *sight) {
		if !idle.tooLong(s, time.Now()) {
			return
		}
		j.seen = nil
		j.progress(fmt.Sprintf("%s has not claimed ZooKeeper in %s, so it is restarted", s.leader(), claimPatience))
		if err := j.bounce(ctx, *s.leader()); err != nil {
			j.progress("restart it yourself: " + err.Error())
		}
	}
}

func (j *job) bounce(ctx context.Context, v Voter) error {
	if err := j.stop(ctx, v); err != nil {
		return err
	}
	return j.act(ctx, Start, v)
}

func (j *job) takeOver(ctx context.Context, s *sight) error {
	j.replaceIdleLeader(ctx)
	defer func() { j.seen = nil }()
	if left := s.unregistered(); !j.outcome.Underway && !j.outcome.Done {
		j.begin(stepDump)
		if err := j.dump(ctx); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		if j.begin(stepRestart); j.Flag == nil {
			j.progress(fmt.Sprintf("YOUR TURN, on broker %d: restart it with the properties from `migrator config mirror`", left[0].ID))
		} else if err := j.Flag(ctx); err != nil {
			return err
		}
	}
	j.begin(stepCopy)
	if _, err := j.await(ctx, func(s *sight) (string, error) {
		switch hazards := s.hazards(); {
		case s.phase() == phases.DualWrite && s.comparable():
			return "", nil
		case s.marked != "":
			return "", errors.New("another transition has begun meanwhile; see `migrator status`")
		case s.stuck():
			return "", errors.New(hazards[0].Sentence())
		case len(hazards) > 0:
			return hazards[0].Sentence(), nil
		case s.transition() == phases.None && s.phase() == phases.Mirror && s.log != nil:
			return s.awaited(s.unregistered()[0]), nil
		case s.due():
			return "Apache has yet to claim ZooKeeper", nil
		}
		return "Apache is copying; if that fails its log says why, and `migrator rollback` ends it", nil
	}); err != nil {
		return err
	}
	j.outcome.Phase = phases.DualWrite
	return j.compareAgain(ctx, "Apache's copy differs from ZooKeeper")
}

func (j *job) dump(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(j.Dump), 0o700); err != nil {
		return err
	}
	info, err := archive.Save(ctx, j.conn, j.Dump, false)
	if err != nil {
		return err
	}
	if len(info.Unreadable) > 0 {
		return errors.Join(fmt.Errorf("%s may not be read: give this command the brokers' ZooKeeper identity", info.Unreadable[0]), os.Remove(j.Dump))
	}
	j.outcome.Dump = j.Dump
	return nil
}

// compareAgain forgets what it knew, so that Apache's own full write has its settling time.
func (j *job) compareAgain(ctx context.Context, failure string) error {
	j.begin(stepCompare)
	for {
		j.tracker = nil
		s, err := j.awaitThat(ctx, "the stores have not been compared", func(s *sight) bool { return s.compared })
		if err != nil || len(s.differences) == 0 {
			return err
		}
		if made, err := j.createStates(ctx, s); err != nil {
			return err
		} else if !made {
			return fmt.Errorf("%s: %s; `migrator verify` lists all", failure, problem.Summary(s.facts().Divergence))
		}
	}
}

func (j *job) createStates(ctx context.Context, s *sight) (made bool, err error) {
	paths, err := createStates(ctx, j.conn, s)
	if len(paths) > 0 {
		j.progress(fmt.Sprintf("created %s, which the old controller had yet to; Apache cannot", text.Some(paths, 3)))
	}
	return len(paths) > 0, err
}

// repair relies on the full write with which each of Apache's leaders begins.
func (j *job) repair(ctx context.Context, s *sight) error {
	if _, err := j.createStates(ctx, s); err != nil {
		return err
	}
	j.begin(stepRestart)
	if err := j.bounce(ctx, *s.leader()); err != nil {
		return err
	}
	if _, err := j.awaitWhole(ctx); err != nil {
		return err
	}
	return j.compareAgain(ctx, "Apache has not mended all, so correct the rest in ZooKeeper yourself")
}
