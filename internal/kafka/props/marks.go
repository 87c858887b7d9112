package props

import (
	"regexp"
	"slices"
	"strings"
)

// Marked edits a document so that the edits can be undone from the file alone.
// A removed line stays behind as a comment, and an added key is announced by one:
//
//	#kraftbridge STEP removed: broker.id=1
//	#kraftbridge STEP added: node.id
//	node.id=1
type Marked struct {
	document       *Document
	added, removed string // how the two kinds of comment begin
}

// Marked returns an editor whose marks name step. Steps nest: undo the last first.
func (d *Document) Marked(step string) Marked {
	return Marked{d, "#kraftbridge " + step + " added: ", "#kraftbridge " + step + " removed: "}
}

// Set gives a key a value, next to its old line if it had one.
func (m Marked) Set(key, value string) {
	d := m.document
	i := d.last(key)
	if i >= 0 && trim(d.lines[i].value) == value {
		return
	}
	if m.announcement(key) >= 0 {
		d.Set(key, value)
		return
	}
	m.Remove(key)
	at := i + 1
	if i < 0 {
		at = len(d.lines)
	}
	d.insert(at, line{raw: m.announce(key) + d.eol}, d.setting(key, value))
}

// Remove turns every line that sets a key into a comment.
func (m Marked) Remove(key string) {
	d := m.document
	if i := m.announcement(key); i >= 0 {
		d.lines = slices.Delete(d.lines, i, i+1)
		d.Remove(key)
		return
	}
	for i, l := range d.lines {
		if !l.setting || l.key != key {
			continue
		}
		if i == len(d.lines)-1 {
			d.terminate()
		}
		d.lines[i] = line{raw: m.removed + strings.Join(physicalLines(d.lines[i].raw), m.removed)}
	}
}

// Added reports whether this step gave the key its line.
func (m Marked) Added(key string) bool { return m.announcement(key) >= 0 }

func (m Marked) announce(key string) string {
	return trim(m.added + strings.TrimSuffix(Format(key, ""), "="))
}

// announcement finds the comment which says that this step added a key, or -1.
func (m Marked) announcement(key string) int {
	text := m.announce(key)
	return slices.IndexFunc(m.document.lines, func(l line) bool { return !l.setting && trim(l.raw) == text })
}

// Undo takes back the step's edits and keeps any others.
func (m Marked) Undo() error {
	d := m.document
	announced := map[string]bool{}
	for _, l := range d.lines {
		if text := trim(l.raw); !l.setting && strings.HasPrefix(text, trim(m.added)) {
			announced[text] = true
		}
	}
	var text strings.Builder
	for _, l := range d.lines {
		switch {
		case l.setting && announced[m.announce(l.key)], announced[trim(l.raw)]:
		case l.setting:
			text.WriteString(l.raw)
		default:
			for _, physical := range physicalLines(l.raw) {
				text.WriteString(m.restore(physical))
			}
		}
	}
	restored, err := parse(d.source, text.String(), latin1)
	if err != nil {
		return err
	}
	d.lines = restored.lines
	return nil
}

// restore uncomments a removed line, also after an editor has indented it or
// stripped its trailing blank.
func (m Marked) restore(physical string) string {
	rest, ok := strings.CutPrefix(strings.TrimLeft(physical, blanks), strings.TrimSuffix(m.removed, " "))
	if !ok {
		return physical
	}
	return strings.TrimPrefix(rest, " ")
}

var mark = regexp.MustCompile(`^[ \t\f]*#kraftbridge \S+ (added|removed):`)

// Unmark drops the comments of every [Marked] step, and counts them. The settings stay, and no step can be undone.
func (d *Document) Unmark() int {
	before := len(d.lines)
	d.lines = slices.DeleteFunc(d.lines, func(l line) bool { return !l.setting && mark.MatchString(l.raw) })
	return before - len(d.lines)
}
