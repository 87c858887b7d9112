package controller

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// headStart is how long a new registration keeps its id while it is still fenced. A leader that was held up may take a
// dead process's request after its successor's, which would strand that one: a broker never registers twice.
const headStart = 2 * time.Second

func refuseRegistration(_ *kmsg.BrokerRegistrationRequest, f *fault) *kmsg.BrokerRegistrationResponse {
	return &kmsg.BrokerRegistrationResponse{ErrorCode: f.code(), BrokerEpoch: -1}
}

func (c *call) register(request *kmsg.BrokerRegistrationRequest) *kmsg.BrokerRegistrationResponse {
	record, old := c.registrationRecord(request), c.image().Broker(request.BrokerID)
	if old != nil && old.IncarnationID != record.IncarnationID && request.ClusterID == c.config.ClusterID {
		c.lease(old.BrokerID).replaced = true
	}
	if f := c.checkRegistration(request.ClusterID, record, old); f != nil {
		return refuseRegistration(request, f)
	}
	if old != nil && old.IncarnationID == record.IncarnationID {
		record.BrokerEpoch, record.Fenced, record.InControlledShutdown = old.BrokerEpoch, old.Fenced, old.InControlledShutdown
		c.tx.must(record)
		l := c.lease(record.BrokerID)
		l.renewed, l.offset = c.tx.now, -1
	} else {
		// The new process may lack what the old one had not flushed.
		records := c.evictions(record.BrokerID, c.image().PartitionsOn(record.BrokerID))
		record.BrokerEpoch = c.tx.NextOffset() + int64(len(records))
		c.tx.must(append(records, record)...)
		l := newLease(c.tx.now)
		l.servedKRaft = c.lease(record.BrokerID).servedKRaft && !record.IsMigratingZkBroker
		l.startingUntil = c.tx.now.Add(headStart)
		c.leases[record.BrokerID] = l
	}
	return &kmsg.BrokerRegistrationResponse{BrokerEpoch: record.BrokerEpoch}
}

func (c *call) registrationRecord(request *kmsg.BrokerRegistrationRequest) *metadata.RegisterBrokerRecord {
	record := &metadata.RegisterBrokerRecord{
		BrokerID: request.BrokerID, IsMigratingZkBroker: request.IsMigratingZkBroker,
		IncarnationID: request.IncarnationID, Rack: request.Rack, Fenced: true,
	}
	for _, l := range request.Listeners {
		record.Endpoints = append(record.Endpoints, metadata.Endpoint{Name: l.Name, Host: l.Host, Port: l.Port, SecurityProtocol: l.SecurityProtocol})
	}
	for _, f := range request.Features {
		record.Features = append(record.Features, metadata.Feature{Name: f.Name, Min: f.MinSupportedVersion, Max: f.MaxSupportedVersion})
	}
	if c.image().Level() >= metadata.LevelDirectories {
		for _, id := range request.LogDirs {
			record.LogDirs = append(record.LogDirs, id)
		}
	}
	return record
}

func (c *call) checkRegistration(clusterID string, record, old *metadata.RegisterBrokerRecord) *fault {
	dialled := func(e metadata.Endpoint) bool { return strings.EqualFold(e.Name, c.config.BrokerListener) }
	switch id := record.BrokerID; {
	case clusterID != c.config.ClusterID:
		return fail(kerr.InconsistentClusterID, "The cluster id is %s.", c.config.ClusterID)
	case id < 0 || slices.Contains(c.config.Voters, id):
		return fail(kerr.InvalidRegistration, "Id %d is negative or a controller's.", id)
	case old != nil && old.IncarnationID != record.IncarnationID && (!old.Fenced && !c.expired(id) || c.tx.now.Before(c.lease(id).startingUntil)):
		return fail(kerr.DuplicateBrokerRegistration, "Another process holds the lease of broker %d.", id)
	case record.IsMigratingZkBroker && c.image().MigrationState() == metadata.MigrationDone:
		return fail(kerr.BrokerIDNotRegistered, "The cluster has left ZooKeeper.")
	case !record.IsMigratingZkBroker && c.tx.mode == Mirror:
		return fail(kerr.BrokerIDNotRegistered, "A broker can run in KRaft mode only after the takeover.")
	case record.IsMigratingZkBroker && !slices.ContainsFunc(record.Endpoints, dialled):
		return fail(kerr.InvalidRegistration, "The broker has no listener named %s.", c.config.BrokerListener)
	}
	if _, err := metadata.AppendRecord(nil, record, metadata.RecordVersion(record, c.image().Level())); err != nil {
		return fail(kerr.InvalidRegistration, "%v", err)
	}
	if f := c.checkLogDirs(record); f != nil {
		return f
	}
	return c.checkSupport(record)
}

func (c *call) checkLogDirs(record *metadata.RegisterBrokerRecord) *fault {
	if c.image().Level() < metadata.LevelDirectories {
		return nil
	}
	if dirs := record.LogDirs; len(dirs) == 0 || slices.ContainsFunc(dirs, metadata.UUID.Reserved) || hasRepeats(dirs) {
		return fail(kerr.InvalidRegistration, "The log directory ids are missing, reserved or repeated.")
	}
	claimed := func(id metadata.UUID) bool { return slices.Contains(record.LogDirs, id) }
	for other := range c.image().Brokers() {
		if other.BrokerID != record.BrokerID && slices.ContainsFunc(other.LogDirs, claimed) {
			return fail(kerr.InvalidRegistration, "Broker %d has a log directory with the same id.", other.BrokerID)
		}
	}
	return nil
}

// checkSupport counts a feature that either side does not list as level 0.
func (c *call) checkSupport(record *metadata.RegisterBrokerRecord) *fault {
	levels := c.image().Features()
	supported := 0
	features, _ := distinct(record.Features, func(f metadata.Feature) string { return f.Name })
	for _, feature := range features {
		level, finalized := levels[feature.Name]
		if level < feature.Min || level > feature.Max {
			return fail(kerr.UnsupportedVersion, "The broker does not support level %d of %s.", level, feature.Name)
		}
		if finalized {
			supported++
		}
	}
	if supported < len(levels) {
		return fail(kerr.UnsupportedVersion, "The broker does not know every feature that is switched on.")
	}
	return nil
}

func refuseUnregister(_ *kmsg.UnregisterBrokerRequest, f *fault) *kmsg.UnregisterBrokerResponse {
	return &kmsg.UnregisterBrokerResponse{ErrorCode: f.code(), ErrorMessage: f.text()}
}

func (c *call) unregister(request *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	broker := c.image().Broker(request.BrokerID)
	if broker == nil {
		return refuseUnregister(request, fail(kerr.BrokerIDNotRegistered, "Broker %d is not registered.", request.BrokerID))
	}
	evictions := c.evictions(broker.BrokerID, c.image().PartitionsOn(broker.BrokerID))
	c.tx.must(append(evictions, &metadata.UnregisterBrokerRecord{BrokerID: broker.BrokerID, BrokerEpoch: broker.BrokerEpoch})...)
	delete(c.leases, broker.BrokerID)
	return &kmsg.UnregisterBrokerResponse{}
}

// sender returns the registration that a broker's request claims.
func (c *call) sender(id int32, epoch int64) (*metadata.RegisterBrokerRecord, *fault) {
	broker := c.image().Broker(id)
	if broker == nil || broker.BrokerEpoch != epoch {
		return nil, fail(kerr.StaleBrokerEpoch, "Broker %d is not registered with broker epoch %d.", id, epoch)
	}
	return broker, nil
}
