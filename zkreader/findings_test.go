package zkreader

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

func follow(t *testing.T, session zktree.Session) (*Tail, *View) {
	t.Helper()
	tail, err := Follow(t.Context(), session, labOptions)
	require.NoError(t, err)
	return tail, next(t, tail).View
}

func next(t *testing.T, tail *Tail) Update {
	t.Helper()
	require.Len(t, tail.Pending(), 1, "no work is pending")
	update, err := tail.Next(t.Context())
	require.NoError(t, err)
	return update
}

func config(key, value string) string {
	return fmt.Sprintf(`{"version":1,"config":{%q:%q}}`, key, value)
}

const (
	legacyID    = `"topic_id":"YVUiZDLTR-Wxxja5wKguAw"`
	legacyParts = `"partitions":{"0":[1,2],"1":[2,3]}`
	remove      = "remove"
	deny        = "deny"
)

// Each damage is one finding, in a full read and in a tail, and goes when it is undone.
var damages = []struct {
	code, path, data string
	// keeps says that a tail's Image does not change.
	keeps bool
}{
	{CodeMalformed, "/brokers/topics/legacy", `{"partitions":`, true},
	{CodeMalformed, "/brokers/topics/legacy", ``, true},
	{CodeMalformed, "/brokers/topics/legacy", `{"partitions":{"0":[]}}`, true},
	{CodeMalformed, "/brokers/topics/legacy", `{"partitions":{"0":[1,1]}}`, true},
	{CodeMalformed, "/brokers/topics/legacy", `{"topic_id":"short",` + legacyParts + `}`, true},
	{CodeMalformed, "/brokers/topics/legacy/partitions/0/state", `{"leader":1,"isr":[1]}`, true},
	{CodeMalformed, "/config/topics/legacy", `{"version":1,"config":{"retention.ms":5}}`, true},
	{CodeMalformed, "/config/users/app", `{"config":{"SCRAM-SHA-512":"hunter2`, true},
	{CodeMalformed, "/config/users/new", config("SCRAM-SHA-256", "password=hunter2"), true},
	{CodeMalformed, "/config/clients/<default>", config("producer_byte_rate", "fast"), true},
	{CodeMalformed, "/kafka-acl/Topic/orders", `{"acls":[{"principal":"User:a\b\c"}]}`, true},
	{CodeMalformed, "/kafka-acl/Topic/orders", `{"acls":[{"principal":"User:a","host":"*","operation":"Fly","permissionType":"Deny"}]}`, true},
	{CodeMalformed, "/delegation_token/tokens/7ewG2NjESPyEK9rLlB7qmw", `{}`, true},
	{CodeMalformed, "/latest_producer_id_block", `{"block_end":"many"}`, true},
	{CodeMalformed, "/brokers/ids/2", `{"endpoints":["nowhere"]}`, true},
	{CodeMalformed, "/controller", `[]`, true},
	{CodeMalformed, "/kraftbridge", `{"version":9}`, true},
	{CodeUnreadable, "/brokers/topics/legacy", deny, true},
	{CodeUnreadable, "/brokers/topics/legacy/partitions/1/state", deny, true},
	{CodeUnreadable, "/config/users/app", deny, true},
	{CodeUnreadable, "/config/users", deny, true},
	{CodeUndecryptable, "/config/brokers/2", config(keyPassword, "hunter2"), true},
	{CodeRedacted, "/config/brokers/2", config(keyPassword, znode.Redacted), true},
	{CodeTooLong, "/config/topics/orders", config("min.insync.replicas", strings.Repeat("1", maxString+1)), true},
	{CodeMisnamed, "/config/users/a@b", config("producer_byte_rate", "1"), true},
	{CodeDuplicateTopicID, "/brokers/topics/legacy", `{"topic_id":"sdnq9xeoRaeGiXhF-IpyjA",` + legacyParts + `}`, true},
	{CodeMissingTopicID, "/brokers/topics/legacy", `{"version":1,` + legacyParts + `}`, false},
	{CodeMissingState, "/brokers/topics/legacy/partitions/0/state", remove, false},
	{CodeOrphanedConfig, "/config/topics/gone", config("a", "b"), true},
	{CodePendingDeletion, "/admin/delete_topics/legacy", ``, false},
	{CodePendingRequest, "/admin/reassign_partitions", `{"version":1,"partitions":[]}`, true},
	{CodeUnknownKey, "/brokers/topics/legacy", `{"observers":{},` + legacyID + `,` + legacyParts + `}`, true},
	{CodeUnknownKey, "/config/clients/new", config("connection_creation_rate", "1"), true},
	{CodeUnknownZnode, "/brokers/topics/legacy/notes", ``, true},
	{CodeUnknownZnode, "/brokers/topics/legacy/partitions/7", ``, true},
	{CodeUnknownZnode, "/config/topics/legacy/notes", ``, true},
	{CodeUnknownZnode, "/config/brokers/one", config("a", "b"), true},
	{CodeUnknownZnode, "/config/client-metrics/subscription", ``, true},
	{CodeUnknownZnode, "/kafka-acl/Planet", ``, true},
}

