// Package survey gathers the facts that a plan is made from. It only reads.
package survey

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rs/zerolog"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/zk/census"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// Sources says where to look. One of ZooKeeper and Dump is required.
type Sources struct {
	ZooKeeper, Dump string
	Servers         []string
	BrokerFiles     []string
	ControllerFile  string
	Cutover         bool         // the route has no bridge, so ControllerFile is a stock controller's
	Apache          bool         // its migration controller stands where the bridge would
	Security        *props.Props // Kafka's and ZooKeeper's client keys; may be nil
	Terms           cluster.Terms
	// Site is what a driver has read. It takes the place of BrokerFiles and ControllerFile, and may be nil.
	Site *Site
	Log  zerolog.Logger
}

// Site is a cluster as it is where its servers run.
type Site struct {
	plan.Sited
	Brokers    []*props.Document
	Controller *props.Document // nil if it could not be made
}

// Gather reads every source. The files come first, so that a mistake in one
// shows before the cluster is read.
func Gather(ctx context.Context, s Sources, to release.Release) (*plan.Facts, error) {
	facts := &plan.Facts{To: to, Cutover: s.Cutover, Apache: s.Apache, ZooKeeper: s.ZooKeeper, Terms: s.Terms}
	if err := s.readFiles(facts); err != nil {
		return nil, err
	}
	read := s.readZooKeeper
	if s.Dump != "" {
		read = s.readDump
	}
	if err := read(ctx, facts); err != nil {
		return nil, err
	}
	if len(s.Servers) > 0 {
		if err := s.askBrokers(ctx, facts); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Terms.Or().Servers, err)
		}
	}
	return facts, nil
}

func (s Sources) readFiles(facts *plan.Facts) (err error) {
	site := s.Site
	if site != nil {
		facts.Sited = &site.Sited
	} else if site, err = s.namedFiles(); err != nil {
		return err
	}
	for _, document := range site.Brokers {
		p := document.Settings() // its secrets may be on the broker's host only
		if !p.Has("zookeeper.connect") {
			return p.Errorf("zookeeper.connect", "not set: %s wants the whole file of a ZooKeeper-mode broker", s.Terms.Or().BrokerFiles)
		}
		id, _ := p.Int("broker.id", -1, 0, math.MaxInt32)
		facts.Brokers = append(facts.Brokers, plan.BrokerSettings{Props: p, ID: int32(id), File: document})
	}
	inspect := nodeconfig.Inspect
	if s.Cutover {
		inspect = nodeconfig.InspectQuorum
	}
	if site.Controller != nil {
		if s.Apache {
			nodeconfig.ForApache(site.Controller)
		}
		facts.Controller, facts.ControllerProblems = inspect(site.Controller)
		facts.Apache = facts.Controller.Apache && !s.Cutover
	}
	return nil
}

func (s Sources) namedFiles() (site *Site, err error) {
	site = &Site{}
	for _, path := range s.BrokerFiles {
		document, err := props.Read(path)
		if err != nil {
			return nil, err
		}
		site.Brokers = append(site.Brokers, document)
	}
	if s.ControllerFile != "" {
		site.Controller, err = props.Read(s.ControllerFile)
	}
	return site, err
}

// secrets returns the encoder secrets to try, and whether a password that they
// do not open is really lost. With a bridge node's file only its secrets count,
// since the bridge will have no others.
func (s Sources) secrets(facts *plan.Facts) (secrets []string, conclusive bool) {
	bridged := facts.Controller != nil && !s.Cutover
	if bridged {
		secrets = facts.Controller.EncoderSecrets
	} else {
		secrets = nodeconfig.EncoderSecrets(s.Security)
		for _, broker := range facts.Brokers {
			secrets = append(secrets, nodeconfig.EncoderSecrets(broker.Props)...)
		}
	}
	return secrets, (len(secrets) > 0 || bridged) && !slices.ContainsFunc(secrets, props.HasReference)
}

func (s Sources) readDump(ctx context.Context, facts *plan.Facts) error {
	tree, info, err := zktree.LoadDump(s.Dump)
	if err == nil {
		facts.Source, facts.ReadAt = "dump:"+s.Dump, info.Taken
		err = s.readTree(ctx, tree, facts)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Dump, err)
	}
	return nil
}

func (s Sources) readZooKeeper(ctx context.Context, facts *plan.Facts) error {
	census, err := census.Connected(ctx, s.ZooKeeper, s.Security, 0) // before our own session exists
	if err != nil {
		return err
	}
	conn, err := zkclient.Connect(ctx, s.ZooKeeper, s.Security, s.Log)
	if err != nil {
		return err
	}
	defer conn.Close()
	facts.Source, facts.ReadAt, facts.Census = "zk://"+s.ZooKeeper, time.Now().UTC().Truncate(time.Second), &census
	facts.Znodes.Limit, facts.Znodes.Unmeasured = conn.Measure(ctx)
	if err := s.readTree(ctx, conn, facts); err != nil {
		return fmt.Errorf("%s: %w", facts.Source, zkclient.SuggestChroot(ctx, err, s.ZooKeeper, s.Security, s.Log))
	}
	return nil
}

func (s Sources) readTree(ctx context.Context, tree zktree.Reader, facts *plan.Facts) (err error) {
	var options zkreader.Options
	options.Secrets, facts.HadSecret = s.secrets(facts)
	if facts.View, err = zkreader.Read(ctx, newTap(tree, &facts.Znodes), options); err != nil {
		return err
	}
	return readZnodes(ctx, tree, &facts.Znodes)
}
