package cutover

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/statefile"
	sim "kraftbridge/internal/test/logdirstest"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// refuses requires the step to refuse with want in its text, and to change no file.
func (w *world) refuses(do step, want string) {
	w.Helper()
	servers, work := w.files(w.root), w.files(w.job.Dir)
	result, err := do(w)
	require.NoError(w, err)
	assert.True(w, result.Failed())
	assert.Contains(w, rendered(result), want)
	assert.Contains(w, rendered(result), "Nothing was changed.")
	assert.Equal(w, servers, w.files(w.root))
	assert.Equal(w, work, w.files(w.job.Dir))
}

func TestRefusals(t *testing.T) {
	inspected, built, prepared := []step{inspect}, []step{inspect, build}, []step{all}
	running := func(w *world) { w.set(znode.BrokerPath(2), "{}") }
	for name, c := range map[string]struct {
		before []step
		change func(*world)
		step   step
		want   string
	}{
		"registered broker":            {nil, running, inspect, "broker 2: it is registered"},
		"registered broker at build":   {inspected, running, build, "broker 2: it is registered"},
		"registered broker at prepare": {built, running, prepare, "broker 2: it is registered"},
		"live migration":               {nil, func(w *world) { w.set(znode.MigrationPath, "{}") }, all, "a live migration"},
		"unclean stop":                 {nil, func(w *world) { w.remove("2b/.kafka_cleanshutdown") }, inspect, "did not stop cleanly"},
		"unclean stop at prepare":      {built, func(w *world) { w.remove("2b/.kafka_cleanshutdown") }, prepare, "did not stop cleanly"},
		"other cluster's directory":    {nil, func(w *world) { sim.Format(w, w.path("2b"), "other", 2) }, inspect, "belongs to cluster other"},
		"other broker's directory":     {nil, func(w *world) { sim.Format(w, w.path("2b"), clusterID, 1) }, inspect, "belongs to broker 1, not 2"},
		"one broker twice":             {nil, func(w *world) { w.nodes[1] = w.nodes[0] }, inspect, "also that of broker 1"},
		"foreign directory":            {nil, func(w *world) { w.write("1a/lost+found/x", "") }, inspect, "not a replica's directory"},
		"replica in two directories":   {nil, func(w *world) { w.log("1b/old-0", sim.Log{}) }, inspect, "the same replica is in"},
		"damaged log":                  {nil, func(w *world) { w.write("1a/old-0/00000000000000000004.log", "torn") }, inspect, "cut short"},
		"no broker id": {nil, func(w *world) { w.nodes[0].ID = -1; w.remove("1a/meta.properties"); w.remove("1b/meta.properties") },
			inspect, "gives the broker's id"},

		"missing report":            {inspected, func(w *world) { os.Remove(w.job.path(reportFile(2))) }, build, "broker 2: its report is missing"},
		"report of an empty broker": {nil, func(w *world) { w.record(Record{Brokers: []int32{1, 2, 3}}) }, all, "broker 3: its report is missing"},
		"stale report":              {inspected, func(w *world) { w.set(znode.ControllerEpochPath, "4") }, build, "it is stale"},
		"other cluster's report":    {inspected, func(w *world) { w.set(znode.ClusterIDPath, `{"id":"other"}`) }, build, "broker-1.json: it is of cluster"},
		"missing record":            {nil, func(w *world) { os.Remove(w.job.path(recordFile)) }, all, "--without-record"},
		"other cluster's record":    {nil, func(w *world) { w.record(Record{header: newHeader("other")}) }, all, "before.json: it is of cluster other"},
		"malformed znode":           {nil, func(w *world) { w.set("/config/topics/old", "{") }, all, "/config/topics/old: The znode cannot be converted"},
		"tiered topic":              {nil, func(w *world) { w.config("topics/new", `"remote.storage.enable":" TRUE"`) }, all, "it is tiered"},
		"topic setting":             {nil, func(w *world) { w.config("topics/new", `"segment.bytes":"1000"`) }, all, "wants at least"},
		"broker setting":            {nil, func(w *world) { w.config("brokers/<default>", `"log.segment.bytes":"1000"`) }, all, "Kafka 4.2 wants at least"},
		"dynamic listeners":         {nil, func(w *world) { w.config("brokers/1", `"advertised.listeners":"A://a:1"`) }, all, "must come from the broker's file"},
		"topic id conflict":         {nil, func(w *world) { w.log("2a/new-0", sim.Log{ID: metadata.UUID{8}, End: 2}) }, all, "conflicts with the topic's"},
		"id that ZooKeeper lacks":   {nil, func(w *world) { w.log("1a/old-0", sim.Log{ID: metadata.UUID{8}, End: 4}) }, all, "conflicts with the topic's"},
		"earlier topic's log":       {nil, func(w *world) { w.log("1b/new-0", sim.Log{End: 1, Epoch: 7}) }, all, "leader epoch 7, and ZooKeeper has only reached 6"},
		"no in-sync replica":        {nil, func(w *world) { w.remove("2a/new-0") }, all, "new-0: no in-sync replica"},
		"only a future replica":     {nil, func(w *world) { require.NoError(w, os.Rename(w.path("2a/new-0"), w.path("2a/new-0.f-future"))) }, all, "new-0: no in-sync replica"},
		"emptied in-sync replica": {nil, func(w *world) {
			w.log("2a/new-0", sim.Log{})
			w.write("1b/replication-offset-checkpoint", "0\n1\nnew 0 1\n")
		},
			all, "committed records up to offset 1"},
		"less than clients saw": {nil, func(w *world) { w.record(Record{Partitions: []Offsets{{Topic: "old", End: 5}}}) }, all, "clients saw it end at offset 5"},

		"source without the log's head": {nil, func(w *world) {
			w.remove("2a/new-0")
			w.log("2a/new-0", sim.Log{Start: 1, End: 2})
			w.record(Record{Partitions: []Offsets{{Topic: "new", End: 2}}})
		}, all, "only at 1, which retention does not explain"},
		"partition that ZooKeeper lost": {nil, func(w *world) {
			w.zk.Remove(znode.TopicPath("new"))
			w.record(Record{Partitions: []Offsets{{Topic: "new"}}})
		}, all, "ZooKeeper does not have it"},
		"stale record":                 {nil, func(w *world) { w.record(Record{header: header{Version: 1, ClusterID: clusterID}}) }, all, "over a day before the stop"},
		"undo after an unprepared run": {nil, (*world).startUnprepared, undo, "in KRaft mode unprepared"},

		"changed znode":               {built, func(w *world) { w.state("new", 0, "2") }, prepare, "it has changed since the build"},
		"new znode":                   {built, func(w *world) { w.config("users/u", "") }, prepare, "it has changed since the build"},
		"deleted znode":               {built, func(w *world) { w.zk.Remove(znode.TopicPath("new")) }, prepare, "it has changed since the build"},
		"other ZooKeeper":             {built, func(w *world) { w.set(znode.ClusterIDPath, `{"id":"other"}`) }, prepare, "it holds cluster other"},
		"broker ran":                  {built, func(w *world) { w.restart("2b") }, prepare, "broker 2: its report is stale"},
		"log grew":                    {built, func(w *world) { w.log("2b/old-0", sim.Log{End: 9, Epoch: 5}) }, prepare, "its report is stale"},
		"log went":                    {built, func(w *world) { w.remove("2b/old-0") }, prepare, "its report is stale"},
		"directory left out":          {built, func(w *world) { w.nodes[1].LogDirs = w.nodes[1].LogDirs[:1] }, prepare, "its report is stale"},
		"conflict at prepare":         {built, func(w *world) { w.write("2b/old-0/partition.metadata", "version: 0\ntopic_id: "+newID.String()) }, prepare, "conflicts with"},
		"broker not in the build":     {built, func(w *world) { w.addNode("log.dirs=%s", sim.Format(w, w.path("3"), clusterID, 3)) }, prepare, "without its report"},
		"other's metadata.log.dir":    {built, func(w *world) { w.nodes[0].MetadataDir = sim.Format(w, w.path("m"), "other", 1) }, prepare, "belongs to cluster other"},
		"formatted controller":        {built, func(w *world) { w.write("controller/meta.properties", "") }, prepare, "not by this cutover"},
		"voter with a broker's id":    {built, func(w *world) { w.nodes[2].Voters = []int32{9, 2, 8} }, prepare, "has a broker's id"},
		"other controller's":          {prepared, func(w *world) { w.nodes[2].ID = 8 }, prepare, "prepared for controller 9, not 8"},
		"prepare after a start":       {prepared, (*world).startKRaft, prepare, "a controller has already run"},
		"all after a start":           {prepared, (*world).startKRaft, all, "a controller has already run"},
		"undo after a start":          {prepared, (*world).startKRaft, undo, "the broker has already run in KRaft mode"},
		"undo of a used controller":   {prepared, func(w *world) { w.write("controller/__cluster_metadata-0/0.log", "") }, undo, "a controller has already run"},
		"all after an unprepared run": {nil, (*world).startUnprepared, all, "give --recover"},
		"recover without a build":     {nil, func(w *world) { w.job.Recover = true }, all, "build.json: it is missing"},
		"recover with nothing lost":   {prepared, func(w *world) { w.startKRaft(); w.job.Recover = true }, all, "no report shows a log"},
		"recover on a changed tree":   {nil, func(w *world) { w.startUnprepared(); w.config("users/u", ""); w.job.Recover = true }, all, "it has changed since"},
		"undo of a recovery":          {nil, func(w *world) { w.startUnprepared(); w.job.Recover = true; w.must(all) }, undo, "already run in KRaft mode"},
		"recover after a pass": {nil, func(w *world) {
			w.startUnprepared()
			sim.Write(w, w.job.verifiedPath(w.built().Build), "")
			w.job.Recover = true
		}, all, "passed its final check"},
		"undo with the old file": {[]step{func(w *world) (*Result, error) { w.nodes[0].MetadataDir = w.path("m"); return all(w) }},
			func(w *world) { w.write("m/__cluster_metadata-0/0.log", ""); w.nodes[0].MetadataDir = w.path("1a") }, undo, "already run in KRaft mode"},
		"earlier build": {prepared, func(w *world) {
			require.NoError(w, disk{}.save(w.path("controller/%s", journalFile), journal{header: newHeader(clusterID), Build: w.built().Epoch + 1}, kafkaMode))
		}, prepare, "from a later build"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.must(c.before...)
			c.change(w)
			w.refuses(c.step, c.want)
		})
	}
}

