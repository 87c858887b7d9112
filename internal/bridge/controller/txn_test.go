package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

func TestAppendIsAllOrNothing(t *testing.T) {
	tx := NewTxn(metadata.Empty(), 7, Active, time.Time{}, nil)
	topic := func(name string, id byte) metadata.Record {
		return &metadata.TopicRecord{Name: name, TopicID: metadata.UUID{id}}
	}
	require.NoError(t, tx.Append(topic("a", 1)))
	require.Error(t, tx.Append(topic("b", 2), topic("a", 3)))
	require.Nil(t, tx.Image().Topic("b"))
	require.NotNil(t, tx.Image().Topic("a"))
	require.Len(t, tx.Groups(), 1)
	require.EqualValues(t, 8, tx.NextOffset())

	require.NoError(t, tx.Append(topic("b", 2), topic("c", 3)))
	require.Error(t, tx.Append(topic("d", 4), topic("c", 5)))
	require.Equal(t, 3, tx.Image().TopicCount())
	require.Len(t, tx.Groups(), 2)
	require.EqualValues(t, 10, tx.NextOffset())
}
