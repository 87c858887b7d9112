package node

import (
	"fmt"
	"path/filepath"
	"time"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/zk/archive"
	"kraftbridge/zktree"
)

func (w *workers) runTask(task core.Task) core.TaskDone {
	session, err := w.zooKeeper.session(w.ctx)
	if err != nil {
		return core.TaskDone{Err: err}
	}
	return w.owner.Run(w.ctx, session, task)
}

func (w *workers) dump(tree zktree.Reader) (string, error) {
	path := filepath.Join(w.cfg.Dir, "kraftbridge-takeover-"+time.Now().UTC().Format("20060102T150405.000Z")+".dump")
	info, err := archive.Save(w.ctx, tree, path, false)
	if err != nil {
		return "", err
	}
	if len(info.Unreadable) > 0 {
		return "", fmt.Errorf("%s may not be read; give the nodes the brokers' ZooKeeper identity", info.Unreadable[0])
	}
	w.log.Info().Str("file", path).Int("znodes", info.Znodes).Msg("saved ZooKeeper")
	return path, nil
}
