package metadata

// Each fields method lists a record's fields in wire order, and serves both
// encoding and decoding.

func (c *coder) endpoint(e *Endpoint) {
	c.string(&e.Name)
	c.string(&e.Host)
	c.uint16(&e.Port)
	c.int16(&e.SecurityProtocol)
	c.endStruct()
}

func (c *coder) feature(f *Feature) {
	c.string(&f.Name)
	c.int16(&f.Min)
	c.int16(&f.Max)
	c.endStruct()
}

func (c *coder) entityPart(p *EntityPart) {
	c.string(&p.Type)
	c.nullableString(&p.Name)
	c.endStruct()
}

func (r *RegisterBrokerRecord) fields(c *coder) {
	c.int32(&r.BrokerID)
	if c.since(2, "IsMigratingZkBroker", r.IsMigratingZkBroker) {
		c.bool(&r.IsMigratingZkBroker)
	}
	c.uuid(&r.IncarnationID)
	c.int64(&r.BrokerEpoch)
	list(c, &r.Endpoints, (*coder).endpoint)
	list(c, &r.Features, (*coder).feature)
	c.nullableString(&r.Rack)
	c.bool(&r.Fenced)
	if c.since(1, "InControlledShutdown", r.InControlledShutdown) {
		c.bool(&r.InControlledShutdown)
	}
	if c.tagSince(3, "LogDirs", 0, len(r.LogDirs) > 0) {
		list(c, &r.LogDirs, (*coder).uuid)
	}
	c.taggedDirectories(4, "CordonedLogDirs", 1, &r.CordonedLogDirs)
}

func (r *BrokerRegistrationChangeRecord) fields(c *coder) {
	c.int32(&r.BrokerID)
	c.int64(&r.BrokerEpoch)
	if c.tag(0, r.Fenced != 0) {
		c.int8(&r.Fenced)
	}
	if c.tagSince(1, "InControlledShutdown", 1, r.InControlledShutdown != 0) {
		c.int8(&r.InControlledShutdown)
	}
	if c.tagSince(2, "LogDirs", 2, len(r.LogDirs) > 0) {
		list(c, &r.LogDirs, (*coder).uuid)
	}
	c.taggedDirectories(3, "CordonedLogDirs", 3, &r.CordonedLogDirs)
}

func (r *PartitionRecord) fields(c *coder) {
	c.int32(&r.PartitionID)
	c.uuid(&r.TopicID)
	c.brokers(&r.Replicas)
	c.brokers(&r.ISR)
	c.brokers(&r.RemovingReplicas)
	c.brokers(&r.AddingReplicas)
	c.int32(&r.Leader)
	c.int32(&r.LeaderEpoch)
	c.int32(&r.PartitionEpoch)
	if c.since(1, "Directories", len(r.Directories) > 0) {
		list(c, &r.Directories, (*coder).uuid)
	}
	if c.tag(0, r.LeaderRecoveryState != Recovered) {
		c.int8(&r.LeaderRecoveryState)
	}
	c.taggedBrokers(2, "EligibleLeaderReplicas", 1, &r.EligibleLeaderReplicas)
	c.taggedBrokers(2, "LastKnownELR", 2, &r.LastKnownELR)
}

func (r *PartitionChangeRecord) fields(c *coder) {
	c.int32(&r.PartitionID)
	c.uuid(&r.TopicID)
	c.taggedBrokers(0, "ISR", 0, &r.ISR)
	if c.tag(1, r.Leader != NoLeaderChange) {
		c.int32(&r.Leader)
	}
	c.taggedBrokers(0, "Replicas", 2, &r.Replicas)
	c.taggedBrokers(0, "RemovingReplicas", 3, &r.RemovingReplicas)
	c.taggedBrokers(0, "AddingReplicas", 4, &r.AddingReplicas)
	if c.tag(5, r.LeaderRecoveryState != NoRecoveryChange) {
		c.int8(&r.LeaderRecoveryState)
	}
	c.taggedBrokers(2, "EligibleLeaderReplicas", 6, &r.EligibleLeaderReplicas)
	c.taggedBrokers(2, "LastKnownELR", 7, &r.LastKnownELR)
	c.taggedDirectories(1, "Directories", 8, &r.Directories)
}

