package controller

import (
	"cmp"
	"slices"
)

func within[T cmp.Ordered](value, low, high T) bool { return low <= value && value <= high }

func containsAll(items, wanted []int32) bool {
	return !slices.ContainsFunc(wanted, func(id int32) bool { return !slices.Contains(items, id) })
}

// filter returns, in a new slice that is never nil, the items that pass.
func filter[T any](items []T, keep func(T) bool) []T {
	kept := make([]T, 0, len(items))
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func without[T comparable](items []T, unwanted ...T) []T {
	return filter(items, func(item T) bool { return !slices.Contains(unwanted, item) })
}

func hasRepeats[T comparable](items []T) bool {
	seen := make(map[T]bool, len(items))
	for _, item := range items {
		seen[item] = true
	}
	return len(seen) < len(items)
}

// distinct returns the first item of each key, and for each key whether more than one item has it.
func distinct[T any, K comparable](items []T, key func(T) K) (first []T, twice map[K]bool) {
	twice = make(map[K]bool, len(items))
	for _, item := range items {
		k := key(item)
		_, seen := twice[k]
		if twice[k] = seen; !seen {
			first = append(first, item)
		}
	}
	return first, twice
}
