package node

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"kraftbridge/internal/bridgeapi"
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
