package jaas

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Kinds of token other than punctuation, which stands for itself.
const (
	end rune = -1 - iota
	word
	unclosed
)

// scanner splits text as Java's StreamTokenizer does. It holds the current token.
type scanner struct {
	rest  string
	line  int
	kind  rune
	value string
}

func newScanner(text string) *scanner {
	s := &scanner{rest: strings.TrimPrefix(text, "\ufeff"), line: 1}
	s.next()
	return s
}

func (s *scanner) want(what string) error { return fmt.Errorf("line %d: want %s", s.line, what) }

// take consumes the current token if it is of this kind.
func (s *scanner) take(kind rune) bool {
	if s.kind != kind {
		return false
	}
	s.next()
	return true
}

// text consumes a word, quoted or not.
func (s *scanner) text() (string, bool) {
	value := s.value
	return value, s.take(word)
}

func (s *scanner) next() {
	s.skipBlanks()
	s.value = ""
	switch {
	case s.rest == "":
		s.kind = end
	case s.rest[0] == '"' || s.rest[0] == '\'':
		s.quoted()
	case inWord(rune(s.rest[0])):
		rest := strings.TrimLeftFunc(s.rest, inWord)
		s.kind, s.value, s.rest = word, s.rest[:len(s.rest)-len(rest)], rest
	default:
		s.kind, s.rest = rune(s.rest[0]), s.rest[1:]
	}
}

func inWord(c rune) bool {
	return c >= utf8.RuneSelf || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		strings.ContainsRune("-_$.*", c)
}

func (s *scanner) skipBlanks() {
	for s.rest != "" {
		var rest string
		switch {
		case s.rest[0] <= ' ':
			rest = s.rest[1:]
		case strings.HasPrefix(s.rest, "/*"):
			_, rest, _ = strings.Cut(s.rest[2:], "*/")
		case s.rest[0] == '/': // even a single one starts a comment
			_, rest, _ = strings.Cut(s.rest, "\n")
		default:
			return
		}
		s.line += strings.Count(s.rest[:len(s.rest)-len(rest)], "\n")
		s.rest = rest
	}
}

func (s *scanner) quoted() {
	var value strings.Builder
	quote, rest := s.rest[0], s.rest[1:]
	for rest != "" && rest[0] != '\n' {
		switch c := rest[0]; {
		case c == quote:
			s.kind, s.value, s.rest = word, value.String(), rest[1:]
			return
		case c == '\\' && len(rest) > 1:
			rest = unescape(&value, rest[1:])
		default:
			value.WriteByte(c)
			rest = rest[1:]
		}
	}
	s.kind, s.rest = unclosed, rest
}

// unescape writes what the start of rest means after a backslash, and returns the remainder.
func unescape(value *strings.Builder, rest string) string {
	for digits := min(3, len(rest)); digits > 0; digits-- {
		if code, err := strconv.ParseUint(rest[:digits], 8, 8); err == nil {
			value.WriteRune(rune(code))
			return rest[digits:]
		}
	}
	if i := strings.IndexByte("abfnrtv", rest[0]); i >= 0 {
		value.WriteByte("\a\b\f\n\r\t\v"[i])
	} else {
		value.WriteByte(rest[0])
	}
	return rest[1:]
}
