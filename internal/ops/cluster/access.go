// Package cluster reaches a running cluster for the operator's commands: it finds the controllers, whichever kind they
// are, and says where the migration stands. Every call to a node goes through a [Quorum].
package cluster

import (
	"context"

	"github.com/rs/zerolog"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/zk/census"
	zkclient "kraftbridge/internal/zk/client"
)

// Terms are what the operator calls each setting, for a remedy to name: flags, or the keys of a file.
type Terms struct {
	Servers, Controllers, Keys, ControllerFile, BrokerFiles, Exempt string
	// IgnoreClients is a whole instruction.
	IgnoreClients string
}

// Flags are the terms of the command line, and what zero Terms stand for.
var Flags = Terms{
	Servers: "--bootstrap-server", Controllers: "--bootstrap-controller", Keys: "--command-config",
	ControllerFile: "--controller-config", BrokerFiles: "--broker-config", Exempt: "--exempt", IgnoreClients: "pass --ignore-clients",
}

// Or returns [Flags] for zero Terms.
func (t Terms) Or() Terms {
	if t == (Terms{}) {
		return Flags
	}
	return t
}

// ZooKeeper is where it is, and how to log in.
type ZooKeeper struct {
	Connect string
	Keys    *props.Props
	Log     zerolog.Logger
}

// With keeps no session afterwards: the decommission would take it for another program's.
func (z ZooKeeper) With(ctx context.Context, use func(*zkclient.Conn) error) error {
	conn, err := zkclient.Connect(ctx, z.Connect, z.Keys, z.Log)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// Others returns what lists ZooKeeper's clients but for own.
func (z ZooKeeper) Others(own *zkclient.Conn) func(context.Context) (census.Census, error) {
	return func(ctx context.Context) (census.Census, error) {
		return census.Connected(ctx, z.Connect, z.Keys, own.SessionID())
	}
}
