package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/wait"
)

const (
	pollInterval = 500 * time.Millisecond
	// patience is how long failures may last. It outlasts a change of controller.
	patience = 2 * time.Minute
	// slowMove is how long a move may take before it is named.
	slowMove = 10 * time.Minute
	// reportInterval is the least time between two counts.
	reportInterval = 2 * time.Second
)

// run is one drain in progress.
type run struct {
	Options
	api    Admin
	result *Result
	// queue was planned at least a poll ago. Each move is checked against a new reading before it starts.
	queue []Move
	// flying holds when each move under way was first seen.
	flying map[ID]time.Time
	// listed holds the place of each partition in the result's moves.
	listed map[ID]int
	// overlaps holds the old and new replicas of the reassignments that were seen, until a broker shows their end.
	overlaps map[ID][]int32
	// rated are the brokers whose rates have been set.
	rated map[int32]bool

	told       map[string]bool
	reported   string
	reportedAt time.Time
}

func newRun(api Admin, o Options) *run {
	return &run{
		Options: o, api: api, flying: map[ID]time.Time{}, listed: map[ID]int{},
		overlaps: map[ID][]int32{}, rated: map[int32]bool{}, told: map[string]bool{},
		result: &Result{Broker: o.Broker, DryRun: o.DryRun, Moves: []Move{}, Problems: []Problem{}, Unlisted: []string{}, Notes: []string{}},
	}
}

// repeat calls step once a poll until it is done, through failures that may pass.
func (r *run) repeat(ctx context.Context, step func(context.Context) (done bool, err error)) error {
	for worked := time.Now(); ; {
		if wait.For(ctx, pollInterval) != nil {
			return errors.New("interrupted")
		}
		done, err := step(ctx)
		code, refused := errors.AsType[*kerr.Error](err)
		switch {
		case err == nil && done:
			return nil
		case err == nil:
			worked = time.Now()
		case ctx.Err() != nil:
		case refused && !code.Retriable, time.Since(worked) > patience:
			return err
		default:
			r.tell("trying again: " + err.Error())
		}
	}
}

// read refuses the word of a broker that has missed the end of a reassignment. It
// lists both the old and the new replicas, and a move from those would keep one too many.
func (r *run) read(ctx context.Context, topics []string) (*Cluster, error) {
	c, err := r.api.Read(ctx, topics)
	if err != nil {
		return nil, err
	}
	for _, p := range c.Partitions {
		overlap, seen := r.overlaps[p.ID]
		switch {
		case len(p.Adding) > 0 && len(p.Removing) > 0:
			r.overlaps[p.ID] = p.Replicas
		case seen && !p.moving() && len(without(overlap, p.Replicas...)) == 0:
			return nil, errors.New("a broker still shows a reassignment that has ended")
		default:
			delete(r.overlaps, p.ID)
		}
	}
	return c, nil
}

// step reads only the topics that move or are about to, and the whole cluster once those run out.
func (r *run) step(ctx context.Context) (done bool, err error) {
	next := r.queue[:min(len(r.queue), r.MaxMoves)]
	c, err := r.read(ctx, topicsOf(next))
	if err != nil {
		return false, err
	}
	now := underway(c, r.Broker)
	if err := r.track(ctx, c, now.Moving); err != nil {
		return false, err
	}
	r.report(now)
	next = next[:min(len(next), max(0, r.MaxMoves-len(now.Moving)))]
	switch {
	case slices.ContainsFunc(next, func(m Move) bool { return outdated(c, m, r.Broker) }), len(r.queue)+len(now.Moving) == 0:
		return r.replan(ctx)
	case len(next) == 0:
		return false, nil
	}
	if err := r.throttle(ctx, c, next); err != nil {
		return false, err
	}
	// Noted first: a request that fails may still have started some, and those then count as outdated.
	for _, m := range next {
		r.takeUp(m)
	}
	if err := r.api.Reassign(ctx, next); err != nil {
		return false, err
	}
	r.queue = r.queue[len(next):]
	return false, nil
}

// outdated reports whether the cluster has changed in a way that bears on a planned move.
func outdated(c *Cluster, m Move, broker int32) bool {
	p, ok := c.partition(m.ID)
	return !ok || !movable(c, p, broker) || !slices.Equal(p.target(), m.From) || len(c.down(without(m.To, m.From...))) > 0
}

// replan also finds the replicas that the broker was given since the last plan.
func (r *run) replan(ctx context.Context) (done bool, err error) {
	c, err := r.read(ctx, nil)
	if err != nil {
		return false, err
	}
	plan := newPlan(c, r.Broker, r.AnyRack)
	if r.queue = plan.Moves; len(plan.Moves)+len(plan.Moving)+plan.Waiting > 0 {
		return false, nil
	}
	if err := r.endThrottle(ctx, c); err != nil {
		return false, err
	}
	if problems := slices.Concat(plan.Refusals, plan.Stuck); len(problems) > 0 {
		r.end(c, Stuck, problems)
		return true, nil
	}
	r.end(c, Drained, nil)
	return true, r.findUnlisted(ctx, c)
}

// track takes up the moves that an earlier run started, and lets go of those that have ended.
func (r *run) track(ctx context.Context, c *Cluster, moving []Move) error {
	found := slices.DeleteFunc(slices.Clone(moving), func(m Move) bool { return !r.flying[m.ID].IsZero() })
	if err := r.throttle(ctx, c, found); err != nil {
		return err
	}
	for _, m := range found {
		r.takeUp(m)
	}
	var ended []Move
	for id := range r.flying {
		if p, _ := c.partition(id); !slices.Contains(p.Removing, r.Broker) {
			ended = append(ended, Move{ID: id})
		}
	}
	if r.Throttle > 0 {
		if _, err := r.unthrottle(ctx, c, topicsOf(ended)); err != nil {
			return err
		}
	}
	for _, m := range ended {
		delete(r.flying, m.ID)
	}
	return nil
}

func topicsOf(moves []Move) []string {
	topics := []string{}
	for _, m := range moves {
		topics = append(topics, m.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
