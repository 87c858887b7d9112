package apache

import (
	"context"
	"errors"
	"slices"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// handOver restarts one controller at a time. Kafka 4 refuses a log whose migration has not ended, and only a leader
// of Kafka 3 without the flag can end it.
func (j *job) handOver(ctx context.Context, s *sight) (err error) {
	if j.To == 0 {
		return errors.New("nothing was changed: give the release to end on with --to")
	}
	if !s.past() {
		if err := j.mark(ctx, s, phases.HandedOver); err != nil {
			return err
		}
	}
	for begun := Action(""); ; {
		if s, err = j.await(ctx, (*sight).betweenRestarts); err != nil {
			return err
		}
		v, action, due := s.nextRestart()
		if !due {
			j.outcome.Phase = phases.HandedOver
			return nil
		}
		if begun != action && action != Start {
			begun = action
			j.begin(string(action))
		}
		if err := j.restart(ctx, s, action, v); err != nil {
			return err
		}
	}
}

// betweenRestarts says why the next restart cannot be chosen yet.
func (s *sight) betweenRestarts() (obstacle string, _ error) {
	switch down := slices.ContainsFunc(s.voters, Voter.down); {
	case s.stock != nil, down && (s.log != nil || !s.couldLead()):
	case s.log == nil:
		return "the controllers have no leader", nil
	case s.state() != metadata.MigrationDone && !slices.ContainsFunc(s.voters, func(v Voter) bool { return v.flagged }):
		return "the leader has yet to finalize the migration", nil
	}
	return "", nil
}

// couldLead reports whether a majority answers.
func (s *sight) couldLead() bool {
	return 2*len(slices.DeleteFunc(slices.Clone(s.voters), Voter.down)) > len(s.voters)
}

// nextRestart takes a controller that is down first, and the leader last.
func (s *sight) nextRestart() (v Voter, action Action, due bool) {
	needs := func(v Voter) bool { return v.flagged }
	switch action = Finalize; s.state() {
	case unknownState: // only the log tells which release it may run
		action = Start
	case metadata.MigrationDone:
		if needs = s.unfinished; s.to >= release.Kafka40 {
			action = Upgrade
		}
	}
	order := s.leaderLast()
	i := slices.IndexFunc(order, Voter.down)
	if i < 0 {
		i = slices.IndexFunc(order, needs)
	}
	if i < 0 {
		return v, action, false
	}
	return order[i], action, true
}

// restart stops a running controller only while the others make a majority that has caught up.
func (j *job) restart(ctx context.Context, s *sight, action Action, v Voter) error {
	if v.up() {
		if _, err := j.awaitWhole(ctx); err != nil {
			return err
		}
	}
	if err := j.act(ctx, action, v); err != nil {
		return err
	}
	at := slices.IndexFunc(s.voters, func(other Voter) bool { return other.Address == v.Address })
	_, err := j.await(ctx, func(s *sight) (string, error) {
		switch now := s.voters[at]; {
		case !now.up():
			return v.String() + " does not answer yet", nil
		case now.flagged && action != Start || action == Upgrade && now.release < s.to:
			return v.String() + " has not been restarted as asked", nil
		}
		return "", nil
	})
	return err
}
