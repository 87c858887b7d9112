package transport

import (
	"errors"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/jaas"
)

// SASL mechanisms.
const (
	plain       = "PLAIN"
	scramSHA256 = "SCRAM-SHA-256"
	scramSHA512 = "SCRAM-SHA-512"
	gssapi      = "GSSAPI"
	oauthBearer = "OAUTHBEARER"
)

// A node cannot check tokens, so only commands use OAUTHBEARER.
var (
	nodeMechanisms    = []string{plain, scramSHA256, scramSHA512, gssapi}
	commandMechanisms = []string{plain, scramSHA256, scramSHA512, gssapi, oauthBearer}
)

// mechanismModules gives the login modules that can configure each mechanism, the usual one first.
var mechanismModules = map[string][]string{
	plain:       {plainModule, scramModule},
	scramSHA256: {scramModule, plainModule},
	scramSHA512: {scramModule, plainModule},
	gssapi:      {kerberosModule},
	oauthBearer: {oauthModule},
}

// mechanism is one SASL mechanism as a listener or a client configures it.
type mechanism struct {
	name  string
	from  setting // the key that chose it
	login login
	// own finds the keys that a listener sets for each mechanism apart, and in all others.
	own, in scope
}

func clientMechanism(p *props.Props) (mechanism, error) {
	in := clientScope(p)
	from := in("sasl.mechanism")
	m := mechanism{name: strings.ToUpper(from.or(gssapi)), from: from, own: in, in: in}
	return m, m.load(commandMechanisms, "KafkaClient")
}

// CommandLogin returns the login of a client's keys.
func CommandLogin(p *props.Props) (jaas.Module, error) {
	m, err := clientMechanism(p)
	return m.login.Module, err
}

// listenerMechanism serves both directions: a node logs in with the settings of the listener that it dials.
func listenerMechanism(p *props.Props, listener string, from setting, name string, supported []string) (mechanism, error) {
	m := mechanism{name: strings.ToUpper(name), from: from, in: listenerScope(p, listener)}
	m.own = mechanismScope(p, listener, name)
	return m, m.load(supported, serverSections(listener)...)
}

func mechanismScope(p *props.Props, listener, mechanism string) scope {
	return func(key string) setting {
		return setting{p, config.ListenerPrefix(listener) + strings.ToLower(mechanism) + "." + key}
	}
}

func serverSections(listener string) []string {
	return []string{strings.ToLower(listener) + ".KafkaServer", "KafkaServer"}
}

func (m *mechanism) load(supported []string, sections ...string) (err error) {
	if last := len(supported) - 1; !slices.Contains(supported, m.name) {
		return m.from.errorf("SASL mechanism %.40q is not supported: use %s or %s", m.name, strings.Join(supported[:last], ", "), supported[last])
	}
	m.login, err = findLogin(m.own("sasl.jaas.config"), sections, mechanismModules[m.name]...)
	if m.name == oauthBearer { // newOAuthLogin checks the handler
		return errors.Join(err, refuseCustom(m.own("sasl.login.class"), oauthPackage+"internals.OAuthBearerRefreshingLogin"))
	}
	return errors.Join(err,
		refuseCustom(m.own("sasl.login.class"), securityPackage+"authenticator.DefaultLogin", securityPackage+"kerberos.KerberosLogin"),
		refuseCustom(m.own("sasl.login.callback.handler.class")))
}
