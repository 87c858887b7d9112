package apache

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/roll/lease"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/zktree"
)

// grant is the data of [znode.LeasePath]. A holder trusts it for half its term, so clocks may differ by the rest.
type grant struct {
	Holder string    `json:"holder"`
	Who    string    `json:"who"`
	Until  time.Time `json:"until"`
}

// Lease is kept in ZooKeeper, since Apache's controllers grant none. It has a session of its own until it is released.
func (c *Controller) Lease(string) lease.Ask {
	var mu sync.Mutex
	var conn *zkclient.Conn
	zooKeeper := c.ZooKeeper
	return func(ctx context.Context, request api.LeaseRequest) (_ []api.Lease, err error) {
		mu.Lock()
		defer mu.Unlock()
		if conn == nil {
			if conn, err = zkclient.Connect(context.WithoutCancel(ctx), zooKeeper.Connect, zooKeeper.Keys, zooKeeper.Log); err != nil {
				return nil, err
			}
		}
		if request.Release {
			defer func() { conn.Close(); conn = nil }()
		}
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		answer, err := askLease(ctx, conn, request, time.Now())
		if err != nil {
			return nil, err
		}
		return []api.Lease{answer}, nil
	}
}

func askLease(ctx context.Context, tree zktree.Session, request api.LeaseRequest, now time.Time) (api.Lease, error) {
	nodes, err := tree.Get(ctx, znode.LeasePath)
	if err != nil {
		return api.Lease{}, err
	}
	var held grant
	_ = json.Unmarshal(nodes[0].Data, &held) // one that cannot be read has lapsed
	if held.Holder != request.Holder && now.Before(held.Until) {
		return api.Lease{Voters: 1, Who: held.Who, RemainingMs: held.Until.Sub(now).Milliseconds()}, nil
	}
	data, _ := json.Marshal(grant{request.Holder, request.Who, now.Add(api.LeaseTerm)}) // it is plain data
	op := zktree.Op{Kind: zktree.OpSet, Path: znode.LeasePath, Data: data, Version: nodes[0].Version}
	switch absent := errors.Is(nodes[0].Err, zktree.ErrNoNode); {
	case request.Release && absent:
	case request.Release:
		op.Kind = zktree.OpDelete
		err = tree.Multi(ctx, op)
	case absent:
		err = dualwrite.Create(ctx, tree, znode.LeasePath, data)
	default:
		err = tree.Multi(ctx, op)
	}
	return api.Lease{Voters: 1, Granted: !request.Release}, err
}
