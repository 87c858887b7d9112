package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

// Otherwise a restarted KRaft broker gives them to the next topic of that name.
func TestADeletionRemovesEachConfigByItsOwnRecord(t *testing.T) {
	c := running(t)
	c.expect(nil, setConfig(kmsg.ConfigResourceTypeTopic, "t", "retention.ms", "1000"))
	id := c.image.Topic("t").ID
	c.commit(func(tx *Txn) {
		c.controller.Handle(tx, authz.Caller{}, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}})
		require.Equal(t, [][]metadata.Record{{
			&metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: "t", Name: "retention.ms"},
			&metadata.RemoveTopicRecord{TopicID: id},
		}}, tx.Groups())
	})
}
