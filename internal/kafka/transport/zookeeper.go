package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/kerberos"
)

// ZooKeeper makes connections to ZooKeeper servers. It is safe for concurrent use.
type ZooKeeper struct {
	timeout time.Duration
	java    *props.Props
	tlsKey  string
	tls     *tlsSettings // nil without TLS

	login    *login           // nil without SASL
	kerberos *kerberos.Client // nil for DIGEST-MD5
}

// zooKeeperProperties gives ZooKeeper's own system property for each key that
// it spells differently. Kafka falls back on them.
var zooKeeperProperties = map[string]string{
	"ssl.client.enable":       "client.secure",
	"ssl.keystore.location":   "ssl.keyStore.location",
	"ssl.keystore.password":   "ssl.keyStore.password",
	"ssl.keystore.type":       "ssl.keyStore.type",
	"ssl.truststore.location": "ssl.trustStore.location",
	"ssl.truststore.password": "ssl.trustStore.password",
	"ssl.truststore.type":     "ssl.trustStore.type",
	"ssl.enabled.protocols":   "ssl.enabledProtocols",
	"ssl.cipher.suites":       "ssl.ciphersuites",
	"ssl.crl.enable":          "ssl.crl",
	"ssl.ocsp.enable":         "ssl.ocsp",
}

// ZooKeeperDialer reads zookeeper.ssl.* and the JAAS file's Client section; p may be nil.
func ZooKeeperDialer(p *props.Props) (*ZooKeeper, error) {
	z := &ZooKeeper{java: javaProperties()}
	var timeoutErr error
	z.timeout, timeoutErr = handshakeTimeout(clientScope(p))
	if err := errors.Join(timeoutErr, z.loadTLS(p), z.loadLogin(p)); err != nil {
		return nil, err
	}
	return z, nil
}

func (z *ZooKeeper) loadTLS(p *props.Props) error {
	in := func(name string) setting {
		return keyOrProperty(p, "zookeeper."+name, "zookeeper."+cmp.Or(zooKeeperProperties[name], name))
	}
	enable := in("ssl.client.enable")
	z.tlsKey = enable.key
	on, err := enable.p.Bool(enable.key, false)
	if !on {
		return err
	}
	for _, check := range []setting{in("ssl.crl.enable"), in("ssl.ocsp.enable")} {
		if !strings.EqualFold(check.or("false"), "false") {
			return check.errorf("the bridge cannot check certificates for revocation: set this to false")
		}
	}
	if z.tls, err = loadTLS(in); err != nil {
		return err
	}
	if !in("ssl.endpoint.identification.algorithm").isSet() {
		z.tls.checkHost, err = z.java.Bool("zookeeper.ssl.hostnameVerification", true)
	}
	return err
}

func (z *ZooKeeper) loadLogin(p *props.Props) error {
	if on, err := z.java.Bool("zookeeper.sasl.client", true); !on || err != nil {
		return err
	}
	section := z.java.String("zookeeper.sasl.clientconfig", "Client")
	found, ok, err := fileLogin(p, []string{section}, kerberosModule, digestModule, plainModule, scramModule)
	if !ok || err != nil {
		return err
	}
	if z.login = &found; found.Class == kerberosModule {
		z.kerberos, err = found.kerberosClient()
	} else {
		_, _, err = found.password()
	}
	return err
}

// DialAt connects to peer, one of the addresses of a server. Pass the server's name as configured: TLS checks that
// its certificate holds either, as ZooKeeper's client does.
func (z *ZooKeeper) DialAt(ctx context.Context, address, peer string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, z.timeout)
	defer cancel()
	settings := z.tls
	if settings != nil {
		settings = new(*z.tls)
		settings.alias, _, _ = net.SplitHostPort(address)
	}
	return dial(ctx, peer, settings, z.tlsKey)
}

// Authenticate logs a new connection from DialAt in, if SASL is configured.
// exchange sends one token and returns the server's reply.
func (z *ZooKeeper) Authenticate(ctx context.Context, address, peer string, exchange func(token []byte) ([]byte, error)) error {
	switch {
	case z.kerberos != nil:
		if err := z.logInKerberos(ctx, address, peer, exchange); err != nil {
			return fmt.Errorf("SASL GSSAPI login to ZooKeeper at %s: %w: check the principal (%s), "+
				"and the server's name in -Dzookeeper.sasl.client.username", address, err, z.login.where)
		}
	case z.login != nil:
		name, password, _ := z.login.password() // checked when loaded
		if err := logInDigest(name, password, exchange); err != nil {
			return fmt.Errorf("SASL DIGEST-MD5 login to ZooKeeper at %s: %w: check the password of user %q (%s)",
				address, err, name, z.login.where)
		}
	}
	return nil
}

func (z *ZooKeeper) logInKerberos(ctx context.Context, address, peer string, exchange func([]byte) ([]byte, error)) error {
	ctx, cancel := context.WithTimeout(ctx, z.timeout)
	defer cancel()
	services := z.java.List("zookeeper.server.principal")
	if len(services) == 0 {
		canonicalize := !strings.EqualFold(z.java.String("zookeeper.sasl.client.canonicalize.hostname", ""), "false")
		services = servicePrincipals(ctx, z.java.String("zookeeper.sasl.client.username", "zookeeper"), address, peer, canonicalize)
	}
	finish, token, err := startKerberos(ctx, z.kerberos, services)
	if err != nil {
		return err
	}
	if token, err = exchange(token); err != nil {
		return err
	}
	if token, err = finish(token); err != nil {
		return err
	}
	_, err = exchange(token)
	return err
}
