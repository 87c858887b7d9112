package zkreader

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"kraftbridge/internal/base/problem"
	"kraftbridge/zktree"
)

// The codes of findings: things in ZooKeeper that the conversion could not take as they are. Nothing that Kafka passes
// through while it creates or deletes a topic is a blocker.
var (
	CodeMalformed = declare("malformed-znode", problem.Blocker,
		"The data is not what Kafka writes there. Brokers read most such znodes as empty and say nothing. Repairing an ACL znode changes who has access.",
		"Repair the znode with zookeeper-shell, or delete it if nothing needs it.")
	CodeUnreadable = declare("unreadable-znode", problem.Blocker,
		"The znode's ACL keeps `plan` out. On a secured tree that is true of users, broker settings and tokens.",
		"Connect to ZooKeeper with the brokers' identity.")
	CodeUndecryptable = declare("undecryptable-password", problem.Blocker,
		"No given `password.encoder.secret` opens a broker's dynamic password. With `--controller-config`, only that file's secrets are tried.",
		"Give the password.encoder.secret of that broker, or set the config again with kafka-configs.")
	CodeTooLong = declare("value-too-long", problem.Blocker, "A name or value is above the 32,767 bytes of a KRaft record.",
		"Shorten or remove it. A list of throttled replicas can be replaced by *.")
	CodeMisnamed = declare("misnamed-entity", problem.Blocker, "A user's or client's znode is not escaped as Kafka escapes it.",
		"Set its quotas and credentials again with kafka-configs, then delete this znode.")
	CodeDuplicateTopicID = declare("duplicate-topic-id", problem.Blocker, "Two topics have one id.",
		"Compare both ids with partition.metadata in the brokers' log directories, and correct the wrong znode.")
	CodeMissingTopicID = declare("missing-topic-id", problem.Warning,
		"The topic dates from a protocol version below 2.8. The roll that raises the version assigns ids, and so does a cutover.",
		"Run the brokers with inter.broker.protocol.version 2.8 or later, and their controller assigns one. Do not take over before it has.")
	CodeMissingState = declare("missing-partition-state", problem.Warning, "No replica of the partition has ever been up.",
		"If it lasts, start one of the partition's replicas.")
	CodeOrphanedConfig = declare("orphaned-config", problem.Warning, "Settings of a topic that does not exist. They are not carried over.",
		"If it lasts, delete the znode or leave it behind.")
	CodePendingDeletion = declare("pending-deletion", problem.Warning, "The topic is marked for deletion. The takeover completes that.",
		"Wait for the deletion, or remove the marker to keep the topic. A takeover completes the deletion.")
	CodePendingRequest = declare("pending-admin-request", problem.Warning,
		"A reassignment or election waits in `/admin`. The takeover drops what has not begun.",
		"Wait for the controller to carry it out. A takeover drops what has not begun.")
	CodeUnknownKey = declare("unknown-key", problem.Warning, "A znode has a key that Kafka does not define there. It is not carried over.",
		"Check that nothing depends on it.")
	CodeUnknownZnode = declare("unknown-znode", problem.Warning, "A znode among Kafka's is not one of them. It is not carried over.",
		"Check that nothing depends on it.")
	CodeRedacted = declare("redacted-secret", problem.Info, "The dump was made with `--redact`.",
		"Read ZooKeeper itself, or a dump that is not redacted, to convert it.")
)

var catalog = problem.Rules{}

func declare(code string, severity problem.Severity, cause, remedy string) string {
	return catalog.Declare(code, severity, cause, remedy).Code
}

// Rules returns the rule of every finding that this package can raise.
func Rules() problem.Rules { return maps.Clone(catalog) }

// maxString is the longest string that a record can hold, in bytes.
const maxString = 32767

// notes gathers the findings of one resource.
type notes []problem.Problem

func (n *notes) add(code, path, format string, args ...any) {
	*n = append(*n, catalog[code].At(path, fmt.Sprintf(format, args...)))
}

// readable reports whether the znode was read or is absent.
func (n *notes) readable(node zktree.Node) bool {
	switch {
	case absent(node):
		return true
	case node.Err != nil:
		n.add(CodeUnreadable, node.Path, "The znode cannot be read: %v.", node.Err)
		return false
	}
	return n.fits(node.Path, "Its name", node.Path)
}

// decoded reports whether err, from decoding the znode, is nil.
func (n *notes) decoded(node zktree.Node, err error) bool {
	if err != nil {
		n.add(CodeMalformed, node.Path, "The znode cannot be converted: %v.", err)
	}
	return err == nil
}

func (n *notes) fits(path, what string, texts ...string) bool {
	for _, text := range texts {
		if len(text) > maxString {
			n.add(CodeTooLong, path, "%.100s has %d bytes, and a KRaft record holds %d.", what, len(text), maxString)
			return false
		}
	}
	return true
}

func (n *notes) unknownKeys(path string, keys ...string) {
	for _, key := range keys {
		n.add(CodeUnknownKey, path, "The key %.100q is not one of Kafka's here, and is not carried over.", key)
	}
}

func (n *notes) stray(path string) {
	n.add(CodeUnknownZnode, path, "Kafka does not use this znode, and it is not carried over.")
}

func absent(node zktree.Node) bool { return errors.Is(node.Err, zktree.ErrNoNode) }

// findings holds each resource's notes under the path that is read to renew them.
type findings struct {
	byPath btree.Map[string, notes]
	// sorted is what the last View got; it is rebuilt only if stale.
	sorted []problem.Problem
	stale  bool
}

func (f *findings) set(path string, n notes) {
	if old, _ := f.byPath.Get(path); slices.Equal(old, n) {
		return
	}
	if f.stale = true; len(n) == 0 {
		f.byPath.Delete(path)
	} else {
		f.byPath.Set(path, n)
	}
}

func (f *findings) has(path string) bool {
	_, ok := f.byPath.Get(path)
	return ok
}

func (f *findings) list() []problem.Problem {
	if f.stale {
		f.sorted, f.stale = slices.Concat(f.byPath.Values()...), false
	}
	return f.sorted
}
