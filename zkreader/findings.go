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
const (
	CodeMalformed        = "malformed-znode"
	CodeUnreadable       = "unreadable-znode"
	CodeUndecryptable    = "undecryptable-password"
	CodeTooLong          = "value-too-long"
	CodeMisnamed         = "misnamed-entity"
	CodeDuplicateTopicID = "duplicate-topic-id"
	CodeMissingTopicID   = "missing-topic-id"
	CodeMissingState     = "missing-partition-state"
	CodeOrphanedConfig   = "orphaned-config"
	CodePendingDeletion  = "pending-deletion"
	CodePendingRequest   = "pending-admin-request"
	CodeUnknownKey       = "unknown-key"
	CodeUnknownZnode     = "unknown-znode"
	CodeRedacted         = "redacted-secret"
)

var catalog = map[string]struct {
	severity problem.Severity
	remedy   string
}{
	CodeMalformed:        {problem.Blocker, "Repair the znode with zookeeper-shell, or delete it if nothing needs it."},
	CodeUnreadable:       {problem.Blocker, "Connect to ZooKeeper with the brokers' identity."},
	CodeUndecryptable:    {problem.Blocker, "Give the password.encoder.secret of that broker, or set the config again with kafka-configs."},
	CodeTooLong:          {problem.Blocker, "Shorten or remove it. A list of throttled replicas can be replaced by *."},
	CodeMisnamed:         {problem.Blocker, "Set its quotas and credentials again with kafka-configs, then delete this znode."},
	CodeDuplicateTopicID: {problem.Blocker, "Compare both ids with partition.metadata in the brokers' log directories, and correct the wrong znode."},
	CodeMissingTopicID:   {problem.Warning, "Run the brokers with inter.broker.protocol.version 2.8 or later, and their controller assigns one. Do not take over before it has."},
	CodeMissingState:     {problem.Warning, "If it lasts, start one of the partition's replicas."},
	CodeOrphanedConfig:   {problem.Warning, "If it lasts, delete the znode or leave it behind."},
	CodePendingDeletion:  {problem.Warning, "Wait for the deletion, or remove the marker to keep the topic. A takeover completes the deletion."},
	CodePendingRequest:   {problem.Warning, "Wait for the controller to carry it out. A takeover drops what has not begun."},
	CodeUnknownKey:       {problem.Warning, "Check that nothing depends on it."},
	CodeUnknownZnode:     {problem.Warning, "Check that nothing depends on it."},
	CodeRedacted:         {problem.Info, "Read ZooKeeper itself, or a dump that is not redacted, to convert it."},
}

// Codes lists the code of every finding that this package can raise, in order.
func Codes() []string { return slices.Sorted(maps.Keys(catalog)) }

// maxString is the longest string that a record can hold, in bytes.
const maxString = 32767

// notes gathers the findings of one resource.
type notes []problem.Problem

func (n *notes) add(code, path, format string, args ...any) {
	*n = append(*n, problem.Problem{
		Code: code, Severity: catalog[code].severity, Path: path, Message: fmt.Sprintf(format, args...), Remedy: catalog[code].remedy,
	})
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
