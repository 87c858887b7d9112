package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

func resources[T any](names []T, resource func(T) Resource) (all []Resource) {
	for _, name := range names {
		all = append(all, resource(name))
	}
	return all
}

func runningBrokers(c *Cluster) []Resource {
	return resources(slices.Sorted(maps.Keys(c.Racks)), brokerResource)
}

// beginThrottle sets the rates before anything moves, and takes them back if a broker refuses.
func (r *run) beginThrottle(ctx context.Context, c *Cluster, plan Plan) error {
	if len(plan.Moves)+len(plan.Moving) == 0 {
		return nil
	}
	before, err := r.admin.Throttles(ctx, runningBrokers(c))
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
	brokers := resources(ids, brokerResource)
	current, err := r.admin.Throttles(ctx, brokers)
	if err != nil {
		return err
	}
	edits, kept := current.setRates(brokers, r.Throttle)
	if err := r.admin.Alter(ctx, edits); err != nil {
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
	current, err := r.admin.Throttles(ctx, resources(topicsOf(moves), topicResource))
	if err != nil {
		return err
	}
	return r.admin.Alter(ctx, current.addReplicas(moves))
}

// unthrottle frees the topics' partitions that have stopped moving, and reports whether a drain still throttles others.
func (r *run) unthrottle(ctx context.Context, c *Cluster, names []string) (inUse bool, err error) {
	topics := resources(names, topicResource)
	current, err := r.admin.Throttles(ctx, topics)
	if err != nil {
		return false, err
	}
	edits, inUse := current.removeReplicas(topics, c, r.Broker)
	return inUse, r.admin.Alter(ctx, edits)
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
	current, err := r.admin.Throttles(ctx, brokers)
	if err != nil {
		return err
	}
	for _, id := range c.down(slices.Sorted(maps.Keys(r.rated))) {
		r.note(fmt.Sprintf("broker %d is down and keeps its throttle rates; run the drain again once it is back", id))
	}
	return r.admin.Alter(ctx, current.removeRates(brokers))
}
