package metadatatest

import "kraftbridge/metadata"

// logSteps lists the steps whose records have no place in ZooKeeper.
func (g *generator) logSteps() []func() {
	return []func(){g.broker, g.broker, g.controller, g.feature, g.transaction, g.oddity}
}

func (g *generator) broker() {
	id := pick(g, brokerIDs...)
	old := g.image().Broker(id)
	if old == nil {
		g.registerBroker(id)
		return
	}
	change := &metadata.BrokerRegistrationChangeRecord{BrokerID: id, BrokerEpoch: old.BrokerEpoch}
	switch between(g, 0, 4) {
	case 0:
		change.Fenced = pick(g, metadata.Fence, metadata.Unfence)
	case 1:
		change.InControlledShutdown = 1
	case 2:
		if change.LogDirs = g.directories(1); g.Level >= metadata.LevelCordonedDirs {
			change.CordonedLogDirs = pick(g, []metadata.UUID{}, change.LogDirs)
		}
	case 3:
		g.emit(pick[metadata.Record](g,
			&metadata.FenceBrokerRecord{BrokerID: id, BrokerEpoch: old.BrokerEpoch},
			&metadata.UnfenceBrokerRecord{BrokerID: id, BrokerEpoch: old.BrokerEpoch}))
		return
	default:
		g.emit(&metadata.UnregisterBrokerRecord{BrokerID: id, BrokerEpoch: old.BrokerEpoch})
		return
	}
	g.emit(change)
}

func (g *generator) registerBroker(id int32) {
	g.emit(&metadata.RegisterBrokerRecord{
		BrokerID: id, BrokerEpoch: between[int64](g, 1, 1000), IncarnationID: g.id(), IsMigratingZkBroker: g.coin(), Fenced: true,
		Endpoints: []metadata.Endpoint{{Name: "PLAINTEXT", Host: "broker.example", Port: pick[uint16](g, 9092, 65535)}},
		Features:  []metadata.Feature{{Name: metadata.FeatureMetadataVersion, Min: 1, Max: int16(g.Level)}},
		Rack:      pick(g, nil, new(""), new("r1")), LogDirs: g.directories(1),
	})
}

func (g *generator) controller() {
	const levelRegistration, levelRemoval = 15, 33
	switch old := existing(g, g.image().Controllers()); {
	case old != nil && g.Level >= levelRemoval && g.coin():
		g.emit(&metadata.UnregisterControllerRecord{ControllerID: old.ControllerID})
	case g.Level >= levelRegistration:
		g.emit(&metadata.RegisterControllerRecord{
			ControllerID: between[int32](g, 3000, 3002), IncarnationID: g.id(), ZkMigrationReady: g.coin(),
			Endpoints: []metadata.Endpoint{{Name: "CONTROLLER", Host: "controller.example", Port: 9093, SecurityProtocol: 1}},
		})
	}
}

func (g *generator) feature() {
	g.emit(&metadata.FeatureLevelRecord{Name: pick(g, "group.version", "transaction.version"), Level: between[int16](g, 0, 2)})
}

// transaction begins one, or ends or aborts the open one.
func (g *generator) transaction() {
	const levelTransactions = 13
	switch {
	case g.Level < levelTransactions:
		return
	case !g.inTransaction:
		g.emit(&metadata.BeginTransactionRecord{Name: pick(g, nil, new("import"))})
	case g.coin():
		g.emit(&metadata.AbortTransactionRecord{Reason: pick(g, nil, new("failover"))})
	default:
		g.emit(&metadata.EndTransactionRecord{})
	}
	g.inTransaction = !g.inTransaction
}

func (g *generator) oddity() {
	switch between(g, 0, 3) {
	case 0:
		g.emit(&metadata.NoOpRecord{})
	case 1:
		g.emit(&metadata.ZkMigrationStateRecord{State: pick(g, metadata.MigrationDualWrite, metadata.MigrationDone)})
	case 2:
		g.config(metadata.ConfigClientMetrics, "all", "interval.ms", "5000", "")
	default:
		if g.Level >= metadata.LevelELR {
			g.emit(&metadata.ClearELRRecord{})
		}
	}
}
