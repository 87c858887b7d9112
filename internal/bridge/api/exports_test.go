package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANodeLeavesOnlyWhenNoPeerNeedsIt(t *testing.T) {
	for name, c := range map[string]struct {
		told   Exports
		up     []int32
		voters int
		want   Verdict
	}{
		"a single voter":           {Exports{1: "a"}, nil, 1, Agreed},
		"alone of three":           {Exports{1: "a"}, nil, 3, Undecided},
		"a peer is up and behind":  {Exports{1: "a", 2: "a"}, []int32{2, 3}, 3, Undecided},
		"a peer is down":           {Exports{1: "a", 2: "a"}, []int32{2}, 3, Agreed},
		"the others have left":     {Exports{1: "a", 2: "a", 3: "a"}, nil, 3, Agreed},
		"two of five":              {Exports{1: "a", 2: "a"}, []int32{2}, 5, Undecided},
		"one differs, one is down": {Exports{1: "a", 2: "b"}, []int32{2}, 3, Undecided},
		"a peer differs":           {Exports{1: "a", 2: "a", 3: "b"}, []int32{2, 3}, 3, Agreed},
		"this node differs":        {Exports{1: "a", 2: "b", 3: "b"}, []int32{2, 3}, 3, Outvoted},
	} {
		assert.Equal(t, c.want, c.told.Judge(c.up, "a", c.voters), name)
	}
}
