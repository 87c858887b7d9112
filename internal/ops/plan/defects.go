package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

var (
	markerDefect = blocker("transaction-defect",
		"The target is 4.3 or 4.4, which [can lose committed transactions](../how-to/runbook.md#choose-the-release).",
		"Choose --to 4.2 or earlier. Waive it only if the notes of your release list KAFKA-20734 as fixed.")
	retentionDefect = blocker("tiered-retention-defect",
		"A tiered topic has a limit on its size, and a release on the way can delete records within it (KAFKA-20732).",
		"Set retention.bytes=-1 on the topic, with local.retention.bytes to bound the disks, until the brokers run a release whose notes "+
			"list KAFKA-20732 as fixed, as 4.3.2 and 4.4 have it. Waive it only if every release on the way has that fix.")
)

// Defects finds the faults of Kafka's own releases that can lose records on the way to release to. image is nil if the
// cluster was not read. brokers add their static settings and, where it is known, their release.
func Defects(to release.Release, image *metadata.Image, brokers ...BrokerSettings) (findings []problem.Problem) {
	if to.Has(release.MarkerDefect) {
		findings = append(findings, markerDefect.At("--to", "Brokers of Kafka "+to.String()+
			" can lose a committed transaction, or show an aborted one, if it ends while one of its partitions has no leader."))
	}
	releases := []release.Release{to}
	for _, b := range brokers {
		releases = append(releases, b.Release)
	}
	faulty := func(r release.Release) bool { return r.Has(release.RetentionDefect) }
	if i := slices.IndexFunc(releases, faulty); i >= 0 && image != nil {
		findings = append(findings, retentionDefects(releases[i], image, brokers)...)
	}
	return findings
}

func retentionDefects(faulty release.Release, image *metadata.Image, brokers []BrokerSettings) (findings []problem.Problem) {
	inherited := inheritedSizeLimit(image, brokers)
	for _, topic := range tieredTopics(image) {
		limit := inherited
		if own, set := topicSettings(image, topic)["retention.bytes"]; set {
			limit = sizeLimit(own, "its own retention.bytes")
		}
		if limit != "" {
			findings = append(findings, retentionDefect.At(znode.TopicPath(topic), fmt.Sprintf("The topic is tiered, and limited by %s. "+
				"On Kafka %s a new leader can count its local log twice, and delete records that are within the limit. Every restart makes new leaders.", limit, faulty)))
		}
	}
	return findings
}

// sizeLimit returns what, if value limits a log's size.
func sizeLimit(value, what string) string {
	if n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err == nil && n < 0 {
		return ""
	}
	return what
}

// inheritedSizeLimit names a limit that some broker applies to the topics that have none of their own, or nothing.
func inheritedSizeLimit(image *metadata.Image, brokers []BrokerSettings) (limit string) {
	const key = "log.retention.bytes"
	set := map[string]bool{} // by broker id; "" is the cluster's default
	for resource := range image.ConfigResources() {
		if value, ok := image.Config(resource)[key]; ok && resource.Type == metadata.ConfigBroker {
			set[resource.Name] = true
			if limit = sizeLimit(value, key+" in "+znode.ConfigPath(resource)); limit != "" {
				return limit
			}
		}
	}
	for _, b := range brokers {
		if limit == "" && !set[""] && !set[strconv.Itoa(int(b.ID))] && b.Has(key) {
			limit = sizeLimit(b.String(key, ""), key+" in "+b.Where(key))
		}
	}
	return limit
}

func (a *assessment) checkDefects() {
	brokers := a.Brokers
	if len(a.versions.binaries) == 0 { // they may well run the last release with ZooKeeper
		brokers = append(slices.Clone(brokers), BrokerSettings{ID: -1, Release: release.Kafka39})
	}
	a.findings = append(a.findings, Defects(a.To, a.View.Image, brokers...)...)
	if tiered := tieredTopics(a.View.Image); len(tiered) > 0 && len(a.Brokers) == 0 {
		a.skip("Whether log.retention.bytes in the brokers' files limits a tiered topic (%s), which can lose records: give %s.", some(tiered), a.Terms.Or().Servers)
	}
}
