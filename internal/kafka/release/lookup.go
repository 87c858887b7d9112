package release

import (
	"cmp"
	"slices"
)

// Oldest and Latest are the ends of the table.
var Oldest, Latest = table[0].release, table[len(table)-1].release

// rows returns the rows that hold for r.
func (r Release) rows() []row {
	if later := slices.IndexFunc(table, func(row row) bool { return row.release > r }); later >= 0 {
		return table[:later]
	}
	return table
}

// Has reports whether the release has a trait. The unknown release has none.
func (r Release) Has(trait Trait) bool {
	var traits Trait
	for _, row := range r.rows() {
		traits = traits&^row.loses | row.gains
	}
	return traits&trait != 0
}

// Removal says when Kafka stopped reading a key. It then ignores the key in silence.
type Removal struct {
	In         Release
	Successors []string // keys that take the same value
}

// Removed reports whether the release no longer reads a broker's key.
func (r Release) Removed(key string) (Removal, bool) {
	for _, row := range r.rows() {
		if successors, ok := row.drops[key]; ok {
			return Removal{row.release, successors}, true
		}
	}
	return Removal{}, false
}

// RemovedFromTopics reports whether the release no longer has a topic config that 3.9 has, and what replaces it.
func (r Release) RemovedFromTopics(name string) (advice string, ok bool) {
	for _, row := range r.rows() {
		advice = cmp.Or(row.dropsFromTopics[name], advice)
	}
	return advice, advice != ""
}

// Minimum returns a key's lower bound, if the release has a higher one than ZooKeeper-mode brokers have.
func (r Release) Minimum(key string) (least int64, ok bool) {
	for _, row := range r.rows() {
		least = max(least, row.minimums[key])
	}
	return least, least > 0
}

// Successor returns the class that the release has in place of one of Kafka's own, or the class itself. It is empty if
// the class can simply be left out.
func (r Release) Successor(class string) string {
	for _, row := range r.rows() {
		if successor, lost := row.lostClasses[class]; lost {
			class = successor
		}
	}
	return class
}

// AllowList is a Java option without which a release refuses the values of some keys, whatever their prefix.
type AllowList struct {
	Option string
	Keys   []string
}

// AllowLists returns those that the release has.
func (r Release) AllowLists() (lists []AllowList) {
	for _, row := range r.rows() {
		lists = append(lists, row.allowLists...)
	}
	return lists
}
