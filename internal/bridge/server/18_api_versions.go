package server

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

func (s *Server) serveAPIVersions(_ context.Context, _ authz.Caller, request *kmsg.ApiVersionsRequest) (answer, error) {
	return answer{response: s.apiVersions(request)}, nil
}

// apiVersions lists the table. Brokers hide from their clients what is not in it.
func (s *Server) apiVersions(request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	own := table[int16(kmsg.ApiVersions)]
	if request.Version > own.max {
		response.ErrorCode = kerr.UnsupportedVersion.Code
		response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.ApiVersions), MinVersion: own.min, MaxVersion: own.max}}
		return response
	}
	response.Version = request.Version
	// The transport serves these two before the table is reached.
	response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: int16(kmsg.SASLHandshake), MinVersion: 0, MaxVersion: 1},
		{ApiKey: int16(kmsg.SASLAuthenticate), MinVersion: 0, MaxVersion: 2},
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MinVersion: table[key].min, MaxVersion: table[key].max})
	}
	if log, _ := s.backend.Log(); log.Complete {
		level := int16(log.Image.Level())
		response.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: metadata.FeatureMetadataVersion, MinVersion: level, MaxVersion: level}}
		response.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: metadata.FeatureMetadataVersion, MinVersionLevel: level, MaxVersionLevel: level}}
		response.FinalizedFeaturesEpoch = log.End - 1
	}
	return response
}
