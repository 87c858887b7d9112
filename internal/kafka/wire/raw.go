package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The bridge's private API keys. Both have only version 0, whose headers carry no tags.
const (
	KeyPeer     int16 = 31000
	KeyOperator int16 = 31001
)

// KeyName names an API key for messages.
func KeyName(key int16) string {
	switch {
	case key == KeyPeer:
		return "BridgePeer"
	case key == KeyOperator:
		return "BridgeOperator"
	case kmsg.RequestForKey(key) != nil:
		return kmsg.NameForKey(key)
	}
	return fmt.Sprintf("API key %d", key)
}

// versionZero is the part of kmsg's interfaces that the private messages share.
type versionZero struct{}

func (versionZero) MaxVersion() int16 { return 0 }
func (versionZero) SetVersion(int16)  {}
func (versionZero) GetVersion() int16 { return 0 }
func (versionZero) IsFlexible() bool  { return false }

// RawRequest is a kmsg.Request under a private key, with an opaque body.
type RawRequest struct {
	versionZero
	APIKey int16
	Body   []byte
}

// Key returns the API key.
func (r *RawRequest) Key() int16 { return r.APIKey }

// AppendTo appends the body.
func (r *RawRequest) AppendTo(dst []byte) []byte { return append(dst, r.Body...) }

// ReadFrom takes src as the body, without copying it.
func (r *RawRequest) ReadFrom(src []byte) error {
	r.Body = src
	return nil
}

// ResponseKind returns an empty *RawResponse under the same key.
func (r *RawRequest) ResponseKind() kmsg.Response { return &RawResponse{APIKey: r.APIKey} }

// RawResponse is the kmsg.Response to a RawRequest. With a non-zero ErrorCode,
// Body is the message.
type RawResponse struct {
	versionZero
	APIKey    int16
	ErrorCode int16
	Body      []byte
}

// Key returns the API key.
func (r *RawResponse) Key() int16 { return r.APIKey }

// AppendTo appends the error code and the body.
func (r *RawResponse) AppendTo(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(r.ErrorCode)), r.Body...)
}

// ReadFrom reads the error code and takes the rest of src as the body, without copying it.
func (r *RawResponse) ReadFrom(src []byte) error {
	if len(src) < 2 {
		return fmt.Errorf("%w: the response has no error code", ErrMalformed)
	}
	r.ErrorCode, r.Body = int16(binary.BigEndian.Uint16(src)), src[2:]
	return nil
}

// RequestKind returns an empty *RawRequest under the same key.
func (r *RawResponse) RequestKind() kmsg.Request { return &RawRequest{APIKey: r.APIKey} }
