package trial

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/props"
)

// refusal is why a release does not start, in lines.
type refusal []string

func (r refusal) Error() string { return "the release refuses the file" } // the lines can hold secrets

const reasonLines = 12

var (
	// fatal matches from the line with which Kafka gives up, to the first frame of its exception.
	fatal = regexp.MustCompile(`(?s)(?:Fatal error during \w+ startup|Exiting Kafka due to fatal exception|Encountered fatal fault)[^\n]*\n(.*?\n\tat .*)`)
	event = regexp.MustCompile(`(?m)^(INFO|WARN|ERROR|FATAL) `)
	noise = regexp.MustCompile(`^(\s+(at |\.\.\. )|\s*$|(NOTE: )?Picked up |SLF4J|INFO )`)
)

// reason picks Kafka's exception and its causes from what it printed, or else the last lines, as of Java or a script.
func reason(printed, status string) (lines refusal) {
	if found := fatal.FindStringSubmatch(printed); found != nil {
		printed = event.Split(found[1], 2)[0]
	}
	for line := range strings.Lines(printed) {
		if noise.MatchString(line) {
			continue
		}
		line = strings.TrimSpace(strings.ReplaceAll(line, "for configuration "+classKey, "for a plugin"))
		// An exception that only wraps another repeats its text.
		if cause := strings.TrimPrefix(line, "Caused by: "); len(lines) == 0 || !strings.HasSuffix(lines[len(lines)-1], cause) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return refusal{"The command ended with " + status + ", and gave no reason: is it Kafka's start script?"}
	}
	return lines[max(0, len(lines)-reasonLines):]
}

var (
	jaasValue = regexp.MustCompile(`(\w*)\s*=\s*(?:"([^"]*)|'([^']*)|([^\s;]+))`)
	// Kafka and Java quote the word of a login's text at which they stumble, and a URL can hold a login or a key.
	quotedSecret = regexp.MustCompile(`(not specified for key '|control flag '|Invalid control flag, |\], found \[).*|(://\S*\?)\S+`)
	urlLogin     = regexp.MustCompile(`://[^/\s]*@`)
	javaProperty = regexp.MustCompile(`-D([^=\s]+)=(\S+)`)
)

// publicOptions are those of a login that a reason may name. A plugin's own may be anything.
var publicOptions = []string{"username", "principal", "keyTab", "serviceName", "useKeyTab", "storeKey"}

// secrets lists what must not be shown of the file and of Java's options, longest first.
func secrets(p *props.Props, options []string) (found []string) {
	for _, key := range p.Keys() {
		if value := p.String(key, ""); props.IsSecret(key) {
			found = append(append(found, value), strings.Split(value, "\n")...)
			for _, option := range jaasValue.FindAllStringSubmatch(value, -1) {
				if !slices.Contains(publicOptions, option[1]) {
					found = append(found, cmp.Or(option[2:]...))
				}
			}
		}
	}
	for _, property := range javaProperty.FindAllStringSubmatch(strings.Join(options, " "), -1) {
		if props.IsSecret(property[1]) {
			found = append(found, property[2])
		}
	}
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(found, func(secret string) bool { return secret == "" })
}

// shortSecret is the length below which a secret is hidden only as a whole word, or no text would be left.
const shortSecret = 6

func mask(lines, secrets []string) (masked []string) {
	for _, line := range lines {
		for _, secret := range secrets {
			if len(secret) >= shortSecret {
				line = strings.ReplaceAll(line, secret, props.Masked)
			} else if word, err := regexp.Compile(`(^|[^\w.])` + regexp.QuoteMeta(secret) + `($|\W)`); err == nil {
				line = word.ReplaceAllString(line, "${1}"+props.Masked+"${2}")
			}
		}
		line = urlLogin.ReplaceAllString(line, "://"+props.Masked+"@")
		masked = append(masked, text.Line(quotedSecret.ReplaceAllString(line, "${1}${2}"+props.Masked)))
	}
	return masked
}
