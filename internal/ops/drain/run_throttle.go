package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kraftbridge/internal/kafka/admin"
)

func runningBrokers(c *Cluster) []admin.Resource {
	return admin.Resources(slices.Sorted(maps.Keys(c.Racks)), admin.BrokerResource)
}

// beginThrottle sets the rates before anything moves, and takes them back if a broker refuses.
func (r *run) beginThrottle(ctx context.Context, c *Cluster, plan Plan) error {
	if len(plan.Moves)+len(plan.Moving) == 0 {
		return nil
	}
	before, err := r.api.Throttles(ctx, runningBrokers(c))
	if err != nil {
		return err
	}
	if r.Throttle == 0 {
		if r.Throttle = before.ownRate(); r.Throttle > 0 {
			r.note(fmt.Sprintf("the throttle of an earlier run still applies: %d bytes per second", r.Throttle))
		}
		return nil
	}
	if err = r.setRates(ctx, c); err == nil {
		return nil
	}
	// A broker shows a change only after a moment.
	return errors.Join(err, r.repeat(ctx, func(ctx context.Context) (bool, error) { return true, r.endThrottle(ctx, c) }))
}

// setRates covers the brokers that have come up since the last call.
func (r *run) setRates(ctx context.Context, c *Cluster) error {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Racks)), func(id int32) bool { return r.rated[id] })
	brokers := admin.Resources(ids, admin.BrokerResource)
	current, err := r.api.Throttles(ctx, brokers)
	if err != nil {
		return err
	}
	edits, kept := current.setRates(brokers, r.Throttle)
	if err := r.api.Alter(ctx, edits); err != nil {
		return err
	}
	for _, id := range ids {
		r.rated[id] = true
	}
	for _, note := range kept {
		r.note(note)
	}
	return nil
}

func (r *run) throttle(ctx context.Context, c *Cluster, moves []Move) error {
	if r.Throttle == 0 || len(moves) == 0 {
		return nil
	}
	if err := r.setRates(ctx, c); err != nil {
		return err
	}
	current, err := r.api.Throttles(ctx, admin.Resources(topicsOf(moves), admin.TopicResource))
	if err != nil {
		return err
	}
	return r.api.Alter(ctx, current.addReplicas(moves))
}

// unthrottle frees the topics' partitions that have stopped moving, and reports whether a drain still throttles others.
func (r *run) unthrottle(ctx context.Context, c *Cluster, names []string) (inUse bool, err error) {
	topics := admin.Resources(names, admin.TopicResource)
	current, err := r.api.Throttles(ctx, topics)
	if err != nil {
		return false, err
	}
	edits, inUse := current.removeReplicas(topics, c, r.Broker)
	return inUse, r.api.Alter(ctx, edits)
}

// endThrottle looks at every topic, since an interrupted run may have left marks on any. c must hold them all.
func (r *run) endThrottle(ctx context.Context, c *Cluster) error {
	inUse, err := r.unthrottle(ctx, c, c.topics())
	if err != nil {
		return err
	}
	if inUse {
		r.note("the brokers' throttle rates stay until the other throttled moves of a drain have ended")
		return nil
	}
	brokers := runningBrokers(c)
	current, err := r.api.Throttles(ctx, brokers)
	if err != nil {
		return err
	}
	for _, id := range c.down(slices.Sorted(maps.Keys(r.rated))) {
		r.note(fmt.Sprintf("broker %d is down and keeps its throttle rates; run the drain again once it is back", id))
	}
	return r.api.Alter(ctx, current.removeRates(brokers))
}
