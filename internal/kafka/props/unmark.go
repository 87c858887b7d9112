package props

import (
	"regexp"
	"slices"
)

var mark = regexp.MustCompile(`^[ \t\f]*#kraftbridge \S+ (added|removed):`)

// Unmark drops the comments of every [Marked] step, and counts them. The settings stay, and no step can be undone.
func (d *Document) Unmark() int {
	before := len(d.lines)
	d.lines = slices.DeleteFunc(d.lines, func(l line) bool { return !l.setting && mark.MatchString(l.raw) })
	return before - len(d.lines)
}
