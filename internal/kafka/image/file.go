package image

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Syntax says who reads an env file. It is empty for a file that does not show it.
type Syntax string

// The syntaxes.
const (
	Docker  Syntax = "docker"  // docker run --env-file takes every value literally
	Compose Syntax = "compose" // env_file unquotes, interpolates and drops trailing comments
)

// File is an env file as written.
type File struct {
	Source string
	Syntax Syntax

	bom, eol string
	lines    []line
	unknown  []string // the pieces of values that the reader may replace, such as ${HOST}
}

// line is a comment, a blank line or a variable, which under Compose can span lines.
type line struct {
	raw, name, value string
	head, tail       string // of raw, before and after the value; tail is without the line's end
}

const syntaxRemedy = "give --env-syntax compose or --env-syntax docker"

var (
	assignment = regexp.MustCompile(`^[ \t]*(export[ \t]+)?([\w.-]+)([ \t]*[=:]|[ \t]*$)`)
	quoted     = regexp.MustCompile(`^([ \t]*)(?:'((?:[^'\\]|\\(?s:.))*)'|"((?:[^"\\]|\\(?s:.))*)")([ \t]*(?:#[^\r\n]*)?)(?:\r?\n|$)`)
	dollar     = regexp.MustCompile(`\$\$|\$\{[^}]*\}?|\$[A-Za-z_]\w*`)
	// Compose fills in ${NAME} and ${NAME:-default}, and fails on a config provider's ${file:/path:key}.
	placeholder = regexp.MustCompile(`^\$\{[A-Za-z_]\w*(\}|:?[-+?])`)
	bare        = regexp.MustCompile(`^[\w.,:/@=+-]*$`)
	unescape    = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\$`, "$$")
)

// ParseFile reads an env file. Without a syntax, it goes by what the file shows.
func ParseFile(source string, data []byte, syntax Syntax) (*File, error) {
	text, hasBOM := strings.CutPrefix(string(data), "\ufeff")
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s: UTF-16 or binary: save it as UTF-8", source)
	}
	f := &File{Source: source, Syntax: syntax, eol: "\n"}
	if hasBOM {
		f.bom = "\ufeff"
	}
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		f.eol = "\r\n"
	}
	shown := map[Syntax]int{} // a line that only this reader takes
	for number := 1; text != ""; {
		l, only, ok := f.cut(text)
		if !ok {
			return nil, fmt.Errorf("%s:%d: want NAME=VALUE in UTF-8, with any quote closed", source, number)
		}
		shown[only] = cmp.Or(shown[only], number)
		f.lines, text, number = append(f.lines, l), text[len(l.raw):], number+strings.Count(l.raw, "\n")
	}
	switch {
	case syntax != "":
	case shown[Compose] > 0 && shown[Docker] > 0:
		return nil, fmt.Errorf("%s: line %d is written for Compose, and line %d for docker run: %s", source, shown[Compose], shown[Docker], syntaxRemedy)
	case shown[Compose] > 0:
		return ParseFile(source, data, Compose)
	case shown[Docker] > 0:
		return ParseFile(source, data, Docker)
	}
	return f, nil
}

// cut reads the first line of text.
func (f *File) cut(text string) (l line, only Syntax, ok bool) {
	l.raw, _, _ = strings.Cut(text, "\n")
	content := strings.TrimSuffix(l.raw, "\r")
	l.raw = text[:min(len(l.raw)+1, len(text))]
	if trimmed := strings.TrimSpace(content); trimmed == "" || trimmed[0] == '#' {
		return l, "", true
	}
	parts := assignment.FindStringSubmatch(content)
	if parts == nil || !utf8.ValidString(content) {
		return l, "", false
	}
	l.head, l.name, l.value = parts[0], parts[2], content[len(parts[0]):]
	switch {
	case strings.TrimSpace(parts[3]) == "": // both take it from their own environment
		l.head, l.value = l.name+"=", "${"+l.name+"}"
		f.unknown = append(f.unknown, l.value)
		return l, "", true
	case f.Syntax == Docker:
		return l, "", parts[1] == "" && parts[3] == "="
	}
	only, ok = f.cutValue(&l, text)
	if parts[1] != "" || parts[3] != "=" {
		only = Compose
	}
	return l, only, ok
}

func (f *File) cutValue(l *line, text string) (only Syntax, ok bool) {
	if parts := quoted.FindStringSubmatch(text[len(l.head):]); parts != nil {
		l.raw, l.head, l.tail = l.head+parts[0], l.head+parts[1], parts[4]
		l.value = strings.ReplaceAll(parts[2], `\'`, "'") + f.interpolate(unescape.Replace(parts[3]))
		return Compose, true
	}
	if trimmed := strings.TrimSpace(l.value); strings.HasPrefix(trimmed, `"`) || strings.HasPrefix(trimmed, "'") {
		return Docker, f.Syntax != Compose
	}
	if value, comment, found := strings.Cut(l.value, " #"); found {
		l.value, l.tail, only = value, " #"+comment, Compose
	}
	for _, piece := range dollar.FindAllString(l.value, -1) {
		if placeholder.MatchString(piece) {
			only = Compose
		} else if strings.HasPrefix(piece, "${") {
			only = Docker
		}
	}
	l.value = f.interpolate(strings.TrimSpace(l.value))
	return only, true
}

// interpolate leaves each placeholder as it is, and remembers it.
func (f *File) interpolate(value string) string {
	return dollar.ReplaceAllStringFunc(value, func(piece string) string {
		if piece == "$$" && f.Syntax == Compose {
			return "$"
		}
		f.unknown = append(f.unknown, piece)
		return piece
	})
}

