package transition

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/transition/salvage"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
)

// namedRisks bounds the partitions or topics that one line names.
const namedRisks = 20

var forcedSteps = []phases.Step{
	{Name: "claim", Summary: "take the claim on ZooKeeper from the lost log, for good"},
	{Name: "states", Summary: "write the brokers' leaders and ISRs, under higher epochs than theirs"},
	{Name: "brokers", Summary: "wait while you restart each KRaft broker in ZooKeeper mode"},
	{Name: "release", Summary: "release the claim"},
	{Name: "elect", Summary: "wait for a broker to become controller, and for the others to obey it"},
}

// forceFacts is what the last evaluation of a forced rollback found.
type forceFacts struct {
	view          *zkreader.View
	marker        *znode.Marker
	markerVersion int32
	// unmarked means that marker is yet to be written.
	unmarked bool
	// statesWritten means that an earlier run has heard the brokers. Otherwise states is what they say now.
	statesWritten bool
	states        *salvage.Result
}

// superseded reports whether a broker has been the controller since the log's last claim.
func (f forceFacts) superseded() bool {
	return f.view.KRaftControllerEpoch < 0 && (f.view.Controller >= 0 || f.view.ControllerEpoch != f.marker.ControllerEpoch)
}

func (f *ForcedRollback) evaluate(ctx context.Context, outcome *Outcome) (err error) {
	if f.found, err = f.readZooKeeper(ctx); err != nil {
		return err
	}
	view := f.found.view
	if f.found.unmarked = f.Apache && f.found.marker == nil && view.KRaftControllerEpoch >= 0; f.found.unmarked {
		f.found.marker = &znode.Marker{ClusterID: view.ClusterID, Phase: znode.PhaseDualWrite, Controllers: f.Voters, ControllerEpoch: view.ControllerEpoch}
	}
	marker := f.found.marker
	*outcome = Outcome{ClusterID: view.ClusterID, Phase: phases.Mirror, Apache: f.Apache}
	if f.Brokers.ClusterID = view.ClusterID; marker != nil {
		outcome.Phase = phases.Phase(marker.Phase)
	} else if view.KRaftControllerEpoch >= 0 {
		return fmt.Errorf("KRaft controller %d, which is not a bridge, has claimed ZooKeeper; if it is Apache's, give --controller apache", view.Controller)
	}
	if outcome.Plan = phases.NewPlan(phases.Rollback, phases.Facts{Phase: outcome.Phase}); outcome.Phase != phases.DualWrite {
		return nil
	}
	if marker.Deposed != nil {
		outcome.Notes = []string{fmt.Sprintf("broker %d was not seen to resign as the controller at the takeover, so Kafka may fail in that role if it is elected again; "+
			"unless it has restarted since, restart it once this command has ended", *marker.Deposed)}
	}
	outcome.Steps = slices.Clone(forcedSteps)
	outcome.Checks = []phases.Check{outcome.Checks[0], phases.NewCheck("quorum", "no voter answers", f.answeringVoters(ctx, marker))}
	witnesses, unheard := f.Brokers.Ask(ctx, view.Image)
	if f.found.superseded() {
		outcome.AtRisk = []string{"A broker has already been the controller, on ZooKeeper's states as they were: records acknowledged under later ones, and any that a KRaft broker still takes."}
	}
	if f.found.statesWritten || f.found.superseded() {
		outcome.Steps = outcome.Steps[2:]
		return ctx.Err()
	}
	outcome.Checks = append(outcome.Checks,
		phases.NewCheck("znodes", "every partition's znodes can be read", unreadablePartitions(view)),
		phases.NewCheck("brokers", "every broker has been heard, or is named in --stopped", f.unheardBrokers(witnesses, unheard)))
	if outcome.Ready() {
		if f.found.states, err = salvage.States(view.Image, witnesses); err == nil {
			outcome.AtRisk = risks(f.found.states)
		}
		if f.found.unmarked {
			outcome.AtRisk = append(outcome.AtRisk, "Admin changes that Apache had acknowledged and not yet written to ZooKeeper.",
				"Every change since, if someone has finalized this migration by hand. ZooKeeper does not show that: do not go ahead unless you know.")
		}
	}
	return err
}

func (f *ForcedRollback) readZooKeeper(ctx context.Context) (found forceFacts, err error) {
	if err := f.Tree.Sync(ctx); err != nil {
		return found, err
	}
	if found.marker, found.markerVersion, err = znode.ReadMarker(ctx, f.Tree); err != nil {
		return found, err
	}
	if found.view, err = zkreader.Read(ctx, f.Tree, zkreader.Options{}); err != nil {
		return found, err
	}
	nodes, err := f.Tree.Get(ctx, znode.MigrationPath)
	if err != nil {
		return found, err
	}
	migration, _ := znode.DecodeMigration(nodes[0].Data) // one that cannot be read is not ours
	found.statesWritten = migration.Epoch == znode.Forced
	return found, nil
}

// answeringVoters counts anything that accepts a connection: a paused node does too, and can wake.
func (f *ForcedRollback) answeringVoters(ctx context.Context, marker *znode.Marker) (problems []problem.Problem) {
	remedy := "if a majority of the nodes still has its directories, and not older copies, start them and roll back without --force; otherwise stop this node for good"
	if f.found.view.KRaftControllerEpoch == znode.Forced {
		remedy = "stop this node for good: the forced rollback has begun"
	}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Voters, marker.Controllers)))) {
		if transport.Listens(ctx, address) == nil {
			problems = append(problems, problem.Of(address, "accepts connections", remedy))
		}
	}
	return problems
}

func unreadablePartitions(view *zkreader.View) (problems []problem.Problem) {
	for _, finding := range view.Findings {
		if finding.Severity == problem.Blocker && strings.HasPrefix(finding.Path, znode.TopicsPath) {
			problems = append(problems, problem.Of(finding.Path, finding.Message, finding.Remedy))
		}
	}
	return problems
}

// unheardBrokers does not take silence for death: a broker that cannot be reached from here may be leading.
func (f *ForcedRollback) unheardBrokers(witnesses []salvage.Witness, unheard error) (problems []problem.Problem) {
	if unheard != nil {
		return []problem.Problem{problem.Of("brokers", unheard.Error(), "check --bootstrap-server and --command-config; stop a broker that hangs")}
	}
	for _, id := range f.found.view.Image.ReplicaHolders() {
		if !slices.Contains(f.Stopped, id) && !slices.ContainsFunc(witnesses, func(w salvage.Witness) bool { return w.ID == id }) {
			problems = append(problems, problem.OfBroker(id, "holds replicas and was not heard",
				"run this where its advertised address can be reached; if it is down, or has restarted since the loss, name it in --stopped"))
		}
	}
	return problems
}

func risks(states *salvage.Result) []string {
	lines := []string{"Admin changes that were not yet acknowledged."}
	if len(states.Unknown) > 0 {
		lines = append(lines, "Topics or added partitions that brokers show and ZooKeeper lacks; their logs stay on disk, unused: "+firstOf(states.Unknown))
	}
	if count := len(states.Unconfirmed); count > 0 {
		var names []string
		for _, key := range states.Unconfirmed[:min(count, namedRisks+1)] {
			names = append(names, fmt.Sprintf("%s-%d", key.Topic, key.Index))
		}
		lines = append(lines, fmt.Sprintf("The last acknowledged records of %d of %d partitions, whose ISR no running leader confirms: %s",
			count, states.Image.PartitionCount(), firstOf(names)))
	}
	return lines
}

func firstOf(names []string) string {
	if len(names) > namedRisks {
		return strings.Join(names[:namedRisks], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
