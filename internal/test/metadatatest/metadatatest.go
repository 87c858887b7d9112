// Package metadatatest generates valid metadata for property tests. Names come
// from small pools, so that records often meet what earlier ones made.
package metadatatest

import (
	"encoding/binary"
	"iter"
	"slices"

	"pgregory.net/rapid"

	"kraftbridge/metadata"
)

// Options bounds what is generated.
type Options struct {
	// Level decides which records and fields may occur. Zero means 3.9.
	Level metadata.Level
	// ZooKeeper keeps to what ZooKeeper can hold: no registrations, features
	// (but metadata.version), directories, transactions or configs of other types.
	ZooKeeper bool
}

const maxSteps = 60

// Images generates Images that have metadata.version set.
func Images(options Options) *rapid.Generator[*metadata.Image] {
	return rapid.Map(Logs(options), func(records []metadata.Record) *metadata.Image {
		return Apply(metadata.Empty(), records...).After
	})
}

// Logs generates the records of whole logs, starting with metadata.version.
func Logs(options Options) *rapid.Generator[[]metadata.Record] {
	if options.Level == 0 {
		options.Level = metadata.LevelLastWithZK
	}
	first := &metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(options.Level)}
	return rapid.Map(Changes(Apply(metadata.Empty(), first).After, options), func(rest []metadata.Record) []metadata.Record {
		return append([]metadata.Record{first}, rest...)
	})
}

// Changes generates records that replay on top of image. Every transaction in them ends.
func Changes(image *metadata.Image, options Options) *rapid.Generator[[]metadata.Record] {
	if options.Level == 0 {
		options.Level = metadata.LevelLastWithZK
	}
	return rapid.Custom(func(t *rapid.T) []metadata.Record {
		g := &generator{t: t, Options: options, builder: image.Edit()}
		steps := g.zooKeeperSteps()
		if !options.ZooKeeper {
			steps = append(steps, g.logSteps()...)
		}
		for range between(g, 0, maxSteps) {
			pick(g, steps...)()
		}
		if g.inTransaction {
			g.transaction()
		}
		return g.records
	})
}

// Apply replays records that are known to be valid, and panics if one is not.
func Apply(image *metadata.Image, records ...metadata.Record) *metadata.Delta {
	builder := image.Edit()
	if err := builder.Replay(records...); err != nil {
		panic(err)
	}
	return builder.Delta()
}

type generator struct {
	Options
	t             *rapid.T
	builder       *metadata.Builder
	records       []metadata.Record
	inTransaction bool
}

func (g *generator) image() *metadata.Image { return g.builder.View() }

func (g *generator) emit(record metadata.Record) {
	if err := g.builder.Replay(record); err != nil {
		g.t.Fatalf("generated an invalid record: %v", err)
	}
	g.records = append(g.records, record)
}

func pick[T any](g *generator, items ...T) T { return items[between(g, 0, len(items)-1)] }

// existing picks one of items, or returns nil if there is none.
func existing[T any](g *generator, items iter.Seq[*T]) *T {
	if all := slices.Collect(items); len(all) > 0 {
		return pick(g, all...)
	}
	return nil
}

func between[T int | int16 | int32 | int64](g *generator, low, high T) T {
	return T(rapid.Int64Range(int64(low), int64(high)).Draw(g.t, "n"))
}

func (g *generator) coin() bool { return rapid.Bool().Draw(g.t, "coin") }

func (g *generator) bytes(n int) []byte { return rapid.SliceOfN(rapid.Byte(), n, n).Draw(g.t, "bytes") }

// id draws an id that no topic or ACL has.
func (g *generator) id() metadata.UUID {
	id := metadata.UUID{0: 1}
	for n := rapid.Uint64().Draw(g.t, "id"); ; n++ {
		binary.BigEndian.PutUint64(id[8:], n)
		taken := g.image().TopicByID(id) != nil
		for acl := range g.image().ACLs() {
			taken = taken || acl.ID == id
		}
		for _, record := range g.records { // nor had: Kafka never reuses one
			topic, is := record.(*metadata.RemoveTopicRecord)
			taken = taken || is && topic.TopicID == id
		}
		if !taken {
			return id
		}
	}
}
