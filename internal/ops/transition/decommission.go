package transition

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/zk/archive"
	"kraftbridge/internal/zk/census"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zktree"
)

// Decommission archives and removes the znodes of a cluster that has been handed over.
type Decommission struct {
	Quorum  *cluster.Quorum
	Tree    zktree.Session
	Archive string
	// Census lists who is connected to ZooKeeper, less Tree. Each try asks anew: the nodes' sessions outlast the handover.
	Census func(context.Context) (census.Census, error)
	// IgnoreClients turns them, and old consumers, from a refusal into notes.
	IgnoreClients bool
}

// Run checks and carries it out. A rerun with the same archive finishes an interrupted one.
func (d Decommission) Run(ctx context.Context, o Options) (*Outcome, error) {
	outcome := &Outcome{}
	proceed, err := o.Check(ctx, outcome, func() error { return d.evaluate(ctx, outcome) })
	if err == nil && o.DryRun && !outcome.Done {
		var others []string
		others, err = archive.Others(ctx, d.Tree)
		noteOthers(outcome, others)
	}
	if !proceed || outcome.Done {
		return outcome, err
	}
	outcome.Dump = d.Archive
	switch info, err := archive.Archive(ctx, d.Tree, d.Archive); {
	case errors.Is(err, fs.ErrExist):
		// Remove deletes only what the archive holds as it is, so another file cannot pass for it.
		o.Progress(d.Archive + " exists, and is used if it holds these znodes")
	case err != nil:
		return outcome, err
	default:
		o.Progress(fmt.Sprintf("saved %d znodes to %s", info.Znodes, d.Archive))
	}
	removal, err := archive.Remove(ctx, d.Tree, d.Archive)
	if err != nil {
		return outcome, err
	}
	o.Progress(fmt.Sprintf("removed %d znodes", removal.Removed))
	noteOthers(outcome, removal.Kept)
	waiting, _, err := cleaners(ctx, d.Tree)
	if err != nil {
		return outcome, err
	}
	marker, version, err := znode.ReadMarker(ctx, d.Tree)
	if err != nil || marker == nil {
		return outcome, errors.Join(fmt.Errorf("cannot update %s", znode.MarkerPath), err)
	}
	marker.Phase = string(phases.Decommissioned)
	if err := d.Tree.Multi(ctx, zktree.Op{Kind: zktree.OpSet, Path: znode.MarkerPath, Data: marker.Encode(), Version: version}); err != nil {
		return outcome, err
	}
	outcome.Phase, outcome.Notes = phases.Decommissioned, append(outcome.Notes, awaitCleaners(ctx, d.Tree, waiting)...)
	return outcome, nil
}

func noteOthers(outcome *Outcome, paths []string) {
	for _, path := range paths {
		outcome.Notes = append(outcome.Notes, path+" is not this cluster's, so it stays and is not archived")
	}
}

func (d Decommission) evaluate(ctx context.Context, outcome *Outcome) error {
	marker, err := d.Quorum.ExpectClusterOf(ctx, d.Tree)
	if err != nil {
		return err
	}
	facts := phases.Facts{Phase: phases.Mirror}
	if outcome.ClusterID = d.Quorum.ClusterID; marker != nil {
		facts.Phase = phases.Phase(marker.Phase)
	}
	if facts.Phase == phases.HandedOver {
		outcome.Notes = nil
		err = errors.Join(d.addBrokers(ctx, &facts, outcome), d.addClients(ctx, &facts))
	}
	ignored := facts.Clients
	if d.IgnoreClients {
		facts.Clients = nil
	}
	outcome.Phase, outcome.Plan = facts.Phase, phases.NewPlan(phases.Decommission, facts)
	if d.IgnoreClients && len(ignored) > 0 { // that check has not passed, so it is not shown
		outcome.Checks = slices.DeleteFunc(outcome.Checks, func(c phases.Check) bool { return c.Name == "clients" })
		for _, client := range ignored {
			outcome.Notes = append(outcome.Notes, "ignored: "+client.String())
		}
	}
	return err
}

func (d Decommission) addBrokers(ctx context.Context, facts *phases.Facts, outcome *Outcome) error {
	correct := ", or correct " + d.Quorum.Terms.Or().Controllers
	p := func(message, remedy string) {
		facts.Stock = append(facts.Stock, problem.Of("controllers", message, remedy))
	}
	switch s, err := d.Quorum.Ask(ctx); {
	case err != nil:
		return err
	case s.Status != nil:
		p("the bridge still runs at "+s.Address, "let it finish its export, and start the stock controller there")
		return nil
	case len(s.Stock) == 0:
		p("none answers", "start them"+correct)
		return nil
	}
	log, _, err := d.Quorum.ReadStock(ctx)
	image := metadata.Empty()
	switch {
	case errors.As(err, new(cluster.OtherCluster)):
		return err
	case errors.Is(err, metadata.ErrUnknownRecord):
		// The handover found every broker in KRaft mode, so one that has gone back since is registered in ZooKeeper.
		outcome.Notes = append(outcome.Notes, "brokers were looked for in ZooKeeper only, since the log cannot be read: "+err.Error())
	case err != nil:
		p(fmt.Sprintf("they do not serve cluster %s: %v", outcome.ClusterID, err), "wait for their election"+correct)
		return nil
	default:
		image = log.Image
	}
	running, err := registeredBrokers(ctx, d.Tree)
	facts.Brokers = api.BrokerFacts(image, running)
	return err
}

func (d Decommission) addClients(ctx context.Context, facts *phases.Facts) error {
	groups, err := census.OldConsumers(ctx, d.Tree)
	if err != nil {
		return err
	}
	connected, err := d.Census(ctx)
	if err != nil {
		return err
	}
	_, sessions, err := cleaners(ctx, d.Tree)
	if err != nil {
		return err
	}
	connected = connected.Without(sessions...)
	ignore := ", or " + d.Quorum.Terms.Or().IgnoreClients
	for _, host := range connected.Others() {
		facts.Clients = append(facts.Clients, problem.Of(host.Address, fmt.Sprintf("has %d open ZooKeeper sessions", host.Sessions),
			"stop the program if it reads Kafka's znodes"+ignore))
	}
	for _, group := range groups {
		facts.Clients = append(facts.Clients, problem.Of(strings.TrimSuffix(znode.ConsumersPath+"/"+group.Name, "/"), "is a consumer group that lives in ZooKeeper",
			"move it to a current consumer"+ignore))
	}
	for _, why := range connected.Unchecked {
		facts.Clients = append(facts.Clients, problem.Of("ZooKeeper", why,
			"start that server, add cons to its 4lw.commands.whitelist to see who is connected"+ignore))
	}
	return nil
}
