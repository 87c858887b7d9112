package text

import (
	"fmt"
	"strings"
)

// Counted gives "1 topic" or "1,200 topics".
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Number groups the digits of a count by thousands.
func Number(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Some names the first few items and counts the rest.
func Some[T any](items []T, few int) string {
	var names []string
	for _, item := range items[:min(len(items), few)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-few)
	}
	return strings.Join(names, ", ")
}
