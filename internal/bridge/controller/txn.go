package controller

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/metadata"
)

// Txn gathers the records of one proposal. Each decision sees those before it.
type Txn struct {
	builder *metadata.Builder
	groups  [][]metadata.Record
	next    int64
	// saved is the latest savepoint, from which a refused group is undone.
	saved  savepoint
	mode   Mode
	now    time.Time
	random io.Reader
}

// NewTxn starts a proposal whose first record will have offset nextOffset.
func NewTxn(image *metadata.Image, nextOffset int64, mode Mode, now time.Time, random io.Reader) *Txn {
	return &Txn{builder: image.Edit(), next: nextOffset, saved: savepoint{image, 0, nextOffset}, mode: mode, now: now, random: random}
}

// Groups returns the records so far. Each group must apply as a whole.
func (tx *Txn) Groups() [][]metadata.Record { return tx.groups }

// Image shows the metadata with the records so far. It is valid until the next change.
func (tx *Txn) Image() *metadata.Image { return tx.builder.View() }

// NextOffset returns the offset that the next record will have.
func (tx *Txn) NextOffset() int64 { return tx.next }

// Append adds one group and replays it. After an error nothing has changed.
func (tx *Txn) Append(records ...metadata.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := tx.builder.Replay(records...); err != nil {
		if len(records) > 1 { // a refused record undoes itself
			tx.rebuild()
		}
		return err
	}
	tx.groups = append(tx.groups, records)
	tx.next += int64(len(records))
	return nil
}

// must appends records that were derived from the Image and so cannot be refused.
func (tx *Txn) must(records ...metadata.Record) {
	if err := tx.Append(records...); err != nil {
		panic(fmt.Sprintf("controller: own records refused at offset %d: %v", tx.next, err))
	}
}

type savepoint struct {
	image  *metadata.Image
	groups int
	next   int64
}

func (tx *Txn) save() savepoint {
	tx.saved = savepoint{tx.builder.Freeze(), len(tx.groups), tx.next}
	return tx.saved
}

func (tx *Txn) rewind(to savepoint) {
	tx.builder, tx.groups, tx.next, tx.saved = to.image.Edit(), tx.groups[:to.groups], to.next, to
}

// rebuild drops what was replayed of a refused group. That is rare, and a savepoint
// before every group would copy a path through each tree.
func (tx *Txn) rebuild() {
	accepted := slices.Clone(tx.groups[tx.saved.groups:])
	tx.rewind(tx.saved)
	for _, group := range accepted {
		tx.must(group...)
	}
	tx.save()
}

// store appends an admin's change to the resources named by keys, unless
// ZooKeeper could not hold the result; the fault then has the given code.
func (c *call) store(records []metadata.Record, code *kerr.Error, keys ...metadata.Key) *fault {
	if len(records) == 0 {
		return nil
	}
	start := c.tx.save()
	if err := c.tx.Append(records...); err != nil {
		return fail(code, "%v", err)
	}
	return c.keepIfHeld(start, code, keys...)
}

// keepIfHeld takes back all since start if ZooKeeper could not hold one of the resources.
func (c *call) keepIfHeld(start savepoint, code *kerr.Error, keys ...metadata.Key) *fault {
	if c.config.CanHold == nil {
		return nil
	}
	for _, key := range keys {
		if err := c.config.CanHold(c.image(), key); err != nil {
			c.tx.rewind(start)
			return fail(code, "%v", err)
		}
	}
	return nil
}

// undoIf returns a function that, if validateOnly, takes back all that was appended since.
func (c *call) undoIf(validateOnly bool) func() {
	if !validateOnly {
		return func() {}
	}
	start := c.tx.save()
	return func() { c.tx.rewind(start) }
}
