package preflight

import (
	"kraftbridge/internal/serverconfig"
	"kraftbridge/metadata"
)

var markerDefect = blocker("transaction-defect",
	"Choose --to 4.2 or earlier. Waive it only if the notes of your release list KAFKA-20734 as fixed.")

// Defects finds the faults of release to itself that can lose records. image is nil if the cluster was not read.
func Defects(to serverconfig.Release, _ *metadata.Image) (findings []Finding) {
	// The coordinator takes a partition without a leader for deleted, and never sends it the transaction's marker.
	if to >= serverconfig.Kafka43 {
		findings = append(findings, markerDefect.finding("--to", "Brokers of Kafka "+to.String()+
			" can lose a committed transaction, or show an aborted one, if it ends while one of its partitions has no leader."))
	}
	return findings
}

func (a *assessment) checkDefects() { a.findings = append(a.findings, Defects(a.To, a.View.Image)...) }