// Known fails if a value holds a piece of the file that its reader may replace. what names the value.
func (f *File) Known(what, value string) error {
	switch {
	case !slices.ContainsFunc(f.unknown, func(piece string) bool { return strings.Contains(value, piece) }):
		return nil
	case f.Syntax == "":
		return fmt.Errorf("%s: %s has a $ that Compose would interpolate, or no value: write the value out, or %s", f.Source, what, syntaxRemedy)
	}
	return fmt.Errorf("%s: %s is filled in from outside the file, and this step needs it: write the value out", f.Source, what)
}

// Env returns the variables. Of two lines for one, the last wins.
func (f *File) Env() Env {
	env := Env{}
	for _, l := range f.lines {
		if l.name != "" {
			env[l.name] = l.value
		}
	}
	return env
}

// Bytes returns the file. Lines that were not edited are as they were read.
func (f *File) Bytes() []byte {
	out := []byte(f.bom)
	for _, l := range f.lines {
		out = append(out, l.raw...)
	}
	return out
}

// Clone returns a copy that can be edited apart.
func (f *File) Clone() *File {
	clone := *f
	clone.lines = slices.Clone(f.lines)
	return &clone
}

// maxLine is the longest that docker run reads.
const maxLine = 64<<10 - 2

// Set gives a variable a literal value, in each of its lines or else at the end. It refuses one that the file's reader
// might take otherwise.
func (f *File) Set(name, value string) error {
	written, err := f.quote(name, value)
	if err = cmp.Or(f.Known(name, value), err); err != nil {
		return err
	}
	if f.index(name) < 0 {
		l := line{name: name, head: name + "="}
		if slices.ContainsFunc(f.lines, func(l line) bool { return strings.HasPrefix(l.head, "export ") }) {
			l.head = "export " + l.head
		}
		f.insert(len(f.lines), l)
	}
	for i, l := range f.lines {
		if l.name == name && (l.raw == "" || l.value != value) {
			f.lines[i].raw, f.lines[i].value = l.head+written+l.tail+f.eol, value
		}
	}
	return nil
}

func (f *File) quote(name, value string) (string, error) {
	literal := !dollar.MatchString(value) && !strings.Contains(value, " #") && strings.IndexAny(value, `'"`) != 0 && value == strings.TrimSpace(value)
	switch {
	case strings.ContainsAny(value, "\r\n") || f.Syntax != Compose && len(name)+len(value) >= maxLine:
		return "", fmt.Errorf("%s: %s does not fit one line of an env file: put the value behind a config provider", f.Source, name)
	case f.Syntax == Compose && !bare.MatchString(value) && !strings.Contains(value, "'") && !strings.HasSuffix(value, `\`):
		return "'" + value + "'", nil
	case literal || f.Syntax == Docker:
		return value, nil
	case f.Syntax == Compose:
		return "", fmt.Errorf("%s: no quoting keeps the value of %s in every release of Compose: use one without ' or a last \\", f.Source, name)
	}
	return "", fmt.Errorf("%s: Compose and docker run would read the value of %s differently, and the file does not show which reads it: %s", f.Source, name, syntaxRemedy)
}

func (f *File) index(name string) int {
	return slices.IndexFunc(f.lines, func(l line) bool { return l.name == name })
}

func (f *File) insert(at int, l line) {
	if at > 0 && !strings.HasSuffix(f.lines[at-1].raw, "\n") {
		f.lines[at-1].raw += f.eol
	}
	f.lines = slices.Insert(f.lines, at, l)
}

// Place is a variable's line as written, and where it stood.
type Place struct {
	Line  string `json:"line"`
	After string `json:"after,omitempty"` // the variable above it
	Skip  int    `json:"skip,omitempty"`  // the comments and blank lines between the two
}

// Places returns a variable's lines.
func (f *File) Places(name string) (places []Place) {
	var at Place
	for _, l := range f.lines {
		switch l.name {
		case "":
			at.Skip++
		case name:
			places = append(places, Place{strings.TrimRight(l.raw, "\r\n"), at.After, at.Skip})
		default:
			at = Place{After: l.name}
		}
	}
	return places
}

// Remove deletes a variable's lines.
func (f *File) Remove(name string) {
	f.lines = slices.DeleteFunc(f.lines, func(l line) bool { return l.name == name })
}

// Restore brings back what [File.Places] gave, in place of the variable's present lines. A line whose neighbour is gone goes to the end.
func (f *File) Restore(places []Place) error {
	for i, place := range slices.Backward(places) {
		old, err := ParseFile(f.Source, []byte(place.Line+f.eol), "")
		if err != nil || len(old.lines) != 1 || old.lines[0].name == "" {
			return fmt.Errorf("%s: a line that was kept for the way back is damaged", f.Source)
		}
		if typed, err := ParseFile(f.Source, old.Bytes(), f.Syntax); err == nil {
			old = typed
		}
		at := f.find(place)
		if present := f.index(old.lines[0].name); i == len(places)-1 && present >= 0 {
			f.Remove(old.lines[0].name)
			at = present
		}
		f.insert(at, old.lines[0])
	}
	return nil
}

func (f *File) find(place Place) (at int) {
	if place.After != "" {
		if at = f.index(place.After) + 1; at == 0 {
			return len(f.lines)
		}
	}
	for skip := place.Skip; skip > 0 && at < len(f.lines) && f.lines[at].name == ""; skip-- {
		at++
	}
	return at
}
