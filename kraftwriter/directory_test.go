package kraftwriter

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

const testClusterID = "MkU3OEVBNTcwNTJENDM2Qk"

func topic(name string) *metadata.TopicRecord {
	return &metadata.TopicRecord{Name: name, TopicID: metadata.UUID{0: 1, 1: name[0]}}
}

// logOf returns a log in epoch 5: a leader change, metadata.version, and then a batch for each group.
func logOf(t testing.TB, groups ...[]metadata.Record) Directory {
	d := Directory{ClusterID: testClusterID, NodeID: 3000, DirectoryID: metadata.UUID{9}, Voters: []int32{3000}, Epoch: 7}
	d.Batches = split(t, AppendLeaderChange(nil, Position{Epoch: 5, Timestamp: 1000}, 3000, d.Voters))
	level := []metadata.Record{&metadata.FeatureLevelRecord{Name: metadata.FeatureMetadataVersion, Level: 21}}
	for _, group := range append([][]metadata.Record{level}, groups...) {
		at := Position{Offset: d.Batches[len(d.Batches)-1].End(), Epoch: 5, Timestamp: 1000}
		data, err := AppendBatches(nil, at, 21, [][]metadata.Record{group})
		require.NoError(t, err)
		d.Batches = append(d.Batches, split(t, data)...)
	}
	return d
}

// compacted gives d a snapshot of its first n batches, and drops the first dropped.
func compacted(t testing.TB, d Directory, n, dropped int) Directory {
	replayer := NewReplayer(metadata.Empty(), SnapshotID{})
	for _, batch := range d.Batches[:n] {
		require.NoError(t, replayer.Apply(batch))
	}
	d.Snapshot.EndOffset, d.Snapshot.Epoch = replayer.End()
	d.SnapshotPath, d.Batches = filepath.Join(t.TempDir(), "snapshot"), d.Batches[dropped:]
	require.NoError(t, os.WriteFile(d.SnapshotPath, snapshotOf(t, replayer.Delta().After), 0o600))
	return d
}

func threeTopics(t testing.TB) Directory {
	return logOf(t, []metadata.Record{topic("a")}, []metadata.Record{topic("b"), topic("c")})
}

func written(t *testing.T, d Directory) string {
	dir := filepath.Join(t.TempDir(), "meta data")
	_, err := WriteLog(dir, d)
	require.NoError(t, err)
	return dir
}

func TestEveryLayoutReadsBack(t *testing.T) {
	full, dir, digests := threeTopics(t), t.TempDir(), map[string]bool{}
	// One directory takes them in turn, so each also replaces the one before.
	for _, d := range []Directory{full, compacted(t, full, 3, 3), compacted(t, full, 3, 1), compacted(t, full, 4, 4)} {
		digest, err := WriteLog(dir, d)
		require.NoError(t, err)
		log, err := ReadDirectory(dir)
		require.NoError(t, err)
		require.Equal(t, []int64{5, 5, 3}, []int64{log.EndOffset, int64(log.Epoch), int64(log.Image.TopicCount())})
		require.Empty(t, log.ClusterID, "not formatted yet")

		d.NodeID, d.Epoch = 3001, 8
		elsewhere, err := WriteLog(t.TempDir(), d)
		require.NoError(t, err)
		require.Equal(t, digest, elsewhere)
		digests[digest] = true
	}
	require.Len(t, digests, 4)
	require.NoFileExists(t, dir+firstSegment)
}

func TestFormattingIsLastAndFinal(t *testing.T) {
	d := threeTopics(t)
	require.ErrorContains(t, WriteMetaProperties(t.TempDir(), d), "no finished log")

	dir := written(t, d)
	require.NoError(t, WriteMetaProperties(dir, d))
	require.NoError(t, WriteMetaProperties(dir, d))
	require.Equal(t, "cluster.id="+testClusterID+"\ndirectory.id=CQAAAAAAAAAAAAAAAAAAAA\nnode.id=3000\nversion=1\n", string(readFile(t, dir+"/meta.properties")))
	require.Contains(t, string(readFile(t, dir+"/__cluster_metadata-0/quorum-state")), `"leaderId":-1,"leaderEpoch":7,"votedId":-1`)
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))

	_, err := WriteLog(dir, d)
	require.ErrorIs(t, err, errFormatted)
	d.NodeID++
	require.ErrorIs(t, WriteMetaProperties(dir, d), errFormatted)
}

func TestWriteLogLeavesKafkasFilesAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(sample392)))
	require.NoError(t, os.Remove(dir+"/meta.properties"))
	_, err := WriteLog(dir, threeTopics(t))
	require.ErrorContains(t, err, "leader-epoch-checkpoint")
	require.Equal(t, readFile(t, sample392+firstSegment), readFile(t, dir+firstSegment))
}

