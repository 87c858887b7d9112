package cutover

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/logdirs"
)

// Undo takes back what Prepare wrote. It needs neither ZooKeeper nor Dir.
func (j *Job) Undo(ctx context.Context, nodes []Node) (*Result, error) {
	const next = "Once every broker and controller is undone, start the brokers on their old release and files. " +
		"If undo refuses on any host, prepare this server again before it starts in KRaft mode."
	return j.run(ctx, "undo", next, func(w *work) (err error) {
		// Controllers come first: without them no broker loads its logs.
		for _, n := range controllersOf(nodes) {
			err = errors.Join(err, j.undoController(w, n))
		}
		for _, n := range brokersOf(nodes) {
			err = errors.Join(err, j.undoBroker(w, n))
		}
		return err
	})
}

func (j *Job) undoController(w *work, n Node) error {
	dir := n.MetadataDir
	entry, used, err := examineController(w, n)
	switch {
	case err != nil:
		return err
	case entry == nil:
		j.nothingToUndo(w, dir)
		return nil
	case entry.Recovery:
		w.refuse(dir, "There is no way back to ZooKeeper.", "the cluster has already run in KRaft mode")
	case used:
		w.refuse(dir, "If no broker has run in KRaft mode, undo the brokers alone and empty this directory. Otherwise there is no way back to ZooKeeper.", "a controller has already run on it")
	}
	w.did("%s: the build's metadata to remove", dir)
	w.then(func() error { return j.disk.remove(filepath.Join(dir, logdirs.MetaFile)) })
	w.then(func() error {
		return j.disk.do(func() error { return os.RemoveAll(filepath.Join(dir, logdirs.MetadataLog)) })
	})
	w.then(func() error { return j.disk.remove(filepath.Join(dir, journalFile)) })
	return nil
}

func (j *Job) undoBroker(w *work, n Node) error {
	dirs := slices.Clone(n.LogDirs)
	visit := func(dir string) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	visit(n.MetadataDir)
	var undos []func()
	for i := 0; i < len(dirs); i++ {
		dir := dirs[i]
		if _, err := os.Stat(dir); err != nil && i < len(n.LogDirs) {
			return err
		}
		entry, err := loadJournal(dir)
		if err := errors.Join(err, refuseLocked(w, dir)); err != nil {
			return err
		}
		if entry == nil {
			j.nothingToUndo(w, dir)
			continue
		}
		if visit(entry.MetadataDir); entry.Recovery || entry.kraftStarted(dir) {
			w.refuse(dir, "There is no way back to ZooKeeper. If cutover verify fails, do as it says.", "the broker has already run in KRaft mode")
		}
		undos = append(undos, func() { j.undoDir(w, dir, entry) })
	}
	if len(undos) == 0 && startedUnprepared(dirs) {
		w.refuse(n.File, "Do not start it on ZooKeeper: it would serve the empty logs. Run cutover verify, and recover as it says.",
			"the broker has run in KRaft mode unprepared, and has set logs aside")
	}
	// Backward, so that a separate metadata directory is done while a journal still names it.
	for _, undo := range slices.Backward(undos) {
		undo()
	}
	return nil
}

// startedUnprepared reports whether a broker's directories have both a metadata log and a stray.
func startedUnprepared(dirs []string) bool {
	var names []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // a separate metadata directory need not exist
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return slices.Contains(names, logdirs.MetadataLog) && slices.ContainsFunc(names, isAside)
}

func (j *Job) undoDir(w *work, dir string, entry *journal) {
	var back []move
	for _, m := range slices.Backward(entry.Moves) {
		back = append(back, move{From: m.To, To: m.From})
	}
	back = slices.Compact(back)
	w.did("%s: %s to take back", dir, text.Counted(len(entry.Edits)+len(back), "change"))
	w.then(func() error { return j.disk.revert(dir, entry.Edits) })
	w.then(func() error { return j.disk.move(dir, back) })
	w.then(func() error { return j.disk.remove(filepath.Join(dir, journalFile)) })
}

// nothingToUndo clears what a prepare left that was killed while it wrote the journal.
func (j *Job) nothingToUndo(w *work, dir string) {
	w.did("%s: not prepared", dir)
	w.then(func() error { return j.disk.remove(filepath.Join(dir, journalFile)) })
}
