package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/metadata"
)

// Act has the file's driver act on Apache's controllers. Each action has a driver of its own, since their places change.
func Act(file *clusterfile.File, say func(string)) apache.Act {
	return func(ctx context.Context, action apache.Action, v apache.Voter) error {
		d := Open(file, shell.Shell{Say: say}, nil)
		defer d.Close(ctx)
		return d.Control(ctx, action, v.ID)
	}
}

// Control does an action on one of Apache's controllers. [Driver.StartNodes] installs them.
func (d *Driver) Control(ctx context.Context, action apache.Action, id int32) error {
	i := slices.IndexFunc(d.file.Nodes.Voters, func(v config.Voter) bool { return v.ID == id })
	if i < 0 {
		return fmt.Errorf("it is not in the %s of %s", config.QuorumVoters, d.file.Path)
	}
	return d.platform.control(ctx, action, d.file.Nodes.Voters[i])
}

// startLevel is the running brokers' protocol version, which Apache's controller must be told when it is installed.
// For any other use of its file, any version will do.
func (d *Driver) startLevel(ctx context.Context, logins clusterfile.Logins, installing bool) (metadata.Level, error) {
	if !d.file.Apache {
		return 0, nil
	}
	asked, err := survey.Sources{Servers: d.file.Servers, Security: logins.Brokers, Terms: clusterfile.Terms}.Ask(ctx)
	if err == nil {
		if i := slices.IndexFunc(asked.Brokers, func(b plan.BrokerSettings) bool { return b.String("process.roles", "") == "" }); i >= 0 {
			level, _ := metadata.ParseLevel(asked.Brokers[i].String(config.ProtocolVersion, "")) // zero below 3.0
			return max(level, 1), nil
		}
		err = errors.New("no broker in ZooKeeper mode tells its protocol version")
	}
	if installing {
		return 0, err
	}
	return metadata.LevelLastWithZK, nil
}

// foreignFile is that of controllers that someone else has installed.
func (d *Driver) foreignFile() ([]byte, error) {
	file, err := props.Read(d.file.ControllerConfig)
	if err != nil {
		return nil, fmt.Errorf("plan.controller.config: %w", err)
	}
	nodeconfig.ForApache(file)
	return file.Bytes(), nil
}

// stockOf gives a controller's file as the handover leaves it.
func stockOf(file []byte) ([]byte, error) {
	document, err := props.Parse("the controller's file", file)
	if err != nil {
		return nil, err
	}
	if !document.Unresolved().Has("node.id") {
		return nil, errors.New("its file is not there")
	}
	if !document.Unresolved().Has(config.MigrationFlag) {
		return file, nil
	}
	return nodeconfig.Stock(document).Bytes(), nil
}

// formatNode is all that kafka-storage.sh would have to write: the file's protocol version gives the metadata version.
// Its arguments are the cluster's id and the node's. Only an installation runs it, so an emptied volume never starts.
const formatNode = `set -e; umask 077; mkdir -p ` + nodeDataDir + `; cd ` + nodeDataDir + `; [ ! -e meta.properties ] || exit 0; ` +
	`printf 'version=1\ncluster.id=%s\nnode.id=%s\n' "$1" "$2" >new; sync; mv new meta.properties`

// emptyNode takes away what makes the directory start first.
const emptyNode = `rm -f ` + nodeDataDir + `/meta.properties && rm -rf ` + nodeDataDir

// WithdrawEarlier is [Driver.Withdraw], if any node is installed.
func (d *Driver) WithdrawEarlier(ctx context.Context) error {
	if file, err := d.platform.nodeFile(ctx); file == nil {
		return err
	}
	return d.Withdraw(ctx)
}
