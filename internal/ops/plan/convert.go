package plan

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/text"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
)

var conversionFailed = blocker("conversion-failed", "The log could not be written, or read back differently. This is a defect of the bridge.",
	"Do not migrate. Report it, with a dump made with --redact.")

// Conversion is the outcome of really writing the metadata log, in memory, and reading it back.
type Conversion struct {
	Log Log `json:"log"`
	// Differences has ZooKeeper on the left. It holds what the conversion left
	// out or made up, and whatever came back from the log changed.
	Differences []verify.Difference `json:"differences"`
	// Image is what came back, or nil if the log could not be written or read.
	Image *metadata.Image `json:"-"`
}

// Log describes the metadata log that was written.
type Log struct {
	MetadataVersion string `json:"metadata_version"`
	Records         int    `json:"records"`
	Bytes           int    `json:"bytes"`
}

// recordsPerAppend bounds how much of the log is in memory at once.
const recordsPerAppend = 5000

func (a *assessment) convert() Conversion {
	c := Conversion{Log: Log{MetadataVersion: a.level().String()}, Differences: a.notCarried()}
	image, err := c.Log.roundTrip(a.View.Image, a.level())
	if err != nil {
		a.add(conversionFailed, "/", "The metadata cannot be written as a KRaft log: %v.", err)
		return c
	}
	changed := verify.AgainstZooKeeper(a.View.Image, image, nil)
	if len(changed) > 0 {
		a.add(conversionFailed, "/", "The log reads back with %s, such as: %s.", text.Counted(len(changed), "difference"), changed[0])
	}
	c.Image, c.Differences = image, append(c.Differences, changed...)
	return c
}

func (l *Log) roundTrip(image *metadata.Image, level metadata.Level) (*metadata.Image, error) {
	replayer := kraftwriter.NewReplayer(metadata.Empty(), kraftwriter.SnapshotID{})
	groups := [][]metadata.Record{{&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: int16(level)}}}
	flush := func() error {
		data, err := kraftwriter.AppendBatches(nil, kraftwriter.Position{Offset: int64(l.Records), Epoch: 1}, level, groups)
		if err != nil {
			return err
		}
		l.Records, l.Bytes, groups = l.Records+len(groups), l.Bytes+len(data), groups[:0]
		return replay(replayer, data)
	}
	for record := range image.Records() {
		if len(groups) == recordsPerAppend {
			if err := flush(); err != nil {
				return nil, err
			}
		}
		groups = append(groups, []metadata.Record{record})
	}
	if err := flush(); err != nil {
		return nil, err
	}
	return replayer.Delta().After, nil
}

func replay(replayer *kraftwriter.Replayer, data []byte) error {
	batches, err := kraftwriter.Split(data)
	if err != nil {
		return fmt.Errorf("reading it back: %w", err)
	}
	for _, batch := range batches {
		if err := replayer.Apply(batch); err != nil {
			return fmt.Errorf("reading it back: %w", err)
		}
	}
	return nil
}

// leftOut holds the findings that show in the diff as missing.
var leftOut = []string{
	zkreader.CodeMalformed, zkreader.CodeUnreadable, zkreader.CodeUndecryptable, zkreader.CodeTooLong,
	zkreader.CodeMisnamed, zkreader.CodeDuplicateTopicID, zkreader.CodeOrphanedConfig, zkreader.CodePendingDeletion,
	zkreader.CodePendingRequest, zkreader.CodeUnknownKey, zkreader.CodeUnknownZnode, oldConsumer.Code,
}

// madeUp holds those that show as different, with what KRaft gets.
var madeUp = map[string]string{
	zkreader.CodeMissingTopicID: "an id that is assigned on the way",
	zkreader.CodeMissingState:   "no leader, and every replica in the ISR",
}

// notCarried lists what ZooKeeper holds and the View does not, and the reverse.
// The round trip cannot see these, since it starts from the View.
func (a *assessment) notCarried() []verify.Difference {
	differences := []verify.Difference{}
	for _, finding := range a.findings {
		if kraft, ok := madeUp[finding.Code]; ok {
			differences = append(differences, verify.Difference{Kind: verify.Different, Resource: finding.Path, Left: finding.Message, Right: kraft})
		} else if slices.Contains(leftOut, finding.Code) {
			differences = append(differences, verify.Difference{Kind: verify.Missing, Resource: finding.Path, Left: finding.Message})
		}
	}
	return differences
}