func TestWriteLogRefusesWhatKafkaWouldMisread(t *testing.T) {
	for want, spoil := range map[string]func(*Directory){
		"no voters":                     func(d *Directory) { d.Voters = nil },
		"neither a snapshot":            func(d *Directory) { d.Batches = nil },
		"follows offset 0":              func(d *Directory) { d.Batches = d.Batches[1:] },
		"follows offset 2":              func(d *Directory) { d.Batches = slices.Delete(d.Batches, 2, 3) },
		"epoch 4 follows":               func(d *Directory) { d.Batches[3].Epoch = 4 },
		"before the snapshot":           func(d *Directory) { *d = compacted(t, *d, 4, 0); d.Batches = d.Batches[:2] },
		"checksum":                      func(d *Directory) { d.Batches[2].Bytes[headerBytes+9] ^= 1 },
		"and not at 5":                  func(d *Directory) { d.Batches[3].Bytes = d.Batches[3].Bytes[:70] },
		"already exists":                func(d *Directory) { *d = logOf(t, []metadata.Record{topic("a"), topic("a")}) },
		"does not set metadata.version": func(d *Directory) { d.Batches = d.Batches[:1] },
	} {
		d, dir := threeTopics(t), t.TempDir()
		spoil(&d)
		_, err := WriteLog(dir, d)
		require.ErrorContains(t, err, want)
		require.Error(t, WriteMetaProperties(dir, d), "what failed must not be formatted")
	}
}

func TestOnlyATornTailIsForgiven(t *testing.T) {
	d := threeTopics(t)
	dir := written(t, d)
	whole := readFile(t, dir+firstSegment)
	last := len(whole) - len(d.Batches[3].Bytes)
	read := func(segment []byte) (*Log, error) {
		require.NoError(t, os.WriteFile(dir+firstSegment, segment, 0o600))
		return ReadDirectory(dir)
	}
	zeros := make([]byte, 4096)
	for _, torn := range [][]byte{whole[:last+5], whole[:len(whole)-1], slices.Concat(whole[:last], zeros), slices.Concat(whole[:last+70], zeros)} {
		log, err := read(torn)
		require.NoError(t, err)
		require.Equal(t, []int64{3, int64(len(torn) - last)}, []int64{log.EndOffset, log.TornBytes})
	}
	for _, at := range []int{last - 5, len(whole) - 5} {
		damaged := slices.Clone(whole)
		damaged[at] ^= 1
		_, err := read(damaged)
		require.ErrorContains(t, err, "is damaged at byte")
	}
	_, err := read(slices.Concat(whole[:last], zeros, whole[last:]))
	require.ErrorContains(t, err, "is damaged at byte")

	require.NoError(t, os.WriteFile(filepath.Join(dir, partitionDir, segmentName(3)), whole[last:], 0o600))
	log, err := read(whole[:last])
	require.NoError(t, err)
	require.EqualValues(t, 5, log.EndOffset, "two segments")
	_, err = read(whole[:last-1])
	require.ErrorContains(t, err, "is damaged at byte", "only the last segment may be torn")
	_, err = read(whole[:last-len(d.Batches[2].Bytes)])
	require.ErrorContains(t, err, "offsets 2 to 2 are missing")
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	begin := &metadata.BeginTransactionRecord{}
	log, err := ReadDirectory(written(t, logOf(t,
		[]metadata.Record{begin, topic("aborted")}, []metadata.Record{&metadata.AbortTransactionRecord{}, begin},
		[]metadata.Record{topic("committed")}, []metadata.Record{&metadata.EndTransactionRecord{}, begin, topic("open")},
	)))
	require.NoError(t, err)
	require.Equal(t, 1, log.Image.TopicCount())
	require.NotNil(t, log.Image.Topic("committed"))
}

func TestASnapshotMayEndInsideABatch(t *testing.T) {
	image, err := metadata.Replay(topic("a"), topic("b"))
	require.NoError(t, err)
	replayer := NewReplayer(image, SnapshotID{EndOffset: 4, Epoch: 5})
	require.NoError(t, replayer.Apply(threeTopics(t).Batches[3]))
	require.Equal(t, []metadata.Key{metadata.TopicKey("c")}, replayer.Delta().Keys.Sorted())
}

func TestReadDirectoryTakesOddFilesAndExplainsWrongOnes(t *testing.T) {
	dir := written(t, threeTopics(t))
	require.NoError(t, os.WriteFile(dir+"/meta.properties", []byte("\ufeffcluster.id : "+testClusterID+" \r\nbroker.id=1\r\n"), 0o600))
	for _, name := range []string{snapshotName(SnapshotID{9, 5}) + ".part", segmentName(9) + ".deleted"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, partitionDir, name), []byte("junk"), 0o600))
	}
	log, err := ReadDirectory(dir)
	require.NoError(t, err)
	require.Equal(t, testClusterID, log.ClusterID)

	require.NoError(t, os.Truncate(dir+firstSegment, 0))
	_, err = ReadDirectory(dir)
	require.ErrorContains(t, err, "holds no records")
	_, err = ReadDirectory(t.TempDir())
	require.ErrorContains(t, err, "metadata.log.dir")
}
