package compare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/verify"
)

func lookAtLog(log *kraftwriter.Log) *look {
	l := &look{clusterID: log.ClusterID, position: fmt.Sprintf("end offset %d, epoch %d", log.EndOffset, log.Epoch)}
	l.Store, l.Image, l.Offset = verify.Log, log.Image, log.EndOffset
	if runsKafka4(log.Image) {
		l.lacks(verify.RetiredConfigs, droppedByKafka4)
	}
	if log.TornBytes > 0 {
		l.notes = append(l.notes, fmt.Sprintf("its last %d bytes are an unfinished write, and were passed over", log.TornBytes))
	}
	if log.Image.MigrationState() == metadata.MigrationPre && log.Image.TopicCount() == 0 {
		l.notes = append(l.notes, "its controller has not copied ZooKeeper yet")
	}
	return l
}

const droppedByKafka4 = "Kafka 4 no longer has them"

// runsKafka4 reports whether a controller of Kafka 4 has had the log.
func runsKafka4(image *metadata.Image) bool {
	for controller := range image.Controllers() {
		for _, feature := range controller.Features {
			if feature.Name == metadata.FeatureMetadataVersion && metadata.Level(feature.Max) > metadata.LevelLastWithZK {
				return true
			}
		}
	}
	return image.Level() > metadata.LevelLastWithZK
}

// quorum is the committed log of running controllers.
type quorum struct{ *logclient.Follower }

func (q quorum) look(ctx context.Context) (*look, error) {
	log, moved, err := q.CatchUp(ctx)
	if err != nil {
		return nil, err
	}
	l := lookAtLog(log)
	l.Moved = moved
	return l, nil
}

func (q quorum) close() { q.Close() }

// directory is a log on disk, whose node may be running.
type directory struct {
	path string
	last *look
}

func (d *directory) look(context.Context) (*look, error) {
	log, err := kraftwriter.ReadDirectory(d.path)
	if errors.Is(err, fs.ErrNotExist) { // a running node may have just dropped a file
		log, err = kraftwriter.ReadDirectory(d.path)
	}
	if err != nil {
		if own, _ := filepath.Glob(filepath.Join(d.path, "kraftbridge*")); len(own) > 0 && errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New("this bridge node has not handed over, so Kafka's files are not there yet: use controller://HOST:PORT")
		}
		return nil, err
	}
	l := lookAtLog(log)
	l.Moved, d.last = movedSince(d.last, l.Side), l
	return l, nil
}

func (*directory) close() {}
