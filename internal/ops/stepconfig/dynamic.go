package stepconfig

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// A KRaft broker runs on its file alone until its first image, and drops the whole dynamic set if the step from the file
// to that set is one that it would refuse. So the file gets the dynamic values, and there is no step.

// markDynamic marks those values. It is the outermost mark, so that they can be replaced without undoing a step.
const markDynamic = "dynamic"

// dynamicValues returns what the cluster's defaults and a broker's own settings override in that broker's file.
// Throttles are left out: in a file they would outlast their reassignment.
func dynamicValues(cluster *metadata.Image, id int32) map[string]string {
	values := map[string]string{}
	for _, name := range []string{"", strconv.Itoa(int(id))} {
		for key, value := range cluster.Config(metadata.ConfigResource{Type: metadata.ConfigBroker, Name: name}) {
			if config.Dynamic(key, name != "") && !config.Throttle(key) {
				values[key] = value
			}
		}
	}
	return values
}

// withDynamic runs a step, and adds what it would have made of the dynamic values had they been in the file. Without
// Cluster, the values that an earlier run wrote stay.
func (b Broker) withDynamic(step func(Broker, *Result) error, joinMark string) (*Result, error) {
	if b.Cluster == nil {
		return b.take(step)
	}
	given := b.File
	b.File = undone(given, markDynamic)
	r, err := b.take(step)
	if err != nil {
		return nil, err
	}
	r.given = given.Unresolved()
	if b.ID, err = b.Identify(); err != nil {
		return nil, err
	}
	values := dynamicValues(b.Cluster, b.ID)
	without, with, err := b.fromTheStart(step, values)
	if err != nil {
		return nil, err
	}
	have, plainly, wanted := r.File.Unresolved(), without.File.Unresolved(), with.File.Unresolved()
	var pinned []string
	for _, edit := range props.Compare(have, wanted) {
		key := edit.Key
		// What follows from a dynamic value replaces only what the step made, not what the operator wrote since.
		_, dynamic := values[key]
		made := props.Same(have, plainly, key) || !props.Same(plainly, wanted, key) && r.File.Marked(joinMark).Added(key)
		if !plainly.Has(key) && !wanted.Has(key) || !dynamic && !made {
			continue
		}
		switch {
		case strings.HasPrefix(key, config.ListenerPrefix(b.Controller.ListenerName)): // needed in ZooKeeper mode too
			r.File.Marked(joinMark).Apply(edit)
		case inKRaftMode(wanted):
			r.File.Marked(markDynamic).Apply(edit)
			pinned = append(pinned, key)
		}
	}
	if len(r.Change()) == 0 {
		r.File = given.Clone()
		return r, nil
	}
	if !inKRaftMode(given.Settings()) {
		r.Notes = with.Notes
	}
	if len(pinned) > 0 {
		r.notef("The file now has the values of the cluster's dynamic settings: %s. If you later delete such a setting, "+
			"the broker falls back on this value; running this step again takes it out.", strings.Join(pinned, ", "))
	}
	return r, nil
}

// fromTheStart runs a step on the file as it was before any step, without the values and with them.
func (b Broker) fromTheStart(step func(Broker, *Result) error, values map[string]string) (without, with *Result, err error) {
	b.File = undone(b.File, markKRaft, markCutover, markMirror)
	if without, err = b.take(step); err != nil {
		return nil, nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		b.File.Set(key, values[key])
	}
	with, err = b.take(step)
	return without, with, err
}

// Stale lists the keys in which broker id's KRaft-mode file does not have the cluster's dynamic values: those that
// were set, changed or deleted since [KRaft] or [Cutover] made it. A ZooKeeper-mode file has none.
func Stale(file *props.Document, id int32, cluster *metadata.Image) (keys []string) {
	written := file.Unresolved()
	if !inKRaftMode(written) {
		return nil
	}
	dynamic := props.FromMap("", dynamicValues(cluster, id))
	sources := map[string]string{} // the dynamic key that each key of the file follows
	for _, key := range dynamic.Keys() {
		sources[key] = key
	}
	for _, key := range dynamic.Keys() {
		if removal, removed := release.Latest.Removed(key); removed && !written.Has(key) || config.ZooKeeperOnly(key) {
			delete(sources, key)
			for _, successor := range slices.DeleteFunc(slices.Clone(removal.Successors), dynamic.Has) {
				sources[successor] = key
			}
		}
	}
	unpinned, ownKeys := undone(file, markDynamic).Unresolved(), BeforeKRaft(file)
	for key, source := range sources {
		want := dynamic.String(source, "")
		if have, ok := written.Get(key); (!ok || have != want && !config.Planned(key, want, have)) && (key == source || !ownKeys.Has(key)) {
			keys = append(keys, source)
		}
	}
	for _, key := range written.Keys() {
		if sources[key] == "" && !props.Same(written, unpinned, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// BeforeKRaft returns a broker's settings less the edits that put it in KRaft mode, as far as its marks tell.
func BeforeKRaft(file *props.Document) *props.Props { return FileBeforeKRaft(file).Settings() }

// FileBeforeKRaft is [BeforeKRaft] as a file.
func FileBeforeKRaft(file *props.Document) *props.Document {
	return undone(file, markDynamic, markKRaft, markCutover)
}

// undone returns a copy of a file less the edits of some steps. Marks that are damaged stay as they are.
func undone(file *props.Document, marks ...string) *props.Document {
	file = file.Clone()
	for _, mark := range marks {
		_ = file.Marked(mark).Undo()
	}
	return file
}
