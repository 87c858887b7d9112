package transport

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/kerberos"
	"kraftbridge/internal/kafka/transport/names"
	"kraftbridge/metadata"
)

// step takes a client's next token. It returns who the client is once that is
// proven, and not before. Its error is for the log; the client learns nothing from it.
type step func(token []byte) (reply []byte, who *identity, err error)

// offer is one mechanism of a listener.
type offer struct {
	begin    func(from net.IP) step
	lifetime time.Duration // of a login; 0 for no limit
}

// saslServer is a listener's SASL settings.
type saslServer struct {
	enabled      setting
	names        []string // of offers, as configured
	offers       map[string]offer
	sizeKey      string
	maxBytes     int64
	failureDelay time.Duration
}

func newSASLServer(p *props.Props, listener string, credentials func() *metadata.Image) (*saslServer, error) {
	in := listenerScope(p, listener)
	size := in("sasl.server.max.receive.size")
	s := &saslServer{enabled: in("sasl.enabled.mechanisms"), offers: map[string]offer{}, sizeKey: size.key}
	var sizeErr, delayErr error
	s.maxBytes, sizeErr = size.number(defaultMaxLoginBytes, 1, math.MaxInt32)
	s.failureDelay, delayErr = millis(in("connection.failed.authentication.delay.ms"), defaultFailureDelayMillis, 0)
	errs := []error{sizeErr, delayErr}
	enabled := s.enabled.list()
	if len(enabled) == 0 {
		enabled = []string{gssapi}
	}
	for _, name := range enabled {
		m, err := listenerMechanism(p, listener, s.enabled, name, nodeMechanisms)
		if err == nil {
			s.names = append(s.names, m.name)
			s.offers[m.name], err = newOffer(m, credentials)
		}
		errs = append(errs, err)
	}
	return s, errors.Join(errs...)
}

func newOffer(m mechanism, credentials func() *metadata.Image) (o offer, err error) {
	if err := refuseCustom(m.own("sasl.server.callback.handler.class"), securityPackage+"plain.internals.PlainServerCallbackHandler",
		securityPackage+"scram.internals.ScramServerCallbackHandler", securityPackage+"authenticator.SaslServerCallbackHandler"); err != nil {
		return o, err
	}
	lifetime := m.own("connections.max.reauth.ms")
	if !lifetime.isSet() {
		lifetime = m.in("connections.max.reauth.ms")
	}
	if o.lifetime, err = millis(lifetime, 0, 0); err != nil {
		return o, err
	}
	switch m.name {
	case plain:
		o.begin, err = offerPlain(m.login)
	case gssapi:
		o.begin, err = offerKerberos(m)
	default:
		o.begin = newScramServer(m, credentials).begin
	}
	return o, err
}

func offerPlain(l login) (func(net.IP) step, error) {
	digests := map[string][sha256.Size]byte{}
	for option, password := range l.Options {
		if name, ok := strings.CutPrefix(option, "user_"); ok && name != "" && password != "" {
			digests[name] = sha256.Sum256([]byte(password))
		}
	}
	if len(digests) == 0 || l.Class != plainModule {
		return nil, l.errorf(`no one could log in with PLAIN: add user_NAME="PASSWORD" options to %s`, plainModule)
	}
	check := func(token []byte) ([]byte, *identity, error) {
		fields := strings.Split(string(token), "\x00")
		if len(fields) != 3 {
			return nil, nil, errors.New("its token is malformed")
		}
		actAs, name, digest := fields[0], fields[1], sha256.Sum256([]byte(fields[2]))
		want, known := digests[name]
		switch {
		case subtle.ConstantTimeCompare(digest[:], want[:]) != 1 || !known:
			return nil, nil, fmt.Errorf("user %.100q is unknown or gave a wrong password: compare its sasl.jaas.config with the user_ options (%s)", name, l.where)
		case actAs != "" && actAs != name:
			return nil, nil, fmt.Errorf("user %q may not act as another", name)
		}
		return nil, &identity{principal: user(name)}, nil
	}
	return func(net.IP) step { return check }, nil
}

func kerberosRules(key setting, defaultRealm string) (*names.KerberosRules, error) {
	texts := key.list()
	if len(texts) == 0 {
		texts = []string{"DEFAULT"}
	}
	rules, err := names.ParseKerberosRules(texts, defaultRealm)
	if err != nil {
		return nil, key.errorf("%w", err)
	}
	return rules, nil
}

func offerKerberos(m mechanism) (func(net.IP) step, error) {
	key := m.in("sasl.kerberos.principal.to.local.rules")
	if _, err := kerberosRules(key, ""); err != nil {
		return nil, err // before the files, which only the node's host has
	}
	principal, keytab, ok := m.login.keytab()
	if !ok {
		return nil, m.login.errorf("a listener needs useKeyTab=true with keyTab and principal")
	}
	config, err := m.login.kerberosConfig()
	if err != nil {
		return nil, err
	}
	server, err := kerberos.NewServer(config, principal, keytab)
	if err != nil {
		return nil, m.login.errorf("%w", err)
	}
	rules, err := kerberosRules(key, config.DefaultRealm())
	if err != nil {
		return nil, err
	}
	return func(from net.IP) step {
		var client *kerberos.Accepted
		return func(token []byte) (reply []byte, _ *identity, err error) {
			if client == nil {
				if client, reply, err = server.Accept(token, from); err != nil {
					err = fmt.Errorf("%w: check principal and keyTab (%s)", err, m.login.where)
				}
				return reply, nil, err
			}
			if err := client.Finish(token); err != nil {
				return nil, nil, err
			}
			name, err := rules.Apply(client.Components, client.Realm)
			if err != nil {
				return nil, nil, fmt.Errorf("%w: change %s", err, key.key)
			}
			return nil, &identity{principal: user(name)}, nil
		}
	}, nil
}
