package api

import "slices"

// Verdict is what a node makes of the exports that it knows.
type Verdict int8

// The verdicts.
const (
	// Undecided keeps the node up, since a peer may need it.
	Undecided Verdict = iota
	// Agreed means that a majority has the node's digest, and every peer that is up has exported.
	Agreed
	// Outvoted means that a majority has another digest.
	Outvoted
)

// Judge decides on exports that the peers in up have just been told.
func (told Exports) Judge(up []int32, own string, voters int) Verdict {
	votes := map[string]int{}
	for _, digest := range told {
		if votes[digest]++; votes[digest] > voters/2 && digest != own {
			return Outvoted
		}
	}
	if votes[own] <= voters/2 || slices.ContainsFunc(up, func(id int32) bool { return told[id] == "" }) {
		return Undecided
	}
	return Agreed
}
