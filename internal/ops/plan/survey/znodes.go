package survey

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/zk/census"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// tap notes what the View leaves out of the znodes that pass through it, which
// saves a second read of the tree.
type tap struct {
	zktree.Reader
	mu     sync.Mutex
	znodes *plan.Znodes
}

func newTap(tree zktree.Reader, znodes *plan.Znodes) *tap {
	znodes.Large, znodes.StateEpochs = map[string]int{}, map[int32]string{}
	return &tap{Reader: tree, znodes: znodes}
}

func (t *tap) Get(ctx context.Context, paths ...string) ([]zktree.Node, error) {
	nodes, err := t.Reader.Get(ctx, paths...)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, node := range nodes {
		if len(node.Data) > t.znodes.LargeAbove() {
			t.znodes.Large[node.Path] = len(node.Data)
		}
		if epoch, ok := controllerEpoch(node); ok {
			if first, seen := t.znodes.StateEpochs[epoch]; !seen || node.Path < first {
				t.znodes.StateEpochs[epoch] = node.Path
			}
		}
	}
	return nodes, err
}

// controllerEpoch picks one number out of a state znode, for much less than decoding it costs.
func controllerEpoch(node zktree.Node) (int32, bool) {
	if !strings.HasSuffix(node.Path, "/state") {
		return 0, false
	}
	_, rest, _ := bytes.Cut(node.Data, []byte(`"controller_epoch"`))
	rest = bytes.TrimLeft(rest, ": ")
	digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	epoch, err := strconv.ParseInt(string(digits), 10, 32)
	return int32(epoch), err == nil
}

// readZnodes reads the few znodes that a plan needs and the conversion does not.
func readZnodes(ctx context.Context, tree zktree.Reader, z *plan.Znodes) error {
	top, err := tree.List(ctx, "/")
	if err != nil {
		return err
	}
	nodes, err := tree.Get(ctx, "/feature", "/brokers/seqid")
	if err != nil {
		return err
	}
	acls, err := tree.ACLs(ctx, znode.TopicsPath)
	if err != nil {
		return err
	}
	z.Top, z.FeatureVersion, z.GeneratedIDs = top[0].Names, featureVersion(nodes[0]), nodes[1].Version
	const write = 2 // ZooKeeper's permission bit
	z.Secured = len(acls[0]) > 0 && !slices.ContainsFunc(acls[0], func(acl zktree.ACL) bool { return acl.Scheme == "world" && acl.Perms&write != 0 })
	z.OldConsumers, err = census.OldConsumers(ctx, tree)
	return err
}

func featureVersion(node zktree.Node) int {
	var feature struct{ Version, Status int }
	switch {
	case errors.Is(node.Err, zktree.ErrNoNode), node.Err == nil && len(node.Data) == 0:
		return 0
	case json.Unmarshal(node.Data, &feature) != nil:
		return -1
	case feature.Status == 0:
		return 0
	}
	return feature.Version
}
