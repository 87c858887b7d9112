package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

// withTopic returns an Image that has topic "t" under an id.
func withTopic(t *testing.T, id byte, partitions int32) *metadata.Image {
	records := []metadata.Record{&metadata.TopicRecord{Name: "t", TopicID: metadata.UUID{id}}}
	for index := range partitions {
		records = append(records, &metadata.PartitionRecord{TopicID: metadata.UUID{id}, PartitionID: index, Replicas: []int32{1}, ISR: []int32{1}})
	}
	image, err := metadata.Replay(records...)
	require.NoError(t, err)
	return image
}

func TestOnlyWhatBrokersWriteIsAdopted(t *testing.T) {
	type keys = []metadata.Key
	var (
		none, one, two, other = metadata.Empty(), withTopic(t, 1, 1), withTopic(t, 1, 2), withTopic(t, 2, 1)
		topic                 = metadata.TopicKey("t")
		first, second         = metadata.PartitionKey{Topic: "t"}, metadata.PartitionKey{Topic: "t", Index: 1}
		config                = metadata.ConfigResource{Type: metadata.ConfigTopic, Name: "t"}
		acls                  = metadata.ResourcePattern{Type: metadata.ResourceTopic, Pattern: metadata.PatternLiteral, Name: "t"}
	)
	for name, c := range map[string]struct {
		log, zk, deleting *metadata.Image
		key               metadata.Key
		want              keys
	}{
		"a new topic":                    {none, one, none, topic, keys{topic}},
		"a partition of a new topic":     {none, one, none, first, keys{topic}},
		"a new partition":                {one, two, none, second, keys{second}},
		"a topic that has grown":         {one, two, none, topic, keys{second}},
		"a topic that has shrunk":        {two, one, none, topic, nil},
		"the state of a known partition": {one, one, none, first, nil},
		"a topic marked for deletion":    {one, none, one, topic, keys{topic}},
		"a topic that has vanished":      {one, none, none, topic, nil},
		"a namesake marked for deletion": {one, none, other, topic, nil},
		"a topic under another id":       {one, other, none, topic, nil},
		"a topic's config":               {one, one, none, config, keys{config}},
		"a vanished topic's config":      {one, none, none, config, nil},
		"ACLs":                           {none, none, none, acls, keys{acls}},
		"producer ids":                   {one, one, none, metadata.ProducerIDsKey{}, nil},
	} {
		view := &zkreader.View{Image: c.zk}
		for partition := range c.deleting.Partitions() {
			view.Deleting = append(view.Deleting, partition)
		}
		assert.Equal(t, c.want, adoptable(c.log, view, c.key), name)
	}
}
