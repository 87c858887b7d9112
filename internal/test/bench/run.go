package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/testenv"
)

const (
	nodeCount   = 3
	firstNodeID = 91

	// The nodes are quiet once they use less than quietCPU in a quietWindow.
	quietWindow = 500 * time.Millisecond
	quietCPU    = 100 * time.Millisecond
)

// Options describes one run.
type Options struct {
	Side  Side
	Shape Shape
	// Dir receives all data and logs.
	Dir string
	// Migrator is the bridge's executable.
	Migrator string
	// Extras are further stages for the bridge, and Changes the number of changes in Endurance.
	Extras   []Extra
	Changes  int
	Progress io.Writer
}

// run is the state of one run.
type run struct {
	Options
	env       *testenv.Env
	kafka     *testenv.Release
	zooKeeper store
	nodes     []*testenv.Server
	brokers   []*broker
	// stopBrokers ends the brokers' present incarnations.
	stopBrokers context.CancelFunc
	fail        context.CancelCauseFunc
	measures    map[Measure]float64
}

// A stage is one part of a run. Each starts with the nodes at rest.
type stage struct {
	name string
	do   func(context.Context) error
}

// Run measures one side on a fresh cluster. After an error the Result has what was measured until then.
func Run(ctx context.Context, options Options) (Result, error) {
	result := Result{Side: options.Side, Shape: options.Shape, Cores: runtime.NumCPU(), Measures: map[Measure]float64{}}
	env, err := testenv.New(options.Dir)
	if err != nil {
		return result, err
	}
	defer env.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &run{Options: options, env: env, fail: fail, measures: result.Measures}
	stages := r.apacheStages()
	if options.Side == Bridge {
		stages = r.bridgeStages()
	}
	for _, s := range append([]stage{{"seed", r.prepare}}, stages...) {
		start := time.Now()
		if err := r.awaitQuiet(ctx); err != nil {
			return result, fmt.Errorf("before %s: %w", s.name, err)
		}
		if err := s.do(ctx); err != nil || ctx.Err() != nil {
			return result, fmt.Errorf("%s: %w", s.name, errors.Join(err, context.Cause(ctx)))
		}
		fmt.Fprintf(r.Progress, "%s %s: %s took %.1f s\n", r.Side, r.Shape, s.name, time.Since(start).Seconds())
	}
	return result, nil
}

func (r *run) record(measure Measure, value float64) {
	r.measures[measure] = math.Round(value*1000) / 1000
	fmt.Fprintf(r.Progress, "  %s = %.3f\n", measure, value)
}

// jvmFlags are those of kafka-server-start.sh, with logging cut to warnings and the migration's progress.
func (r *run) jvmFlags(heap string) []string {
	return []string{
		"-Xms1g", "-Xmx" + heap, "-XX:-UseSerialGC", "-XX:TieredStopAtLevel=4", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
		"-Dlog4j.configuration=file:" + r.loggingFile(),
	}
}

func (r *run) loggingFile() string { return filepath.Join(r.env.Dir, "log4j-bench.properties") }

var logging = testenv.Properties{
	"log4j.rootLogger":                                 "WARN, out",
	"log4j.appender.out":                               "org.apache.log4j.ConsoleAppender",
	"log4j.appender.out.layout":                        "org.apache.log4j.PatternLayout",
	"log4j.appender.out.layout.ConversionPattern":      "[%r] %p %m (%c)%n",
	"log4j.logger.state.change.logger":                 "OFF",
	"log4j.logger.kafka.server.KafkaRaftServer":        "INFO",
	"log4j.logger.org.apache.kafka.metadata.migration": "INFO",
}

// prepare starts and fills ZooKeeper, and describes the nodes.
func (r *run) prepare(ctx context.Context) (err error) {
	if r.kafka, err = testenv.Resolve(ctx, apacheRelease, r.Progress); err != nil {
		return err
	}
	if err := logging.Write(r.loggingFile()); err != nil {
		return err
	}
	ensemble, err := r.env.StartZooKeeper(ctx, r.kafka, testenv.ZooKeeperOptions{
		Settings: testenv.Properties{"forceSync": "yes", "preAllocSize": "65536"}, JVMFlags: r.jvmFlags("5g"),
	})
	if err != nil {
		return err
	}
	conn, err := zkclient.Connect(ctx, ensemble.Connect(), nil, zerolog.Nop())
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	r.zooKeeper = store{conn, ensemble.Nodes[0], r.Shape}
	for id := range int32(brokerCount) {
		b, err := newBroker(id, r.Shape, r.fail)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { b.listener.Close() })
		r.brokers = append(r.brokers, b)
	}
	if err := errors.Join(r.describeNodes(), r.zooKeeper.seed(ctx, r.brokers)); err != nil {
		return err
	}
	bare, err := r.zooKeeper.bareWrites(ctx, leavingBroker)
	r.record(bareWrites, bare.Seconds())
	return err
}

// describeNodes gives both sides the same properties.
func (r *run) describeNodes() error {
	for i := range nodeCount {
		n, err := realtest.NewController(r.env, r.kafka, firstNodeID+i, realtest.MigrationController(r.zooKeeper.server.Addr))
		if err != nil {
			return err
		}
		n.JVMFlags, r.nodes = r.jvmFlags("5g"), append(r.nodes, n)
	}
	for _, n := range r.nodes {
		n.Properties["controller.quorum.voters"] = realtest.Voters(r.nodes...)
	}
	return nil
}

func (r *run) addresses() (addresses []string) {
	for _, n := range r.nodes {
		addresses = append(addresses, n.Addr)
	}
	return addresses
}

func (r *run) running() (nodes []*testenv.Server) {
	for _, n := range r.nodes {
		if n.Running() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// await is testenv.Await, but gives up when a node dies.
func (r *run) await(ctx context.Context, what string, check func() error) error {
	return testenv.Await(ctx, what, func() error {
		for _, n := range r.nodes {
			if err := n.Crashed(); err != nil {
				return err
			}
		}
		return check()
	})
}

// awaitBrokers waits until check passes for each of brokers.
func (r *run) awaitBrokers(ctx context.Context, what string, brokers []*broker, check func(*broker) bool) error {
	return r.await(ctx, what, func() error {
		for _, b := range brokers {
			b.mu.Lock()
			ok := check(b)
			b.mu.Unlock()
			if !ok {
				return fmt.Errorf("broker %d is not there yet", b.id)
			}
		}
		return nil
	})
}

// cpuDuring returns the CPU time that nodes use while work runs.
func cpuDuring(nodes []*testenv.Server, work func() error) (used time.Duration, err error) {
	add := func(sign time.Duration) error {
		for _, n := range nodes {
			t, err := cpuTime(n.Pid())
			if err != nil {
				return err
			}
			used += sign * t
		}
		return nil
	}
	err = errors.Join(add(-1), work(), add(1))
	return used, err
}

func (r *run) awaitQuiet(ctx context.Context) error {
	for len(r.running()) > 0 {
		used, err := cpuDuring(r.running(), func() error { return wait.For(ctx, quietWindow) })
		if err != nil || used < quietCPU {
			return err
		}
	}
	return nil
}

// notePeakMemory must run before a node ends.
func (r *run) notePeakMemory(context.Context) error {
	peak := r.measures[peakMemory]
	for _, n := range r.running() {
		used, err := memoryMiB(n.Pid(), "VmHWM")
		if err != nil {
			return err
		}
		peak = max(peak, used)
	}
	r.record(peakMemory, peak)
	return nil
}
