package propagator

import (
	"maps"
	"slices"

	"kraftbridge/metadata"
)

// work is what has come up for a broker since its last round.
type work struct {
	target
	// step starts at the planner's cursor. It is nil if the Image is the same, or with restart.
	step *step
	// restart means that the broker's state is unknown: it is new, or was fenced or restarted.
	restart  bool
	deleting []*metadata.Partition
}

// round is the requests for one piece of work, in the order of the fields.
type round struct {
	deletions []topicList
	stops     []topicList
	metadata  []topicList
	replicas  []topicList
	// complete means that replicas is one request with all the broker's replicas.
	complete bool
	// sweep means that metadata is one request with all partitions, to be sent again as full.
	sweep bool
	// stopped and announced list the partitions in stops and replicas.
	stopped, announced []*metadata.Partition
}

// partitionSet has one partition for each name and index: a broker holds no more.
type partitionSet map[metadata.PartitionKey]*metadata.Partition

// add keeps the older of two topics with one name, since the newer cannot have been announced.
func (s partitionSet) add(p *metadata.Partition) {
	if s[p.Key()] == nil {
		s[p.Key()] = p
	}
}

func (s partitionSet) ordered() []*metadata.Partition {
	return ordered(slices.Collect(maps.Values(s)))
}

// planner decides what one broker is sent.
type planner struct {
	broker int32
	// cursor is the newest Image of which the broker may have heard.
	cursor *metadata.Image
	// gone and stops are deletions that it has yet to answer. They outlast an unfinished round.
	gone, stops partitionSet
	// held maps the replicas that wait for written to whether they are known to be new.
	held    map[metadata.PartitionKey]bool
	written *metadata.Image
	// owesComplete stands from a restart until all replicas can go in one request.
	owesComplete bool
	// swept is set once the broker has dropped the topics that were deleted before our time.
	swept bool
}

func newPlanner(broker int32, first view) *planner {
	return &planner{
		broker: broker, cursor: first.image,
		gone: partitionSet{}, stops: partitionSet{}, held: map[metadata.PartitionKey]bool{},
	}
}

// plan moves the cursor to w's Image. If the round is not finished, the next work must be a restart.
func (pl *planner) plan(w work) round {
	var r round
	pl.noteDeletions(w)
	if len(pl.gone) > 0 {
		r.deletions = w.format.deletions(pl.gone.ordered(), w.image)
	}
	if len(pl.stops) > 0 {
		r.stopped = pl.stops.ordered()
		r.stops = w.format.stops(r.stopped, w.image)
	}
	switch {
	case w.restart:
		r.metadata = w.full().metadata
		r.sweep = !pl.swept && len(r.metadata) == 1
	case w.step != nil:
		r.metadata = w.step.metadata(w.format)
	}

	replicas, isNew := pl.release(w)
	pl.owesComplete = pl.owesComplete || w.restart
	all := pl.owesComplete && len(pl.held) == 0
	if all {
		replicas, pl.owesComplete = w.full().replicas[pl.broker], false
	}
	if all || len(replicas) > 0 {
		r.replicas = w.format.replicas(replicas, isNew)
		r.complete = all && len(r.replicas) == 1
		r.announced = replicas
	}
	pl.cursor, pl.written = w.image, w.written
	return r
}

func (pl *planner) hosts(p *metadata.Partition) bool {
	return p != nil && slices.Contains(p.Replicas, pl.broker)
}

// within returns the partition in image that has p's topic id and index.
func within(image *metadata.Image, p *metadata.Partition) *metadata.Partition {
	return image.Partition(p.Topic.ID, p.Index)
}

// noteDeletions brings gone and stops up to date.
func (pl *planner) noteDeletions(w work) {
	note := func(before, after *metadata.Partition) {
		if after == nil {
			pl.gone.add(before)
		}
		if pl.hosts(before) && !pl.hosts(after) {
			pl.stops.add(before)
		}
	}
	switch {
	case w.step != nil:
		for _, c := range w.step.changes() {
			if c.before != nil {
				note(c.before, c.after)
			}
		}
	case pl.cursor != w.image:
		for before := range pl.cursor.Partitions() {
			note(before, within(w.image, before))
		}
	}
	// These come without a history, and by name they may mean a topic that the broker already serves.
	for _, p := range w.deleting {
		if pl.cursor.Topic(p.Topic.Name) == nil {
			pl.gone.add(p)
		}
		if pl.hosts(p) && !pl.hosts(pl.cursor.PartitionByKey(p.Key())) {
			pl.stops.add(p)
		}
	}
	maps.DeleteFunc(pl.gone, func(_ metadata.PartitionKey, p *metadata.Partition) bool { return within(w.image, p) != nil })
	maps.DeleteFunc(pl.stops, func(_ metadata.PartitionKey, p *metadata.Partition) bool { return pl.hosts(within(w.image, p)) })
}

// release returns the replicas to announce now, and those of them that are new. It holds back the rest.
func (pl *planner) release(w work) (replicas []*metadata.Partition, isNew map[*metadata.Partition]bool) {
	isNew = map[*metadata.Partition]bool{}
	consider := func(p *metadata.Partition, fresh bool) {
		if len(pl.held) > 0 {
			fresh = fresh || pl.held[p.Key()]
			delete(pl.held, p.Key())
		}
		if !pl.mayAnnounce(w, p) {
			pl.held[p.Key()] = fresh
			return
		}
		if replicas = append(replicas, p); fresh {
			isNew[p] = true
		}
	}
	if w.restart {
		maps.DeleteFunc(pl.held, func(key metadata.PartitionKey, _ bool) bool { return !pl.hosts(w.image.PartitionByKey(key)) })
		own := w.full().replicas[pl.broker]
		replicas = make([]*metadata.Partition, 0, len(own))
		for _, p := range own {
			consider(p, pl.cursor != w.image && !pl.hosts(within(pl.cursor, p)))
		}
		return replicas, isNew
	}
	if w.step != nil {
		for _, c := range w.step.changes() {
			switch {
			case !pl.hosts(c.after):
				if pl.hosts(c.before) {
					delete(pl.held, c.before.Key())
				}
			case !pl.hosts(c.before):
				consider(c.after, true)
			case pl.isHeld(c.after):
				consider(c.after, false)
			case !c.before.SameState(c.after):
				replicas = append(replicas, c.after)
			}
		}
	}
	if w.written != pl.written && len(pl.held) > 0 {
		for _, key := range slices.Collect(maps.Keys(pl.held)) {
			consider(w.image.PartitionByKey(key), false)
		}
		replicas = ordered(replicas)
	}
	return replicas, isNew
}

func (pl *planner) isHeld(p *metadata.Partition) bool {
	_, held := pl.held[p.Key()]
	return held
}

// mayAnnounce reports whether the broker can take a replica without waiting for
// ZooKeeper. To make a log it reads the topic's config there: too early it gets
// the defaults, and with ZooKeeper away it hangs, with every request behind it.
func (pl *planner) mayAnnounce(w work, p *metadata.Partition) bool {
	return w.written == w.image || w.restart && !w.unsure()[p] || pl.hosts(within(w.written, p))
}
