package names

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// pattern is a regular expression with Java's ways of matching and replacing.
type pattern struct {
	anywhere, whole *regexp.Regexp
	// emptyAtEnd is whether it matches nothing at the end of a text. Java replaces
	// that as well, even right after another match, where Go does not.
	emptyAtEnd bool
}

func compile(expression string) (*pattern, error) {
	anywhere, err1 := regexp.Compile(expression)
	whole, err2 := regexp.Compile(`\A(?:` + expression + `)\z`)
	atEnd, err3 := regexp.Compile(`\A.(?:` + expression + `)\z`)
	if errors.Join(err1, err2, err3) != nil {
		return nil, fmt.Errorf("%q is not a supported regular expression: write it without lookaround, back references or possessive quantifiers", expression)
	}
	return &pattern{anywhere: anywhere, whole: whole, emptyAtEnd: atEnd.MatchString("x")}, nil
}

// replace is Java's replaceAll, or replaceFirst unless all is set.
func (p *pattern) replace(text, template string, all bool) string {
	matches := p.anywhere.FindAllStringSubmatchIndex(text, -1)
	if n := len(matches); !all {
		matches = matches[:min(1, n)]
	} else if n > 0 && p.emptyAtEnd && matches[n-1][1] == len(text) && matches[n-1][0] < len(text) {
		matches = append(matches, slices.Repeat([]int{len(text)}, len(matches[0])))
	}
	var out strings.Builder
	done := 0
	for _, match := range matches {
		out.WriteString(text[done:match[0]])
		expand(&out, template, text, match)
		done = match[1]
	}
	return out.String() + text[done:]
}

// expand writes template with each $N replaced. N takes as many digits as still
// name a group; a reference to no group stays as it is.
func expand(out *strings.Builder, template, text string, match []int) {
	for i := 0; i < len(template); i++ {
		group := -1
		if template[i] == '\\' && i+1 < len(template) {
			i++
		} else if template[i] == '$' {
			for i+1 < len(template) && '0' <= template[i+1] && template[i+1] <= '9' {
				longer := max(group, 0)*10 + int(template[i+1]-'0')
				if longer >= len(match)/2 {
					break
				}
				group, i = longer, i+1
			}
		}
		if group < 0 {
			out.WriteByte(template[i])
		} else if match[2*group] >= 0 {
			out.WriteString(text[match[2*group]:match[2*group+1]])
		}
	}
}

func changeCase(name, flag string) string {
	switch flag {
	case "L":
		return strings.ToLower(name)
	case "U":
		return strings.ToUpper(name)
	}
	return name
}
