package cutover

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/logdirs"
	sim "kraftbridge/internal/test/logdirstest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

func (w *world) inventory(broker int32) *logdirs.Inventory {
	inventory, err := logdirs.Inspect(w.nodes[broker-1].LogDirs)
	require.NoError(w, err)
	return inventory
}

// requireStartable requires that a KRaft start would keep every log.
func (w *world) requireStartable() {
	w.Helper()
	for _, broker := range []int32{1, 2} {
		inventory := w.inventory(broker)
		require.Empty(w, logdirs.Strays(inventory, broker, w.image()))
		for _, dir := range inventory.Dirs {
			require.Equal(w, &logdirs.Meta{Broker: broker, ClusterID: clusterID}, dir.Meta)
			require.False(w, dir.MetadataLog)
		}
	}
}

// awkward adds all that prepare can have to do besides writing a topic id.
func awkward(w *world) {
	w.write("1b/meta.properties", "version=0\nbroker.id=1\n")
	w.write("2a/new-0/partition.metadata", "")
	w.write("2a/__cluster_metadata-0/00000000000000000000.log", "of an earlier attempt")
	w.log("1b/old-0.f-future", sim.Log{End: 1, Epoch: 5})
	w.nodes[0].MetadataDir = w.path("metadata")
}

func TestTheFirstImage(t *testing.T) {
	w := newWorld(t)
	w.state("old", 0, "1,2") // its znode is now at version 1
	w.config("topics/old", `"retention.ms":"-1","message.format.version":"0.10.2","unclean.leader.election.enable":"true",`+
		`"message.timestamp.difference.max.ms":"5","message.timestamp.after.max.ms":"6","mystery":"1"`)
	w.config("brokers/<default>", `"log.message.downconversion.enable":"false","log.retention.ms":"7"`)
	w.set(znode.TopicPath("gone"), `{"version":2,"partitions":{"0":[1]}}`)
	w.set(znode.DeletionPath("gone"), "")
	w.log("1a/gone-0", sim.Log{End: 2})
	out := rendered(w.must(all))

	image := w.image()
	assert.Equal(t, map[string]int16{"metadata.version": 21}, image.Features())
	assert.Empty(t, slices.Collect(image.Brokers()))
	assert.EqualValues(t, 2000, image.NextProducerID())
	assert.Equal(t, &metadata.PartitionRecord{
		TopicID: image.Topic("old").ID, Replicas: []int32{1, 2}, ISR: []int32{1}, Leader: -1, LeaderEpoch: 7, PartitionEpoch: 2,
	}, w.partition("old", 0).Record())
	assert.Equal(t, newID, image.Topic("new").ID)
	assert.Equal(t, map[string]string{
		"retention.ms": "-1", "unclean.leader.election.enable": "false", "message.timestamp.before.max.ms": "5", "message.timestamp.after.max.ms": "6",
	}, image.Config(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: "old"}))
	assert.Equal(t, map[string]string{"log.retention.ms": "7", "unclean.leader.election.enable": "false"}, image.Config(metadata.ConfigResource{Type: metadata.ConfigBroker}))
	assert.Equal(t, []Held{{}, {Topic: "old", Value: new("true")}}, w.built().Held)
	assert.Nil(t, image.Topic("gone"))
	assert.Contains(t, out, "gone-0: ZooKeeper does not assign")
	assert.Contains(t, out, `no setting "mystery"`)
	assert.NoFileExists(t, w.path("1a/gone-0/partition.metadata"))
}

func TestTheSource(t *testing.T) {
	for name, c := range map[string]struct {
		topic, isr string
		one, two   sim.Log
		want       int32
	}{
		"the longer log":            {"", "1,2", sim.Log{End: 1}, sim.Log{End: 2}, 2},
		"the earlier start":         {"", "1,2", sim.Log{Start: 1, End: 2}, sim.Log{End: 2}, 2},
		"the later epoch":           {"", "1,2", sim.Log{End: 3, Epoch: 1}, sim.Log{End: 2, Epoch: 2}, 2},
		"never one outside the ISR": {"", "2", sim.Log{End: 3, Epoch: 2}, sim.Log{End: 2, Epoch: 1}, 2},
		"not one being added":       {`,"adding_replicas":{"0":[1]},"removing_replicas":{"0":[2]}`, "1,2", sim.Log{End: 2}, sim.Log{End: 2}, 2},
		"the preferred one":         {"", "2,1", sim.Log{End: 2}, sim.Log{End: 2}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.set(znode.TopicPath("a"), `{"version":2,"partitions":{"0":[1,2]}`+c.topic+`}`)
			w.state("a", 0, c.isr)
			w.log("1a/a-0", c.one)
			w.log("2a/a-0", c.two)
			w.must(all)
			assert.Equal(t, []int32{c.want}, w.partition("a", 0).ISR)
			assert.Equal(t, c.topic != "", w.partition("a", 0).Reassigning())
		})
	}
}

