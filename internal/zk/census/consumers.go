package census

import (
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// Group is a consumer group that lives in ZooKeeper. No migration carries it over.
type Group struct {
	Name       string   `json:"name"`
	Topics     []string `json:"topics"`  // for which it has offsets
	Members    int      `json:"members"` // connected now
	Unreadable bool     `json:"unreadable,omitempty"`
}

// OldConsumers lists, by name, the groups that have offsets or members, or may
// have because they cannot be read. If their parent itself cannot be, the one
// Group has no name.
func OldConsumers(ctx context.Context, tree zktree.Reader) ([]Group, error) {
	top, err := tree.List(ctx, znode.ConsumersPath)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", znode.ConsumersPath, err)
	}
	if errors.Is(top[0].Err, zktree.ErrNoAuth) {
		return []Group{{Unreadable: true}}, nil
	}
	var paths []string
	for _, name := range top[0].Names {
		paths = append(paths, znode.ConsumersPath+"/"+name+"/offsets", znode.ConsumersPath+"/"+name+"/ids")
	}
	listings, err := tree.List(ctx, paths...)
	if err != nil {
		return nil, fmt.Errorf("list the groups in %s: %w", znode.ConsumersPath, err)
	}
	var groups []Group
	for i, name := range top[0].Names {
		offsets, members := listings[2*i], listings[2*i+1]
		unreadable := errors.Is(offsets.Err, zktree.ErrNoAuth) || errors.Is(members.Err, zktree.ErrNoAuth)
		if unreadable || len(offsets.Names)+len(members.Names) > 0 {
			groups = append(groups, Group{name, offsets.Names, len(members.Names), unreadable})
		}
	}
	return groups, nil
}
