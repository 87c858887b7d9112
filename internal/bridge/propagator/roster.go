package propagator

import (
	"maps"
	"slices"

	"kraftbridge/metadata"
)

// roster holds the brokers that UpdateMetadata lists as live, in either mode.
// Clients are sent to all of them, so a fenced one is listed only while it
// leads a partition, which its followers would otherwise ignore.
type roster map[int32]*metadata.RegisterBrokerRecord

func firstRoster(image *metadata.Image) roster {
	r := roster{}
	for broker := range image.Brokers() {
		if !broker.Fenced || image.Leads(broker.BrokerID) {
			r[broker.BrokerID] = broker
		}
	}
	return r
}

// next returns the roster after some changes. A broker that stays fenced and idle is not searched.
func (r roster) next(image *metadata.Image, changes []change) roster {
	next := roster{}
	for broker := range image.Brokers() {
		id := broker.BrokerID
		elected := func(c change) bool { return c.after != nil && c.after.Leader == id }
		if !broker.Fenced || slices.ContainsFunc(changes, elected) || r[id] != nil && image.Leads(id) {
			next[id] = broker
		}
	}
	return next
}

func (r roster) ids() []int32 { return slices.Sorted(maps.Keys(r)) }

// offline reports whether p's replica at position i is on a dead broker or in a failed directory.
// A ZooKeeper-mode broker halts when a directory fails, so one that lives has none.
func (r roster) offline(p *metadata.Partition, i int) bool {
	broker := r[p.Replicas[i]]
	if broker == nil {
		return true
	}
	if broker.IsMigratingZkBroker || i >= len(p.Directories()) {
		return false
	}
	dir := p.Directories()[i]
	return dir == metadata.DirectoryLost || !dir.Reserved() && len(broker.LogDirs) > 0 && !slices.Contains(broker.LogDirs, dir)
}

// shifted lists the brokers whose replicas may have gone offline or come back.
func (r roster) shifted(next roster) []int32 {
	var ids []int32
	for id, old := range r {
		if broker := next[id]; broker == nil || broker.IsMigratingZkBroker != old.IsMigratingZkBroker || !slices.Equal(old.LogDirs, broker.LogDirs) {
			ids = append(ids, id)
		}
	}
	for id := range next {
		if r[id] == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