func TestTiesAreSpread(t *testing.T) {
	w := newWorld(t)
	w.set(znode.TopicPath("a"), `{"version":2,"partitions":{"0":[1,2],"1":[1,2]}}`)
	for i := range int32(2) {
		w.state("a", i, "1,2")
		w.log(fmt.Sprint("1a/a-", i), sim.Log{})
		w.log(fmt.Sprint("2a/a-", i), sim.Log{})
	}
	w.must(all)
	assert.NotEqual(t, w.partition("a", 0).ISR, w.partition("a", 1).ISR)
}

func TestDryRunsAndRepeatsChangeNothing(t *testing.T) {
	w := newWorld(t)
	awkward(w)
	for _, do := range []step{inspect, build, prepare, undo, all} {
		servers, work := w.files(w.root), w.files(w.job.Dir)
		w.job.DryRun = true
		assert.Contains(t, rendered(w.must(do)), "dry run")
		assert.Equal(t, servers, w.files(w.root))
		assert.Equal(t, work, w.files(w.job.Dir))
		w.job.DryRun = false
		w.must(do)
		servers, work = w.files(w.root), w.files(w.job.Dir)
		w.must(do)
		assert.Equal(t, servers, w.files(w.root))
		assert.Equal(t, work[buildFile], w.files(w.job.Dir)[buildFile])
	}
	w.requireStartable()
	assert.Equal(t, "version=0\nbroker.id=1\ncluster.id="+clusterID+"\n", w.files(w.root)["metadata/meta.properties"])
}

// The reports show ids that the undo then removes.
func TestPrepareAfterAnUndoWritesEveryID(t *testing.T) {
	w := newWorld(t)
	w.must(all)
	w.config("users/u", `"producer_byte_rate":"5"`)
	assert.Contains(t, rendered(w.must(inspect, build)), "Prepare every broker and controller again")
	w.must(undo, prepare)
	w.requireStartable()
}

func TestALaterBuildReplacesTheControllersLog(t *testing.T) {
	w := newWorld(t)
	before := w.files(w.root)
	w.must(all)
	first := w.built().Epoch
	w.config("topics/new", `"retention.ms":"5"`)
	w.must(all)
	assert.Greater(t, w.built().Epoch, first)
	assert.NotEmpty(t, w.image().Config(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: "new"}))
	w.must(undo)
	assert.Equal(t, before, w.files(w.root))
}

func TestUndoKeepsWhatKafkaHasWrittenSince(t *testing.T) {
	w := newWorld(t)
	w.must(all)
	w.write("1a/old-0/partition.metadata", "Kafka's")
	w.must(undo)
	assert.Equal(t, "Kafka's", w.files(w.root)["1a/old-0/partition.metadata"])
}

func TestFilesBelongToTheDirectorysOwner(t *testing.T) {
	w, owner := newWorld(t), os.Geteuid()
	require.NoError(t, os.Mkdir(w.path("controller"), 0o755))
	if owner == 0 { // only root can write for another user
		owner = 1234
		require.NoError(t, errors.Join(os.Chown(w.path("1a/old-0"), owner, owner), os.Chown(w.path("controller"), owner, owner)))
	}
	w.must(all)
	for path, mode := range map[string]os.FileMode{
		w.path("1a/old-0/partition.metadata"): kafkaMode, w.path("controller/meta.properties"): privateMode,
		w.path("controller/__cluster_metadata-0/quorum-state"): privateMode,
	} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid, path)
		assert.Equal(t, mode, info.Mode().Perm(), path)
	}
	snapshot, err := os.Stat(w.job.snapshotPath(w.built().Build))
	require.NoError(t, err)
	assert.EqualValues(t, privateMode, snapshot.Mode().Perm())
}

func (w *world) requireRecovered() {
	w.Helper()
	w.requireStartable()
	var live []string
	for _, broker := range []int32{1, 2} {
		for _, dir := range w.inventory(broker).Dirs {
			for _, r := range dir.Replicas {
				if r.Loaded() {
					live = append(live, fmt.Sprintf("%s/%s %d-%d", filepath.Base(dir.Path), r.Name, r.Start, r.End))
				}
			}
		}
	}
	require.Equal(w, []string{"1a/old-0 2-4", "2a/new-0 0-2", "2b/old-0 0-3"}, live)
	require.Equal(w, []int32{2}, w.partition("new", 0).ISR)
	require.EqualValues(w, 10, w.partition("new", 0).LeaderEpoch)
	require.Greater(w, w.image().NextProducerID(), int64(producerIDsSkipped))
}

