package wire

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func limitOf(n int) func(int16) int { return func(int16) int { return n } }

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("id")).AppendRequest(nil, request, 7)
}

func TestReadRequest(t *testing.T) {
	for _, request := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 8}, &kmsg.MetadataRequest{Version: 9},
		&RawRequest{APIKey: KeyPeer, Body: bytes.Repeat([]byte{1}, 5*firstReadBytes)},
	} {
		stream := bytes.NewReader(encode(request))
		header, body, err := ReadRequest(stream, limitOf(stream.Len()-sizeBytes))
		require.NoError(t, err)
		require.Equal(t, Header{request.Key(), request.GetVersion(), 7}, header)
		require.Equal(t, request.AppendTo(nil), body)
		_, _, err = ReadRequest(stream, limitOf(0))
		require.Equal(t, io.EOF, err)
	}
}

func TestReadRequestRefuses(t *testing.T) {
	for stream, want := range map[string]error{
		"\x00\x00\x00\x65\x00\x03": ErrTooLarge,
		"\xff\xff\xff\xff":         ErrMalformed,
		"\x00\x00\x00\x0a\x00\x03\x00\x09\x00\x00\x00\x01\xff\xff": ErrMalformed,
		"\x16\x03\x01\x02\x00": ErrTLS,
		"\x00\x00\x00\x20":     io.ErrUnexpectedEOF,
	} {
		_, _, err := ReadRequest(strings.NewReader(stream), limitOf(100))
		require.ErrorIs(t, err, want, "%q", stream)
	}
}

func TestOnlyApiVersionsLacksHeaderTags(t *testing.T) {
	versions, metadata := &kmsg.ApiVersionsResponse{Version: 3}, &kmsg.MetadataResponse{Version: 9}
	require.Equal(t, versions.AppendTo([]byte{0, 0, 0, 7}), AppendResponse(nil, 7, versions))
	require.Equal(t, metadata.AppendTo([]byte{0, 0, 0, 7, 0}), AppendResponse(nil, 7, metadata))
}

// simulated connects a Client to a server that answers by answer, or not at all if that gives nil.
func simulated(t *testing.T, answer func(*Header, []byte) kmsg.Response) *Client {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	go func() {
		for {
			header, body, err := ReadRequest(far, limitOf(1<<20))
			if err != nil {
				return
			}
			if response := answer(&header, body); response != nil {
				_ = WriteFrame(far, AppendResponse(nil, header.CorrelationID, response))
			}
		}
	}()
	return NewClient(near, "test")
}

func TestNegotiate(t *testing.T) {
	client := simulated(t, func(header *Header, body []byte) kmsg.Response {
		switch {
		case header.Key == KeyOperator:
			return &RawResponse{APIKey: KeyOperator, ErrorCode: 31, Body: body}
		case header.Key == int16(kmsg.Metadata):
			return &kmsg.MetadataResponse{Version: header.Version}
		case header.Version > 0:
			return &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code}
		}
		return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.Metadata), MinVersion: 4, MaxVersion: 9}}}
	})
	for own, want := range map[int16]int16{0: 9, 5: 5, 12: 9} {
		response, err := client.Negotiate(t.Context(), &kmsg.MetadataRequest{Version: own})
		require.NoError(t, err)
		require.Equal(t, want, response.GetVersion())
	}
	for _, request := range []kmsg.Request{&kmsg.MetadataRequest{Version: 3}, kmsg.NewPtrFetchRequest()} {
		_, err := client.Negotiate(t.Context(), request)
		require.ErrorIs(t, err, ErrUnsupported)
	}
	response, err := client.Do(t.Context(), &kmsg.ApiVersionsRequest{Version: 3})
	require.NoError(t, err)
	require.Equal(t, kerr.UnsupportedVersion.Code, response.(*kmsg.ApiVersionsResponse).ErrorCode)

	body := bytes.Repeat([]byte("x"), 2*copyBytes)
	response, err = client.Do(t.Context(), &RawRequest{APIKey: KeyOperator, Body: body})
	require.NoError(t, err)
	require.Equal(t, &RawResponse{APIKey: KeyOperator, ErrorCode: 31, Body: body}, response)
}

func TestAFailurePoisonsTheClient(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent := simulated(t, func(*Header, []byte) kmsg.Response { cancel(); return nil })
	confused := simulated(t, func(header *Header, _ []byte) kmsg.Response { header.CorrelationID++; return &RawResponse{} })
	request := &RawRequest{APIKey: KeyPeer}

	_, err := confused.Do(ctx, request)
	require.ErrorIs(t, err, ErrMalformed)
	_, err = silent.Do(ctx, request)
	require.ErrorIs(t, err, context.Canceled)
	_, again := silent.Do(t.Context(), request)
	require.Equal(t, err, again)
}

func FuzzReadRequest(f *testing.F) {
	f.Add(encode(&kmsg.MetadataRequest{Version: 9}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, body, err := ReadRequest(bytes.NewReader(stream), limitOf(64)); err == nil {
			require.LessOrEqual(t, len(body), 64-minRequestBytes)
		}
	})
}
