package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// Step is a broker's configuration at a point of the migration, as "migrator config" names it.
type Step string

// The steps, forward and back.
const (
	StepUpgrade   Step = "upgrade"   // ZooKeeper mode on later binaries, with the old protocol
	StepMirror    Step = "mirror"    // ZooKeeper mode with the migration flag
	StepKRaft     Step = "kraft"     // KRaft mode, on the target release
	StepRollback  Step = "rollback"  // from KRaft mode back to ZooKeeper mode with the flag
	StepZooKeeper Step = "zookeeper" // without the flag again
)

// Broker is one broker. Its Addr is the INTERNAL listener.
type Broker struct {
	*testenv.Server
	SASLAddr, TLSAddr string
	LogDirs           []string

	printed string // the file of its last step
}

// NewBroker adds a ZooKeeper-mode broker to the lab and does not start it.
func (l *Lab) NewBroker() (*Broker, error) {
	server, err1 := l.Env.NewBroker(l.opts.From, len(l.Brokers)+1, nil)
	sasl, err2 := l.Env.FreeAddr()
	tls, err3 := l.Env.FreeAddr()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	b := &Broker{Server: server, SASLAddr: sasl, TLSAddr: tls}
	for i := range max(l.opts.LogDirs, 1) {
		b.LogDirs = append(b.LogDirs, filepath.Join(b.Dir, fmt.Sprintf("data-%d", i+1)))
	}
	b.JVMFlags = l.opts.JVMFlags
	b.Properties = b.Properties.With(testenv.Properties{
		"zookeeper.connect": l.Connect(),
		"log.dirs":          strings.Join(b.LogDirs, ","),

		"listeners":                      fmt.Sprintf("INTERNAL://%s,SASL://%s,TLS://%s", b.Addr, sasl, tls),
		"listener.security.protocol.map": "INTERNAL:" + l.setUp.protocol + ",SASL:SASL_PLAINTEXT,TLS:SSL",
		"inter.broker.listener.name":     "INTERNAL",

		"listener.name.sasl.sasl.enabled.mechanisms":        "SCRAM-SHA-256",
		"listener.name.sasl.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.tls.ssl.keystore.type":               "PKCS12",
		keystoreLocationKey:                                 l.keystore.KeyStore,
		keystorePasswordKey:                                 l.keystore.Password,

		"authorizer.class.name":   "kafka.security.authorizer.AclAuthorizer",
		"super.users":             "User:ANONYMOUS",
		"password.encoder.secret": l.encoderSecret,

		"auto.create.topics.enable":                "false",
		"default.replication.factor":               "3",
		"offsets.topic.replication.factor":         "3",
		"transaction.state.log.replication.factor": "3",
		"transaction.state.log.min.isr":            "2",
	}, promptRetention, l.eraProperties(), l.opts.BrokerProperties)
	l.Brokers = append(l.Brokers, b)
	return b, nil
}

// Configure gives a broker the file that "migrator config" prints for a step, and the release that goes with it.
// Both take effect at its next start.
func (l *Lab) Configure(ctx context.Context, b *Broker, step Step) error {
	file, errFile := b.file()
	release, errRelease := l.opts.flaggedRelease()
	if err := errors.Join(errFile, errRelease); err != nil {
		return err
	}
	args := []string{string(step), "--file", file}
	switch {
	case step == StepUpgrade:
		args = append(args, "--from", l.opts.From.Version)
	case len(l.Nodes) == 0:
		return errors.New("a broker's step needs the bridge's configuration: start the bridge first")
	default:
		args = append(args, "--controller-config", l.Nodes[0].ConfigFile)
	}
	if l.opts.Apache && step != StepUpgrade {
		args = append(args, "--controller", "apache")
	}
	if step == StepRollback && l.opts.Apache && !l.opts.oldProtocol() {
		args = append(args, "--metadata-version", cmp.Or(l.opts.Protocol, minorVersion(l.opts.From)))
	}
	if step == StepKRaft {
		release, args = l.opts.To, append(args, "--to", l.opts.To.Version)
	}
	name := fmt.Sprintf("broker-%d.%s.properties", b.ID, step)
	properties, err := l.config(ctx, name, args...)
	if err != nil {
		return err
	}
	b.Release, b.Properties, b.printed = release, properties, l.path(name)
	return nil
}