func TestEachDamageIsOneFinding(t *testing.T) {
	var raised []string
	for _, d := range damages {
		raised = append(raised, d.code)
		t.Run(d.code+d.path, func(t *testing.T) {
			tree, path := sample(t, "3.9.2"), d.path
			tail, clean := follow(t, tree)
			nodes, err := tree.Get(t.Context(), path)
			require.NoError(t, err)

			damaged := nodes[0]
			switch damaged.Err = nil; d.data {
			case remove:
				tree.Remove(path)
			case deny:
				damaged.Err = zktree.ErrNoAuth
				tree.Put(damaged)
				tree.Disconnect() // a change of ACL sends no event
				tree.Reconnect()
			default:
				damaged.Data = []byte(d.data)
				tree.Put(damaged)
			}
			want, update := []string{d.code + " " + path}, next(t, tail)
			require.Equal(t, want, summary(update.View))
			require.Equal(t, want, summary(read(t, tree)))
			require.NotContains(t, fmt.Sprint(update.View.Findings), "hunter2")
			require.Equal(t, d.keeps, len(update.Keys) == 0)

			again, err := tail.Reread(t.Context())
			require.NoError(t, err)
			require.Empty(t, again.Keys)
			require.Equal(t, want, summary(again.View))

			if absent(nodes[0]) {
				tree.Remove(path)
			} else {
				tree.Put(nodes[0])
			}
			mended, err := tail.Drain(t.Context())
			require.NoError(t, err)
			requireSameView(t, clean, mended.View)
		})
	}
	slices.Sort(raised)
	require.Equal(t, slices.Sorted(maps.Keys(catalog)), slices.Compact(raised))
}

func requireSameView(t require.TestingT, want, got *View) {
	require.Equal(t, slices.Collect(want.Image.Records()), slices.Collect(got.Image.Records()))
	a, b := *want, *got
	a.Image, b.Image = nil, nil
	require.Equal(t, summary(&a), summary(&b))
	a.Findings, b.Findings = nil, nil
	require.Equal(t, a, b)
}

func TestWrongSecretNeverYieldsCiphertext(t *testing.T) {
	for _, secrets := range [][]string{nil, {"wrong"}} {
		view, err := Read(t.Context(), sample(t, "3.9.2"), Options{Secrets: secrets})
		require.NoError(t, err)
		require.Equal(t, []string{CodeUndecryptable + " /config/brokers/1"}, summary(view))
		require.NotContains(t, view.Image.Config(brokerOne), keyPassword)
	}
}

func TestNoStepOfCreationOrDeletionIsABlocker(t *testing.T) {
	tree := sample(t, "3.9.2")
	tail, clean := follow(t, tree)
	state := znode.StatePath("new", 0)
	steps := []struct {
		path, data string
		listed     bool
	}{
		{"/config/topics/new", config("a", "b"), false},
		{"/brokers/topics/new", `{"version":2,"partitions":{"0":[1,2]}}`, true},
		{"/brokers/topics/new", `{"version":3,"topic_id":"q3Lx0bTnRkW7c2Vd9hYp1A","partitions":{"0":[1,2]}}`, true},
		{"/brokers/topics/new/partitions", "", true},
		{"/brokers/topics/new/partitions/0", "", true},
		{state, `{"leader":1,"leader_epoch":0,"controller_epoch":2,"isr":[1]}`, true},
		{"/admin/delete_topics/new", "", false},
		{state, remove, false},
		{"/brokers/topics/new/partitions", remove, false},
		{"/brokers/topics/new", remove, false},
		{"/config/topics/new", remove, false},
		{"/admin/delete_topics/new", remove, false},
	}
	var view *View
	for _, step := range steps {
		if step.data == remove {
			tree.Remove(step.path)
		} else {
			tree.Set(step.path, []byte(step.data))
		}
		view = next(t, tail).View
		require.False(t, slices.ContainsFunc(view.Findings, func(f problem.Problem) bool { return f.Severity == problem.Blocker }), step)
		require.Equal(t, step.listed, view.Image.Config(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: "new"}) != nil, step)
		requireSameView(t, read(t, tree), view)
	}
	requireSameView(t, clean, view)
}

func TestProvisionalIDFollowsTheZnode(t *testing.T) {
	tree := sample(t, "2.5.1")
	first := read(t, tree).Image.Topic("legacy").ID
	tree.Set(znode.TopicPath("legacy"), []byte(`{"partitions":{"0":[1],"1":[2]}}`))
	require.Equal(t, first, read(t, tree).Image.Topic("legacy").ID)
	tree.Remove(znode.TopicPath("legacy"))
	tree.Set(znode.TopicPath("legacy"), []byte(`{"partitions":{"0":[1],"1":[2]}}`))
	require.NotEqual(t, first, read(t, tree).Image.Topic("legacy").ID)
}

func TestDuplicateGetsTheIDWhenItsHolderGoes(t *testing.T) {
	tree := sample(t, "3.9.2")
	tail, clean := follow(t, tree)
	tree.Set(znode.TopicPath("copy"), []byte(`{`+legacyID+`,"partitions":{"0":[1]}}`))
	require.Equal(t, clean.Image.Topic("legacy"), next(t, tail).View.Image.Topic("legacy"))
	tree.Set(znode.DeletionPath("legacy"), nil)
	requireSameView(t, read(t, tree), next(t, tail).View)
}

// FuzzRead puts any bytes into any znode: a read must succeed, and so must a tail unless the cluster id has changed.
func FuzzRead(f *testing.F) {
	for _, d := range damages {
		f.Add(d.path, []byte(d.data))
	}
	f.Fuzz(func(t *testing.T, path string, data []byte) {
		names := strings.Split(path, "/")
		if names[0] != "" || len(names) < 2 || len(names) > 12 || slices.ContainsFunc(names[1:], func(name string) bool { return znode.CheckName(name) != nil }) {
			return
		}
		tree := sample(t, "3.9.2")
		tree.Remove("/config/brokers/1") // decryption would take most of the time
		tail, _ := follow(t, tree)
		tree.Set(path, data)
		read(t, tree)
		if _, err := tail.Drain(context.Background()); path != znode.ClusterIDPath {
			require.NoError(t, err)
		}
	})
}
