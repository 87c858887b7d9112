// Package stepconfig makes the properties file for each step of a migration out
// of the operator's own. It changes no input, and a step applied to its own
// result changes nothing.
//
// Decisions read resolved values. What is copied is copied as written, so that
// a secret behind a config provider stays there.
package stepconfig

import (
	"fmt"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// Result is a step's file, and what the operator should know before using it.
type Result struct {
	File  *props.Document
	Notes []string
	given *props.Props // what the step changed, as written; nil if File is a new one
}

// Change is what the step does to the settings, whatever holds them. It has their secrets.
func (r *Result) Change() props.Change { return props.Compare(r.given, r.File.Unresolved()) }

func (r *Result) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// editor is a [props.Document], or a [props.Marked] where the step can be undone.
type editor interface {
	Set(key, value string)
	Remove(key string)
}

// Setting is a key and its new value, masked if it is a secret.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Diff is a change as it may be shown.
type Diff struct {
	Set    []Setting `json:"set"`
	Remove []string  `json:"remove"`
}

// Diff returns the step's change, with secrets masked.
func (r *Result) Diff() Diff { return DiffOf(r.Change()) }

// Lines gives a line for each key.
func (d Diff) Lines() (lines []string) {
	for _, setting := range d.Set {
		lines = append(lines, "set     "+props.Format(setting.Key, setting.Value))
	}
	for _, key := range d.Remove {
		lines = append(lines, "remove  "+strings.TrimSuffix(props.Format(key, ""), "="))
	}
	return lines
}

// DiffOf masks a change's secrets.
func DiffOf(change props.Change) Diff { return masked(change, MaybeSecret) }

func masked(change props.Change, secret func(key, value string) bool) Diff {
	diff := Diff{Set: []Setting{}, Remove: []string{}}
	for _, edit := range change {
		switch {
		case edit.Now == nil:
			diff.Remove = append(diff.Remove, edit.Key)
		case secret(edit.Key, *edit.Now):
			diff.Set = append(diff.Set, Setting{edit.Key, props.Masked})
		default:
			diff.Set = append(diff.Set, Setting{edit.Key, *edit.Now})
		}
	}
	return diff
}

// MaybeSecret is true unless a value is known to be harmless, as are those of the bridge and the providers that a step adds.
func MaybeSecret(key, value string) bool {
	provider := key == "config.providers" || strings.HasPrefix(key, "config.providers.") && strings.HasSuffix(key, ".class")
	return props.IsSecret(key) || !config.Public(key, value) && !provider && !strings.HasPrefix(key, "bridge.")
}
