package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"
	saslscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/kafka/transport/kerberos"
	"kraftbridge/internal/kafka/wire"
)

// renewAtPercent of its lifetime, a login is made anew. The rest is for a request to arrive, as in Kafka's clients.
const renewAtPercent = 85

// saslClient logs in to Kafka listeners.
type saslClient struct {
	mechanism
	sasl   sasl.Mechanism
	remedy string      // for a refused login
	oauth  *oauthLogin // nil for other mechanisms
}

func newSASLClient(m mechanism) (*saslClient, error) {
	c := &saslClient{mechanism: m}
	handler := m.in("sasl.client.callback.handler.class")
	if m.name == oauthBearer {
		login, err := newOAuthLogin(m)
		c.oauth, c.sasl = login, oauth.Oauth(login.auth)
		return c, errors.Join(err, refuseCustom(handler, oauthPackage+"internals.OAuthBearerSaslClientCallbackHandler"))
	}
	if err := refuseCustom(handler); err != nil {
		return nil, err
	}
	if m.name == gssapi {
		service, err := m.kerberosService()
		if err != nil {
			return nil, err
		}
		client, err := m.login.kerberosClient()
		c.sasl = kerberosMechanism{client, service}
		c.remedy = fmt.Sprintf("check the principal (%s), sasl.kerberos.service.name, and the peer's keytab and "+
			"sasl.kerberos.principal.to.local.rules", m.login.where)
		return c, err
	}
	name, password, err := m.login.password()
	c.remedy = fmt.Sprintf("check the password of user %q (%s)", name, m.login.where)
	switch auth := (saslscram.Auth{User: name, Pass: password, IsToken: m.login.Flag("tokenauth")}); m.name {
	case plain:
		c.sasl = saslplain.Auth{User: name, Pass: password}.AsMechanism()
	case scramSHA256:
		c.sasl = auth.AsSha256Mechanism()
	case scramSHA512:
		c.sasl = auth.AsSha512Mechanism()
	}
	return c, err
}

func (m mechanism) kerberosService() (string, error) {
	key := m.in("sasl.kerberos.service.name")
	option := m.login.Options["serviceName"]
	switch name := cmp.Or(option, key.value()); {
	case name == "":
		return "", key.errorf("not set: give the first part of the brokers' principal, usually kafka")
	case name != key.or(name):
		return "", key.errorf("differs from the option serviceName (%s): remove one", m.login.where)
	default:
		return name, nil
	}
}

// open logs in on conn. The connection that it returns stays logged in.
func (c *saslClient) open(ctx context.Context, conn net.Conn, address string, d *Dialer) (net.Conn, error) {
	logIn := func(ctx context.Context) (time.Time, error) {
		due, err := c.logIn(ctx, wire.NewClient(conn, d.clientID), address, d.protocol)
		if err != nil {
			err = fmt.Errorf("SASL %s login to %s: %w", c.name, address, err)
		}
		return due, err
	}
	due, err := logIn(ctx)
	if err != nil || due.IsZero() {
		return conn, err
	}
	return newRenewingConn(conn, due, func() (time.Time, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.timeout)
		defer cancel()
		return logIn(ctx)
	}), nil
}

// logIn returns when the next login is due, or zero for never.
func (c *saslClient) logIn(ctx context.Context, client *wire.Client, address string, protocol protocol) (due time.Time, err error) {
	response, err := client.Do(ctx, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: c.name})
	if err != nil {
		return due, fmt.Errorf("%w: check that the peer's listener is %s, as %s says", err, protocol.name, protocol.key)
	}
	switch handshake := response.(*kmsg.SASLHandshakeResponse); handshake.ErrorCode {
	case 0:
	case kerr.UnsupportedSaslMechanism.Code:
		return due, fmt.Errorf("the peer offers only %q: change %s", handshake.SupportedMechanisms, c.from.key)
	default:
		return due, fmt.Errorf("the peer's listener does not use SASL: change %s", protocol.key)
	}
	if due, err = c.exchange(ctx, client, address); err != nil && c.oauth != nil {
		err = c.oauth.explain(err)
	} else if err != nil {
		err = fmt.Errorf("%w: %s", err, c.remedy)
	}
	return due, err
}

func (c *saslClient) exchange(ctx context.Context, client *wire.Client, address string) (due time.Time, _ error) {
	session, token, err := c.sasl.Authenticate(ctx, address)
	for done := false; err == nil && len(token) > 0; {
		sent := time.Now()
		var response kmsg.Response
		if response, err = client.Do(ctx, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}); err != nil {
			return due, err
		}
		reply := response.(*kmsg.SASLAuthenticateResponse)
		if reply.ErrorCode != 0 {
			return due, refusal{reply}
		}
		if millis := min(reply.SessionLifetimeMillis, math.MaxInt32); millis > 0 {
			due = sent.Add(time.Duration(millis) * time.Millisecond / 100 * renewAtPercent)
		}
		if done {
			break
		}
		done, token, err = session.Challenge(reply.SASLAuthBytes)
	}
	return due, err
}

// refusal is a server's no. It wraps the Kafka error, so that kgo does not retry it.
type refusal struct {
	reply *kmsg.SASLAuthenticateResponse
}

func (r refusal) Unwrap() error { return kerr.ErrorForCode(r.reply.ErrorCode) }

func (r refusal) Error() string {
	if r.reply.ErrorMessage == nil {
		return r.Unwrap().Error()
	}
	return fmt.Sprintf("the peer refused, saying %.300q", *r.reply.ErrorMessage)
}

// kerberosMechanism is GSSAPI as a sasl.Mechanism.
type kerberosMechanism struct {
	client  *kerberos.Client
	service string
}

func (kerberosMechanism) Name() string { return gssapi }

func (k kerberosMechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	return startKerberos(ctx, k.client, servicePrincipals(ctx, k.service, address, address, false))
}

// lastStep is a session that ends with its answer to the first challenge.
type lastStep func(challenge []byte) ([]byte, error)

func (step lastStep) Challenge(challenge []byte) (bool, []byte, error) {
	token, err := step(challenge)
	return true, token, err
}

// startKerberos uses the first of services that the KDC knows.
func startKerberos(ctx context.Context, client *kerberos.Client, services []string) (lastStep, []byte, error) {
	var errs []error
	for _, service := range services {
		first, finish, err := client.Start(ctx, service)
		if err == nil {
			return finish, first, nil
		}
		errs = append(errs, err)
	}
	return nil, nil, errors.Join(errs...)
}

// servicePrincipals lists the names that a service at address may have, reached as peer.
// Java looks up the name of an IP address, and of any peer if it is told to canonicalize.
func servicePrincipals(ctx context.Context, service, address, peer string, canonicalize bool) []string {
	host, _, _ := net.SplitHostPort(address)
	principal := func(host string) string { return service + "/" + strings.ToLower(strings.TrimSuffix(host, ".")) }
	var principals []string
	if canonicalize || net.ParseIP(host) != nil {
		ip, _, _ := net.SplitHostPort(peer)
		if names, _ := net.DefaultResolver.LookupAddr(ctx, ip); len(names) > 0 {
			principals = append(principals, principal(names[0]))
		}
	}
	return slices.Compact(append(principals, principal(host)))
}
