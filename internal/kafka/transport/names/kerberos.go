package names

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// KerberosRules is a parsed sasl.kerberos.principal.to.local.rules.
type KerberosRules struct {
	defaultRealm string
	rules        []kerberosRule
}

type kerberosRule struct {
	isDefault   bool
	components  int
	format      string   // $0 is the realm, $1 and up the components
	match, from *pattern // either may be nil
	to          string
	all         bool
	letterCase  string
}

var (
	kerberosSyntax = regexp.MustCompile(`^RULE:\[(\d{1,3}):([^\]]*)\](\(([^)]*)\))?(s/([^/]*)/([^/]*)/(g)?)?/?([LU])?$`)
	parameter      = regexp.MustCompile(`\$\d*`)
)

// ParseKerberosRules reads rules of the forms DEFAULT and RULE:[n:format](regexp)s/from/to/g/[LU].
func ParseKerberosRules(texts []string, defaultRealm string) (*KerberosRules, error) {
	parsed := &KerberosRules{defaultRealm: defaultRealm}
	for i, text := range texts {
		rule, err := parseKerberosRule(text)
		if err != nil {
			return nil, fmt.Errorf("rule %d is not valid: %w", i+1, err)
		}
		parsed.rules = append(parsed.rules, rule)
	}
	return parsed, nil
}

func parseKerberosRule(text string) (rule kerberosRule, err error) {
	if text == "DEFAULT" {
		return kerberosRule{isDefault: true}, nil
	}
	parts := kerberosSyntax.FindStringSubmatch(text)
	if parts == nil {
		return rule, fmt.Errorf("want DEFAULT or RULE:[n:format](regexp)s/from/to/[g][/L|/U], not %q", text)
	}
	rule = kerberosRule{format: parts[2], to: parts[7], all: parts[8] != "", letterCase: parts[9]}
	rule.components, _ = strconv.Atoi(parts[1]) // up to three digits
	for _, reference := range parameter.FindAllString(rule.format, -1) {
		if n, err := strconv.Atoi(reference[1:]); err != nil || n > rule.components {
			return rule, fmt.Errorf("%q is not one of $0 to $%d", reference, rule.components)
		}
	}
	if parts[3] != "" {
		rule.match, err = compile(parts[4])
	}
	if parts[5] != "" && err == nil {
		rule.from, err = compile(parts[6])
	}
	return rule, err
}

// Apply maps a principal by the first rule that matches it.
func (k *KerberosRules) Apply(components []string, realm string) (string, error) {
	full := strings.Join(components, "/") + "@" + realm
	if len(components) < 1 || len(components) > 2 || strings.ContainsAny(strings.Join(components, "")+realm, "/@") {
		return "", fmt.Errorf("%q is neither NAME@REALM nor NAME/HOST@REALM", full)
	}
	for _, rule := range k.rules {
		name, matched := components[0], realm == k.defaultRealm
		if !rule.isDefault {
			name, matched = rule.apply(append([]string{realm}, components...))
		}
		if !matched {
			continue
		}
		if strings.ContainsAny(name, "/@") {
			return "", fmt.Errorf("%q maps to %q, which still holds '/' or '@'", full, name)
		}
		return changeCase(name, rule.letterCase), nil
	}
	return "", fmt.Errorf("no rule matches %q", full)
}

func (r kerberosRule) apply(parameters []string) (string, bool) {
	if len(parameters) != r.components+1 {
		return "", false
	}
	name := parameter.ReplaceAllStringFunc(r.format, func(reference string) string {
		n, _ := strconv.Atoi(reference[1:]) // checked when parsed
		return parameters[n]
	})
	if r.match != nil && !r.match.whole.MatchString(name) {
		return "", false
	}
	if r.from != nil {
		name = r.from.replace(name, r.to, r.all)
	}
	return name, true
}
