package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
)

const (
	// leastFree has room for a metadata log, a snapshot and a dump of ZooKeeper at 200,000 partitions.
	leastFree = 1 << 30
	// dialPatience covers the start of whatever is to listen.
	dialPatience = 10 * time.Second
)

// Probe checks a place where a server will run. Each field may be empty.
type Probe struct {
	// Start is a start script, which must run and be of release To.
	Start string
	To    release.Release
	Files []string // must exist
	Dir   string   // needs room; it need not exist yet
	Dial  []string
	// Node is a node's file, all of whose secrets, stores and logins must work here.
	Node []byte
}

func (p *Probe) run(ctx context.Context) (problems []problem.Problem) {
	add := func(rule problem.Rule, errs ...error) {
		for _, err := range slices.DeleteFunc(errs, func(err error) bool { return err == nil }) {
			problems = append(problems, rule.At("", err.Error()+"."))
		}
	}
	for _, path := range p.Files {
		_, err := os.Stat(path)
		add(plan.TargetUnfit, err)
	}
	if p.Start != "" {
		add(plan.TargetUnfit, p.checkRelease(ctx))
	}
	if p.Dir != "" {
		add(plan.HostUnfit, checkRoom(p.Dir))
	}
	add(plan.Unreachable, Unreached(ctx, p.Dial)...)
	if p.Node != nil {
		add(plan.HostUnfit, checkNode(ctx, p.Node)...)
	}
	return problems
}

var versionLine = regexp.MustCompile(`(?m)^\d+\.\d+\.\d+\S*`)

// checkRelease also shows that Java runs it.
func (p *Probe) checkRelease(ctx context.Context) error {
	logs, err := os.MkdirTemp("", "kraftbridge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(logs)
	out, err := shell.Read(ctx, nil, "env", "-u", "JMX_PORT", "LOG_DIR="+logs, "KAFKA_HEAP_OPTS=-Xmx128m", "KAFKA_OPTS=", "KAFKA_JMX_OPTS=", p.Start, "--version")
	return CheckVersion(p.Start, out, err, p.To)
}

// CheckVersion judges what a start script has printed for --version.
func CheckVersion(script string, out []byte, failure error, want release.Release) error {
	version := string(versionLine.Find(out))
	if version == "" {
		return fmt.Errorf("%s does not tell its release, so Java may be missing or older than 17: %w", script, failure)
	}
	if found, _ := release.ParseTarget(version); found != want {
		return fmt.Errorf("%s starts %s, and should start Kafka %s", script, version, want)
	}
	return nil
}

func checkRoom(dir string) error {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return checkRoom(filepath.Dir(dir))
	}
	if free := disk.Bavail * uint64(disk.Bsize); err == nil && free < leastFree {
		return fmt.Errorf("%s has %d MiB free, and the metadata needs %d", dir, free>>20, leastFree>>20)
	}
	return err
}

// Unreached has an error for each address that takes no connection, and nil for the others.
func Unreached(ctx context.Context, addresses []string) []error {
	errs := make([]error, len(addresses))
	var dials sync.WaitGroup
	for i, address := range addresses {
		dials.Go(func() {
			err := wait.Retry(ctx, wait.Options{Patience: dialPatience, Every: 200 * time.Millisecond}, func() (bool, error) {
				err := transport.Listens(ctx, address)
				return err != nil, err
			})
			if err != nil {
				errs[i] = fmt.Errorf("cannot connect to %s: %w", address, err)
			}
		})
	}
	dials.Wait()
	return errs
}

func checkNode(ctx context.Context, file []byte) []error {
	document, err := props.Parse("the node's file", file)
	if err != nil {
		return props.Problems(err)
	}
	c, errs := nodeconfig.Inspect(document)
	if _, err = document.Resolve(); err != nil && (!c.Apache || !errors.Is(err, props.ErrJavaProvider)) {
		return props.Problems(err)
	}
	if len(errs) > 0 {
		return errs
	}
	if refused, unseen := c.TryStart(); len(refused)+len(unseen) > 0 {
		return slices.Concat(refused, unseen)
	}
	if c.Apache && transport.CheckListener(c.Props, c.ListenerName) != nil { // only Java can open its key store, or log in
		return nil
	}
	host, _, _ := net.SplitHostPort(config.VoterAddress(c.Voters, c.NodeID))
	return []error{transport.CheckName(c.Props, c.ListenerName, host)}
}
