package traffic

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"kraftbridge/testenv/each"
)

// Report is the audit's result. The traffic passed if there are no violations.
type Report struct {
	Load       Load        `json:"load"`
	Pauses     []Pause     `json:"pauses"` // the longest of each client
	Violations []Violation `json:"violations"`
}

// Load is how much the clients got done.
type Load struct {
	Acknowledged  int `json:"records_acknowledged"` // by acks=all, or by a committed transaction
	Unknown       int `json:"records_unknown"`      // had no clear answer, so may or may not be in the log
	Aborted       int `json:"records_aborted"`      // reached the log in a transaction that did not commit
	Transactions  int `json:"transactions_committed"`
	Consumed      int `json:"records_consumed"`
	OffsetCommits int `json:"offset_commits"`
	TopicsCreated int `json:"topics_created"`
	TopicsDeleted int `json:"topics_deleted"`
}

// Pause is how long a client waited for one operation, retries included: a record's acknowledgement, a whole
// transaction, a poll with its commit, or a topic's creation or deletion.
type Pause struct {
	Client   string        `json:"client"`
	Start    time.Time     `json:"start"`
	Duration time.Duration `json:"nanoseconds"`
}

// Kind is a way in which the audit can fail.
type Kind string

// The kinds of violation.
const (
	Lost            Kind = "lost"             // an acknowledged or consumed record is not at its offset
	Duplicated      Kind = "duplicated"       // a record is in the log twice
	Reordered       Kind = "reordered"        // a partition holds records in another order than they were sent
	Unexpected      Kind = "unexpected"       // a record that no client sent to that partition
	AbortedVisible  Kind = "aborted-visible"  // a read_committed consumer got an aborted record
	TornTransaction Kind = "torn-transaction" // only part of a transaction of unknown outcome is visible
	Skipped         Kind = "skipped"          // the consumer group never got an acknowledged record
	OffsetLost      Kind = "offset-lost"      // a committed offset is not what was committed
	TopicLost       Kind = "topic-lost"       // a created topic is gone, or its leader does not answer
	TopicRevived    Kind = "topic-revived"    // a deleted topic exists
	Stalled         Kind = "stalled"          // a client could not finish its work
	TooLight        Kind = "too-light"        // there was too little traffic to prove anything
)

// Violation counts the cases of one kind, and describes the first few.
type Violation struct {
	Kind     Kind     `json:"kind"`
	Count    int      `json:"count"`
	Examples []string `json:"examples"`
}

func (v Violation) String() string {
	return fmt.Sprintf("%d %s: %s", v.Count, v.Kind, strings.Join(v.Examples, "; "))
}

// Err is nil if the traffic passed, and otherwise lists the violations.
func (r Report) Err() error {
	return each.Try(r.Violations, func(v Violation) error { return errors.New(v.String()) })
}
