// Package rehearsal migrates a throwaway real Kafka cluster under traffic, and judges the outcome.
//
// A [Lab] is the cluster with its bridge nodes. Each of its methods is one thing that an operator does or waits for,
// and reaches the bridge only through the migrator binary. [Run] is one script of those steps; end-to-end tests
// compose others.
package rehearsal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
	"kraftbridge/testenv/secure"
	"kraftbridge/testenv/traffic"
)

const (
	initialBrokers = 3
	chroot         = "/kafka"
)

// Options describes a lab.
type Options struct {
	From, To *testenv.Release // of ZooKeeper and ZooKeeper-mode brokers; of KRaft brokers and stock controllers
	Via      *testenv.Release // of ZooKeeper-mode brokers from StepUpgrade on; needed only if NeedsUpgrade
	Protocol string           // inter.broker.protocol.version of the first file; that of From if empty
	Migrator string           // the binary; the running one if empty

	Model *Model // a user's metadata, which the cluster starts with; may be nil

	// Apache has its migration controller stand where the bridge would. It runs From, or Via if that is older than 3.9.
	Apache bool

	Security    Security
	ZooKeeper   testenv.ZooKeeperOptions
	BridgeNodes int // 3 if zero
	LogDirs     int // of each broker; 1 if zero

	// Brokers listen on INTERNAL (each other, the traffic and the lab; as Security says), and on SASL and TLS, which
	// serve the guarantees.
	BrokerProperties     testenv.Properties // override the brokers' first file
	ControllerProperties testenv.Properties // override what "config controller" derives from it
	JVMFlags             []string           // of brokers and stock controllers

	prepare func(context.Context, *Lab) error // runs once the brokers are described, before their first start
}

// Lab is a Kafka cluster on its way from ZooKeeper to KRaft. One goroutine drives it. Every wait ends with its context,
// and fails at once if a process has died that nobody stopped.
type Lab struct {
	Env       *testenv.Env
	ZooKeeper *testenv.ZooKeeper
	Brokers   []*Broker
	Nodes     []*Node          // empty until StartBridge
	Traffic   *traffic.Traffic // nil until StartTraffic
	ClusterID string

	// services keeps a hook and a fault from starting one of Apache's controllers at once.
	services sync.Mutex

	opts          Options
	setUp         setUp
	encoderSecret string
	tokenSecret   string
	keystore      secure.Stores // what the brokers' files name for the TLS listener
	divergence    error         // the first that any status reported
	// added counts the partitions of AddPartitions.
	added int
}

// Open starts ZooKeeper and three ZooKeeper-mode brokers in env. Closing env ends the lab.
func Open(ctx context.Context, env *testenv.Env, opts Options) (_ *Lab, err error) {
	if opts.Migrator == "" {
		if opts.Migrator, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("find the migrator binary: %w", err)
		}
	}
	l := &Lab{Env: env, opts: opts, encoderSecret: rand.Text(), tokenSecret: rand.Text()}
	if err := l.secure(ctx); err != nil {
		return nil, err
	}
	if l.keystore, err = newKeystore(l.path("static-keystore")); err != nil {
		return nil, err
	}
	if l.ZooKeeper, err = env.StartZooKeeper(ctx, opts.From, l.opts.ZooKeeper); err != nil {
		return nil, err
	}
	if err := inOrder(ctx, l.storeCredentials, l.plantModel); err != nil {
		return nil, err
	}
	for range initialBrokers {
		if _, err := l.NewBroker(); err != nil {
			return nil, err
		}
	}
	return l, inOrder(ctx, when(opts.prepare != nil, with(opts.prepare, l)), l.startAllBrokers, l.AwaitHealthy, l.grantOperator)
}

// Connect is the cluster's zookeeper.connect.
func (l *Lab) Connect() string {
	return cmp.Or(l.setUp.zooKeeperAddress, l.ZooKeeper.Connect()) + chroot
}

// StartTraffic starts the load and waits until each of its clients works. Its Stop or Audit ends it.
func (l *Lab) StartTraffic(ctx context.Context) (err error) {
	l.Traffic, err = traffic.Start(ctx, traffic.Config{
		Brokers: l.brokerAddrs(), Prefix: trafficPrefix, Options: l.setUp.clientOptions, NoStockController: l.noStockController, Partitions: l.added,
	})
	return err
}

// noStockController looks at the disk, since the traffic asks from a goroutine of its own.
func (l *Lab) noStockController() bool {
	formatted, _ := fs.Glob(os.DirFS(l.Env.Dir), "*/meta.properties") // the pattern is valid
	return !slices.ContainsFunc(formatted, func(path string) bool { return !strings.HasPrefix(path, "broker-") })
}

// AwaitTraffic waits until every client of the traffic, if there is any, has got something new done.
func (l *Lab) AwaitTraffic(ctx context.Context) error {
	if l.Traffic == nil {
		return nil
	}
	return errors.Join(l.Traffic.AwaitProgress(ctx), l.Crashed())
}

// Crashed describes each process that has died although nobody stopped it.
func (l *Lab) Crashed() error {
	err := errors.Join(each.Try(l.ZooKeeper.Nodes, (*testenv.ZooKeeperNode).Crashed),
		each.Try(l.Brokers, (*Broker).Crashed), each.Try(l.Nodes, (*Node).Crashed))
	if err != nil {
		return testenv.Permanent(err)
	}
	return nil
}

// Await is [testenv.Await], cut short by a crash.
func (l *Lab) Await(ctx context.Context, what string, check func() error) error {
	return testenv.Await(ctx, what, func() error {
		if err := l.Crashed(); err != nil {
			return err
		}
		return check()
	})
}

func (l *Lab) awaiting(what string, check func() error) action {
	return func(ctx context.Context) error { return l.Await(ctx, what, check) }
}

func (l *Lab) path(name string) string { return filepath.Join(l.Env.Dir, name) }

// commandConfig reaches the controllers, and adminConfig the brokers. Both reach ZooKeeper.
func (l *Lab) commandConfig() string { return l.path("command.properties") }
func (l *Lab) adminConfig() string   { return l.path("admin.properties") }
