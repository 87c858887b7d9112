package props

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// New returns an empty document.
func New(source string) *Document { return &Document{source: source, eol: "\n"} }

// Clone returns a copy that can be edited apart.
func (d *Document) Clone() *Document {
	return &Document{source: d.source, eol: d.eol, lines: slices.Clone(d.lines)}
}

// Bytes returns the file. Lines that were not edited are as they were read.
func (d *Document) Bytes() []byte {
	var out []byte
	for _, l := range d.lines {
		out = append(out, l.raw...)
	}
	return out
}

// Keys returns each key once, in the file's order.
func (d *Document) Keys() []string {
	var keys []string
	seen := map[string]bool{}
	for _, l := range d.lines {
		if l.setting && !seen[l.key] {
			keys, seen[l.key] = append(keys, l.key), true
		}
	}
	return keys
}

// Set gives a key a value: in place of its last line, or else at the end.
func (d *Document) Set(key, value string) {
	switch i := d.last(key); {
	case i < 0:
		d.insert(len(d.lines), d.setting(key, value))
	case trim(d.lines[i].value) != value:
		d.lines[i] = d.setting(key, value)
	}
}

// Remove deletes every line that sets a key.
func (d *Document) Remove(key string) {
	d.lines = slices.DeleteFunc(d.lines, func(l line) bool { return l.setting && l.key == key })
}

// Comment adds one line of comment at the end, or a blank line for no text.
func (d *Document) Comment(text string) {
	if text != "" {
		text = "# " + escape(text, "")
	}
	d.insert(len(d.lines), line{raw: text + d.eol})
}

// last finds the line that gives a key its value, or -1.
func (d *Document) last(key string) int {
	for i, l := range slices.Backward(d.lines) {
		if l.setting && l.key == key {
			return i
		}
	}
	return -1
}

func (d *Document) insert(at int, lines ...line) {
	if at == len(d.lines) {
		d.terminate()
	}
	d.lines = slices.Insert(d.lines, at, lines...)
}

// terminate ends the last line, so that it cannot swallow one added after it.
func (d *Document) terminate() {
	if len(d.lines) == 0 {
		return
	}
	last := &d.lines[len(d.lines)-1]
	physical := physicalLines(last.raw)
	content, eol, _ := cutLine(physical[len(physical)-1])
	if eol == "" {
		eol = d.eol
		last.raw += eol
	}
	if continues(content) {
		last.raw += eol
	}
}

// physicalLines splits text, keeping each line's ending.
func physicalLines(text string) []string {
	var lines []string
	for text != "" {
		content, eol, rest := cutLine(text)
		lines, text = append(lines, content+eol), rest
	}
	return lines
}

func (d *Document) setting(key, value string) line {
	return line{raw: Format(key, value) + d.eol, setting: true, key: key, value: value}
}

// Format returns one line, all ASCII, that Kafka reads as this key and value.
func Format(key, value string) string {
	escaped := escape(value, `\`)
	if strings.HasPrefix(escaped, " ") {
		escaped = `\` + escaped
	}
	return escape(key, `\ =:#!`) + "=" + escaped
}

func escape(text, special string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch r := rune(unit); {
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		case r < ' ' || r > '~':
			fmt.Fprintf(&out, `\u%04X`, unit)
		case strings.ContainsRune(special, r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// ASCII returns the file with each Latin-1 letter as a \u escape, so that Kafka
// reads it the same in whatever encoding it is saved.
func (d *Document) ASCII() string {
	var out strings.Builder
	escaped := false // the last byte is a backslash that escapes this one
	for _, b := range d.Bytes() {
		switch {
		case b < 0x80:
			out.WriteByte(b)
		case escaped:
			fmt.Fprintf(&out, `u%04X`, b)
		default:
			fmt.Fprintf(&out, `\u%04X`, b)
		}
		escaped = b == '\\' && !escaped
	}
	return out.String()
}
