package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridgeapi"
	"kraftbridge/metadata"
)

func TestANodeLeavesOnlyWhenNoPeerNeedsIt(t *testing.T) {
	for name, c := range map[string]struct {
		told   bridgeapi.Exports
		up     []int32
		voters int
		want   bridgeapi.Verdict
	}{
		"a single voter":           {bridgeapi.Exports{1: "a"}, nil, 1, bridgeapi.Agreed},
		"alone of three":           {bridgeapi.Exports{1: "a"}, nil, 3, bridgeapi.Undecided},
		"a peer is up and behind":  {bridgeapi.Exports{1: "a", 2: "a"}, []int32{2, 3}, 3, bridgeapi.Undecided},
		"a peer is down":           {bridgeapi.Exports{1: "a", 2: "a"}, []int32{2}, 3, bridgeapi.Agreed},
		"the others have left":     {bridgeapi.Exports{1: "a", 2: "a", 3: "a"}, nil, 3, bridgeapi.Agreed},
		"two of five":              {bridgeapi.Exports{1: "a", 2: "a"}, []int32{2}, 5, bridgeapi.Undecided},
		"one differs, one is down": {bridgeapi.Exports{1: "a", 2: "b"}, []int32{2}, 3, bridgeapi.Undecided},
		"a peer differs":           {bridgeapi.Exports{1: "a", 2: "a", 3: "b"}, []int32{2, 3}, 3, bridgeapi.Agreed},
		"this node differs":        {bridgeapi.Exports{1: "a", 2: "b", 3: "b"}, []int32{2, 3}, 3, bridgeapi.Outvoted},
	} {
		assert.Equal(t, c.want, c.told.Judge(c.up, "a", c.voters), name)
	}
}

func TestTheLogStartsAtTheVersionThatAllBrokersHave(t *testing.T) {
	level, err := agreedLevel(map[int32]string{1: "3.6-IV2", 2: "3.6"})
	require.NoError(t, err)
	assert.Equal(t, metadata.Level(14), level)

	_, err = agreedLevel(map[int32]string{1: "3.9-IV0", 2: "3.6-IV2"})
	assert.ErrorContains(t, err, "broker 1 has 3.9-IV0, broker 2 has 3.6-IV2")
	_, err = agreedLevel(map[int32]string{1: "2.8-IV1"})
	assert.ErrorContains(t, err, "3.6 or later")
	_, err = agreedLevel(nil)
	assert.ErrorContains(t, err, "no broker is running")
}
