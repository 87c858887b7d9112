package props

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
)

// maxFileBytes bounds a properties file, and a file that a provider reads.
const maxFileBytes = 4 << 20

const (
	blanks = " \t\f"
	bom    = "\xef\xbb\xbf"
)

// Document is a properties file as written. It is parsed here because the
// editor needs each setting's exact lines, and because magiconair/properties
// differs from Java on continuations after CRLF or within a key.
type Document struct {
	source string
	lines  []line
	eol    string // ends the lines that the editor adds
}

// line is a blank line, a comment, or a setting with its continuation lines.
type line struct {
	raw        string // the file's bytes, line endings included
	number     int    // of its first physical line; 0 if the editor added it
	setting    bool
	key, value string
}

// Read parses a file.
func Read(path string) (*Document, error) {
	data, err := ReadBounded(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// ReadBounded reads a configuration file of any format, up to maxFileBytes.
func ReadBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil && len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: larger than %d MiB, so not a configuration file: check the path", path, maxFileBytes>>20)
	}
	return data, err
}

// Parse reads Latin-1 text, as Kafka does. A UTF-8 byte order mark is dropped:
// Kafka would take it for part of the first key.
func Parse(source string, data []byte) (*Document, error) { return parse(source, string(data), latin1) }

func latin1(s string) []rune {
	runes := make([]rune, len(s))
	for i := range len(s) {
		runes[i] = rune(s[i])
	}
	return runes
}

func fromUTF8(s string) []rune { return []rune(s) }

func parse(source, text string, decode func(string) []rune) (*Document, error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s: UTF-16 or binary, which Kafka cannot read: save it as plain text in ISO 8859-1", source)
	}
	text = strings.TrimPrefix(text, bom)
	d := &Document{source: source, eol: "\n"}
	if _, eol, _ := cutLine(text); eol != "" {
		d.eol = eol
	}
	for number := 1; text != ""; {
		logical, rest, count := cutLogical(text)
		l := line{raw: text[:len(text)-len(rest)], number: number, setting: logical != ""}
		if l.setting {
			key, value := splitSetting(logical)
			var keyErr, valueErr error
			l.key, keyErr = unescape(decode(key))
			l.value, valueErr = unescape(decode(value))
			if keyErr != nil || valueErr != nil {
				return nil, fmt.Errorf("%s:%d: %w", source, number, errUnicodeEscape)
			}
		}
		d.lines = append(d.lines, l)
		text, number = rest, number+count
	}
	return d, nil
}

// cutLine takes one physical line, which LF, CRLF or a lone CR ends.
func cutLine(text string) (content, eol, rest string) {
	i := strings.IndexAny(text, "\r\n")
	switch {
	case i < 0:
		return text, "", ""
	case strings.HasPrefix(text[i:], "\r\n"):
		return text[:i], "\r\n", text[i+2:]
	}
	return text[:i], text[i : i+1], text[i+1:]
}

// cutLogical joins count physical lines into one setting. It returns no text
// for a blank line or a comment, and a comment is never continued.
func cutLogical(text string) (logical, rest string, count int) {
	var joined strings.Builder
	for {
		var content string
		content, _, text = cutLine(text)
		count++
		content = strings.TrimLeft(content, blanks)
		if joined.Len() == 0 && content != "" && (content[0] == '#' || content[0] == '!') {
			return "", text, count
		}
		if !continues(content) {
			joined.WriteString(content)
			return joined.String(), text, count
		}
		joined.WriteString(content[:len(content)-1])
		if text == "" {
			return joined.String(), "", count
		}
	}
}

// continues reports whether a physical line ends in an odd number of backslashes.
func continues(content string) bool {
	return (len(content)-len(strings.TrimRight(content, `\`)))%2 == 1
}

// splitSetting cuts at the first '=', ':' or blank that is not escaped.
func splitSetting(logical string) (key, value string) {
	end := 0
	for end < len(logical) && strings.IndexByte("=:"+blanks, logical[end]) < 0 {
		if logical[end] == '\\' {
			end++
		}
		end++
	}
	end = min(end, len(logical))
	value = strings.TrimLeft(logical[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], blanks)
	}
	return logical[:end], value
}

var errUnicodeEscape = errors.New(`\u is not followed by four hex digits: write a backslash as \\`)

var controlEscapes = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f'}

func unescape(in []rune) (string, error) {
	units := make([]uint16, 0, len(in)) // UTF-16, so that two \u escapes can form one character
	for i := 0; i < len(in); i++ {
		r := in[i]
		if r == '\\' && i+1 < len(in) {
			i++
			r = in[i]
			if r == 'u' {
				unit, err := strconv.ParseUint(string(in[i+1:min(i+5, len(in))]), 16, 16)
				if err != nil || i+5 > len(in) {
					return "", errUnicodeEscape
				}
				units, i = append(units, uint16(unit)), i+4
				continue
			}
			if control, ok := controlEscapes[r]; ok {
				r = control
			}
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units)), nil
}

// Unresolved returns the settings with provider references left as written.
// It suits a file from another host, whose secrets are not on this one.
func (d *Document) Unresolved() *Props {
	p := &Props{source: d.source, values: map[string]string{}, lines: map[string]int{}}
	for _, l := range d.lines {
		if l.setting {
			p.values[l.key], p.lines[l.key] = l.value, l.number
		}
	}
	return p
}
