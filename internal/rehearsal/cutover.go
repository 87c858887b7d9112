package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// lastOldFormatProtocol is the last under which a broker writes the old message formats.
const lastOldFormatProtocol = "2.8"

// cutoverRun is the script of the offline route. It runs each step of the command once for each server, as on separate hosts.
type cutoverRun struct {
	*run
	hazards *hazards
	stopped time.Time
}

func (r *run) cutoverScript() []step {
	c := &cutoverRun{run: r}
	return slices.Concat(c.setUp(), []step{
		{"record the offsets and stop the brokers", c.stop},
		{"inspect, build and prepare", c.prepare},
		{"stop ZooKeeper, start Kafka " + r.plan.To.Version + " and verify", c.start},
		{"read every hard case back", c.tryHazards},
		{"try what was made under ZooKeeper", r.tryGuarantees},
		{"audit the traffic", r.audit},
	})
}

func (c *cutoverRun) setUp() []step {
	return []step{
		{"start ZooKeeper and three brokers", c.open},
		{"write records in an old message format", c.writeOldFormat},
		{"make a user, ACLs, a quota, a token and old records", c.seed},
		{"run the traffic and stop it", c.runTraffic},
		{"compact, trim, open a transaction, begin two moves", func(ctx context.Context) error { return c.hazards.make(ctx) }},
		{"stop one broker and write on without it", func(ctx context.Context) error { return c.hazards.lag(ctx) }},
		{"write the KRaft files", c.configure},
	}
}

func (c *cutoverRun) open(ctx context.Context) (err error) {
	opts := c.plan.Options
	opts.LogDirs = 2
	opts.BrokerProperties = testenv.Properties{"log.cleaner.backoff.ms": "500", "controlled.shutdown.retry.backoff.ms": "200"}.With(opts.BrokerProperties)
	if opts.From.AtLeast(3, 0) {
		opts.Protocol = lastOldFormatProtocol
	}
	c.lab, err = Open(ctx, c.env, opts)
	c.hazards = &hazards{lab: c.lab, written: map[string][]written{}}
	return err
}

// writeOldFormat gives a Kafka 3 cluster such records as real ones got them: before their protocol was raised.
func (c *cutoverRun) writeOldFormat(ctx context.Context) error {
	if err := errors.Join(c.hazards.throttleMoves(ctx), c.hazards.writeOldFormat(ctx)); err != nil || !c.plan.From.AtLeast(3, 0) {
		return err
	}
	for _, b := range c.lab.Brokers {
		delete(b.Properties, config.ProtocolVersion) // at its next start
	}
	return inOrder(ctx, c.lab.stopBrokers, c.lab.startAllBrokers, c.lab.AwaitHealthy)
}

func (c *cutoverRun) runTraffic(ctx context.Context) error {
	if err := c.lab.StartTraffic(ctx); err != nil {
		return err
	}
	defer c.lab.Traffic.Stop(ctx)
	return c.lab.Traffic.AwaitLoad(ctx)
}

// configure writes the controllers' files and each broker's next one, and changes no server.
func (c *cutoverRun) configure(ctx context.Context) error {
	l := c.lab
	keepOld := func(b *Broker) error { return b.Properties.Write(l.oldFile(b)) }
	return inOrder(ctx, over(l.Brokers, keepOld), with(l.configureNodes, "cutover"), over(l.Brokers, func(b *Broker) error {
		_, err := l.config(ctx, cutoverFileName(b), "cutover", "--file", l.oldFile(b), "--controller-config", l.Nodes[0].ConfigFile,
			"--from", c.plan.From.Version, "--to", c.plan.To.Version)
		return err
	}))
}

func (c *cutoverRun) stop(ctx context.Context) error {
	c.stopped = time.Now()
	if _, err := c.lab.cutover(ctx, "record", c.lab.BrokerFlags()...); err != nil {
		return err
	}
	return c.lab.stopBrokers(ctx)
}

func (c *cutoverRun) prepare(ctx context.Context) error {
	l := c.lab
	commands := slices.Concat(
		each.Map(l.Brokers, func(b *Broker) []string { return []string{"inspect", "--file", l.oldFile(b)} }),
		[][]string{{"build"}},
		each.Map(l.cutoverFiles(), func(file string) []string { return []string{"prepare", "--file", file} }))
	for _, command := range commands {
		if _, err := l.cutover(ctx, command[0], append(command[1:], l.toZooKeeper()...)...); err != nil {
			return err
		}
	}
	return c.hazards.checkStopped()
}

func (c *cutoverRun) start(ctx context.Context) error {
	l := c.lab
	toKRaft := func(context.Context) error { return errors.Join(l.startControllers(), l.switchBrokers()) }
	if err := inOrder(ctx, l.ZooKeeper.Stop, toKRaft, l.startAllBrokers); err != nil {
		return errors.Join(err, l.Crashed())
	}
	_, err := l.verifyCutover(ctx)
	c.check(checkOf("cutover verify", "start and end offsets and committed offsets are as before the stop", err))
	if err == nil {
		c.result.Downtime = seconds(time.Since(c.stopped))
	}
	return err
}

func (c *cutoverRun) tryHazards(ctx context.Context) error {
	return c.try(ctx, hazardTimeout, c.hazards.guarantees()...)
}

// cutover runs one step on the lab's directory for them.
func (l *Lab) cutover(ctx context.Context, step string, args ...string) (string, error) {
	return l.Migrator(ctx, append([]string{"cutover", step, "--dir", l.path("cutover"), "--to", l.opts.To.Version}, args...)...)
}

func (l *Lab) verifyCutover(ctx context.Context) (string, error) {
	return l.cutover(ctx, "verify", append(l.BrokerFlags(), "--wait", transitionWait)...)
}

// toZooKeeper takes the identity and password.encoder.secret from a broker's old file, and from its KAFKA_OPTS.
func (l *Lab) toZooKeeper() []string {
	return []string{"--zookeeper", l.Connect(), "--command-config", l.oldFile(l.Brokers[0])}
}

func (l *Lab) oldFile(b *Broker) string {
	return l.path(fmt.Sprintf("broker-%d.zookeeper.properties", b.ID))
}

func cutoverFileName(b *Broker) string { return fmt.Sprintf("broker-%d.cutover.properties", b.ID) }

// cutoverFiles lists the KRaft files of the brokers and then of the controllers.
func (l *Lab) cutoverFiles() []string {
	brokers := each.Map(l.Brokers, func(b *Broker) string { return l.path(cutoverFileName(b)) })
	return slices.Concat(brokers, each.Map(l.Nodes, func(n *Node) string { return n.ConfigFile }))
}

// switchBrokers gives each broker its KRaft file and the target release, for its next start.
func (l *Lab) switchBrokers() error {
	return each.Do(l.Brokers, func(b *Broker) (err error) {
		b.Release, b.printed = l.opts.To, l.path(cutoverFileName(b))
		b.Properties, err = testenv.ReadProperties(b.printed)
		return err
	})
}

// startControllers runs stock controllers on the nodes' files, and does not wait.
func (l *Lab) startControllers() error {
	return each.Do(l.Nodes, func(n *Node) error { return l.launch(n, append(l.kafkaCommand(l.opts.To), n.ConfigFile)) })
}
