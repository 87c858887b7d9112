package dualwrite

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// producerIDReserve is how far ZooKeeper is kept ahead of the log. It is topped up when half is used.
const producerIDReserve = 10_000_000

// Change is a step of the log for ZooKeeper to follow.
type Change struct {
	// Delta starts at what ZooKeeper holds. [metadata.Between] a read of
	// ZooKeeper and the log, with all its keys or some, is a repair.
	Delta *metadata.Delta
	// Offset is the end offset of Delta.After, and Epoch the leader epoch there.
	Offset int64
	Epoch  int32
	// Adopting leaves alone what brokers may still be writing: topics, configs,
	// quotas, credentials, ACLs and tokens. It writes partition states,
	// reassignments and producer ids, and removes topics marked for deletion.
	Adopting bool
}

// Write makes ZooKeeper hold Delta.After at every key of the Delta, then
// records the offset. It is not atomic: after any failure, call it again with
// the same Delta or an extended one.
//
// It returns the znodes that held neither the old nor the new value, and so
// someone else's write. That covers the failed Writes before this one.
func (w *Writer) Write(ctx context.Context, change Change) (overwritten []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	jobs := w.jobsOf(change)
	if err := w.run(ctx, jobs); err != nil {
		return nil, fmt.Errorf("write offset %d to ZooKeeper: %w", change.Offset, err)
	}
	w.settle(jobs)
	overwritten = sortedKeys(w.overwritten)
	clear(w.overwritten)
	return overwritten, nil
}

// settle forgets the attempts at jobs that are finished.
func (w *Writer) settle(jobs []job) {
	for _, job := range jobs {
		delete(w.unsure, job.name)
	}
	if len(w.unsure) == 0 {
		w.unsure = map[string]bool{} // a map never shrinks
	}
}

func (w *Writer) jobsOf(change Change) (jobs []job) {
	_, issued := change.Delta.Keys[metadata.ProducerIDsKey{}]
	if next := change.Delta.After.NextProducerID(); issued || w.ProducerIDLimit()-next < producerIDReserve/2 {
		jobs = append(jobs, w.reserveProducerIDs(next))
	}
	jobs = append(jobs, topicJobs(change, w.controllerEpoch, w.options)...)
	if !change.Adopting {
		jobs = append(jobs, settingJobs(change.Delta, w.options)...)
	}
	return append(jobs, w.recordOffset(change))
}

// reserveProducerIDs never lowers the znode: the ids below it may be in use.
func (w *Writer) reserveProducerIDs(next int64) job {
	var limit int64
	return job{name: znode.ProducerIDsPath, done: func() { w.producerIDLimit.Store(limit) }, plan: func(p *plan) {
		if !p.load(znode.ProducerIDsPath) {
			return
		}
		node := p.nodes[znode.ProducerIDsPath]
		held, err := znode.DecodeProducerIDs(node.Data)
		if limit = held; err != nil || held < w.ProducerIDLimit() || held-next < producerIDReserve/2 {
			limit = max(held, w.ProducerIDLimit(), min(next, math.MaxInt64-producerIDReserve)+producerIDReserve)
			p.replace(node.Path, err == nil && held >= w.ProducerIDLimit(), put(node, znode.EncodeProducerIDs(limit)))
		}
	}}
}

func (w *Writer) recordOffset(change Change) job {
	migration := znode.Migration{Controller: znode.Controller{ID: w.owner.NodeID, KRaftEpoch: w.owner.Epoch}, Offset: change.Offset, Epoch: change.Epoch}
	return job{name: znode.MigrationPath, last: true, done: func() { w.offset.Store(change.Offset) }, plan: func(p *plan) {
		if !p.careful {
			p.add(put(zktree.Node{Path: znode.MigrationPath, Version: zktree.AnyVersion}, migration.Encode()))
		} else if p.load(znode.MigrationPath) {
			p.add(put(p.nodes[znode.MigrationPath], migration.Encode()))
		}
	}}
}

// settingJobs sorts by path, which puts a user before its clients, and gives a user's quotas and credentials one job.
func settingJobs(delta *metadata.Delta, options Options) (jobs []job) {
	for key := range delta.Keys {
		var run func(*plan)
		if user, is := key.(metadata.UserKey); is {
			key = znode.UserEntity(string(user))
		}
		switch key := key.(type) {
		case metadata.ConfigResource:
			if key.Type != metadata.ConfigBroker { // a topic's is its job's, and the others have no znode
				continue
			}
			run = func(p *plan) { p.values(delta, key, options, false) }
		case metadata.QuotaEntity:
			run = func(p *plan) { p.values(delta, key, options, false) }
		case metadata.ResourcePattern:
			run = func(p *plan) { p.acls(delta, key) }
		case metadata.TokenKey:
			run = func(p *plan) { p.token(delta, string(key)) }
		default:
			continue
		}
		jobs = append(jobs, job{name: znode.PathOf(key), plan: func(p *plan) {
			if p.addressable(delta.After, key) {
				run(p)
			}
		}})
	}
	slices.SortFunc(jobs, func(a, b job) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(jobs, func(a, b job) bool { return a.name == b.name })
}

// addressable fails the plan for a resource that can have no znode, unless it is gone from the log.
func (p *plan) addressable(image *metadata.Image, key metadata.Key) bool {
	err := checkName(key)
	if err != nil && exists(image, key) {
		p.fail(key.String(), err)
	}
	return err == nil
}
