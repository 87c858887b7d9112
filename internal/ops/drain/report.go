package drain

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// tell says a line once.
func (r *run) tell(line string) {
	if !r.told[line] {
		r.told[line] = true
		r.Progress(line)
	}
}

func (r *run) note(text string) {
	if !slices.Contains(r.result.Notes, text) {
		r.result.Notes = append(r.result.Notes, text)
		r.tell("note: " + text)
	}
}

func (r *run) noteRacks(c *Cluster, plan Plan) {
	switch {
	case plan.Narrowed == 0:
	case c.runs(r.Broker):
		r.note(fmt.Sprintf("%d partitions will be on fewer racks", plan.Narrowed))
	default:
		r.note(fmt.Sprintf("%d partitions will have two replicas in one rack; broker %d is down, so its own rack is unknown", plan.Narrowed, r.Broker))
	}
}

// takeUp counts a move as under way. A partition's later move replaces its earlier one in the result.
func (r *run) takeUp(m Move) {
	r.flying[m.ID] = time.Now()
	if i, again := r.listed[m.ID]; again {
		r.result.Moves[i] = m
		return
	}
	r.listed[m.ID] = len(r.result.Moves)
	r.result.Moves = append(r.result.Moves, m)
}

func (r *run) report(now Plan) {
	for _, p := range now.Stuck {
		r.tell(fmt.Sprintf("stuck: %s %s: %s", p.ID, p.Message, p.Remedy))
	}
	for _, m := range now.Moving {
		if time.Since(r.flying[m.ID]) >= slowMove {
			r.tell(fmt.Sprintf("slow: %s has been moving to %v for %v: a throttle must be above the rate at which it is written", m.ID, m.To, slowMove))
		}
	}
	line := fmt.Sprintf("%d moved, %d moving, %d to start", len(r.result.Moves)-len(r.flying), len(r.flying), len(r.queue)+now.Waiting)
	if line != r.reported && time.Since(r.reportedAt) >= reportInterval && len(r.flying)+len(r.queue)+now.Waiting > 0 {
		r.reported, r.reportedAt = line, time.Now()
		r.Progress(line)
	}
}

// end completes the result from a reading of the whole cluster.
func (r *run) end(c *Cluster, outcome Outcome, problems []Problem) *Result {
	result := r.result
	result.Outcome, result.Running, result.Remaining = outcome, c.runs(r.Broker), 0
	result.Problems = append(result.Problems[:0], problems...)
	for _, p := range c.Partitions {
		if slices.Contains(p.Replicas, r.Broker) {
			result.Remaining++
		}
	}
	return result
}

// findUnlisted guards against ACLs: Kafka leaves out, without a word, the topics that the caller may not describe.
func (r *run) findUnlisted(ctx context.Context, c *Cluster) error {
	if !c.runs(r.Broker) {
		return nil
	}
	onDisk, err := r.api.TopicsOnDisk(ctx, r.Broker)
	listed := c.topics()
	for _, topic := range onDisk {
		if _, ok := slices.BinarySearch(listed, topic); !ok {
			r.result.Unlisted = append(r.result.Unlisted, topic)
		}
	}
	return err
}