func (r *ConfigRecord) fields(c *coder) {
	c.int8((*int8)(&r.ResourceType))
	c.string(&r.ResourceName)
	c.string(&r.Name)
	c.nullableString(&r.Value)
}

func (r *DelegationTokenRecord) fields(c *coder) {
	c.string(&r.Owner)
	c.string(&r.Requester)
	list(c, &r.Renewers, (*coder).string)
	c.int64(&r.IssueTimestamp)
	c.int64(&r.MaxTimestamp)
	c.int64(&r.ExpirationTimestamp)
	c.string(&r.TokenID)
}

func (r *UserScramCredentialRecord) fields(c *coder) {
	c.string(&r.Name)
	c.int8((*int8)(&r.Mechanism))
	c.bytes(&r.Salt)
	c.bytes(&r.StoredKey)
	c.bytes(&r.ServerKey)
	c.int32(&r.Iterations)
}

func (r *ClientQuotaRecord) fields(c *coder) {
	list(c, &r.Entity, (*coder).entityPart)
	c.string(&r.Key)
	c.float64(&r.Value)
	c.bool(&r.Remove)
}

func (r *ProducerIDsRecord) fields(c *coder) {
	c.int32(&r.BrokerID)
	c.int64(&r.BrokerEpoch)
	c.int64(&r.NextProducerID)
}

func (r *AccessControlEntryRecord) fields(c *coder) {
	c.uuid(&r.ID)
	c.int8((*int8)(&r.ResourceType))
	c.string(&r.ResourceName)
	c.int8((*int8)(&r.PatternType))
	c.string(&r.Principal)
	c.string(&r.Host)
	c.int8((*int8)(&r.Operation))
	c.int8((*int8)(&r.Permission))
}

func (r *RegisterControllerRecord) fields(c *coder) {
	c.int32(&r.ControllerID)
	c.uuid(&r.IncarnationID)
	c.bool(&r.ZkMigrationReady)
	list(c, &r.Endpoints, (*coder).endpoint)
	list(c, &r.Features, (*coder).feature)
}

func (r *BeginTransactionRecord) fields(c *coder) {
	if c.tag(0, r.Name != nil) {
		c.nullableString(&r.Name)
	}
}

func (r *AbortTransactionRecord) fields(c *coder) {
	if c.tag(0, r.Reason != nil) {
		c.nullableString(&r.Reason)
	}
}

func (r *RemoveUserScramCredentialRecord) fields(c *coder) {
	c.string(&r.Name)
	c.int8((*int8)(&r.Mechanism))
}

func (r *UnregisterBrokerRecord) fields(c *coder)         { c.int32(&r.BrokerID); c.int64(&r.BrokerEpoch) }
func (r *FenceBrokerRecord) fields(c *coder)              { c.int32(&r.BrokerID); c.int64(&r.BrokerEpoch) }
func (r *UnfenceBrokerRecord) fields(c *coder)            { c.int32(&r.BrokerID); c.int64(&r.BrokerEpoch) }
func (r *TopicRecord) fields(c *coder)                    { c.string(&r.Name); c.uuid(&r.TopicID) }
func (r *FeatureLevelRecord) fields(c *coder)             { c.string(&r.Name); c.int16(&r.Level) }
func (r *RemoveTopicRecord) fields(c *coder)              { c.uuid(&r.TopicID) }
func (r *RemoveAccessControlEntryRecord) fields(c *coder) { c.uuid(&r.ID) }
func (r *ZkMigrationStateRecord) fields(c *coder)         { c.int8((*int8)(&r.State)) }
func (r *RemoveDelegationTokenRecord) fields(c *coder)    { c.string(&r.TokenID) }
func (r *ClearELRRecord) fields(c *coder)                 { c.string(&r.TopicName) }
func (r *UnregisterControllerRecord) fields(c *coder)     { c.int32(&r.ControllerID) }
func (*NoOpRecord) fields(*coder)                         {}
func (*EndTransactionRecord) fields(*coder)               {}
