package controller

import (
	"iter"

	"kraftbridge/metadata"
)

// Takeover does what ZooKeeper's controller left undone on the topics and
// partitions in keys, or on all if keys is nil: it takes brokers that are not
// active out of ISRs and leadership, elects leaders, and ends the reassignments
// that are in sync. A second call adds nothing.
func (c *Controller) Takeover(tx *Txn, keys metadata.Keys) {
	if tx.mode == Mirror {
		return
	}
	e := (&call{Controller: c, tx: tx}).elector()
	var records []metadata.Record
	for p := range partitionsOf(tx.Image(), keys) {
		t := unchanged(p, electByConfig)
		t.isr = filter(t.isr, e.active)
		records = appendChange(records, e.change(p, t))
	}
	tx.must(records...)
}

func partitionsOf(image *metadata.Image, keys metadata.Keys) iter.Seq[*metadata.Partition] {
	if keys == nil {
		return image.Partitions()
	}
	return func(yield func(*metadata.Partition) bool) {
		for _, p := range (&metadata.Delta{Before: metadata.Empty(), After: image, Keys: keys}).Partitions() {
			if !yield(p) {
				return
			}
		}
	}
}
