package core

import (
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
)

// foreignZnode is another program's write that no comparison of Images shows:
// a request to the ZooKeeper controller, or data that cannot be read. The
// controller writes neither, so it is never lag.
type foreignZnode struct {
	api.Difference
	// key is what a repair writes anew. It is nil for a request, which a repair removes.
	key metadata.Key
}

// foreignZnodeOf reports false for a finding that a repair cannot mend.
func foreignZnodeOf(finding problem.Problem) (f foreignZnode, ok bool) {
	f.Path = finding.Path
	switch finding.Code {
	case zkreader.CodePendingRequest:
		f.Resource, f.ZooKeeper = "request to the ZooKeeper controller", "one that will not be carried out"
		return f, true
	case zkreader.CodePendingDeletion:
		f.Resource, f.ZooKeeper = "request to delete a topic", "one that will not be carried out"
		return f, true
	case zkreader.CodeMalformed, zkreader.CodeTooLong:
		if f.key = znode.Classify(finding.Path).Key; finding.Path == znode.ProducerIDsPath {
			f.key = metadata.ProducerIDsKey{}
		}
		if znode.PathOf(f.key) != "" {
			f.Resource, f.ZooKeeper, f.Log = f.key.String(), "data that cannot be read", "the last value that was committed"
			return f, true
		}
	}
	return f, false
}

// foreignZnodes lists them once the log is the source of truth. Before that they are findings like any other.
func (c *Core) foreignZnodes() (found []foreignZnode) {
	view := c.leader.mirror.view
	if view == nil || c.phase() != phases.DualWrite {
		return nil
	}
	for _, finding := range view.Findings {
		if f, ok := foreignZnodeOf(finding); ok {
			found = append(found, f)
		}
	}
	return slices.Compact(found)
}

// noteForeignZnodes follows a comparison, whose view holds the removals that end a takeover or a repair.
func (c *Core) noteForeignZnodes() {
	v, found := &c.leader.verifier, c.foreignZnodes()
	for _, f := range found[:min(len(found), shownDifferences)] {
		if !slices.Contains(v.foreign, f) {
			c.cfg.Log.Warn().Str("path", f.Path).Str("resource", f.Resource).Msg("another program has written to ZooKeeper")
		}
	}
	v.foreign = found
}
