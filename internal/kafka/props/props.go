// Package props reads Java properties files as Kafka reads them, and edits
// them without disturbing comments, order or line endings.
//
// A [Document] is the file as written. [Props] is what it means: the last value
// of each key, trimmed, with config providers resolved.
package props

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Props is an immutable set of settings that remembers where each came from.
// A nil *Props is empty.
type Props struct {
	source string
	values map[string]string
	lines  map[string]int
	// provided holds the keys whose value came from a config provider. Any of
	// them may be a secret, whatever its name.
	provided map[string]bool
	// unresolved holds the keys for which a config provider had no value.
	unresolved map[string]bool
}

// Load reads a file and resolves its config providers.
func Load(path string) (*Props, error) {
	document, err := Read(path)
	if err != nil {
		return nil, err
	}
	return document.Resolve()
}

// FromMap wraps values; source stands for the file's name in errors.
func FromMap(source string, values map[string]string) *Props {
	return &Props{source: source, values: maps.Clone(values)}
}

// Source names the file.
func (p *Props) Source() string {
	if p == nil {
		return "configuration"
	}
	return p.source
}

// Get returns a key's value, trimmed as Kafka trims it.
func (p *Props) Get(key string) (string, bool) {
	if p == nil {
		return "", false
	}
	value, ok := p.values[key]
	return trim(value), ok
}

// Has reports whether the key is set, even to nothing.
func (p *Props) Has(key string) bool {
	_, ok := p.Get(key)
	return ok
}

// Unknown reports whether a key is set to something that cannot be read here: its config provider has no value, or it
// is [Masked].
func (p *Props) Unknown(key string) bool {
	return p != nil && (p.unresolved[key] || p.values[key] == Masked)
}

// Keys returns every key, sorted.
func (p *Props) Keys() []string {
	if p == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(p.values))
}

// String returns a key's value, or fallback if the key is absent.
func (p *Props) String(key, fallback string) string {
	if value, ok := p.Get(key); ok {
		return value
	}
	return fallback
}

// List splits a value at commas and leaves out empty items.
func (p *Props) List(key string) []string {
	var items []string
	for item := range strings.SplitSeq(p.String(key, ""), ",") {
		if item = trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Int returns a whole number from least to most, or fallback if the key is absent.
func (p *Props) Int(key string, fallback, least, most int64) (int64, error) {
	text, ok := p.Get(key)
	if !ok {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return fallback, p.Errorf(key, "%s is not valid: want a whole number from %d to %d", p.Quote(key), least, most)
	}
	return n, nil
}

// Bool returns true or false, in any case, or fallback if the key is absent.
func (p *Props) Bool(key string, fallback bool) (bool, error) {
	text, ok := p.Get(key)
	switch {
	case !ok:
		return fallback, nil
	case strings.EqualFold(text, "true"):
		return true, nil
	case strings.EqualFold(text, "false"):
		return false, nil
	}
	return fallback, p.Errorf(key, "%s is not valid: want true or false", p.Quote(key))
}

// Quote renders a key's value for a message, unless it may be a secret.
func (p *Props) Quote(key string) string {
	if IsSecret(key) || p != nil && p.provided[key] {
		return "the value"
	}
	return fmt.Sprintf("%.120q", p.String(key, ""))
}

// Where returns "FILE:LINE" for a key, or "FILE" if it has no line.
func (p *Props) Where(key string) string {
	if p == nil || p.lines[key] == 0 {
		return p.Source()
	}
	return fmt.Sprintf("%s:%d", p.source, p.lines[key])
}

// Error is a problem with one key.
type Error struct {
	Where string // FILE:LINE
	Key   string
	Err   error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s: %v", e.Where, e.Key, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [*Error] that reads "FILE:LINE: key: message". Show the
// key's value with [Props.Quote], which keeps secrets out.
func (p *Props) Errorf(key, format string, args ...any) error {
	return &Error{Where: p.Where(key), Key: key, Err: fmt.Errorf(format, args...)}
}

// Problems takes the result of [errors.Join] apart.
func Problems(err error) (problems []error) {
	joined, several := err.(interface{ Unwrap() []error })
	switch {
	case several:
		for _, part := range joined.Unwrap() {
			problems = append(problems, Problems(part)...)
		}
	case err != nil:
		problems = []error{err}
	}
	return problems
}

// Masked stands for a secret in output.
const Masked = "[hidden]"

var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "jaas.config", "token.master.key", "keystore.key", "private.key", "privatekey",
	"certificate.chain", "truststore.certificates", "credential", "access.key", "api.key", "user.info",
}

// IsSecret reports whether a key's value must never be shown. It errs toward
// yes, since plugins name their own keys.
func IsSecret(key string) bool {
	key = strings.ToLower(key)
	if strings.HasPrefix(key, "password.encoder.") {
		return strings.HasSuffix(key, "secret")
	}
	return strings.HasSuffix(key, ".token") ||
		slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(key, word) })
}

// trim is Java's String.trim.
func trim(s string) string { return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' }) }
