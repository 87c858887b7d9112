package api

import (
	"slices"

	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// BrokerFacts lists every broker that is registered in the log, named by an
// assignment or running in ZooKeeper mode, by id.
func BrokerFacts(image *metadata.Image, inZooKeeper []int32) []phases.Broker {
	return BrokersOf(image, image.ReplicaHolders(), inZooKeeper)
}

// BrokersOf is [BrokerFacts] for a log that may have no topics yet.
func BrokersOf(image *metadata.Image, holders, inZooKeeper []int32) []phases.Broker {
	ids := slices.Concat(holders, inZooKeeper)
	for registration := range image.Brokers() {
		ids = append(ids, registration.BrokerID)
	}
	slices.Sort(ids)
	var brokers []phases.Broker
	for _, id := range slices.Compact(ids) {
		broker := phases.Broker{
			ID: id, Mode: phases.Absent, Fenced: true,
			HoldsReplicas: slices.Contains(holders, id), InZooKeeper: slices.Contains(inZooKeeper, id),
		}
		switch registration := image.Broker(id); {
		case registration != nil:
			broker.Mode, broker.Fenced = phases.KRaft, registration.Fenced
			broker.Active = !registration.Fenced && !registration.InControlledShutdown
			if registration.IsMigratingZkBroker {
				broker.Mode = phases.ZooKeeper
			}
		case broker.InZooKeeper:
			broker.Mode = phases.Unflagged
		}
		brokers = append(brokers, broker)
	}
	return brokers
}

// Describe fills in what the status says of the brokers and the way back.
func (s *Status) Describe(facts phases.Facts, image *metadata.Image) {
	for _, fact := range facts.Brokers {
		broker := Broker{ID: fact.ID, Mode: fact.Mode, Fenced: fact.Fenced, Epoch: -1}
		if registration := image.Broker(fact.ID); registration != nil {
			broker.Epoch, broker.IncarnationID = registration.BrokerEpoch, registration.IncarnationID
		}
		s.Brokers = append(s.Brokers, broker)
	}
	if image.Level() != 0 {
		s.MetadataVersion = image.Level().String()
	}
	s.Rollback = Rollback{Open: true}
	if obstacle := phases.WayBack(facts); obstacle != nil {
		s.Rollback = Rollback{Reason: obstacle.Sentence()}
	}
}
