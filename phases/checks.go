package phases

import (
	"fmt"

	"kraftbridge/internal/base/problem"
)

func takeoverChecks(f Facts) []Check {
	return []Check{
		zooKeeperCheck(f),
		NewCheck("unclaimed", "no other migration has touched ZooKeeper", f.OtherClaim),
		blockersCheck(f),
		settingsCheck(f),
		NewCheck("brokers", "every broker runs with the migration flag and has registered", eachBroker(f, notFlagged)),
		costly("access", "every node can command every broker and write to ZooKeeper", f.Probed, f.Access),
		costly("target", "every node has the same target release", f.Probed && len(f.Access) == 0, f.OtherTargets),
		divergenceCheck(f),
	}
}

func rollbackChecks(f Facts) []Check {
	brokers := NewCheck("brokers", "every broker is back in ZooKeeper mode", eachBroker(f, stillKRaft))
	if f.Forced {
		return []Check{NewCheck("claim", "no forced rollback is under way", []problem.Problem{
			problem.Of("cluster", "a forced rollback has taken the claim", "stop every node for good, and run `migrator rollback --force` again"),
		})}
	}
	if len(f.LostClaim) > 0 {
		// ZooKeeper has moved on without the log, so there is nothing left to write or compare.
		return []Check{brokers}
	}
	return []Check{zooKeeperCheck(f), blockersCheck(f), brokers, NewCheck("controller", "any broker can be the controller", Interrupted(f)), divergenceCheck(f)}
}

// Interrupted names the brokers that must not be elected controller before they restart.
func Interrupted(f Facts) []problem.Problem {
	return eachBroker(f, func(b Broker) (message, remedy string) {
		if b.Interrupted { // guards: interrupted-controller
			return "had not resigned as the controller when the takeover fenced it, so Kafka may fail in that role if it is elected again", "restart it"
		}
		return "", ""
	})
}

func repairChecks(f Facts) []Check {
	return []Check{zooKeeperCheck(f), claimCheck(f), costly("comparison", "ZooKeeper has been read in full", f.Compared, nil)}
}

func handoverChecks(f Facts) []Check {
	trial := costly("trial", "each node that has stock's command can start it on a copy of the log", !f.TrialDue, f.Trial)
	security := NewCheck("security", "stock controllers can use the nodes' security settings", f.Stranding)
	return []Check{zooKeeperCheck(f), claimCheck(f), settingsCheck(f), kraftCheck(f), security, divergenceCheck(f), trial}
}

func decommissionChecks(f Facts) []Check {
	return []Check{
		NewCheck("controllers", "stock controllers run this cluster", f.Stock),
		kraftCheck(f),
		NewCheck("clients", "nothing else uses Kafka's znodes", f.Clients),
	}
}

func zooKeeperCheck(f Facts) Check { return NewCheck("zookeeper", "ZooKeeper answers", f.ZooKeeper) }

func claimCheck(f Facts) Check { return NewCheck("claim", "the log still owns ZooKeeper", f.LostClaim) }

func blockersCheck(f Facts) Check { return NewCheck("znodes", "every znode can be read", f.Blockers) }

func settingsCheck(f Facts) Check {
	return NewCheck("settings", "the target release accepts every topic's and broker's dynamic settings", f.Unfit)
}

func kraftCheck(f Facts) Check {
	return NewCheck("brokers", "no broker is left in ZooKeeper mode", eachBroker(f, f.notKRaft))
}

func divergenceCheck(f Facts) Check {
	return costly("divergence", "ZooKeeper and the log agree", f.Compared, f.Divergence)
}

// eachBroker asks rule what is wrong with a broker and the remedy, which are both empty if nothing is.
func eachBroker(f Facts, rule func(Broker) (message, remedy string)) []problem.Problem {
	var problems []problem.Problem
	for _, broker := range f.Brokers {
		if message, remedy := rule(broker); message != "" {
			problems = append(problems, problem.OfBroker(broker.ID, message, remedy))
		}
	}
	return problems
}

func drainAdvice(b Broker) string {
	return fmt.Sprintf("if it is gone for good, move its replicas with `migrator drain %d`", b.ID)
}

func notFlagged(b Broker) (message, remedy string) {
	switch {
	case !b.HoldsReplicas && !b.InZooKeeper:
		return "", ""
	case b.Trouble != nil:
		return b.Trouble.Message, b.Trouble.Remedy
	case !b.InZooKeeper:
		return "holds replicas and is not running", "start it with the migration flag; " + drainAdvice(b)
	case b.Mode != ZooKeeper:
		return "has not registered with the quorum", "restart it with the properties from `migrator config mirror`"
	case !b.Active:
		return "has registered but is fenced or silent", "wait if it is starting; otherwise check that it still has the migration flag and can reach the quorum"
	}
	return "", ""
}

func (f Facts) notKRaft(b Broker) (message, remedy string) {
	command := "migrator config kraft"
	if f.Target != "" {
		command += " --to " + f.Target
	}
	roll := "restart it with the properties from `" + command + "`"
	switch {
	case b.InZooKeeper || b.Mode == ZooKeeper && !b.Fenced:
		return "runs in ZooKeeper mode", roll
	case b.HoldsReplicas && b.Mode != KRaft:
		return "holds replicas and was stopped in ZooKeeper mode", roll + "; " + drainAdvice(b)
	}
	return "", ""
}

func stillKRaft(b Broker) (message, remedy string) {
	switch {
	case b.Mode != KRaft || b.Fenced && !b.HoldsReplicas:
		return "", ""
	case b.Formatted:
		return "has disks that were formatted for KRaft, which ZooKeeper mode refuses",
			"run `migrator config rollback --write` on its host, which converts its meta.properties, and restart it"
	}
	return "is in KRaft mode", "restart it with the properties from `migrator config rollback`"
}
