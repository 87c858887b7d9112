package controller

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// featuresAllOrNothing is the first version of UpdateFeatures with no error for each feature.
const featuresAllOrNothing = 2

func refuseUpdateFeatures(_ *kmsg.UpdateFeaturesRequest, f *fault) *kmsg.UpdateFeaturesResponse {
	return &kmsg.UpdateFeaturesResponse{ErrorCode: f.code(), ErrorMessage: f.text()}
}

// updateFeatures accepts only what changes nothing. A ZooKeeper-mode broker
// supports one metadata version and no other feature, so after any change none
// could register again, and a rollback would be impossible.
func (c *call) updateFeatures(request *kmsg.UpdateFeaturesRequest) *kmsg.UpdateFeaturesResponse {
	response := &kmsg.UpdateFeaturesResponse{}
	var first *fault
	for _, update := range request.FeatureUpdates {
		var f *fault
		if level := c.image().Features()[update.Feature]; update.MaxVersionLevel != level {
			f = fail(kerr.InvalidUpdateVersion, "%.100s stays at level %d until the handover: a change would close the way back to ZooKeeper.", update.Feature, level)
		}
		first = cmp.Or(first, f)
		response.Results = append(response.Results, kmsg.UpdateFeaturesResponseResult{Feature: update.Feature, ErrorCode: f.code(), ErrorMessage: f.text()})
	}
	if request.Version >= featuresAllOrNothing {
		return refuseUpdateFeatures(request, first)
	}
	return response
}

// fixedVoters has the code that a stock quorum with static voters gives.
var fixedVoters = fail(kerr.UnsupportedVersion, "The bridge's voters are fixed by controller.quorum.voters; change them after the handover, with kraft.version 1.")

func refuseAddVoter(_ *kmsg.AddRaftVoterRequest, f *fault) *kmsg.AddRaftVoterResponse {
	return &kmsg.AddRaftVoterResponse{ErrorCode: f.code(), ErrorMessage: f.text()}
}

func (*call) addVoter(request *kmsg.AddRaftVoterRequest) *kmsg.AddRaftVoterResponse {
	return refuseAddVoter(request, fixedVoters)
}

func refuseRemoveVoter(_ *kmsg.RemoveRaftVoterRequest, f *fault) *kmsg.RemoveRaftVoterResponse {
	return &kmsg.RemoveRaftVoterResponse{ErrorCode: f.code(), ErrorMessage: f.text()}
}

func (*call) removeVoter(request *kmsg.RemoveRaftVoterRequest) *kmsg.RemoveRaftVoterResponse {
	return refuseRemoveVoter(request, fixedVoters)
}
