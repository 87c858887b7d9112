// Package release knows Kafka's releases: what each supports, drops, defaults to and gets wrong.
//
// To add a release, give it a row in table.go and run go generate. The tests then name each difference that the row
// or defaults.go has yet to account for.
package release

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/metadata"
)

// Release is a Kafka release without its patch number: 100*major + minor, so
// that releases compare as numbers. Zero is unknown.
type Release int

// Releases at which something changes for a migration.
const (
	Kafka011 Release = 11  // message format v2
	Kafka20  Release = 200 // the oldest with a route
	Kafka27  Release = 207 // /feature is enabled
	Kafka28  Release = 208 // topic ids
	Kafka30  Release = 300
	Kafka33  Release = 303 // /feature has version 2
	Kafka36  Release = 306 // the oldest that migrates
	Kafka37  Release = 307 // several log directories
	Kafka39  Release = 309 // the last with ZooKeeper
	Kafka40  Release = 400
	Kafka41  Release = 401
	Kafka42  Release = 402
	Kafka43  Release = 403
	Kafka44  Release = 404
)

// DefaultTarget is the release that a migration ends on unless told otherwise.
const DefaultTarget = Kafka42

// Targets says in words which releases a migration can end on.
var Targets = "3.9, or 4.0 to " + Latest.String()

var releasePattern = regexp.MustCompile(`(?i)^v?(\d{1,2})\.(\d{1,2})(\.\d+){0,2}(-IV\d+)?$`)

// Parse reads "3.9", "3.9.2" or a protocol version such as "3.7-IV4". A migration needs all of protocol 3.6,
// so 3.6-IV0 and 3.6-IV1 count as 3.5: every step then takes them for the old versions that they are.
func Parse(text string) (Release, error) {
	parts := releasePattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, fmt.Errorf("%.40q is not a Kafka release: want one such as 3.9", text)
	}
	major, _ := strconv.Atoi(parts[1])
	minor, _ := strconv.Atoi(parts[2])
	r := Release(100*major + minor)
	if level, err := metadata.ParseLevel(strings.TrimSpace(text)); r == Kafka36 && err == nil && level < metadata.LevelTokens {
		r--
	}
	return r, nil
}

// ParseTarget reads the release that a migration is to end on. None before 3.9 will do: KRaft brokers of 3.6, 3.7.0,
// 3.7.1 and 3.8.0 forget log.retention.hours (KAFKA-17584).
func ParseTarget(text string) (Release, error) {
	r, err := ParseName(text)
	if err != nil || r < Kafka39 || !slices.ContainsFunc(table, func(row row) bool { return row.release == r }) {
		return 0, fmt.Errorf("%.40q is not a release that a migration can end on: want %s (Confluent Platform 7.9 or later)", text, Targets)
	}
	return r, nil
}

// ParseOrigin reads the release that ZooKeeper-mode brokers run.
func ParseOrigin(text string) (Release, error) {
	r, err := ParseName(text)
	if err != nil || r < Kafka20 || r > Kafka28 && r < Kafka30 || r > Kafka39 {
		return 0, fmt.Errorf("%.40q is not a release that a migration can start from: want 2.0 to 2.8, or 3.0 to 3.9 (Confluent Platform 5.0 to 7.9)", text)
	}
	return r, nil
}

func (r Release) String() string { return fmt.Sprintf("%d.%d", r/100, r%100) }

// Level is the highest metadata version that the release offers in ZooKeeper
// mode, or 0 below 3.0.
func (r Release) Level() metadata.Level {
	level, _ := metadata.ParseLevel(min(r, Kafka39).String())
	return level
}
