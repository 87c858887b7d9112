// Package admin asks a broker or a controller, and reads the answers. It works on Kafka 2.5 and later.
//
// A migration needs one named broker's own answer, or its silence, which a client that routes and retries would hide.
// So the clients made here never turn to another address.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
)

// Client sends a request, in its own version or an older one. Where any broker will do, kgo's Request is one too.
type Client func(context.Context, kmsg.Request) (kmsg.Response, error)

// Ask returns the response as R, which must be the request's kind.
func Ask[R kmsg.Response](ctx context.Context, c Client, request kmsg.Request) (R, error) {
	response, err := c(ctx, request)
	typed, _ := response.(R)
	return typed, err
}

// Dial connects once, so that every answer is from the same run of the peer. The timeout is for the connection, and
// for each request.
func Dial(ctx context.Context, dialer *transport.Dialer, address string, timeout time.Duration) (c Client, hangUp func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := dialer.Dial(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return Client(conn.Negotiate).Within(timeout), func() { conn.Close() }, nil
}

// Once sends each request in exactly its version, on a connection of its own.
func Once(dialer *transport.Dialer, address string) Client {
	return func(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		conn, err := dialer.Dial(ctx, address)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		return conn.Do(ctx, request)
	}
}

// Within bounds each request.
func (c Client) Within(timeout time.Duration) Client {
	return func(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return c(ctx, request)
	}
}

// Address joins a host and a port as Kafka's messages give them.
func Address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// Refusal is the error of a response's code, or nil. It wraps kerr's, and adds the peer's message if there is one.
func Refusal(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err == nil || text(message) == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, *message)
}

// Denied reports whether the principal lacks a right, which no wait will change.
func Denied(err error) bool {
	return errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.TopicAuthorizationFailed)
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
