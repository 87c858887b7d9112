package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

const (
	journalVersion  = 1
	maxJournalBytes = 256 << 20
)

// Entry is one line of the journal: something that was done, and what was found by it.
type Entry struct {
	Version   int          `json:"version"`
	Time      time.Time    `json:"time"`
	Who       string       `json:"who"`
	ClusterID string       `json:"cluster_id"`
	Phase     phases.Phase `json:"phase,omitempty"`
	Step      route.Step   `json:"step,omitempty"`
	Text      string       `json:"text,omitempty"`

	Checks []phases.Check  `json:"checks,omitempty"`
	Diff   *compare.Report `json:"diff,omitempty"`
	Levels Levels          `json:"levels,omitempty"`
}

// journal is the record of every run in one state directory. No decision reads it.
type journal struct {
	file    *os.File
	entries []Entry
	// damaged counts the lines that could not be read, such as one that a power cut tore.
	damaged int
}

func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file}
	if err := j.load(file); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

// peekJournal reads a journal, if there is one, for a dry run.
func peekJournal(path string) (*journal, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &journal{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	j := &journal{}
	if err := j.load(file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

func (j *journal) load(from io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(from, maxJournalBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxJournalBytes {
		return fmt.Errorf("it is above %d bytes; move it away, which only shortens the report", maxJournalBytes)
	}
	if j.entries, j.damaged, err = parseJournal(data); err != nil {
		return err
	}
	if j.file != nil && len(data) > 0 && data[len(data)-1] != '\n' {
		_, err = j.file.WriteString("\n")
	}
	return err
}

func parseJournal(data []byte) (entries []Entry, damaged int, err error) {
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		var entry Entry
		switch err := json.Unmarshal(line, &entry); {
		case len(bytes.TrimSpace(line)) == 0:
		case entry.Version > journalVersion:
			return nil, 0, fmt.Errorf("it has version %d and this program reads version %d; use the migrator that wrote it", entry.Version, journalVersion)
		case err != nil || entry.Version != journalVersion:
			damaged++
		default:
			entries = append(entries, entry)
		}
	}
	return entries, damaged, nil
}

func (j *journal) add(entry Entry) error {
	entry.Version = journalVersion
	j.entries = append(j.entries, entry)
	if j.file == nil {
		return nil // a dry run
	}
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	_, err = j.file.Write(append(line, '\n'))
	return errors.Join(err, j.file.Sync())
}

// otherCluster returns the id of another cluster that the journal speaks of, if any.
func (j *journal) otherCluster(id string) string {
	for _, entry := range j.entries {
		if entry.ClusterID != id {
			return entry.ClusterID
		}
	}
	return ""
}

// rollback returns the entry for a rollback that the journal lacks. The quorum knows when it ended its last one. A
// forced one shows only in the phase, since its quorum is gone.
func (j *journal) rollback(phase phases.Phase, rolledBackAt time.Time) (_ Entry, missing bool) {
	entry := Entry{Time: rolledBackAt, Who: "outside `migrator run`", Phase: phases.Mirror, Step: route.Rollback, Text: "the cluster went back to ZooKeeper's controller"}
	known := func(e Entry) bool { return e.Step == route.Rollback && e.Time.Equal(rolledBackAt) }
	if !rolledBackAt.IsZero() && !slices.ContainsFunc(j.entries, known) {
		return entry, true
	}
	entry.Time, entry.Text = now(), entry.Text+" at some time before this, without its quorum"
	early := phase == phases.Starting || phase == phases.Mirror
	return entry, early && len(j.entries) > 0 && j.entries[len(j.entries)-1].Phase == phases.DualWrite
}
