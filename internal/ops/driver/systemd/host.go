package systemd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
)

// Dir holds migrator on each host while the migration lasts. Its files are hidden ones, so that no operator's has their name.
const Dir = "/opt/kraftbridge"

// Op is what a [Request] asks.
type Op string

// The ops.
const (
	Find        Op = "find"         // the brokers, the releases and the free ports
	Listen      Op = "listen"       // at Node.Address, until stdin ends
	Beside      Op = "beside"       // do Agent beside the broker of Unit, on its file
	BesideNode  Op = "beside-node"  // do Agent as the node would run
	ReadNode    Op = "read-node"    // its file, if it is installed
	Restart     Op = "restart"      // take the broker through Agent.Step
	CleanBroker Op = "clean-broker" // after the decommission
	ForgetNodes Op = "forget-nodes" // after the way back
	InstallNode Op = "install-node"
	SettleNode  Op = "settle-node" // make it an ordinary stock controller
	RemoveNode  Op = "remove-node"

	// These are for Apache's controller.
	SpareNode    Op = "spare-node" // keep the stop of the broker of Unit from stopping it too
	StartNode    Op = "start-node"
	StopNode     Op = "stop-node"
	EmptyNode    Op = "empty-node"
	FinalizeNode Op = "finalize-node"
)

// Changes reports whether the op changes the host.
func (o Op) Changes() bool {
	return !slices.Contains([]Op{Find, Listen, Beside, BesideNode, ReadNode}, o)
}

// Request is one op on one host.
type Request struct {
	Op     Op
	DryRun bool
	Unit   string // a broker's
	Agent  agent.Request
	Node   Node
	// Home holds the release that is to be started, and Java its JVM. Each may be empty.
	Home, Java string
}

// Answer has what the op found.
type Answer struct {
	agent.Answer
	// Given is the broker's file as it was read, at Path. Release is that of the unit's start script, if it tells.
	Given   []byte
	Path    string
	Release release.Release
	// Changes has a line for each, made or not.
	Changes []string

	Brokers   []Broker
	Unknown   []string                   // why other units that run Kafka are not among them
	Releases  map[string]release.Release // by home
	FreePorts []int
}

// Broker is one that runs here.
type Broker struct {
	ID                    int32
	ClusterID, Unit, User string
	Home                  string
}

// Serve answers one request.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return agent.Serve(ctx, in, out, func(ctx context.Context, r Request) (a Answer, err error) {
		h := &host{Request: r, answer: &a}
		h.Shell = shell.Shell{DryRun: r.DryRun, Say: func(line string) { a.Changes = append(a.Changes, line) }}
		if r.Op == Listen {
			return a, listen(r.Node.Address, in)
		}
		err = h.do(ctx)
		return a, err
	})
}

// host is one request's work.
type host struct {
	Request
	Shell  shell.Shell
	answer *Answer
}

func (h *host) do(ctx context.Context) error {
	do := map[Op]func(context.Context) error{
		Find: h.find, Beside: h.beside, BesideNode: h.besideNode, ReadNode: h.readNode, Restart: h.restart, CleanBroker: h.cleanBroker,
		ForgetNodes: h.forgetNodes, InstallNode: h.installNode, SettleNode: h.settleNode, RemoveNode: h.removeNode,
		SpareNode: h.spareNode, StartNode: h.startNode, StopNode: h.stopNode, EmptyNode: h.emptyNode, FinalizeNode: h.finalizeNode,
	}[h.Op]
	if !h.Op.Changes() || h.DryRun {
		return do(ctx)
	}
	// A change whose connection was cut goes on, and the next one waits for it.
	lock, err := statefile.Await(ctx, filepath.Join(Dir, ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	return do(ctx)
}

func listen(address string, until io.Reader) error {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("a node cannot listen there: %w", err)
	}
	defer socket.Close()
	_, err = io.Copy(io.Discard, until)
	return err
}

// FirstPort is the first that is proposed for the controller listener.
const FirstPort = 9093

func (h *host) find(ctx context.Context) error {
	homes := []string{"/opt/*", "/opt/*/*", "/usr/local/*", "/srv/*"}
	for _, s := range servers() {
		b, err := identify(ctx, s.unit)
		if err != nil {
			h.answer.Unknown = append(h.answer.Unknown, err.Error())
			continue
		}
		h.answer.Brokers, homes = append(h.answer.Brokers, b), append(homes, filepath.Join(filepath.Dir(b.Home), "*"))
	}
	h.answer.Releases = map[string]release.Release{}
	for _, pattern := range homes {
		matches, _ := filepath.Glob(pattern) // one that is no pattern matches nothing
		for _, home := range matches {
			// A link may be moved.
			if info, err := os.Lstat(home); err == nil && info.IsDir() && releaseIn(home) != 0 {
				h.answer.Releases[home] = releaseIn(home)
			}
		}
	}
	for port := FirstPort; port < FirstPort+20; port++ {
		if socket, err := net.Listen("tcp", ":"+strconv.Itoa(port)); err == nil {
			h.answer.FreePorts = append(h.answer.FreePorts, port)
			socket.Close()
		}
	}
	return nil
}

// identify goes by the directories, since an id may be generated.
func identify(ctx context.Context, name string) (Broker, error) {
	b, err := loadBroker(ctx, name)
	if err != nil {
		return Broker{}, err
	}
	file, err := props.ReadBounded(b.path)
	if err != nil {
		return Broker{}, err
	}
	seen, err := b.place(nil).Ask(ctx, agent.Request{File: file, Source: b.path})
	if seen.Meta == nil {
		return Broker{}, cmp.Or(err, fmt.Errorf("%s: no log directory of %s has a meta.properties", name, b.path))
	}
	return Broker{seen.Meta.Broker, seen.Meta.ClusterID, b.name, b.shown["User"], b.home()}, nil
}

// startIn is the start script of Apache's tarball, or of Confluent's.
func startIn(home string) (string, error) {
	for _, name := range []string{"kafka-server-start.sh", "kafka-server-start"} {
		if path := filepath.Join(home, "bin", name); exists(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s has no bin/kafka-server-start.sh: unpack the release there, or correct its home in the cluster file", home)
}

// releaseIn is zero for a home without Kafka.
func releaseIn(home string) release.Release {
	apache, _ := filepath.Glob(home + "/libs/kafka_*.jar")
	confluent, _ := filepath.Glob(home + "/share/java/kafka/kafka_*.jar")
	for _, jar := range slices.Concat(apache, confluent) {
		if r, _, ok := release.OfJar(filepath.Base(jar)); ok {
			return r
		}
	}
	return 0
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (h *host) write(path string, access statefile.Access, content []byte) error {
	return h.Shell.Change("write "+path, func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return access.Write(path, content)
	})
}

func (h *host) remove(paths ...string) error {
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !exists(path) }) {
		if err := h.Shell.Change("remove "+path, func() error { return os.RemoveAll(path) }); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) systemctl(ctx context.Context, args ...string) error {
	return h.Shell.Do(ctx, append([]string{"systemctl"}, args...)...)
}
