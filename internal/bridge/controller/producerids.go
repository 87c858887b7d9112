package controller

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

const producerIDBlock = 1000

func refuseProducerIDs(_ *kmsg.AllocateProducerIDsRequest, f *fault) *kmsg.AllocateProducerIDsResponse {
	return &kmsg.AllocateProducerIDsResponse{ErrorCode: f.code()}
}

func (c *call) allocateProducerIDs(request *kmsg.AllocateProducerIDsRequest) *kmsg.AllocateProducerIDsResponse {
	if _, f := c.sender(request.BrokerID, request.BrokerEpoch); f != nil {
		return refuseProducerIDs(request, f)
	}
	start := c.image().NextProducerID()
	if start > math.MaxInt64-producerIDBlock {
		return refuseProducerIDs(request, fail(kerr.UnknownServerError, "No producer ids are left."))
	}
	c.tx.must(&metadata.ProducerIDsRecord{BrokerID: request.BrokerID, BrokerEpoch: request.BrokerEpoch, NextProducerID: start + producerIDBlock})
	return &kmsg.AllocateProducerIDsResponse{ProducerIDStart: start, ProducerIDLen: producerIDBlock}
}
