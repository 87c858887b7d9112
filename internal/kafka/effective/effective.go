// Package effective reads the settings that a running broker applies, and finds those that a restart has changed
// although nobody meant it to. It works on Kafka 2.5 and later, and never holds a secret.
package effective

import (
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// Settings is what one broker applies.
type Settings struct {
	// Release is zero if the broker does not tell.
	Release release.Release `json:"release"`
	// Broker has each duration under its key in milliseconds only, whichever synonym set it.
	Broker map[string]Setting `json:"broker"`
	// Topics is what a topic gets that does not set the key itself.
	Topics map[string]Setting `json:"topics"`
}

// Source is where a value is meant to come from.
type Source string

// The sources, weakest first.
const (
	Default     Source = ""
	File        Source = "file"
	ClusterWide Source = "cluster"
	PerBroker   Source = "broker"
)

func (s Source) dynamic() bool { return s == ClusterWide || s == PerBroker }

// Setting is one key's value.
type Setting struct {
	Value  string `json:"value,omitempty"`
	Source Source `json:"source,omitempty"`
	// Hidden is true of a secret, and of any key that Kafka does not define. Only its presence is known.
	Hidden bool `json:"hidden,omitempty"`
	// InFile says that the file has the same value as the dynamic setting.
	InFile bool `json:"in_file,omitempty"`

	// given is the dynamic value. A broker that has dropped its dynamic settings lists them as in force all the same,
	// and only Value gives it away.
	given string
}

func (s Setting) String() string {
	switch {
	case s.Hidden && s.Source != Default:
		return props.Masked
	case s.Value == "":
		return "not set"
	}
	return s.Value
}

// same compares values as Kafka parses them, since it gives a dynamic one as it was typed.
func same(a, b string) bool { return slices.EqualFunc(items(a), items(b), sameItem) }

func items(list string) (all []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

func sameItem(a, b string) bool {
	if strings.EqualFold(a, "true") || strings.EqualFold(a, "false") {
		return strings.EqualFold(a, b)
	}
	i, errI := strconv.ParseInt(a, 10, 64)
	j, errJ := strconv.ParseInt(b, 10, 64)
	if errI == nil && errJ == nil {
		return i == j
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && x == y
}
