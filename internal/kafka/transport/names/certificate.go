package names

import (
	"fmt"
	"regexp"
	"strings"
)

// CertificateRules is a parsed ssl.principal.mapping.rules.
type CertificateRules []certificateRule

type certificateRule struct {
	pattern              *pattern // nil for DEFAULT
	template, letterCase string
}

// A rule ends at the first comma after its second slash, so its parts may hold commas.
var certificateSyntax = regexp.MustCompile(`^(?:DEFAULT|(RULE):((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?)/?)\s*(?:,|$)`)

// ParseCertificateRules reads a comma-separated list of DEFAULT and RULE:pattern/replacement/[LU].
func ParseCertificateRules(text string) (CertificateRules, error) {
	var rules CertificateRules
	for {
		if text = strings.TrimLeft(text, ", \t\r\n"); text == "" {
			return rules, nil
		}
		parts := certificateSyntax.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("rule %d is not valid: want DEFAULT or RULE:pattern/replacement/[LU]", len(rules)+1)
		}
		rule := certificateRule{template: parts[3], letterCase: parts[4]}
		if parts[1] != "" {
			var err error
			if rule.pattern, err = compile(parts[2]); err != nil {
				return nil, err
			}
		}
		rules, text = append(rules, rule), text[len(parts[0]):]
	}
}

// Apply maps a distinguished name by the first rule that matches it.
func (rules CertificateRules) Apply(dn string) (string, error) {
	for _, rule := range rules {
		if rule.pattern == nil {
			return dn, nil
		}
		if rule.pattern.whole.MatchString(dn) {
			return changeCase(rule.pattern.replace(dn, rule.template, true), rule.letterCase), nil
		}
	}
	return "", fmt.Errorf("no rule matches %q", dn)
}
