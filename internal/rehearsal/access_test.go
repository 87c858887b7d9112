package rehearsal

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/zktree"
)

func TestJudgeACLs(t *testing.T) {
	kafka, open := zktree.ACL{Scheme: "sasl", ID: "kafka", Perms: permAll}, zktree.ACL{Scheme: "world", ID: "anyone", Perms: permAll}
	type tree = map[string][]zktree.ACL
	good := tree{"/brokers/ids": {worldReads, kafka}, "/config/users/bob": {kafka}, "/consumers": {open}}
	require.NoError(t, judgeACLs(good, []string{"/config/users/bob"}))
	require.ErrorContains(t, judgeACLs(good, []string{"/config/users/eve"}), "/config/users/eve is missing")
	for path, acl := range (tree{
		"/config/users/bob": {kafka, worldReads},
		"/config/topics/t":  {open},
		"/config/topics/u":  {{Scheme: "sasl", ID: "node", Perms: permAll}, worldReads},
		"/brokers/ids":      {open},
	}) {
		bad := maps.Clone(good)
		bad[path] = acl
		require.ErrorContains(t, judgeACLs(bad, nil), path)
	}
}
