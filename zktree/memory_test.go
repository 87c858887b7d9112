package zktree

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMemoryFaults(t *testing.T) {
	m := NewMemory()
	var events []Event
	require.NoError(t, m.Watch(t.Context(), func(e Event) { events = append(events, e) }))
	m.Disconnect()
	m.Set("/missed", nil)
	require.ErrorIs(t, m.Sync(t.Context()), ErrConnectionLost)
	m.Reconnect()
	m.OnMulti(func(_ []Op, apply func() error) error { return errors.Join(apply(), ErrConnectionLost) })
	require.ErrorIs(t, m.Multi(t.Context(), Op{Kind: OpDelete, Path: "/missed"}), ErrConnectionLost)
	require.Equal(t, []Event{{Kind: Disconnected}, {Kind: Reconnected}, {Changed, "/missed"}}, events)
}
