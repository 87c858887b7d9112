package stepconfig

import (
	"errors"
	"fmt"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// Cutover takes the file of a ZooKeeper-mode broker, on Kafka 2 or 3, straight to
// KRaft mode on release b.To. [ZooKeeper] undoes it.
func Cutover(b Broker) (*Result, error) { return b.withDynamic(cutoverFile, markCutover) }

func cutoverFile(b Broker, r *Result) error {
	p, edit := r.File.Settings(), r.File.Marked(markCutover)
	if err := checkCutover(p, b.To); err != nil {
		return err
	}
	if !inKRaftMode(p) {
		protocol, _ := release.Parse(p.String(config.ProtocolVersion, ""))
		if protocol < release.Kafka30 {
			if err := b.leaveKafka2(r, edit, protocol); err != nil {
				return err
			}
		}
		b.keepProducerMemory(r, edit, protocol)
		noteMessageFormat(r, p)
	}
	if err := b.enterKRaft(r, edit); err != nil {
		return err
	}
	r.notef("Start the broker on this file only after migrator cutover has prepared its log directories: otherwise it sets its logs aside and starts empty.")
	return nil
}

// cutOver reports whether [Cutover] put a file in KRaft mode.
func cutOver(file *props.Document) bool {
	before := file.Clone()
	return before.Marked(markCutover).Undo() == nil && !inKRaftMode(before.Settings())
}

// checkCutover refuses what the route cannot do, or would leave behind.
func checkCutover(p *props.Props, to release.Release) error {
	var problems []error
	if to < release.Kafka40 {
		problems = append(problems, fmt.Errorf("a cutover ends on Kafka 4, not on %s: choose a later --to", to))
	}
	problems = append(problems, config.CheckACLStore(p))
	if !inKRaftMode(p) && config.Flagged(p) {
		problems = append(problems, p.Errorf(config.MigrationFlag,
			"the broker is on the live route: go on with config kraft, or leave that route with config zookeeper first"))
	}
	return errors.Join(problems...)
}

// noteMessageFormat warns of a format older than v2, which no broker writes from protocol 3.0 on.
func noteMessageFormat(r *Result, p *props.Props) {
	if format, err := release.Parse(p.String(config.MessageFormat, "")); err == nil && format < release.Kafka011 {
		r.notef("%s=%s no longer applies: new records are written in format v2, and old ones stay readable. Kafka 4 serves no client older than 2.1.",
			config.MessageFormat, p.String(config.MessageFormat, ""))
	}
}
