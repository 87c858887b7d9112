package metadata

import "fmt"

func (b *Builder) setBroker(r *RegisterBrokerRecord) {
	b.image.brokers.set(r)
	b.keys.Add(BrokerKey(r.BrokerID))
}

func (b *Builder) registration(id int32, epoch int64) (*RegisterBrokerRecord, error) {
	broker := b.image.Broker(id)
	if broker == nil || broker.BrokerEpoch != epoch {
		return nil, fmt.Errorf("broker %d has no registration with broker epoch %d", id, epoch)
	}
	return broker, nil
}

func (b *Builder) unregisterBroker(r *UnregisterBrokerRecord) error {
	broker, err := b.registration(r.BrokerID, r.BrokerEpoch)
	if err != nil {
		return err
	}
	b.image.brokers.remove(broker)
	b.keys.Add(BrokerKey(r.BrokerID))
	return nil
}

func (b *Builder) changeBroker(r *BrokerRegistrationChangeRecord) error {
	old, err := b.registration(r.BrokerID, r.BrokerEpoch)
	if err != nil {
		return err
	}
	if r.Fenced < Unfence || r.Fenced > Fence || r.InControlledShutdown < 0 || r.InControlledShutdown > 1 {
		return fmt.Errorf("fenced %d, in controlled shutdown %d is not a change that Kafka knows", r.Fenced, r.InControlledShutdown)
	}
	broker := *old
	if r.Fenced != 0 {
		broker.Fenced = r.Fenced == Fence
	}
	if r.InControlledShutdown != 0 {
		broker.InControlledShutdown = true
	}
	replace(&broker.LogDirs, orNil(r.LogDirs))
	replace(&broker.CordonedLogDirs, r.CordonedLogDirs)
	b.setBroker(&broker)
	return nil
}

func (b *Builder) setProducerIDs(r *ProducerIDsRecord) error {
	if r.NextProducerID <= b.image.nextProducerID {
		return fmt.Errorf("next producer id %d is not above %d", r.NextProducerID, b.image.nextProducerID)
	}
	b.image.nextProducerID = r.NextProducerID
	b.keys.Add(ProducerIDsKey{})
	return nil
}
