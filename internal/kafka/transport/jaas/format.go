package jaas

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// bareWord is what Kafka's tokenizer takes for one word.
	bareWord = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
	escaper  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
)

// Text writes the module as a value of sasl.jaas.config. It holds the module's passwords.
func (m Module) Text() string {
	quote := func(s string) string { return `"` + escaper.Replace(s) + `"` }
	options := slices.Sorted(maps.Keys(m.Options))
	for _, first := range []string{"password", "username"} {
		if i := slices.Index(options, first); i >= 0 {
			options = slices.Insert(slices.Delete(options, i, i+1), 0, first)
		}
	}
	words := []string{m.Class, "required"}
	for _, option := range options {
		name := option
		if !bareWord.MatchString(name) {
			name = quote(name)
		}
		words = append(words, name+"="+quote(m.Options[option]))
	}
	return strings.Join(words, " ") + ";"
}