func TestBadInput(t *testing.T) {
	file := func(name, content string) func(*world) {
		return func(w *world) { sim.Write(w, w.job.path(name), content) }
	}
	for name, c := range map[string]struct {
		change func(*world)
		step   step
		want   string
	}{
		"report cut short": {file("broker-1.json", `{"version":1,"dirs":[`), build, "broker-1.json: it is damaged"},
		"later version":    {file("broker-1.json", `{"version":2,"dirs":7}`), build, "it has version 2"},
		"misnamed report":  {file("broker-1 copy.json", `{"version":1,"broker":1}`), build, "not the report of the broker"},
		"no build":         {func(w *world) { os.Remove(w.job.path(buildFile)) }, prepare, "run cutover build"},
		"changed snapshot": {func(w *world) { sim.Write(w, w.job.snapshotPath(w.built().Build), "x") }, prepare, "does not have the checksum"},
		"wrong chroot":     {func(w *world) { w.job.ZooKeeper = zktree.NewMemory() }, inspect, znode.ErrNoCluster.Error()},
		"unreadable znode": {func(w *world) { w.zk.Put(zktree.Node{Path: "/config/users/u", Err: zktree.ErrNoAuth}) }, build, "brokers' identity"},
		"absent directory": {func(w *world) { w.remove("2b") }, inspect, "no such file"},
		"journal that leaves its directory": {func(w *world) { w.write("1a/"+journalFile, `{"version":1,"edits":[{"path":"../x"}]}`) },
			undo, "outside its directory"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.must(inspect, build)
			c.change(w)
			before := w.files(w.root)
			_, err := c.step(w)
			assert.ErrorContains(t, err, c.want)
			assert.Equal(t, before, w.files(w.root))
		})
	}
}

