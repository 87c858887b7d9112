package realtest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

// NewController describes a stock controller with a plaintext listener named CONTROLLER, and does not start it. It is
// the only voter, until controller.quorum.voters is set to the [Voters] of several. props override the defaults.
func NewController(e *testenv.Env, r *testenv.Release, id int, props testenv.Properties) (*testenv.Server, error) {
	s, err := e.NewServer(r, "controller", id)
	if err != nil {
		return nil, err
	}
	s.Properties = quorumClient(Voters(s)).With(testenv.Properties{
		"process.roles": "controller",
		"node.id":       strconv.Itoa(id),
		"listeners":     "CONTROLLER://" + s.Addr,
		"log.dirs":      s.Dir,
	}, props)
	return s, nil
}

// Voters is the value of controller.quorum.voters.
func Voters(controllers ...*testenv.Server) string {
	return strings.Join(each.Map(controllers, func(c *testenv.Server) string { return fmt.Sprintf("%d@%s", c.ID, c.Addr) }), ",")
}

func quorumClient(voters string) testenv.Properties {
	return testenv.Properties{
		"controller.quorum.voters":       voters,
		"controller.listener.names":      "CONTROLLER",
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
	}
}

// MigrationController is what turns a 3.x controller into Apache's migration controller. Format it with the cluster id
// in ZooKeeper.
func MigrationController(zookeeperConnect string) testenv.Properties {
	return testenv.Properties{
		"zookeeper.metadata.migration.enable": "true",
		"zookeeper.connect":                   zookeeperConnect,
		"inter.broker.listener.name":          "PLAINTEXT",
	}
}

// MigrationBroker is what a ZooKeeper-mode broker needs to register with a quorum.
func MigrationBroker(voters string) testenv.Properties {
	return quorumClient(voters).With(testenv.Properties{"zookeeper.metadata.migration.enable": "true"})
}

// KRaftBroker is what a broker needs to run in KRaft mode. One that ran under ZooKeeper must also lose its zookeeper.*
// keys; a new one must be formatted.
func KRaftBroker(id int, voters string) testenv.Properties {
	return quorumClient(voters).With(testenv.Properties{"process.roles": "broker", "node.id": strconv.Itoa(id)})
}

// NewClusterID returns a random cluster id.
func NewClusterID() string {
	var id [16]byte
	rand.Read(id[:])
	id[0] &= 0x7f // a leading '-' would read as a flag
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// Restart stops a server cleanly if it runs, starts it, and waits until it is ready.
func Restart(ctx context.Context, s *testenv.Server) error {
	if err := s.Stop(ctx); err != nil {
		return err
	}
	return testenv.StartServers(ctx, s)
}
