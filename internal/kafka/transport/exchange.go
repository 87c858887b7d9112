package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/wire"
)

// loginAPIs are the requests of a SASL login. Handshake version 0, whose
// tokens travel outside Kafka requests, was replaced in Kafka 1.0.
var loginAPIs = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: int16(kmsg.SASLHandshake), MinVersion: 1, MaxVersion: 1},
	{ApiKey: int16(kmsg.SASLAuthenticate), MinVersion: 0, MaxVersion: 2},
}

// loginExchange is the server's side of one connection's SASL login:
// ApiVersions if the client likes, SaslHandshake, then SaslAuthenticate until done.
type loginExchange struct {
	server      *saslServer
	conn        io.ReadWriter
	ip          net.IP
	protocol    protocol
	apiVersions func(*kmsg.ApiVersionsRequest) kmsg.Response
	previous    *Conn // nil unless the client logs in again

	mechanism string
	step      step      // nil before the handshake
	who       *identity // nil until it is proven
}

func (e *loginExchange) run(ctx context.Context) (identity, error) {
	for range maxLoginRequests {
		header, body, err := wire.ReadRequest(e.conn, func(int16) int { return int(e.server.maxBytes) })
		switch {
		case errors.Is(err, wire.ErrTooLarge):
			return identity{}, fmt.Errorf("before authentication: %w, set by %s", err, e.server.sizeKey)
		case errors.Is(err, wire.ErrTLS):
			return identity{}, e.mismatch(err)
		case err != nil:
			return identity{}, err
		}
		response, err := e.answer(header, body)
		if err != nil && response != nil {
			_ = wait.For(ctx, e.server.failureDelay) // slows down guessing
		}
		if response != nil {
			if writeErr := wire.WriteFrame(e.conn, wire.AppendResponse(nil, header.CorrelationID, response)); err == nil {
				err = writeErr
			}
		}
		if err != nil {
			return identity{}, err
		}
		if e.who != nil {
			return *e.who, nil
		}
	}
	return identity{}, fmt.Errorf("it sent %d requests without authenticating", maxLoginRequests)
}

func (e *loginExchange) mismatch(cause error) error {
	return fmt.Errorf("%w: its security protocol must be %s, as in %s", cause, e.protocol.name, e.protocol.key)
}

// answer may return both a last response and an error.
func (e *loginExchange) answer(header wire.Header, body []byte) (kmsg.Response, error) {
	known := slices.ContainsFunc(loginAPIs, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == header.Key && api.MinVersion <= header.Version && header.Version <= api.MaxVersion
	})
	switch key := kmsg.Key(header.Key); {
	case key == kmsg.ApiVersions && e.step == nil:
		return e.versions(header.Version, body)
	case key == kmsg.SASLHandshake && known && e.step == nil:
		return e.handshake(header.Version, body)
	case key == kmsg.SASLAuthenticate && known && e.step != nil:
		return e.authenticate(header.Version, body)
	}
	return nil, e.mismatch(fmt.Errorf("it sent %s version %d before authenticating", wire.KeyName(header.Key), header.Version))
}

// versions leaves the body of too new a request unread; apiVersions refuses it by its version.
func (e *loginExchange) versions(version int16, body []byte) (kmsg.Response, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	if request.Version = version; version <= request.MaxVersion() && request.ReadFrom(body) != nil {
		return nil, errors.New("its ApiVersions request is malformed")
	}
	response := e.apiVersions(request)
	listed, ok := response.(*kmsg.ApiVersionsResponse)
	if !ok || listed.ErrorCode != 0 {
		return response, nil
	}
	withLogin := *listed
	withLogin.ApiKeys = append(slices.DeleteFunc(slices.Clone(listed.ApiKeys), func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == int16(kmsg.SASLHandshake) || api.ApiKey == int16(kmsg.SASLAuthenticate)
	}), loginAPIs...)
	return &withLogin, nil
}

func (e *loginExchange) handshake(version int16, body []byte) (kmsg.Response, error) {
	request := kmsg.SASLHandshakeRequest{Version: version}
	if request.ReadFrom(body) != nil {
		return nil, errors.New("its SaslHandshake request is malformed")
	}
	response := &kmsg.SASLHandshakeResponse{Version: version, SupportedMechanisms: e.server.names}
	offer, ok := e.server.offers[request.Mechanism]
	if !ok {
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return response, fmt.Errorf("it asks for SASL mechanism %.40q, which is not in %s", request.Mechanism, e.server.enabled.key)
	}
	e.mechanism, e.step = request.Mechanism, offer.begin(e.ip)
	return response, nil
}

// authenticate announces the login's lifetime, within which the client logs in again on the same connection.
func (e *loginExchange) authenticate(version int16, body []byte) (kmsg.Response, error) {
	request := kmsg.SASLAuthenticateRequest{Version: version}
	if request.ReadFrom(body) != nil {
		return nil, errors.New("its SaslAuthenticate request is malformed")
	}
	response := &kmsg.SASLAuthenticateResponse{Version: version}
	reply, who, err := e.step(request.SASLAuthBytes)
	if err == nil && who != nil && e.previous != nil && (who.principal != e.previous.who.principal || e.mechanism != e.previous.mechanism) {
		err = fmt.Errorf("it logged in as %s with %s, and may not change either", e.previous.who.principal, e.previous.mechanism)
	}
	if err != nil {
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		response.ErrorMessage = kmsg.StringPtr("Authentication failed: invalid credentials for SASL mechanism " + e.mechanism)
		return response, fmt.Errorf("SASL %s login failed: %w", e.mechanism, err)
	}
	if who != nil {
		if lifetime := e.server.offers[e.mechanism].lifetime; lifetime > 0 && (who.expires.IsZero() || lifetime < time.Until(who.expires)) {
			who.expires = time.Now().Add(lifetime)
		}
		if !who.expires.IsZero() {
			response.SessionLifetimeMillis = max(1, time.Until(who.expires).Milliseconds())
		}
	}
	response.SASLAuthBytes, e.who = reply, who
	return response, nil
}