func TestFilesThatAreNoServers(t *testing.T) {
	for content, want := range map[string]string{
		"broker.id=1":                                 "log.dirs: not set",
		"log.dirs=data":                               "write the whole path",
		"log.dirs=/a;metadata.log.dir=m":              "write the whole path",
		"log.dirs=/a;broker.id=x":                     "broker.id",
		"log.dirs=/a;process.roles=broker,controller": "both roles",
		"log.dirs=/a,/b;process.roles=controller":     "needs one directory",
		"log.dirs=/a;process.roles=controller;node.id=1;controller.quorum.voters=2@c:1": "does not list",
	} {
		path := t.TempDir() + "/server.properties"
		sim.Write(t, path, strings.ReplaceAll(content, ";", "\n"))
		_, err := ReadNode(path)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzFiles(f *testing.F) {
	f.Add([]byte(`{"version":1,"broker":1,"dirs":[{"path":"/a","replicas":[{"topic":"t","kind":"live"}]}]}`))
	f.Add([]byte(`{"version":1,"brokers":{"1":{"dirs":["/a"],"back":[{"from":"a","to":"b"}]}},"partitions":[{"copies":[{"broker":1}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := statefile.Decode[Report](data); err == nil {
			assert.NotEmpty(t, r.state())
		}
		if b, err := statefile.Decode[Build](data); err == nil && b.whole() {
			for _, p := range b.Partitions {
				assert.Less(t, p.Copies[0].Dir, len(b.Brokers[p.Copies[0].Broker].Dirs))
			}
		}
	})
}
