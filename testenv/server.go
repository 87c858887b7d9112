package testenv

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"kraftbridge/testenv/each"
)

// KRaftStarted is what a KRaft broker or controller logs once it is ready.
const KRaftStarted = "Kafka Server started"

// Server is a broker or a controller. Its exported fields may be changed, and take effect at the next start.
// The methods of the embedded Process need a first start.
type Server struct {
	*Process // the latest run

	ID         int
	Addr       string // reserved for it, and its only listener unless Properties say otherwise
	Dir        string // its log directory unless Properties say otherwise
	Release    *Release
	Properties Properties
	JVMFlags   []string

	env  *Env
	name string
}

// smallBroker sizes a broker for a few cores and small topics. Internal topics have one replica unless overridden.
var smallBroker = Properties{
	"num.network.threads":                      "2",
	"num.io.threads":                           "4",
	"background.threads":                       "2",
	"log.cleaner.dedupe.buffer.size":           "2097152",
	"log.index.size.max.bytes":                 "65536",
	"offsets.topic.num.partitions":             "3",
	"offsets.topic.replication.factor":         "1",
	"transaction.state.log.num.partitions":     "3",
	"transaction.state.log.replication.factor": "1",
	"transaction.state.log.min.isr":            "1",
	"group.initial.rebalance.delay.ms":         "0",
}

// NewBroker describes a broker with a PLAINTEXT listener, and does not start it. props override the defaults, and
// must hold zookeeper.connect or the keys of KRaft mode.
func (e *Env) NewBroker(r *Release, id int, props Properties) (*Server, error) {
	s, err := e.NewServer(r, "broker", id)
	if err != nil {
		return nil, err
	}
	s.Properties = smallBroker.With(Properties{
		"broker.id": strconv.Itoa(id),
		"listeners": "PLAINTEXT://" + s.Addr,
		"log.dirs":  s.Dir,
	}, props)
	return s, nil
}

// NewServer reserves an address and names a directory, and leaves the Properties to the caller.
func (e *Env) NewServer(r *Release, role string, id int) (*Server, error) {
	addr, err := e.FreeAddr()
	name := fmt.Sprintf("%s-%d", role, id)
	return &Server{ID: id, Addr: addr, Dir: filepath.Join(e.Dir, name), Release: r, env: e, name: name}, err
}

// WriteConfig writes Properties to the server's own file, and returns its path.
func (s *Server) WriteConfig() (string, error) {
	path := filepath.Join(s.env.Dir, s.name+".properties")
	return path, s.Properties.Write(path)
}

// Format runs "kafka-storage format" with any further arguments, such as "--release-version", "3.9".
func (s *Server) Format(ctx context.Context, clusterID string, args ...string) error {
	config, err := s.WriteConfig()
	if err != nil {
		return err
	}
	args = append([]string{"format", "--config", config, "--cluster-id=" + clusterID}, args...)
	_, err = s.env.Tool(ctx, s.Release, "storage", args...)
	return err
}

// Start launches the server and does not wait for it: a server may need its peers to become ready.
func (s *Server) Start() error {
	if s.Running() {
		return fmt.Errorf("%s is already running", s.name)
	}
	config, err := s.WriteConfig()
	if err != nil {
		return err
	}
	p, err := s.env.Start(s.name, append(s.env.KafkaCommand(s.Release, s.JVMFlags...), config)...)
	if err != nil {
		return err
	}
	s.Process = p
	return nil
}

// AwaitReady waits until the server says that it has started. It fails as soon as the server exits.
func (s *Server) AwaitReady(ctx context.Context) error {
	if s.Properties["process.roles"] == "" {
		return s.AwaitLog(ctx, "started (kafka.server.KafkaServer)")
	}
	return s.AwaitLog(ctx, KRaftStarted)
}

// StartServers starts servers together and waits until all are ready.
func StartServers(ctx context.Context, servers ...*Server) error {
	if err := each.Do(servers, (*Server).Start); err != nil {
		return err
	}
	return each.Do(servers, func(s *Server) error { return s.AwaitReady(ctx) })
}
