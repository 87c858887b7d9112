package testenv

import (
	"bytes"
	"maps"
	"os"
	"slices"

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
	out := properties.NewProperties()
	out.DisableExpansion, out.WriteSeparator = true, "="
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if _, _, err := out.Set(key, p[key]); err != nil {
			return err
		}
	}
	var b bytes.Buffer
	if _, err := out.Write(&b, properties.ISO_8859_1); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), 0o600)
}
