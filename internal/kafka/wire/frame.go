// Package wire reads and writes Kafka's framing: length prefixes and the
// request and response headers. It opens no socket.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sizeBytes = 4
	keyBytes  = 2
	// minRequestBytes is a header with no client id, and no body.
	minRequestBytes = 10
	// firstReadBytes bounds what a peer makes us allocate by announcing a size;
	// past it, the buffer grows only as bytes arrive.
	firstReadBytes = 1 << 20
	// copyBytes is the largest payload that is copied to go out in one write.
	copyBytes = 64 << 10
)

var (
	// ErrTooLarge is wrapped by the error for a frame above its limit.
	ErrTooLarge = errors.New("frame too large")
	// ErrMalformed is wrapped by the error for bytes that are not Kafka's protocol.
	ErrMalformed = errors.New("malformed frame")
	// ErrTLS reports a TLS record where a Kafka frame should start.
	ErrTLS = errors.New("the peer speaks TLS on a connection that does not")
)

// Header is a request's header.
type Header struct {
	Key, Version  int16
	CorrelationID int32
}

// ReadRequest reads one request. It refuses a frame of more than limit(key)
// bytes before reading it. The error is io.EOF only between requests.
func ReadRequest(r io.Reader, limit func(key int16) int) (Header, []byte, error) {
	size, err := readSize(r)
	if err != nil {
		return Header{}, nil, err
	}
	if size < minRequestBytes {
		return Header{}, nil, fmt.Errorf("%w: a request of %d bytes", ErrMalformed, size)
	}
	frame, err := readMore(r, nil, keyBytes)
	if err != nil {
		return Header{}, nil, err
	}
	key := int16(binary.BigEndian.Uint16(frame))
	if most := limit(key); size > most {
		return Header{Key: key}, nil, fmt.Errorf("%w: %s request of %d bytes, limit %d", ErrTooLarge, KeyName(key), size, most)
	}
	if frame, err = readMore(r, frame, size); err != nil {
		return Header{}, nil, err
	}
	return ParseRequest(frame)
}

// ParseRequest splits a request that has no length prefix, such as an
// Envelope's content. The body aliases frame.
func ParseRequest(frame []byte) (Header, []byte, error) {
	r := kbin.Reader{Src: frame}
	header := Header{Key: r.Int16(), Version: r.Int16(), CorrelationID: r.Int32()}
	r.NullableString() // the client id
	if request := kmsg.RequestForKey(header.Key); request != nil {
		if request.SetVersion(header.Version); request.IsFlexible() {
			kmsg.SkipTags(&r)
		}
	}
	if !r.Ok() {
		return Header{}, nil, fmt.Errorf("%w: the request header is cut short", ErrMalformed)
	}
	return header, r.Src, nil
}

// AppendResponse appends a response's header and body, with no length prefix.
func AppendResponse(dst []byte, correlationID int32, resp kmsg.Response) []byte {
	dst = kbin.AppendInt32(dst, correlationID)
	if hasHeaderTags(resp) {
		dst = append(dst, 0)
	}
	return resp.AppendTo(dst)
}

// WriteFrame writes payload behind its length.
func WriteFrame(w io.Writer, payload []byte) error {
	if len(payload) > math.MaxInt32 {
		return fmt.Errorf("%w: %d bytes", ErrTooLarge, len(payload))
	}
	size := binary.BigEndian.AppendUint32(nil, uint32(len(payload)))
	if len(payload) <= copyBytes {
		_, err := w.Write(append(size, payload...))
		return err
	}
	_, err := (&net.Buffers{size, payload}).WriteTo(w)
	return err
}

// ReadFrame reads one payload of at most limit bytes.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	size, err := readSize(r)
	switch {
	case err != nil:
		return nil, err
	case size < 0:
		return nil, fmt.Errorf("%w: a size of %d", ErrMalformed, size)
	case size > limit:
		return nil, fmt.Errorf("%w: %d bytes, limit %d", ErrTooLarge, size, limit)
	}
	return readMore(r, nil, size)
}

// hasHeaderTags is false for ApiVersions at every version, since a client must
// read that reply before it knows what the server speaks.
func hasHeaderTags(resp kmsg.Response) bool {
	return resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16()
}

func readSize(r io.Reader) (int, error) {
	var size [sizeBytes]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return 0, err
	}
	// A TLS alert or handshake record; as a size it is above every limit.
	if (size[0] == 0x15 || size[0] == 0x16) && size[1] == 3 && size[2] <= 4 {
		return 0, ErrTLS
	}
	return int(int32(binary.BigEndian.Uint32(size[:]))), nil
}

// readMore extends frame to size bytes.
func readMore(r io.Reader, frame []byte, size int) ([]byte, error) {
	for len(frame) < size {
		have := len(frame)
		want := min(size, max(firstReadBytes, 4*have))
		frame = slices.Grow(frame, want-have)[:want]
		if _, err := io.ReadFull(r, frame[have:]); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return nil, err
		}
	}
	return frame, nil
}
