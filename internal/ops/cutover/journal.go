package cutover

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/logdirs"
)

const (
	// journalFile lies in each directory that was prepared. Kafka passes over files there.
	journalFile = "kraftbridge-cutover.json"
	// writers is how many files are written at once, so that their syncs overlap.
	writers = 16
)

// journal lists the changes to one directory. It is on disk before the first of them.
type journal struct {
	header
	// Build is the epoch of the build that was applied last.
	Build    int32 `json:"build"`
	Recovery bool  `json:"recovery,omitempty"`
	// MetadataDir is where a KRaft start would show, whichever file undo is given.
	MetadataDir string `json:"metadataDir"`
	Moves       []move `json:"moves,omitempty"`
	Edits       []edit `json:"edits,omitempty"`
}

// move renames an entry of a directory.
type move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (m move) local() bool { return filepath.IsLocal(m.From) && filepath.IsLocal(m.To) }

// pending is false once the move is made, even if another has since filled From.
func (m move) pending(dir string) bool {
	return exists(filepath.Join(dir, m.From)) && !exists(filepath.Join(dir, m.To))
}

// edit writes a small file.
type edit struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Previous is nil if there was no file.
	Previous []byte `json:"previous"`
}

func loadJournal(dir string) (*journal, error) {
	path := filepath.Join(dir, journalFile)
	j, err := load[journal](path)
	if j != nil && (slices.ContainsFunc(j.Moves, func(m move) bool { return !m.local() }) ||
		slices.ContainsFunc(j.Edits, func(e edit) bool { return !filepath.IsLocal(e.Path) })) {
		return nil, fmt.Errorf("%s names a file outside its directory, so migrator cutover did not write it: move it away", path)
	}
	return j, err
}

// add keeps the first entry for a file, which knows what was there before any run.
func (j *journal) add(moves []move, edits []edit) {
	known := map[string]int{}
	for i, e := range j.Edits {
		known[e.Path] = i
	}
	for _, e := range edits {
		if i, again := known[e.Path]; again {
			j.Edits[i].Content = e.Content
		} else {
			j.Edits = append(j.Edits, e)
		}
	}
	j.Moves = append(j.Moves, moves...)
}

// kraftStarted reports whether dir has a metadata log other than one that prepare has yet to move away.
func (j *journal) kraftStarted(dir string) bool {
	return exists(filepath.Join(dir, logdirs.MetadataLog)) &&
		!slices.ContainsFunc(j.Moves, func(m move) bool { return m.From == logdirs.MetadataLog && m.pending(dir) })
}

func newEdit(dir, path string, content []byte) (edit, error) {
	previous, err := statefile.Read(filepath.Join(dir, path), maxFileBytes)
	return edit{Path: path, Content: string(content), Previous: previous}, absentIsFine(err)
}

func each(edits []edit, do func(edit) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, e := range edits {
		group.Go(func() error { return do(e) })
	}
	return group.Wait()
}

func (d disk) apply(dir string, edits []edit) error {
	return each(edits, func(e edit) error { return d.write(filepath.Join(dir, e.Path), []byte(e.Content), kafkaMode) })
}

// revert leaves alone a file that someone else has written since.
func (d disk) revert(dir string, edits []edit) error {
	return each(edits, func(e edit) error {
		path := filepath.Join(dir, e.Path)
		switch now, err := os.ReadFile(path); {
		case absentIsFine(err) != nil:
			return err
		case string(now) != e.Content:
			return d.do(func() error { return absentIsFine(os.Remove(path + temporarySuffix)) })
		case e.Previous == nil:
			return d.remove(path)
		}
		return d.write(path, e.Previous, kafkaMode)
	})
}

func (d disk) move(dir string, moves []move) error {
	for _, m := range moves {
		if !m.pending(dir) {
			continue
		}
		if err := d.rename(filepath.Join(dir, m.From), filepath.Join(dir, m.To)); err != nil {
			return err
		}
	}
	return nil
}
