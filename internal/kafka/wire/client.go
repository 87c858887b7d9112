package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

// maxResponseBytes is the largest response that a Client reads.
const maxResponseBytes = 256 << 20

// ErrUnsupported is wrapped by Negotiate's error when the peer and the request share no version.
var ErrUnsupported = errors.New("unsupported request")

// Client sends requests over one connection, one at a time. Once a request has
// failed the stream's position is unknown, so every later one fails as well.
type Client struct {
	conn      net.Conn
	formatter *kmsg.RequestFormatter

	turn          *semaphore.Weighted // held while a call runs; guards the fields below
	correlationID int32
	failed        error
	versions      []kmsg.ApiVersionsResponseApiKey // nil until asked for
}

// NewClient takes over conn.
func NewClient(conn net.Conn, clientID string) *Client {
	return &Client{
		conn:      conn,
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)),
		turn:      semaphore.NewWeighted(1),
	}
}

// Close closes the connection, which ends a call under way.
func (c *Client) Close() error { return c.conn.Close() }

// Do sends request at its own version and returns the response.
func (c *Client) Do(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	return c.do(ctx, request)
}

// Negotiate sets request to the highest version that both sides know, no higher
// than its own if that is not 0, and sends it.
func (c *Client) Negotiate(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	if err := c.learnVersions(ctx); err != nil {
		return nil, err
	}
	highest := request.MaxVersion()
	if own := request.GetVersion(); own > 0 {
		highest = min(highest, own)
	}
	for _, api := range c.versions {
		if api.ApiKey == request.Key() && api.MinVersion <= highest {
			request.SetVersion(min(highest, api.MaxVersion))
			return c.do(ctx, request)
		}
	}
	return nil, fmt.Errorf("%w: %s does not serve %s at version %d or below", ErrUnsupported, c.conn.RemoteAddr(), KeyName(request.Key()), highest)
}

// learnVersions asks at version 0, which every release answers.
func (c *Client) learnVersions(ctx context.Context) error {
	if c.versions != nil {
		return nil
	}
	response, err := c.do(ctx, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return err
	}
	versions := response.(*kmsg.ApiVersionsResponse)
	if err := kerr.ErrorForCode(versions.ErrorCode); err != nil {
		return fmt.Errorf("ApiVersions to %s: %w", c.conn.RemoteAddr(), err)
	}
	c.versions = versions.ApiKeys
	return nil
}

// bodiless gives a request's header alone.
type bodiless struct{ kmsg.Request }

func (bodiless) AppendTo(dst []byte) []byte { return dst }

// DoEncoded is Do for a body that is already encoded, in parts; kind gives only
// the key and version. The parts are not copied, so many clients can share a large one.
func (c *Client) DoEncoded(ctx context.Context, kind kmsg.Request, body ...[]byte) (kmsg.Response, error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	return c.do(ctx, bodiless{kind}, body...)
}

// do sends request, followed by rest in the same frame.
func (c *Client) do(ctx context.Context, request kmsg.Request, rest ...[]byte) (kmsg.Response, error) {
	if c.failed != nil {
		return nil, c.failed
	}
	stop := context.AfterFunc(ctx, func() { c.conn.Close() })
	response, err := c.exchange(request, rest)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.failed = fmt.Errorf("%s to %s: %w", KeyName(request.Key()), c.conn.RemoteAddr(), err)
		c.conn.Close()
		return nil, c.failed
	}
	return response, nil
}

func (c *Client) exchange(request kmsg.Request, rest [][]byte) (kmsg.Response, error) {
	c.correlationID++
	start := c.formatter.AppendRequest(nil, request, c.correlationID)
	size, parts := binary.BigEndian.Uint32(start), net.Buffers{start}
	for _, part := range rest {
		if len(part) > 0 {
			size, parts = size+uint32(len(part)), append(parts, part)
		}
	}
	binary.BigEndian.PutUint32(start, size)
	if _, err := parts.WriteTo(c.conn); err != nil {
		return nil, err
	}
	frame, err := ReadFrame(c.conn, maxResponseBytes)
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	response.SetVersion(request.GetVersion())
	return response, parseResponse(frame, c.correlationID, response)
}

func parseResponse(frame []byte, correlationID int32, response kmsg.Response) error {
	r := kbin.Reader{Src: frame}
	got := r.Int32()
	if hasHeaderTags(response) {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || got != correlationID {
		return fmt.Errorf("%w: not the response to request %d", ErrMalformed, correlationID)
	}
	// A server refuses too new an ApiVersions request in version 0.
	if response.Key() == kmsg.ApiVersions.Int16() && len(r.Src) >= 2 &&
		int16(binary.BigEndian.Uint16(r.Src)) == kerr.UnsupportedVersion.Code {
		response.SetVersion(0)
	}
	if err := response.ReadFrom(r.Src); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}
