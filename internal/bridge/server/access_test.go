package server

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

func TestOnlySuperUsersPassUntilTheACLsAreCurrent(t *testing.T) {
	s, n := newScratchServer(t)
	builder := n.log.Image.Edit()
	require.NoError(t, builder.Replay(&metadata.AccessControlEntryRecord{
		ID: metadata.UUID{1}, ResourceType: metadata.ResourceCluster, ResourceName: authz.ClusterName, PatternType: metadata.PatternLiteral,
		Principal: nobody.Principal, Host: "*", Operation: metadata.OpAll, Permission: metadata.Allow,
	}))
	n.log.Image = builder.Freeze()
	for _, n.log.Complete = range []bool{false, true} {
		for _, n.log.Replayed = range []bool{false, true} {
			require.Equal(t, n.log.Complete && n.log.Replayed, s.allowed(nobody, metadata.OpClusterAction))
			require.True(t, s.allowed(superUser, metadata.OpClusterAction))
		}
	}
}
