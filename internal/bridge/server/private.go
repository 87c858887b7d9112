package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/wire"
)

// peer carries raft's traffic.
func (s *Server) peer(ctx context.Context, _ authz.Caller, request *wire.RawRequest) (answer, error) {
	body, err := s.backend.Peer(ctx, request.Body)
	if err != nil {
		return answer{response: refuseRaw(request, kerr.InvalidRequest, err.Error())}, nil
	}
	return answer{response: &wire.RawResponse{APIKey: request.APIKey, Body: body}}, nil
}

// operate carries the commands' calls.
func (s *Server) operate(ctx context.Context, caller authz.Caller, raw *wire.RawRequest) (answer, error) {
	response, err := s.operation(ctx, caller, raw.Body)
	if refusal, refused := errors.AsType[*api.Error](err); refused {
		return answer{response: refuseRaw(raw, refusal.Code, refusal.Message)}, nil
	}
	if err != nil {
		return answer{}, err
	}
	body, err := json.Marshal(response)
	return answer{response: &wire.RawResponse{APIKey: raw.APIKey, Body: body}}, err
}

func (s *Server) operation(ctx context.Context, caller authz.Caller, body []byte) (api.Response, error) {
	var request api.Request
	if err := json.Unmarshal(body, &request); err != nil {
		return api.Response{}, api.Errorf(kerr.InvalidRequest, "the call is not valid JSON: %v", err)
	}
	access, known := api.Rights[request.Op]
	if !known {
		return api.Response{}, api.Errorf(kerr.InvalidRequest, "this node has no operation %.40q; use a command of the node's release", request.Op)
	}
	if denial := s.authorize(caller, access, fmt.Sprintf("%s %.40s", request.Op, request.Transition)); denial != "" {
		return api.Response{}, api.Errorf(kerr.ClusterAuthorizationFailed, "%s", denial)
	}
	return s.backend.Operate(ctx, caller, request)
}

func refuseRaw(request kmsg.Request, code *kerr.Error, message string) kmsg.Response {
	return &wire.RawResponse{APIKey: request.Key(), ErrorCode: code.Code, Body: []byte(message)}
}
