package cutover

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sim "kraftbridge/internal/test/logdirstest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const clusterID = "MkU3OEVBNTcwNTJENDM2Qk"

var newID = metadata.UUID{7, 7, 7}

// TestMain keeps the tests' files in memory where it can: most of their time is otherwise spent in syncs.
func TestMain(m *testing.M) {
	if dir, err := os.MkdirTemp("/dev/shm", "cutover-"); err == nil {
		defer os.RemoveAll(dir)
		os.Setenv("TMPDIR", dir)
	}
	m.Run()
}

// world is a simulated stopped cluster: a tree in memory, two brokers with two log directories each, and a controller.
// Topic "old" has no id anywhere. Topic "new" has one, but broker 2 has no file for it.
type world struct {
	*testing.T
	root  string
	zk    *zktree.Memory
	job   *Job
	nodes []Node // the brokers, then the controller
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, root: t.TempDir(), zk: zktree.NewMemory()}
	w.job = &Job{Dir: filepath.Join(t.TempDir(), "work"), ZooKeeper: w.zk}
	w.set(znode.ClusterIDPath, `{"version":"1","id":"`+clusterID+`"}`)
	w.set(znode.ControllerEpochPath, "3")
	w.set(znode.BrokersPath, "")
	w.set(znode.ProducerIDsPath, `{"version":1,"broker":1,"block_start":"1000","block_end":"1999"}`)
	w.set(znode.TopicPath("old"), `{"version":2,"partitions":{"0":[1,2]}}`)
	w.set(znode.TopicPath("new"), `{"version":3,"topic_id":"`+newID.String()+`","partitions":{"0":[1,2]}}`)
	w.state("old", 0, "1,2")
	w.state("new", 0, "2")
	for id := range int32(2) {
		id++
		a, b := sim.Format(t, w.path("%da", id), clusterID, id), sim.Format(t, w.path("%db", id), clusterID, id)
		w.addNode("broker.id=%d\r\nlog.dirs = %s/, %s\r\n", id, a, b)
	}
	w.addNode("process.roles=controller\nnode.id=9\nlog.dirs=%s\ncontroller.quorum.voters=9@c:9093\n", w.path("controller"))
	w.log("1a/old-0", sim.Log{End: 4, Epoch: 5})
	w.log("2b/old-0", sim.Log{End: 3, Epoch: 5})
	w.log("1b/new-0", sim.Log{ID: newID, End: 1, Epoch: 4})
	w.log("2a/new-0", sim.Log{End: 2, Epoch: 5})
	w.record(Record{})
	return w
}

func (w *world) path(format string, args ...any) string {
	return filepath.Join(w.root, fmt.Sprintf(format, args...))
}

func (w *world) set(path, data string)        { w.zk.Set(path, []byte(data)) }
func (w *world) log(path string, log sim.Log) { log.Write(w, w.path("%s", path)) }
func (w *world) write(path, content string)   { sim.Write(w, w.path("%s", path), content) }
func (w *world) remove(path string)           { require.NoError(w, os.RemoveAll(w.path("%s", path))) }

func (w *world) state(topic string, index int32, isr string) {
	w.set(znode.StatePath(topic, index), `{"version":1,"controller_epoch":3,"leader":-1,"leader_epoch":6,"isr":[`+isr+`]}`)
}

func (w *world) config(path, values string) {
	w.set("/config/"+path, `{"version":1,"config":{`+values+`}}`)
}

func (w *world) addNode(format string, args ...any) {
	file := filepath.Join(w.TempDir(), "server.properties")
	sim.Write(w, file, fmt.Sprintf(format, args...))
	node, err := ReadNode(file)
	require.NoError(w, err)
	w.nodes = append(w.nodes, node)
}

func (w *world) record(r Record) {
	if r.ClusterID == "" {
		r.header = newHeader(clusterID)
	}
	require.NoError(w, disk{}.save(w.job.path(recordFile), r, privateMode))
}

type step func(*world) (*Result, error)

func inspect(w *world) (*Result, error) { return w.job.Inspect(w.Context(), w.nodes[:2]) }
func build(w *world) (*Result, error)   { return w.job.Build(w.Context()) }
func prepare(w *world) (*Result, error) { return w.job.Prepare(w.Context(), w.nodes) }
func undo(w *world) (*Result, error)    { return w.job.Undo(w.Context(), w.nodes) }
func all(w *world) (*Result, error)     { return w.job.All(w.Context(), w.nodes) }

func (w *world) must(steps ...step) (result *Result) {
	w.Helper()
	for _, do := range steps {
		var err error
		result, err = do(w)
		require.NoError(w, err)
		require.Empty(w, result.Problems)
	}
	return result
}

func (w *world) built() *built {
	b, err := w.job.loadBuild()
	require.NoError(w, err)
	return b
}

// image is what the controller would start on.
func (w *world) image() *metadata.Image {
	log, err := kraftwriter.ReadDirectory(w.path("controller"))
	require.NoError(w, err)
	require.Equal(w, clusterID, log.ClusterID)
	return log.Image
}

func (w *world) partition(topic string, index int32) *metadata.Partition {
	return w.image().PartitionByKey(metadata.PartitionKey{Topic: topic, Index: index})
}

// files maps each file below root to its content.
func (w *world) files(root string) map[string]string {
	files := map[string]string{}
	require.NoError(w, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, root+"/")] = string(data)
		return err
	}))
	return files
}

// startKRaft leaves what a start and a clean stop in KRaft mode leave, apart from changes to replicas.
func (w *world) startKRaft() {
	for _, dir := range []string{"1a", "2a", "controller"} {
		w.write(dir+"/__cluster_metadata-0/00000000000000000009.log", "")
	}
	w.restart("1a", "1b", "2a", "2b")
}

func (w *world) restart(dirs ...string) {
	for _, dir := range dirs {
		marker := w.path("%s/.kafka_cleanshutdown", dir)
		info, err := os.Stat(marker)
		require.NoError(w, err)
		require.NoError(w, os.Chtimes(marker, info.ModTime(), info.ModTime().Add(1e9)))
	}
}

// startUnprepared builds, prepares only the controller, and does what Kafka then does to the logs without an id.
func (w *world) startUnprepared() {
	w.write("1a/log-start-offset-checkpoint", "0\n1\nold 0 2\n")
	w.must(inspect, build, func(w *world) (*Result, error) { return w.job.Prepare(w.Context(), w.nodes[2:]) })
	oldID := w.image().Topic("old").ID
	w.startKRaft()
	for path, id := range map[string]metadata.UUID{"1a/old-0": oldID, "2b/old-0": oldID, "2a/new-0": newID} {
		require.NoError(w, os.Rename(w.path("%s", path), w.path("%s.abc-stray", path)))
		w.log(path, sim.Log{ID: id, End: 1, Epoch: 8})
	}
	w.log("1b/new-0", sim.Log{ID: newID, End: 1, Epoch: 9}) // truncated, and then it followed the empty leader
	w.write("1a/log-start-offset-checkpoint", "0\n0\n")
}

func rendered(r *Result) string {
	var out strings.Builder
	r.WriteText(&out)
	return out.String()
}
