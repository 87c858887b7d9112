package topicconfig

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kind is a type with its range. accepts gets a trimmed value.
type kind struct {
	want    string
	accepts func(value string) bool
	list    bool
}

// trim drops what Java's String.trim drops.
func trim(value string) string {
	return strings.TrimFunc(value, func(r rune) bool { return r <= ' ' })
}

func items(value string) []string {
	if value = trim(value); value == "" {
		return nil
	}
	parts := strings.Split(value, ",")
	for i := range parts {
		parts[i] = trim(parts[i])
	}
	return parts
}

func isTrue(value string) bool { return strings.EqualFold(trim(value), "true") }

func integer(low, high int64) kind {
	return kind{want: fmt.Sprintf("a whole number from %d to %d", low, high), accepts: func(value string) bool {
		n, err := strconv.ParseInt(value, 10, 64)
		return err == nil && low <= n && n <= high
	}}
}

func long(low int64) kind { return integer(low, math.MaxInt64) }

func oneOf(words ...string) kind {
	return kind{want: "one of " + strings.Join(words, ", "), accepts: func(value string) bool { return slices.Contains(words, value) }}
}

func listOf(item kind) kind {
	return kind{want: "a list whose items are each " + item.want, list: true, accepts: func(value string) bool {
		return !slices.ContainsFunc(items(value), func(s string) bool { return !item.accepts(s) })
	}}
}

var (
	javaDouble     = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[fFdD]?$`)
	throttledPairs = listOf(kind{accepts: regexp.MustCompile(`^(\d+:\d+)?$`).MatchString})

	boolean = kind{want: "true or false", accepts: func(value string) bool {
		return strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
	}}
	ratio = kind{want: "a number from 0 to 1", accepts: func(value string) bool {
		n, err := strconv.ParseFloat(strings.TrimRight(value, "fFdD"), 64)
		return javaDouble.MatchString(value) && err == nil && 0 <= n && n <= 1
	}}
	gzipLevel = kind{want: "-1, or a whole number from 1 to 9", accepts: func(value string) bool {
		return integer(-1, -1).accepts(value) || integer(1, 9).accepts(value)
	}}
	throttledReplicas = kind{want: "* or a list of PARTITION:BROKER pairs", list: true, accepts: func(value string) bool {
		return throttledPairs.accepts(value) || strings.Join(items(value), "") == "*"
	}}
	formatVersion = kind{want: "a Kafka release such as 2.8 or 3.0-IV1", accepts: isRelease}
)

// lastStep gives the highest IV number of each release, or -1 if it has none.
var lastStep = map[string]int64{
	"0.8.0": -1, "0.8.1": -1, "0.8.2": -1, "0.9.0": -1,
	"0.10.0": 1, "0.10.1": 2, "0.10.2": 0, "0.11.0": 2,
	"1.0": 0, "1.1": 0, "2.0": 1, "2.1": 2, "2.2": 1, "2.3": 1, "2.4": 1,
	"2.5": 0, "2.6": 0, "2.7": 2, "2.8": 1, "3.0": 1, "3.1": 0, "3.2": 0,
	"3.3": 3, "3.4": 0, "3.5": 2, "3.6": 2, "3.7": 4, "3.8": 0, "3.9": 0,
}

// isRelease ignores what follows the release's own segments, as Kafka does.
func isRelease(value string) bool {
	segments, keep := strings.Split(value, "."), 2
	if segments[0] == "0" {
		keep = 3
	}
	release, step, stepped := strings.Cut(strings.Join(segments[:min(keep, len(segments))], "."), "-IV")
	last, known := lastStep[release]
	return known && (!stepped || len(step) == 1 && integer(0, last).accepts(step))
}
