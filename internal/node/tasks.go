package node

import (
	"fmt"
	"path/filepath"
	"time"

	"kraftbridge/dualwrite"
	"kraftbridge/internal/archive"
	"kraftbridge/internal/core"
	"kraftbridge/zktree"
)

func (w *workers) runTask(task core.Task) core.TaskDone {
	var done core.TaskDone
	session, err := w.zooKeeper.session(w.ctx)
	if err != nil {
		return core.TaskDone{Err: err}
	}
	switch task.Kind {
	case core.TaskDump:
		done.Path, done.Err = w.dump(session)
		return done
	case core.TaskTakeover:
		w.writer, done.Err = dualwrite.Takeover(w.ctx, session, task.Owner, w.writeOptions())
	case core.TaskResume:
		w.writer, done.Err = dualwrite.Resume(w.ctx, session, task.Owner, task.ControllerEpoch, w.writeOptions())
	case core.TaskWrite:
		var report dualwrite.Report
		report, done.Err = w.writer.Write(w.ctx, task.Change)
		done.Overwritten = report.Overwritten
	case core.TaskTidy:
		done.Err = w.writer.Tidy(w.ctx, task.Image)
	case core.TaskPurge:
		done.Err = w.writer.PurgeNotifications(w.ctx)
	case core.TaskMark:
		done.Err = w.writer.MarkHandover(w.ctx)
	case core.TaskRelease:
		done.Err = w.writer.Release(w.ctx)
	}
	if done.Err == nil {
		done.ControllerEpoch, done.Offset, done.ProducerIDLimit = w.writer.ControllerEpoch(), w.writer.Offset(), w.writer.ProducerIDLimit()
	}
	return done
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