func TestRecoveryKeepsNewRecordsWhereNothingWasLost(t *testing.T) {
	w := newWorld(t)
	w.set(znode.TopicPath("a"), `{"version":3,"topic_id":"`+metadata.UUID{9}.String()+`","partitions":{"0":[1,2]}}`)
	w.state("a", 0, "1")
	w.log("1a/a-0", sim.Log{ID: metadata.UUID{9}, End: 2})
	w.startUnprepared()
	w.log("2a/a-0", sim.Log{ID: metadata.UUID{9}, End: 5, Epoch: 9})
	w.job.Recover = true
	assert.Contains(t, rendered(w.must(all)), "1a/old-0: it has offsets 0 to 1, written after the stop")
	assert.Equal(t, []int32{2}, w.partition("a", 0).ISR)
	assert.DirExists(t, w.path("1a/a-0"))
}

func TestRecoveryAfterAReassignmentRemovedTheSource(t *testing.T) {
	w := newWorld(t)
	w.set(znode.TopicPath("a"), `{"version":3,"topic_id":"`+metadata.UUID{9}.String()+`","partitions":{"0":[1,2]}}`)
	w.state("a", 0, "1")
	w.log("1a/a-0", sim.Log{ID: metadata.UUID{9}, End: 2})
	w.startUnprepared()
	require.NoError(t, os.Rename(w.path("1a/a-0"), w.path("2a/a-0")))
	w.job.Recover = true
	w.must(all)
	assert.Equal(t, []int32{2}, w.partition("a", 0).ISR)
}

func TestRecoveryAfterControllersThatWereFormattedEmpty(t *testing.T) {
	w := newWorld(t)
	w.must(all)
	w.startKRaft()
	replicas := []string{"1a/old-0", "1b/new-0", "2a/new-0", "2b/old-0"}
	for _, path := range replicas {
		require.NoError(t, os.Rename(w.path("%s", path), w.path("%s.abc-stray", path)))
	}
	w.remove("controller")
	w.job.Recover = true
	w.must(all)
	w.requireStartable()
	for _, path := range replicas {
		assert.DirExists(t, w.path("%s", path))
	}
}

var errKilled = errors.New("killed")

// segments returns the contents of all segments, wherever they are.
func (w *world) segments() []string {
	files := w.files(w.root)
	maps.DeleteFunc(files, func(path, _ string) bool { return !strings.HasSuffix(path, ".log") })
	return slices.Sorted(maps.Values(files))
}

// Each step is stopped before each of its writes in turn, as if its process had died there.
func TestKilledAtEveryWrite(t *testing.T) {
	recovering := func(w *world) { w.startUnprepared(); w.job.Recover = true }
	rebuilding := func(w *world) { w.must(all); w.config("users/u", `"producer_byte_rate":"5"`) }
	for name, c := range map[string]struct {
		setUp         func(*world)
		before, after []step // after begins with the step that is killed, unless killed is set
		killed        step
		end           func(*world)
		undoes        bool
	}{
		"inspect":               {setUp: awkward, after: []step{inspect, build, prepare}, undoes: true},
		"build":                 {setUp: awkward, before: []step{inspect}, after: []step{build, prepare}, undoes: true},
		"prepare":               {setUp: awkward, before: []step{inspect, build}, after: []step{prepare}, undoes: true},
		"prepare and then undo": {setUp: awkward, before: []step{inspect, build}, killed: prepare, end: func(*world) {}, undoes: true},
		"undo":                  {setUp: awkward, before: []step{all}, killed: undo, end: func(*world) {}, undoes: true},
		"undo and then prepare": {setUp: awkward, before: []step{all}, killed: undo, after: []step{prepare}, undoes: true},
		"all":                   {setUp: awkward, after: []step{all}, undoes: true},
		"a second build":        {setUp: rebuilding, after: []step{all}},
		"recovery":              {setUp: recovering, after: []step{all}, end: (*world).requireRecovered},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.killed == nil {
				c.killed = c.after[0]
			}
			if c.end == nil {
				c.end = (*world).requireStartable
			}
			for writes, finished := int32(0), false; !finished; writes++ {
				w := newWorld(t)
				c.setUp(w)
				original, segments := w.files(w.root), w.segments()
				w.must(c.before...)
				var made atomic.Int32
				w.job.disk.gate = func() error {
					if made.Add(1) > writes {
						return errKilled
					}
					return nil
				}
				_, err := c.killed(w)
				if finished = err == nil; !finished {
					require.ErrorIs(t, err, errKilled)
				}
				require.False(t, finished && writes == 0, "the step writes nothing")
				if exists(w.path("controller/meta.properties")) && !w.job.Recover {
					require.Equal(t, 2, w.image().TopicCount(), "a formatted controller has the whole log, after %d writes", writes)
				}
				w.job.disk.gate = nil
				w.must(c.after...)
				c.end(w)
				require.Equal(t, segments, w.segments(), "after %d writes", writes)
				if c.undoes {
					w.must(undo)
					require.Equal(t, original, w.files(w.root), "after %d writes", writes)
				}
			}
		})
	}
}
