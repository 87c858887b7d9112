package plan

import (
	"cmp"
	"maps"
	"slices"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

var (
	passwordNotChecked = warning("password-not-checked", "There is a dynamic password, and no secret was at hand to try.",
		"Give --broker-config or --controller-config (plan.broker.configs or plan.controller.config for run) with password.encoder.secret. The bridge needs that secret too.")
	migrationInProgress = blocker("migration-in-progress",
		"A KRaft controller other than the bridge holds `/controller`.",
		"Join that migration with --controller apache, and finish it or roll it back.")
	bridgeInCharge = info("bridge-in-charge", "The bridge has already taken over.", "Run migrator status for the next step.")
	staleMigration = blocker("stale-migration",
		"`/migration` is left from an earlier attempt. Apache's controller would skip the copy, then overwrite ZooKeeper from its empty log.",
		"Make sure that no controller of the earlier attempt runs, then delete /migration; rollback --controller apache does both.")
	emptyMigration = warning("empty-migration",
		"`/migration` has no data, or says that nothing was copied. Apache's controller up to 3.9.0 fails on one without data.",
		"Make sure that no other migration controller runs. Delete the znode if you use Apache's controller: up to 3.9.0 it fails on one without data.")
	stateEpochAhead = blocker("state-epoch-ahead",
		"A partition's state has a controller epoch above the cluster's, as a rollback of Apache's migration can leave it. The partition gets no new leader.",
		"Set /controller_epoch to at least that value, then delete /controller so that a broker is elected anew.")
	largeZnode = warning("large-znode", "A znode is above 78% of ZooKeeper's measured `jute.maxbuffer`.",
		"Keep it from growing until the handover, or raise -Djute.maxbuffer on every ZooKeeper server. A reassignment lengthens a topic's znode.")
	znodeTooLarge = blocker("znode-too-large", "A znode is within 8 KiB of `jute.maxbuffer`, or of the 4 MiB that brokers read, or above.",
		"Raise -Djute.maxbuffer on every ZooKeeper server, which helps up to the 4 MiB that brokers read, or shrink the znode.")
	foreignZnode = info("foreign-znode", "Something other than this cluster keeps data beside it.",
		"Move its owner elsewhere before you shut ZooKeeper down. Decommissioning leaves it alone.")
	securedZnodes = info("secured-znodes", "Kafka's znodes have ACLs.",
		"Give the bridge the brokers' ZooKeeper identity, or brokers cannot change its znodes after a rollback.")
	oldZooKeeper = info("old-zookeeper", "ZooKeeper is below 3.6, so the takeover rereads the whole tree.",
		"Upgrade ZooKeeper to 3.6 or later first if the cluster is large.")
	oldConsumer = warning("old-consumer", "A group keeps offsets or members in `/consumers`. No migration carries them over.",
		"Move the group to a current client, and its offsets with kafka-consumer-groups --reset-offsets, before you decommission ZooKeeper.")
	zooKeeperClient = warning("zookeeper-client",
		"An address has more sessions than its brokers explain, at two for each. The sessions of running bridge nodes count, and where the servers do not answer `dump`, so do those of brokers.",
		"Find the program. If it reads or writes Kafka's znodes, move it to the admin API before the takeover.")
)

// checkConversionFindings takes over what the reader met. A password is not at
// fault if no secret was there to try.
func (a *assessment) checkConversionFindings() {
	for _, finding := range a.View.Findings {
		if finding.Code == zkreader.CodeUndecryptable && !a.HadSecret {
			finding = passwordNotChecked.At(finding.Path, finding.Message)
		}
		a.findings = append(a.findings, finding)
	}
}

func (a *assessment) checkOwnership() {
	switch view := a.View; {
	case a.Apache && view.Owner == metadata.UUID{} && (view.OwnerPhase != "" || view.KRaftControllerEpoch > 0):
		a.add(apacheInCharge, znode.ControllerPath, "Apache's migration of this cluster has begun.")
	case view.OwnerPhase != "" && view.Owner != metadata.UUID{}:
		a.add(bridgeInCharge, znode.MarkerPath, "The bridge has taken this cluster over, and is in phase %s.", view.OwnerPhase)
	case view.KRaftControllerEpoch > 0 || view.OwnerPhase != "":
		a.add(migrationInProgress, znode.ControllerPath, "KRaft controller %d, which is not a bridge node, has claimed this cluster.", view.Controller)
	case view.MigrationOffset >= 0:
		a.add(staleMigration, znode.MigrationPath, "An earlier migration left this behind, at offset %d. "+
			"Apache's controller would skip the copy and overwrite ZooKeeper from an empty log.", view.MigrationOffset)
	case view.HasMigration && a.Apache: // its controllers make it
	case view.HasMigration:
		a.add(emptyMigration, znode.MigrationPath, "A migration controller has started here, and has copied nothing.")
	case slices.Contains(a.Znodes.Top, znode.MigrationPath[1:]):
		a.add(emptyMigration, znode.MigrationPath, "The znode has no data, as zookeeper-security-migration leaves it.")
	}
}

func (a *assessment) checkZnodes() {
	z := a.Znodes
	// Under a KRaft controller such epochs do no harm until a rollback.
	for _, epoch := range slices.Sorted(maps.Keys(z.StateEpochs)) {
		if epoch > a.View.ControllerEpoch && a.View.KRaftControllerEpoch <= 0 {
			a.add(stateEpochAhead, z.StateEpochs[epoch], "This state znode, and perhaps others, has controller_epoch %d, above the cluster's %d. "+
				"The ZooKeeper controller will not elect a leader for it.", epoch, a.View.ControllerEpoch)
		}
	}
	a.checkSizes()
	for _, name := range z.Top {
		if path := "/" + name; !slices.Contains(znode.KafkaRoots, path) && path != znode.MarkerPath && path != znode.LeasePath && path != "/zookeeper" {
			a.add(foreignZnode, path, "Another program, or another Kafka cluster, keeps data here.")
		}
	}
	if z.Secured {
		a.add(securedZnodes, znode.TopicsPath, "Kafka's znodes have ACLs, so not everyone may write them.")
	}
}

// LargeAbove is the size from which a znode may outgrow the limit.
func (z Znodes) LargeAbove() int {
	return int(int64(cmp.Or(z.Limit, zktree.MaxRequestBytes)) * LargeZnode / zktree.MaxRequestBytes)
}

// multiRoom is what the write-back keeps of a request for its fence, the ACLs and the chroot.
const multiRoom = 8 << 10

func (a *assessment) checkSizes() {
	z := a.Znodes
	if z.Unmeasured != nil {
		a.skip("ZooKeeper's limit on the size of a znode: %s.", text.Line(z.Unmeasured.Error()))
	}
	for _, path := range slices.Sorted(maps.Keys(z.Large)) {
		size, most := z.Large[path], cmp.Or(z.Limit, zktree.MaxReplyBytes)-multiRoom-2*len(path)
		switch {
		case size > most && !a.Cutover: // a cutover writes no znode
			a.add(znodeTooLarge, path, "The znode has %d bytes, and at most %d can be written. Neither the bridge nor a restore could write it.", size, most)
		case z.Limit == 0:
			a.add(largeZnode, path, "The znode has %d bytes, and the bridge must rewrite it whole on each change.", size)
			a.skip("Whether ZooKeeper takes a write of %s: its jute.maxbuffer is known only from a live server.", path)
		default:
			a.add(largeZnode, path, "The znode has %d bytes, and at most %d can be written.", size, most)
		}
	}
}

func (a *assessment) checkZooKeeperUsers() {
	for _, group := range a.Znodes.OldConsumers {
		path := znode.ConsumersPath + "/" + group.Name
		if group.Unreadable {
			a.skip("Old consumers' offsets in %s: the znode's ACL does not allow reading.", path)
			continue
		}
		a.add(oldConsumer, path, "The group keeps offsets for %s in ZooKeeper, and has %s connected. They are not carried over.",
			text.Counted(len(group.Topics), "topic"), text.Counted(group.Members, "member"))
	}
	if a.Census == nil {
		a.skip("Clients connected to ZooKeeper: give --zookeeper in place of a dump.")
		return
	}
	for _, reason := range a.Census.Unchecked {
		a.skip("Clients connected to ZooKeeper: %s.", reason)
	}
	for _, host := range a.Census.Others() {
		a.add(zooKeeperClient, host.Address, "%s open from this address, and %s known to run there.",
			countedVerb(host.Sessions, "ZooKeeper session"), countedVerb(host.Brokers, "broker"))
	}
	// ZooKeeper's releases are numbered as Kafka's are.
	if version, err := release.Parse(a.Census.Version); err == nil && version < firstRecursiveWatch {
		a.add(oldZooKeeper, "/", "ZooKeeper %s cannot watch a whole tree, so the takeover rereads everything and the pause grows with the cluster.", a.Census.Version)
	}
}

const firstRecursiveWatch = 306

func countedVerb(n int, noun string) string {
	if n == 1 {
		return text.Counted(n, noun) + " is"
	}
	return text.Counted(n, noun) + " are"
}
