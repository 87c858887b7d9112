package topicconfig

// InheritedFrom returns the strongest broker key that sets a config's default, or "" if none does.
func InheritedFrom(name string) string {
	if synonyms := byName[name].synonyms; len(synonyms) > 0 {
		return synonyms[0].name
	}
	return ""
}
