package driver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
)

// atOnce bounds the brokers that are looked at together.
const atOnce = 8

// each calls do for every item, several at a time.
func each[T any](items []T, do func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait() // none fails
}

// Survey reads every broker's file where it runs, tries the last step on it there, and checks the nodes' places.
// What is in the way is among the findings. Of the sources it needs only the brokers.
func (d *Driver) Survey(ctx context.Context, sources survey.Sources) (*survey.Site, error) {
	asked, err := sources.Ask(ctx)
	if err != nil {
		return nil, err
	}
	if asked.ClusterID != d.file.ClusterID {
		return nil, fmt.Errorf("the brokers are of cluster %.40q, and cluster.id is %s: correct one of them", asked.ClusterID, d.file.ClusterID)
	}
	var found findings
	for _, id := range sortedIDs(asked.Addresses) {
		if !slices.Contains(d.file.Brokers(), id) {
			found.add(brokerName(id), plan.LayoutUnknown, nil, d.unlisted(id))
		}
	}
	site, files := &survey.Site{}, make([]*props.Document, len(d.file.Brokers()))
	each(d.file.Brokers(), func(i int, id int32) {
		var err error
		if files[i], err = d.platform.look(ctx, id); err == nil && !files[i].Unresolved().Has("broker.id") {
			files[i].Set("broker.id", strconv.Itoa(int(id)))
		}
		found.add(brokerName(id), plan.LayoutUnknown, nil, err)
	})
	site.Brokers = slices.DeleteFunc(files, func(f *props.Document) bool { return f == nil || !f.Unresolved().Has("zookeeper.connect") })
	if len(found.list) == 0 {
		site.Controller = d.tryAll(ctx, site.Brokers, &found)
	}
	site.Sited = plan.Sited{File: d.file.Path, Findings: found.list}
	return site, ctx.Err()
}

// tryAll returns a node's file, unless none can be made.
func (d *Driver) tryAll(ctx context.Context, brokers []*props.Document, found *findings) *props.Document {
	nodes, installed, err := d.nodesToTry(ctx, found)
	if found.add("nodes", plan.HostUnfit, nil, err); err != nil {
		return nil
	}
	file, _ := props.Parse("the nodes' file", installed) // the agent has made it
	changes := make([]props.Change, len(d.file.Brokers()))
	each(d.file.Brokers(), func(i int, id int32) {
		step := d.step("kraft", id, installed)
		step.Fit, step.Trial = true, onTrial
		answer, err := d.platform.ask(ctx, id, agent.Request{Step: &step})
		found.add(brokerName(id), plan.TargetUnfit, answer.Problems, err)
		changes[i] = answer.Change
	})
	if _, shared := d.platform.(*kubernetes); shared && len(found.list) == 0 {
		if i := slices.IndexFunc(changes, func(c props.Change) bool { return !agent.Alike(c, changes[0]) }); i >= 0 {
			found.add(brokerName(d.file.Brokers()[i]), plan.LayoutUnknown, nil,
				fmt.Errorf("it needs other changes than broker %d, and one pod template serves both: make their settings alike", d.file.Brokers()[0]))
		}
	}
	if d.file.OwnsNodes() {
		found.list = append(found.list, d.platform.check(ctx, nodes, reach(file.Unresolved(), brokers))...)
	}
	return file
}

// nodesToTry also returns the file of one that is installed, or else of one that would be.
func (d *Driver) nodesToTry(ctx context.Context, found *findings) (nodes []node, file []byte, err error) {
	if !d.file.OwnsNodes() {
		file, err = d.foreignFile()
		return nil, file, err
	}
	if nodes, _, err = d.makeNodes(ctx, false); err != nil { // the plan finds their blockers again
		return nil, nil, err
	}
	file, err = d.platform.nodeFile(ctx)
	if found.add("nodes", plan.LayoutUnknown, nil, err); file == nil {
		file = nodes[0].file
	}
	return nodes, file, nil
}

// reach lists where a node connects to ZooKeeper and to the brokers, as far as the files tell.
func reach(node *props.Props, brokers []*props.Document) []string {
	ensemble, _ := config.ParseEnsemble(node.String("zookeeper.connect", "")) // the plan reports a wrong one
	addresses := ensemble.Servers
	for _, file := range brokers {
		p := file.Unresolved()
		name := cmp.Or(p.String("control.plane.listener.name", ""), config.InterBrokerListener(p))
		for _, item := range append(p.List("advertised.listeners"), p.List("listeners")...) {
			listener, address, _ := strings.Cut(item, "://")
			if host, _, err := net.SplitHostPort(address); strings.EqualFold(listener, name) && err == nil && host != "" {
				addresses = append(addresses, address)
				break
			}
		}
	}
	return addresses
}
