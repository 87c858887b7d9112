// Package plain makes text from a cluster or a hook fit for a terminal.
package plain

import "strings"

// Line keeps text on one line, and from moving the cursor.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, text)
}
