package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// Dynamic says where one broker's dynamic settings can be found.
type Dynamic struct {
	Broker int32
	// Before and After are the broker's settings in ZooKeeper mode, and once it has joined the quorum.
	Before, After *props.Props
	Controller    *nodeconfig.Config
	Dump          string       // if given, the only source
	Security      *props.Props // takes the place of the broker's own logins; may be empty
	Cutover       bool         // no controller runs yet
	Log           zerolog.Logger
}

// Read returns an Image with at least the cluster's defaults and the broker's own settings. It asks ZooKeeper, which
// has every acknowledged change until the handover, and failing that the controllers.
func (d Dynamic) Read(ctx context.Context) (*metadata.Image, error) {
	clusterID, err := d.clusterID()
	if err != nil {
		return nil, err
	}
	if d.Dump != "" {
		image, err := d.fromDump(ctx, clusterID)
		if err != nil {
			return nil, fmt.Errorf("--dump %s: %w", d.Dump, err)
		}
		return image, nil
	}
	image, err := d.fromZooKeeper(ctx, clusterID)
	if err != nil && !d.Cutover && ctx.Err() == nil {
		var quorumErr error
		if image, quorumErr = d.fromQuorum(ctx, clusterID); quorumErr == nil {
			return image, nil
		}
		err = errors.Join(err, fmt.Errorf("ask the controllers: %w", quorumErr))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the dynamic settings of broker %d: %w", d.Broker, err)
	}
	return image, nil
}

// clusterID is empty away from the broker's host, and for a new broker.
func (d Dynamic) clusterID() (string, error) {
	for _, dir := range config.LogDirs(d.Before) {
		switch meta, err := logdirs.ReadMeta(dir); {
		case errors.Is(err, os.ErrPermission):
		case err != nil:
			return "", err
		case meta != nil && meta.Broker == d.Broker:
			return meta.ClusterID, nil
		}
	}
	return "", nil
}

func (d Dynamic) fromDump(ctx context.Context, clusterID string) (*metadata.Image, error) {
	tree, _, err := zktree.LoadDump(d.Dump)
	if err != nil {
		return nil, err
	}
	return d.fromTree(ctx, tree, clusterID)
}

func (d Dynamic) fromZooKeeper(ctx context.Context, clusterID string) (*metadata.Image, error) {
	keys := d.Before
	if !keys.Has("zookeeper.connect") {
		keys = d.Controller.Props
	}
	connect := keys.String("zookeeper.connect", "")
	if connect == "" {
		return nil, errors.New("neither file has zookeeper.connect")
	}
	conn, err := zkclient.Connect(ctx, connect, keys.With(d.Security), d.Log)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	image, err := d.fromTree(ctx, conn, clusterID)
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper at %s: %w", connect, err)
	}
	return image, nil
}

func (d Dynamic) fromTree(ctx context.Context, tree zktree.Reader, clusterID string) (*metadata.Image, error) {
	paths := []string{
		znode.ConfigPath(metadata.ConfigResource{Type: metadata.ConfigBroker}),
		znode.ConfigPath(metadata.ConfigResource{Type: metadata.ConfigBroker, Name: fmt.Sprint(d.Broker)}),
	}
	secrets := slices.Concat(nodeconfig.EncoderSecrets(d.Before), nodeconfig.EncoderSecrets(d.Controller.Props), nodeconfig.EncoderSecrets(d.Security))
	view, err := zkreader.ReadSome(ctx, tree, zkreader.Options{Secrets: secrets}, paths...)
	switch {
	case err != nil:
		return nil, err
	case cmp.Or(clusterID, view.ClusterID) != view.ClusterID:
		return nil, fmt.Errorf("it is of cluster %.40q, and the broker's log directories of %.40q", view.ClusterID, clusterID)
	case view.OwnerPhase == string(phases.HandedOver) || view.OwnerPhase == string(phases.Decommissioned):
		return nil, errors.New("it has been out of date since the handover")
	}
	for _, f := range view.Findings {
		if slices.Contains(paths, f.Path) && (f.Severity == problem.Blocker || f.Code == zkreader.CodeRedacted) {
			return nil, fmt.Errorf("%s: %s %s", f.Path, f.Message, f.Remedy)
		}
	}
	return view.Image, nil
}

func (d Dynamic) fromQuorum(ctx context.Context, clusterID string) (*metadata.Image, error) {
	dialer, err := transport.PeerDialer(d.After, d.Controller.ListenerName)
	if d.Security.Has("security.protocol") {
		dialer, err = transport.CommandDialer(d.Security)
	}
	if err != nil {
		return nil, err
	}
	follower := logclient.Follow(dialer, config.VoterAddresses(d.Controller.Voters))
	defer follower.Close()
	follower.Expect(clusterID)
	log, _, err := follower.CatchUp(ctx)
	if err != nil {
		return nil, err
	}
	return log.Image, nil
}
