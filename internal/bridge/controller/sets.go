package controller

import (
	"cmp"
	"slices"
)

func within[T cmp.Ordered](value, low, high T) bool { return low <= value && value <= high }

func memberOf[T comparable](items []T) func(T) bool {
	return func(item T) bool { return slices.Contains(items, item) }
}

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
	return len(repeated(items, func(item T) T { return item })) > 0
}

// repeated returns the keys that more than one item has.
func repeated[T any, K comparable](items []T, key func(T) K) map[K]bool {
	seen, again := make(map[K]bool, len(items)), map[K]bool{}
	for _, item := range items {
		k := key(item)
		if seen[k] {
			again[k] = true
		}
		seen[k] = true
	}
	return again
}

// distinct returns the first item of each key.
func distinct[T any, K comparable](items []T, key func(T) K) []T {
	seen := make(map[K]bool, len(items))
	var first []T
	for _, item := range items {
		if k := key(item); !seen[k] {
			seen[k], first = true, append(first, item)
		}
	}
	return first
}
