package props

import (
	"slices"
	"strings"
)

// With returns p's values under those of over. With prefixes, it takes only the keys of over that have one.
func (p *Props) With(over *Props, prefixes ...string) *Props {
	values := map[string]string{}
	for _, key := range p.Keys() {
		values[key] = p.String(key, "")
	}
	for _, key := range over.Keys() {
		if len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			values[key] = over.String(key, "")
		}
	}
	return FromMap(p.Source(), values)
}
