package wire

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// bodiless gives a request's header alone.
type bodiless struct{ kmsg.Request }

func (bodiless) AppendTo(dst []byte) []byte { return dst }

// DoEncoded is Do for a body that is already encoded, in parts; kind gives only
// the key and version. The parts are not copied, so many clients can share a large one.
func (c *Client) DoEncoded(ctx context.Context, kind kmsg.Request, body ...[]byte) (kmsg.Response, error) {
	if err := c.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer func() { <-c.turn }()
	if c.failed != nil {
		return nil, c.failed
	}
	stop := context.AfterFunc(ctx, func() { c.conn.Close() })
	response, err := c.exchangeEncoded(kind, body)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.failed = fmt.Errorf("%s to %s: %w", KeyName(kind.Key()), c.conn.RemoteAddr(), err)
		c.conn.Close()
		return nil, c.failed
	}
	return response, nil
}

func (c *Client) exchangeEncoded(kind kmsg.Request, body [][]byte) (kmsg.Response, error) {
	c.correlationID++
	header := c.formatter.AppendRequest(nil, bodiless{kind}, c.correlationID)
	size, parts := binary.BigEndian.Uint32(header), net.Buffers{header}
	for _, part := range body {
		if len(part) > 0 {
			size, parts = size+uint32(len(part)), append(parts, part)
		}
	}
	binary.BigEndian.PutUint32(header, size)
	if _, err := parts.WriteTo(c.conn); err != nil {
		return nil, err
	}
	frame, err := ReadFrame(c.conn, MaxResponseBytes)
	if err != nil {
		return nil, err
	}
	response := kind.ResponseKind()
	response.SetVersion(kind.GetVersion())
	return response, parseResponse(frame, c.correlationID, response)
}
