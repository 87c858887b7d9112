package server

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
)

const controllerEndpoints = 2

// describeCluster is how Kafka's tools find the leader from --bootstrap-controller.
func (s *Server) describeCluster(_ context.Context, _ authz.Caller, request *kmsg.DescribeClusterRequest) (answer, error) {
	if request.EndpointType != controllerEndpoints {
		return answer{response: refuseDescribeCluster(request, kerr.MismatchedEndpointType, "this is a controller; use --bootstrap-controller")}, nil
	}
	log, _ := s.backend.Log()
	response := kmsg.NewPtrDescribeClusterResponse()
	response.Version, response.EndpointType, response.ClusterID, response.ControllerID = request.Version, controllerEndpoints, s.cfg.ClusterID, log.Leader
	for _, voter := range s.cfg.Voters {
		host, port, _ := s.endpoint(voter.ID)
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: voter.ID, Host: host, Port: int32(port)})
	}
	return answer{response: response}, nil
}

func refuseDescribeCluster(request kmsg.Request, code *kerr.Error, message string) kmsg.Response {
	response := kmsg.NewPtrDescribeClusterResponse()
	response.Version, response.ErrorCode, response.ErrorMessage = request.GetVersion(), code.Code, &message
	return response
}
