package testenv

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
)

// Properties is the content of a Java properties file.
type Properties map[string]string

// ReadProperties reads a file as Kafka does.
func ReadProperties(path string) (Properties, error) {
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	p, err := loader.LoadFile(path)
	if err != nil {
		return nil, err
	}
	return p.Map(), nil
}

// With returns a copy of p, overridden by each of more in turn.
func (p Properties) With(more ...Properties) Properties {
	merged := Properties{}
	maps.Copy(merged, p)
	for _, m := range more {
		maps.Copy(merged, m)
	}
	return merged
}

// Write stores p, sorted, in a file that only its owner can read.
func (p Properties) Write(path string) error {
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(p)) {
		out = fmt.Appendf(out, "%s=%s\n", escape(key, " =:#!"), escape(p[key], ""))
	}
	return os.WriteFile(path, out, 0o600)
}

// escape keeps to ASCII. The properties library writes U+0080 to U+00FF as UTF-8, which Java misreads.
func escape(text, special string) string {
	var b strings.Builder
	for i, c := range utf16.Encode([]rune(text)) {
		switch {
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\u%04x`, c)
		case c == '\\' || c == ' ' && i == 0 || strings.ContainsRune(special, rune(c)):
			b.WriteString(`\` + string(rune(c)))
		default:
			b.WriteByte(byte(c))
		}
	}
	return b.String()
}
