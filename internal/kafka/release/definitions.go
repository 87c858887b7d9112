package release

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:generate go test -tags kafka,long -run TestTheDefinitionsAreEveryReleases -update

// definitionsTable has a row for each release in which a key's definition differs from the release before.
//
//go:embed definitions.tsv
var definitionsTable string

// Scope is whose key it is.
type Scope string

// The scopes.
const (
	Broker Scope = "broker"
	Topic  Scope = "topic"
)

// Definition is what a release says of one key. The zero value is a key that it does not have.
type Definition struct {
	Type    string
	Default string // empty if there is none
	Valid   string // [LEAST,...], [LEAST,...,MOST], [WORD, WORD], "other" or empty
	Update  string // read-only, per-broker or cluster-wide; empty for a topic's key
}

type revision struct {
	since Release
	Definition
}

var definitions = sync.OnceValue(func() map[Scope]map[string][]revision {
	all := map[Scope]map[string][]revision{Broker: {}, Topic: {}}
	for line := range strings.Lines(definitionsTable) {
		f := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "", "", "", "")
		if since, err := Parse(f[2]); err == nil {
			all[Scope(f[0])][f[1]] = append(all[Scope(f[0])][f[1]], revision{since, Definition{f[3], f[4], f[5], f[6]}})
		}
	}
	return all
})

// Define returns a key's definition in a release.
func (s Scope) Define(key string, in Release) (d Definition, ok bool) {
	for _, r := range definitions()[s][key] {
		if r.since <= max(in, Oldest) {
			d = r.Definition
		}
	}
	return d, d.Type != ""
}

// History returns each definition that a key has had, oldest first; none if no release has the key.
func (s Scope) History(key string) (history []Definition) {
	for _, r := range definitions()[s][key] {
		history = append(history, r.Definition)
	}
	return history
}

// Check says why a value is outside the definition's range or words. It leaves types and lists to others.
func (d Definition) Check(value string) error {
	inside, bracketed := strings.CutPrefix(strings.TrimSuffix(d.Valid, "]"), "[")
	least, most, ranged := strings.Cut(inside, ",...")
	value = strings.TrimSpace(value)
	switch {
	case !bracketed || d.Type == "list":
	case ranged:
		low, _ := strconv.ParseFloat(least, 64)
		high, want := math.Inf(1), "at least "+least
		if most = strings.TrimPrefix(most, ","); most != "" {
			high, _ = strconv.ParseFloat(most, 64)
			want = "from " + least + " to " + most
		}
		if n, err := strconv.ParseFloat(value, 64); err == nil && (n < low || n > high) {
			return fmt.Errorf("wants %s", want)
		}
	case !slices.ContainsFunc(strings.Split(inside, ", "), func(word string) bool { return strings.EqualFold(word, value) }):
		return fmt.Errorf("wants one of %s", inside)
	}
	return nil
}
