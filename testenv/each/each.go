// Package each applies a function to a list of servers, topics or the like, one after another.
package each

import "errors"

// Do stops at the first item that fails.
func Do[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// Try goes on after a failure, and joins the errors.
func Try[T any](items []T, do func(T) error) error { return errors.Join(Map(items, do)...) }

// Map gives what of returns for each item, or nil if there is none.
func Map[T, R any](items []T, of func(T) R) (results []R) {
	for _, item := range items {
		results = append(results, of(item))
	}
	return results
}
