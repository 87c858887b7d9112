package props

import "slices"

// Edit is what happens to one key. Was and Now are nil where the key is not set.
type Edit struct {
	Key      string
	Was, Now *string
}

// Change is the edits that turn some settings into others, sorted by key. It says nothing of a file's form.
type Change []Edit

// Compare returns the change from before to after.
func Compare(before, after *Props) (change Change) {
	value := func(p *Props, key string) *string {
		if text, ok := p.Get(key); ok {
			return &text
		}
		return nil
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Keys(), after.Keys())))) {
		if !Same(before, after, key) {
			change = append(change, Edit{key, value(before, key), value(after, key)})
		}
	}
	return change
}

// Same reports whether a key has one value in both, or is set in neither.
func Same(a, b *Props, key string) bool {
	return a.Has(key) == b.Has(key) && a.String(key, "") == b.String(key, "")
}

// Apply makes the edits.
func (m Marked) Apply(edits ...Edit) {
	for _, edit := range edits {
		if edit.Now == nil {
			m.Remove(edit.Key)
		} else {
			m.Set(edit.Key, *edit.Now)
		}
	}
}
