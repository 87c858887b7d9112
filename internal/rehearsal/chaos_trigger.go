package rehearsal

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/phases"
)

// trigger decides when a fault is due. A node logs each step before the step's first message, and every message
// passes the trigger, which first reads the logs. So a fault lands in its step however short that is.
type trigger struct {
	logs []*logTail
	aims []aim // those still to come, in the order of their steps

	// at is the furthest step that has begun, and actor is who began it.
	at    Point
	actor party
	// writing is set once the step's multi has left, and written once its work is lasting.
	writing *sentMulti
	written bool
}

type sentMulti struct {
	link link
	xid  uint32
}

// logTail reads the lines that a process adds to its log.
type logTail struct {
	writer party
	file   *os.File
	unread bytes.Buffer
}

func openTail(writer party, path string) (*logTail, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil {
		file.Close()
		return nil, err
	}
	return &logTail{writer: writer, file: file}, nil
}

func (t *logTail) lines() []string {
	_, _ = t.unread.ReadFrom(t.file) // what cannot be read shows as a fault that never came
	whole := t.unread.Next(bytes.LastIndexByte(t.unread.Bytes(), '\n') + 1)
	return slices.Collect(strings.Lines(string(whole)))
}

func (t *trigger) close() {
	for _, log := range t.logs {
		log.file.Close()
	}
}

var stepLine = regexp.MustCompile(`a step begins step=(\S+) transition=(\S+)`)

// stepOf returns the step that a line of a node or of the decommission begins.
func stepOf(writer party, line string) (Point, bool) {
	if writer.isNode() {
		m := stepLine.FindStringSubmatch(line)
		if m == nil {
			return Point{}, false
		}
		return Point{phases.Transition(m[2]), m[1]}, true
	}
	switch {
	case strings.HasPrefix(line, "  1. "+atArchive.Step):
		return atArchive, true
	case strings.HasPrefix(line, "saved "), strings.Contains(line, " exists, and is used"):
		return atRemove, true
	case strings.HasPrefix(line, "removed "):
		return atRetire, true
	}
	return Point{}, false
}

func (p Point) after(q Point) bool { return slices.Index(pointOrder, p) > slices.Index(pointOrder, q) }

// read catches up with the logs. A new leader repeats steps, which moves nothing.
func (t *trigger) read() {
	for _, log := range t.logs {
		for _, line := range log.lines() {
			point, begins := stepOf(log.writer, line)
			switch {
			case begins && point.after(t.at):
				t.at, t.actor, t.writing, t.written = point, log.writer, nil, false
			case t.at == atExport && log.writer == t.actor && strings.Contains(line, "exported the log"):
				t.written = true
			}
		}
	}
}

// see takes in data that is about to cross a link.
func (t *trigger) see(l link, data []byte, reply bool) {
	t.read()
	switch {
	case l.to != theZooKeeper || l.from.isBroker() || t.at == atExport:
	case !reply && t.writing == nil:
		if xid, found := multiID(data); found {
			t.writing = &sentMulti{l, xid}
		}
	case reply && t.writing != nil && t.writing.link == l && answers(data, t.writing.xid):
		t.written = true
	}
}

// due takes the next aim if its moment has come, or has passed unseen.
func (t *trigger) due() (aim, bool) {
	if len(t.aims) == 0 {
		return aim{}, false
	}
	next := t.aims[0]
	if t.at.after(next.Point) || t.at == next.Point && (t.written || !next.late) {
		t.aims = t.aims[1:]
		return next, true
	}
	return aim{}, false
}

func (t *trigger) awaits(p Point) bool {
	return slices.ContainsFunc(t.aims, func(a aim) bool { return a.Point == p })
}
