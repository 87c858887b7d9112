package preflight

// Quote makes a word safe to paste into a shell.
func Quote(word string) string { return quote(word) }