// file is the broker's file as its operator would have it: the steps back need the comments of the steps forward.
func (b *Broker) file() (string, error) {
	if kept, err := testenv.ReadProperties(b.printed); err == nil && maps.Equal(kept, b.Properties) {
		return b.printed, nil
	}
	return b.WriteConfig()
}

// config runs "migrator config", keeps what it printed under name, and returns that.
func (l *Lab) config(ctx context.Context, name string, args ...string) (testenv.Properties, error) {
	out, err := l.Migrator(ctx, append([]string{"config"}, args...)...)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(l.path(name), []byte(out), 0o600); err != nil {
		return nil, err
	}
	return testenv.ReadProperties(l.path(name))
}

// AwaitRegistered waits until the bridge shows a broker in the mode of its file. It cannot show one without the flag.
func (l *Lab) AwaitRegistered(ctx context.Context, b *Broker) error {
	return when(b.Mode() != ModeUnflagged, l.until(BrokerIn(b.ID, b.Mode())))(ctx)
}

// RestartBroker stops a broker cleanly and starts it again.
func (l *Lab) RestartBroker(ctx context.Context, b *Broker) error {
	return inOrder(ctx, b.Stop, with(l.StartBroker, b))
}

// interruptedLine is logged by a ZooKeeper-mode controller that was fenced in the middle of a change.
const interruptedLine = "Controller moved to another broker when moving"

// Uninterrupted fails if a broker has logged that since its last start.
func (l *Lab) Uninterrupted() error {
	return each.Do(l.RunningBrokers(), func(b *Broker) error {
		log, err := b.Log()
		return cmp.Or(err, unless(!strings.Contains(log, interruptedLine), "broker %d was fenced in the middle of a change; see %s", b.ID, b.LogFile))
	})
}

// StartBroker starts a broker, and waits until the cluster is healthy and the traffic moves.
func (l *Lab) StartBroker(ctx context.Context, b *Broker) error {
	if err := testenv.StartServers(ctx, b.Server); err != nil {
		return errors.Join(err, l.Crashed())
	}
	return inOrder(ctx, l.AwaitHealthy, l.AwaitTraffic)
}

// Mode is what the broker's properties make it.
func (b *Broker) Mode() string {
	switch {
	case b.Properties["process.roles"] != "":
		return ModeKRaft
	case b.Properties["zookeeper.metadata.migration.enable"] == "true":
		return ModeZooKeeper
	}
	return ModeUnflagged
}

// RunningBrokers leaves out those that are down.
func (l *Lab) RunningBrokers() []*Broker {
	return slices.DeleteFunc(slices.Clone(l.Brokers), func(b *Broker) bool { return !b.Running() })
}

func addrsOf(brokers []*Broker) []string {
	return each.Map(brokers, func(b *Broker) string { return b.Addr })
}

func (l *Lab) brokerAddrs() []string { return addrsOf(l.RunningBrokers()) }

func startBrokers(ctx context.Context, brokers ...*Broker) error {
	return testenv.StartServers(ctx, each.Map(brokers, func(b *Broker) *testenv.Server { return b.Server })...)
}

func (l *Lab) startAllBrokers(ctx context.Context) error { return startBrokers(ctx, l.Brokers...) }

func (l *Lab) stopBrokers(ctx context.Context) error {
	for _, b := range slices.Backward(l.Brokers) {
		if err := b.Stop(ctx); err != nil {
			return err
		}
	}
	return nil
}

// BrokerFlags lead a command to the brokers, and log it in there.
func (l *Lab) BrokerFlags() []string {
	return []string{"--bootstrap-server", strings.Join(l.brokerAddrs(), ","), "--command-config", l.adminConfig()}
}

// servers, like an operator's list, names brokers that are down too.
func (l *Lab) servers() string { return strings.Join(addrsOf(l.Brokers), ",") }
