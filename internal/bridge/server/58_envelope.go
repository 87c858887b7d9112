package server

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

// envelope serves a request that a broker forwards. The broker has not
// authorized it, so it runs as the client's principal and not as the broker's.
func (s *Server) envelope(ctx context.Context, broker authz.Caller, request *kmsg.EnvelopeRequest) (answer, error) {
	inner, code, err := unwrap(request)
	var result answer
	if err == nil {
		code = kerr.InvalidRequest
		result, err = s.dispatch(ctx, inner)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, errHangUp):
		return answer{}, errHangUp
	case errors.Is(err, errUnsupported):
		code = kerr.UnsupportedVersion
	case err == nil && result.notController:
		code = kerr.NotController
	case err == nil:
		return answer{response: &kmsg.EnvelopeResponse{ResponseData: wire.AppendResponse(nil, inner.header.CorrelationID, result.response)}}, nil
	}
	if err != nil {
		s.noisy.Warn().Err(err).Str("broker", broker.Host).Msg("refused a forwarded request")
	}
	return answer{response: refuseEnvelope(request, code, "")}, nil
}

func unwrap(request *kmsg.EnvelopeRequest) (call, *kerr.Error, error) {
	principal, err := transport.DecodePrincipal(request.RequestPrincipal)
	if err != nil {
		return call{}, kerr.PrincipalDeserializationFailure, err
	}
	address, ok := netip.AddrFromSlice(request.ClientHostAddress)
	if !ok {
		return call{}, kerr.InvalidRequest, fmt.Errorf("the client's address has %d bytes, not 4 or 16", len(request.ClientHostAddress))
	}
	header, body, err := wire.ParseRequest(request.RequestData)
	if err != nil {
		return call{}, kerr.InvalidRequest, err
	}
	if r, known := table[header.Key]; known && !r.forwardable {
		return call{}, kerr.InvalidRequest, fmt.Errorf("%s may not be forwarded", wire.KeyName(header.Key))
	}
	caller := authz.Caller{Principal: principal.String(), Host: address.Unmap().String(), Token: principal.Token}
	return call{caller: caller, header: header, body: body}, nil, nil
}

func refuseEnvelope(_ kmsg.Request, code *kerr.Error, _ string) kmsg.Response {
	return &kmsg.EnvelopeResponse{ErrorCode: code.Code}
}
