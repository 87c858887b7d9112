package dualwrite

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// notificationLifetime is how long Kafka's own brokers leave a notification.
const notificationLifetime = 15 * time.Minute

var notificationQueues = []string{znode.ConfigChangesPath, znode.LiteralACLChangesPath, znode.PrefixedACLChangesPath, znode.TokenChangesPath}

// Tidy ends a takeover by removing what was addressed to the old controller,
// which one elected after a rollback would otherwise act on: deletion markers,
// requests under /admin and its two queues. A marked topic that log lacks is
// removed too. It may be repeated.
func (w *Writer) Tidy(ctx context.Context, log *metadata.Image) error {
	deletions := job{name: znode.DeletionsPath, plan: func(p *plan) {
		for _, name := range p.list(znode.DeletionsPath) {
			if log.Topic(name) == nil {
				p.removeTopic(name, true)
			} else {
				p.removeIfPresent(znode.DeletionPath(name))
			}
		}
	}}
	requests := job{name: znode.ReassignPath, plan: func(p *plan) {
		p.removeIfPresent(znode.ReassignPath)
		p.removeIfPresent(znode.ElectionPath)
		p.removeChildren(znode.ISRChangesPath)
		p.removeChildren(znode.LogDirEventsPath)
	}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost = true // what brokers wrote through other servers must be seen
	return w.runChores(ctx, "tidy ZooKeeper", deletions, requests)
}

func (p *plan) removeIfPresent(path string) {
	if p.load(path) && !absent(p.nodes[path]) {
		p.add(p.remove(p.nodes[path])...)
	}
}

func (w *Writer) runChores(ctx context.Context, what string, jobs ...job) error {
	if err := w.run(ctx, jobs); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	w.settle(jobs)
	return nil
}

// sighting is the newest notification of each queue at one time.
type sighting struct {
	at     time.Time
	newest map[string]string
}

// PurgeNotifications removes the notifications that a call at least 15 minutes
// earlier has seen, so it needs no agreement with ZooKeeper's clock. Call it
// every few minutes: once the last ZooKeeper-mode broker is gone, nobody else does.
func (w *Writer) PurgeNotifications(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, expired := sighting{w.options.Now(), map[string]string{}}, map[string]string{}
	fresh := slices.DeleteFunc(slices.Clone(w.sightings), func(s sighting) bool {
		old := now.at.Sub(s.at) >= notificationLifetime
		if old {
			maps.Copy(expired, s.newest)
		}
		return old
	})
	err := w.runChores(ctx, "purge notifications", job{name: znode.ConfigChangesPath, plan: func(p *plan) {
		for _, queue := range notificationQueues {
			for _, name := range p.list(queue) {
				if now.newest[queue] = name; name <= expired[queue] {
					p.add(zktree.Op{Kind: zktree.OpDelete, Path: queue + "/" + name, Version: zktree.AnyVersion})
				}
			}
		}
	}})
	if err == nil {
		w.sightings = append(fresh, now)
	}
	return err
}
