package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/testenv/each"
	"kraftbridge/zktree"
)

const (
	// producerIDBlock is how many ids a controller gives a broker at once.
	producerIDBlock = 1000
	// exportPoll is far less than a JVM needs to start and touch the directory.
	exportPoll = 2 * time.Millisecond
)

// producerIDs finds an id that was issued twice, or a block that two broker processes were given.
type producerIDs struct {
	seen    map[int64]bool
	holders map[int64]int // the process that issues from each block
	rounds  int
	repeats []error
}

func (p *producerIDs) note(id int64, process int) {
	if p.seen == nil {
		p.seen, p.holders = map[int64]bool{}, map[int64]int{}
	}
	block := id / producerIDBlock
	if holder, known := p.holders[block]; known && holder != process {
		p.repeats = append(p.repeats, fmt.Errorf("two brokers were given the block of id %d", id))
	} else if p.seen[id] && len(p.repeats) == 0 {
		p.repeats = append(p.repeats, fmt.Errorf("id %d was issued twice", id))
	}
	p.seen[id], p.holders[block] = true, process
}

func (p *producerIDs) String() string {
	return fmt.Sprintf("%d drawn from %d blocks", len(p.seen), len(p.holders))
}

// drawIDs takes an id from each broker, and with refill a whole block from one, which makes it ask the present controller for more.
func (c *chaos) drawIDs(ctx context.Context, refill bool) error {
	p, l := &c.producerIDs, c.lab
	p.rounds++
	return each.Do(l.Brokers, func(b *Broker) error {
		wanted := 1
		if refill && b == l.Brokers[p.rounds%len(l.Brokers)] {
			wanted = producerIDBlock
		}
		return l.awaitBroker(ctx, b, "producer ids from broker %d", func(ask admin.Client) error {
			for ; wanted > 0; wanted-- {
				response, err := admin.Ask[*kmsg.InitProducerIDResponse](ctx, ask, kmsg.NewPtrInitProducerIDRequest())
				if err == nil {
					err = kerr.ErrorForCode(response.ErrorCode)
				}
				if err != nil {
					return err
				}
				p.note(response.ProducerID, b.Pid())
			}
			return nil
		})
	})
}

// watchExports reads each node's directory as soon as it holds meta.properties, from when Kafka can start on it.
func watchExports(ctx context.Context, nodes []*Node) (stop func() (formatted int, violation error)) {
	ctx, cancel := context.WithCancel(ctx)
	var judge exportJudge
	var watcher sync.WaitGroup
	waiting := slices.Clone(nodes)
	watcher.Go(func() {
		for len(waiting) > 0 && ctx.Err() == nil {
			time.Sleep(exportPoll)
			waiting = slices.DeleteFunc(waiting, func(n *Node) bool {
				found := formatted(n)
				if found {
					judge.read(n.Dir)
				}
				return found
			})
		}
	})
	return func() (int, error) {
		cancel()
		watcher.Wait()
		return len(nodes) - len(waiting), errors.Join(judge.violations...)
	}
}

// exportJudge is shown directories in the order in which they were formatted.
type exportJudge struct {
	sealedAt   int64 // the end of the sealed log, once one has been seen
	violations []error
}

func (j *exportJudge) read(dir string) {
	log, err := kraftwriter.ReadDirectory(dir)
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, "__cluster_metadata-0", "quorum-state"))
	}
	if err == nil {
		err = j.judge(log)
	}
	if err != nil {
		j.violations = append(j.violations, fmt.Errorf("%s holds meta.properties: %w", dir, err))
	}
}

// judge lets a log end before the seal only on a node that missed it, which is formatted after those that did not.
func (j *exportJudge) judge(log *kraftwriter.Log) error {
	sealed := log.Image.MigrationState() == metadata.MigrationDone
	switch {
	case log.TornBytes > 0:
		return fmt.Errorf("its log ends in %d bytes of an unfinished batch", log.TornBytes)
	case !sealed && j.sealedAt == 0:
		return fmt.Errorf("its log ends at offset %d without the seal, and no other node has the sealed log", log.EndOffset)
	case sealed && j.sealedAt != 0 && log.EndOffset != j.sealedAt:
		return fmt.Errorf("its log is sealed at offset %d, and another node's at %d", log.EndOffset, j.sealedAt)
	case sealed:
		j.sealedAt = log.EndOffset
	}
	return nil
}

// checkRetired requires that ZooKeeper holds only the marker, and that the archive is whole and from before the removal.
func (l *Lab) checkRetired(ctx context.Context, archive string) error {
	err := withZooKeeper(ctx, l.Connect(), nil, func(conn *zkclient.Conn) error {
		if err := conn.Sync(ctx); err != nil {
			return err
		}
		left, err := conn.List(ctx, "/")
		if err == nil && !slices.Equal(left[0].Names, []string{znode.MarkerPath[1:]}) {
			return fmt.Errorf("ZooKeeper holds %q", left[0].Names)
		}
		return err
	})
	if err != nil {
		return err
	}
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	wanted, found := znode.TopicsPath+"/"+trafficPrefix+"-idempotent/partitions/0/state", false
	_, err = zktree.ScanDump(file, func(node zktree.Node, _ []zktree.ACL) error {
		found = found || node.Path == wanted
		return nil
	})
	return cmp.Or(err, unless(found, "%s lacks %s", archive, wanted))
}
