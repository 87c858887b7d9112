package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/jaas"
	"kraftbridge/internal/kafka/transport/names"
)

// This file says what a server's settings will come to, and opens no socket.

// ErrEnvironment marks a login that the server's own KAFKA_OPTS may supply, and this process's does not.
var ErrEnvironment = errors.New("KAFKA_OPTS")

// CheckListener returns what [Listen] would, short of binding.
func CheckListener(p *props.Props, listener string) error {
	_, err := newListener(p, listener, nil)
	return err
}

// Login returns the module with which a server logs in on a listener, from its settings or from its JAAS file.
func Login(p *props.Props, listener, mechanism string) (jaas.Module, error) {
	own := mechanismScope(p, listener, mechanism)("sasl.jaas.config")
	if p.Unknown(own.key) {
		return jaas.Module{}, own.errorf("its value cannot be read here")
	}
	classes, known := mechanismModules[strings.ToUpper(mechanism)]
	if !known {
		classes = []string{oauthModule}
	}
	l, err := findLogin(own, serverSections(listener), classes...)
	return l.Module, err
}

// PrincipalOf returns whom one server takes another for, which dials its listener. mechanismKey is the client's key
// that chooses the SASL mechanism. An error means that it cannot be told here.
func PrincipalOf(client, server *props.Props, listener, mechanismKey string) (Principal, error) {
	protocol, err := listenerProtocol(server, listener)
	in := listenerScope(server, listener)
	if err := errors.Join(err, refuseCustom(in("principal.builder.class"), defaultBuilder)); err != nil {
		return Principal{}, err
	}
	switch {
	case protocol.sasl():
		from := setting{client, mechanismKey}
		return saslPrincipal(client, listener, from, in("sasl.kerberos.principal.to.local.rules"))
	case protocol.tls() && !strings.EqualFold(in("ssl.client.auth").or("none"), "none"):
		return certificatePrincipal(listenerScope(client, listener), in("ssl.principal.mapping.rules"))
	}
	return Anonymous, nil
}

func saslPrincipal(client *props.Props, listener string, from, rulesKey setting) (Principal, error) {
	mechanism := strings.ToUpper(from.or(gssapi))
	module, err := Login(client, listener, mechanism)
	if err != nil {
		return Principal{}, err
	}
	if mechanism != gssapi {
		if name := module.Options["username"]; name != "" && !module.Flag("tokenauth") {
			return user(name), nil
		}
		return Principal{}, from.errorf("the %s login does not name its user", mechanism)
	}
	config, err := login{p: client}.kerberosConfig()
	if err != nil {
		return Principal{}, err
	}
	rules, err := kerberosRules(rulesKey, config.DefaultRealm())
	if err != nil {
		return Principal{}, err
	}
	name, realm, qualified := strings.Cut(module.Options["principal"], "@")
	if name == "" {
		return Principal{}, from.errorf("the %s login does not name its principal", mechanism)
	}
	if !qualified {
		realm = config.DefaultRealm()
	}
	name, err = rules.Apply(strings.Split(name, "/"), realm)
	return user(name), err
}

func certificatePrincipal(client scope, rulesKey setting) (Principal, error) {
	keys, err := openKeyStore(client)
	if err != nil {
		return Principal{}, err
	}
	identities := keys.get()
	if len(identities) != 1 {
		return Principal{}, keys.from.errorf("holds %d keys, so the certificate that it shows cannot be told", len(identities))
	}
	chain, chainErr := chainOf(identities[0])
	rules, rulesErr := certificateRules(rulesKey)
	if err := errors.Join(chainErr, rulesErr); err != nil {
		return Principal{}, err
	}
	name, err := names.Distinguished(chain[0].RawSubject)
	if err == nil {
		name, err = rules.Apply(name)
	}
	return user(name), err
}

// CheckTrust reports a listener whose trust store refuses its own certificate, so that servers which share its
// settings could not connect to each other. Stores that cannot be opened are left to [CheckListener].
func CheckTrust(p *props.Props, listener string) error {
	t, err := loadTLS(listenerScope(p, listener))
	if err != nil || len(t.keys.get()) != 1 {
		return nil //nolint:nilerr // see above
	}
	chain, err := chainOf(t.keys.get()[0])
	if err == nil {
		err = t.verify(chain, x509.ExtKeyUsageServerAuth)
	}
	if err != nil {
		return t.keys.from.errorf("no broker or node could connect to a controller with this key store: %w", err)
	}
	return nil
}

func chainOf(identity tls.Certificate) ([]*x509.Certificate, error) {
	return x509.ParseCertificates(slices.Concat(identity.Certificate...))
}

// CheckName reports a listener's certificate that peers with the same settings would refuse for a host.
func CheckName(p *props.Props, listener, host string) error {
	protocol, _ := config.Protocol(p, listener)
	t, err := loadTLS(listenerScope(p, listener))
	if err != nil || !strings.HasSuffix(protocol, "SSL") || !t.checkHost || len(t.keys.get()) != 1 {
		return nil //nolint:nilerr // as for CheckTrust
	}
	chain, err := chainOf(t.keys.get()[0])
	if err != nil {
		return err
	}
	return t.verifyHost(chain[0], host)
}
