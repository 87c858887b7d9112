package problem

// Rule is a kind of finding. Its Code never changes, since waivers name it.
type Rule struct {
	Code     string
	Severity Severity
	// Cause is the manual's description, in Markdown.
	Cause  string
	Remedy string
}

// At returns the rule's finding at a path.
func (r Rule) At(path, message string) Problem {
	return Problem{Code: r.Code, Severity: r.Severity, Path: path, Message: message, Remedy: r.Remedy}
}

// Made reports whether p is a finding of the rule.
func (r Rule) Made(p Problem) bool { return p.Code == r.Code }

// Rules holds rules by code.
type Rules map[string]Rule

// Declare adds a rule.
func (rules Rules) Declare(code string, severity Severity, cause, remedy string) Rule {
	rules[code] = Rule{code, severity, cause, remedy}
	return rules[code]
}
