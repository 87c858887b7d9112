// Package text makes text fit for a terminal: counts, and what came from a cluster or a hook.
package text

import (
	"strconv"
	"strings"
)

// Line keeps text on one line, and from moving the cursor.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, text)
}

// Escape spells out, as Go does, each character that keep refuses. keep is [unicode.IsPrint], or
// [unicode.IsGraphic] to let every kind of space stand.
func Escape(text string, keep func(rune) bool) string {
	var out strings.Builder
	for _, r := range text {
		if keep(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
