// Package stepconfig makes the properties file for each step of a migration out
// of the operator's own. It changes no input, and a step applied to its own
// result changes nothing.
//
// Decisions read resolved values. What is copied is copied as written, so that
// a secret behind a config provider stays there.
package stepconfig

import (
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// Result is a step's file, and what the operator should know before using it.
type Result struct {
	File  *props.Document
	Notes []string
}

func (r *Result) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// editor is a [props.Document], or a [props.Marked] where the step can be undone.
type editor interface {
	Set(key, value string)
	Remove(key string)
}

// settings resolves what it can: the file may come from another host.
func settings(document *props.Document) *props.Props {
	p, _ := document.ResolveSome()
	return p
}

// Setting is a key and its new value, masked if it is a secret.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Diff is the edit that turns one file's settings into another's, sorted by key.
type Diff struct {
	Set    []Setting `json:"set"`
	Remove []string  `json:"remove"`
}

// Compare returns the edit from before to after.
func Compare(before, after *props.Document) Diff {
	from, to := before.Unresolved(), after.Unresolved()
	diff := Diff{Set: []Setting{}, Remove: slices.DeleteFunc(append([]string{}, from.Keys()...), to.Has)}
	for _, key := range to.Keys() {
		value := to.String(key, "")
		if old, ok := from.Get(key); ok && old == value {
			continue
		}
		if maybeSecret(key, value) {
			value = props.Masked
		}
		diff.Set = append(diff.Set, Setting{key, value})
	}
	return diff
}

// maybeSecret is true unless a value is known to be harmless, as are those of the bridge and the providers that a step adds.
func maybeSecret(key, value string) bool {
	provider := key == "config.providers" || strings.HasPrefix(key, "config.providers.") && strings.HasSuffix(key, ".class")
	return props.IsSecret(key) || !config.Public(key, value) && !provider && !strings.HasPrefix(key, "bridge.")
}

// NewSecrets lists the keys of after that show a secret which before does not. The marks of both count.
func NewSecrets(before, after *props.Document) (keys []string) {
	known := secrets(before)
	for value, key := range secrets(after) {
		if known[value] == "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// secrets maps each secret that a file shows to a key that has it.
func secrets(file *props.Document) map[string]string {
	found := map[string]string{}
	for _, p := range []*props.Props{undone(file, markDynamic, markKRaft, markCutover).Unresolved(), file.Unresolved()} {
		for _, key := range p.Keys() {
			if value := p.String(key, ""); value != "" && maybeSecret(key, value) && !props.HasReference(value) {
				found[value] = key
			}
		}
	}
	return found
}
