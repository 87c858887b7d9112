package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// electionTypes is indexed by the request's ElectionType.
var electionTypes = []election{electPreferred, electUnclean}

func electionResults(topics []kmsg.ElectLeadersRequestTopic, outcome func(topic string, index int32) *fault) (answers []kmsg.ElectLeadersResponseTopic) {
	for _, topic := range topics {
		answer := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			f := outcome(topic.Topic, index)
			answer.Partitions = append(answer.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: f.code(), ErrorMessage: f.text()})
		}
		answers = append(answers, answer)
	}
	return answers
}

func refuseElectLeaders(request *kmsg.ElectLeadersRequest, f *fault) *kmsg.ElectLeadersResponse {
	return &kmsg.ElectLeadersResponse{ErrorCode: f.code(), Topics: electionResults(request.Topics, func(string, int32) *fault { return f })}
}

func (c *call) electLeaders(request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	if request.ElectionType < 0 || int(request.ElectionType) >= len(electionTypes) {
		return refuseElectLeaders(request, fail(kerr.InvalidRequest, "Unknown election type %d.", request.ElectionType))
	}
	e, kind, topics := c.elector(), electionTypes[request.ElectionType], request.Topics
	if topics == nil {
		topics = needingElection(c.image(), kind)
	}
	elect := func(topic string, index int32) *fault { return e.electLeader(topic, index, kind) }
	return &kmsg.ElectLeadersResponse{Topics: electionResults(topics, elect)}
}

func needsElection(p *metadata.Partition, kind election) bool {
	return p.Leader == metadata.NoLeader || kind == electPreferred && !hasPreferredLeader(p)
}

// needingElection lists every topic, with the partitions that an election could improve.
func needingElection(image *metadata.Image, kind election) []kmsg.ElectLeadersRequestTopic {
	var topics []kmsg.ElectLeadersRequestTopic
	for topic := range image.Topics() {
		entry := kmsg.ElectLeadersRequestTopic{Topic: topic.Name}
		for p := range image.PartitionsOf(topic.ID) {
			if needsElection(p, kind) {
				entry.Partitions = append(entry.Partitions, p.Index)
			}
		}
		topics = append(topics, entry)
	}
	return topics
}

func (e elector) electLeader(topic string, index int32, kind election) *fault {
	p, f := e.findPartition(topic, index)
	if f != nil {
		return f
	}
	if !needsElection(p, kind) {
		return fail(kerr.ElectionNotNeeded, "The partition has the leader that it should.")
	}
	record := e.change(p, unchanged(p, kind))
	switch {
	case record == nil && kind == electPreferred:
		return fail(kerr.PreferredLeaderNotAvailable, "The first replica is down or not in the ISR.")
	case record == nil:
		return fail(kerr.EligibleLeadersNotAvailable, "No replica is online.")
	}
	e.tx.must(record)
	return nil
}
