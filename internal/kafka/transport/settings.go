package transport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// maxFileBytes bounds a key store, trust store or JAAS file.
const maxFileBytes = 8 << 20

// setting is the key that decides something, whether or not it is set.
type setting struct {
	p   *props.Props
	key string
}

func (s setting) value() string  { return s.p.String(s.key, "") }
func (s setting) isSet() bool    { return s.p.Has(s.key) }
func (s setting) list() []string { return s.p.List(s.key) }
func (s setting) quote() string  { return s.p.Quote(s.key) }

// or returns the value, or fallback if it is absent or empty.
func (s setting) or(fallback string) string { return cmp.Or(s.value(), fallback) }

func (s setting) number(fallback, least, most int64) (int64, error) {
	return s.p.Int(s.key, fallback, least, most)
}

func (s setting) errorf(format string, args ...any) error { return s.p.Errorf(s.key, format, args...) }

// scope finds the setting for one of Kafka's unprefixed key names.
type scope func(name string) setting

func clientScope(p *props.Props) scope {
	return func(name string) setting { return setting{p, name} }
}

func listenerScope(p *props.Props, listener string) scope {
	return func(name string) setting {
		if key := config.ListenerPrefix(listener) + name; p.Has(key) {
			return setting{p, key}
		}
		return setting{p, name}
	}
}

// protocol is a security protocol, and the key that chose it.
type protocol struct {
	name string
	key  string
}

func (p protocol) tls() bool  { return strings.HasSuffix(p.name, "SSL") }
func (p protocol) sasl() bool { return strings.HasPrefix(p.name, "SASL") }

func parseProtocol(from setting, name string) (protocol, error) {
	if name = strings.ToUpper(strings.TrimSpace(name)); !slices.Contains(config.SecurityProtocols, name) {
		return protocol{}, from.errorf("%.40q is not a security protocol: want one of %s", name, strings.Join(config.SecurityProtocols, ", "))
	}
	return protocol{name, from.key}, nil
}

func listenerProtocol(p *props.Props, listener string) (protocol, error) {
	protocols := setting{p, config.ProtocolMap}
	for _, entry := range slices.Backward(protocols.list()) { // as in Kafka, a listener's last entry counts
		if name, value, _ := strings.Cut(entry, ":"); strings.EqualFold(strings.TrimSpace(name), listener) {
			return parseProtocol(protocols, value)
		}
	}
	if named, err := parseProtocol(protocols, listener); err == nil {
		return named, nil
	}
	if protocols.isSet() {
		return protocol{}, protocols.errorf("listener %s is missing: add %[1]s:PROTOCOL", listener)
	}
	return parseProtocol(protocols, "PLAINTEXT")
}

// refuseCustom refuses a setting that names Java code, unless the bridge does what that code does.
func refuseCustom(s setting, builtIn ...string) error {
	if s.value() == "" || slices.Contains(builtIn, s.value()) {
		return nil
	}
	return s.errorf("%s is Java code that the bridge cannot run: use a listener that does without it", s.quote())
}

var (
	optionWord = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	unquote    = strings.NewReplacer(`"`, "", `'`, "")
)

// javaProperties returns the -D options in KAFKA_OPTS, where Kafka's scripts take them from.
func javaProperties() *props.Props {
	values := map[string]string{}
	for _, word := range optionWord.FindAllString(os.Getenv("KAFKA_OPTS"), -1) {
		if option, ok := strings.CutPrefix(unquote.Replace(word), "-D"); ok {
			key, value, _ := strings.Cut(option, "=")
			values[key] = value
		}
	}
	return props.FromMap("KAFKA_OPTS", values)
}

// keyOrProperty returns a key of p if it is set, or else a Java system property if that is.
func keyOrProperty(p *props.Props, key, property string) setting {
	if java := javaProperties(); !p.Has(key) && java.Has(property) {
		return setting{java, property}
	}
	return setting{p, key}
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errors.Join(err, fmt.Errorf("%s is larger than %d bytes", path, maxFileBytes))
	}
	return data, err
}
