// Package compare reads a cluster's metadata from any of the places that hold it,
// and compares two of them, once or for as long as they change.
package compare

import (
	"context"
	"fmt"
	"strings"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
)

// The schemes that views start with.
const (
	schemeZooKeeper  = "zk://"
	schemeDump       = "dump:"
	schemeDir        = "dir:"
	schemeController = "controller://"
	schemeBroker     = "broker://"
)

// Spec says where a view is.
type Spec struct {
	scheme, target string
	addresses      []string // of controllers or brokers
}

func (s Spec) String() string { return s.scheme + s.target }

// Parse reads a view as the command line gives it.
func Parse(text string) (Spec, error) {
	text = strings.TrimSpace(text)
	for _, scheme := range []string{schemeZooKeeper, schemeDump, schemeDir, schemeController, schemeBroker} {
		if len(text) <= len(scheme) || !strings.EqualFold(text[:len(scheme)], scheme) {
			continue
		}
		spec := Spec{scheme: scheme, target: text[len(scheme):]}
		if scheme != schemeController && scheme != schemeBroker {
			return spec, nil
		}
		for address := range strings.SplitSeq(strings.TrimSuffix(spec.target, "/"), ",") {
			address = strings.TrimSpace(address[strings.LastIndex(address, "@")+1:]) // a voter's ID@
			if !config.IsHostPort(address) {
				return Spec{}, fmt.Errorf("%.80q is not HOST:PORT: want %sHOST:PORT[,...]", address, scheme)
			}
			spec.addresses = append(spec.addresses, address)
		}
		spec.target = strings.Join(spec.addresses, ",")
		return spec, nil
	}
	return Spec{}, fmt.Errorf("%.80q is not a view: want zk://HOST:PORT[/CHROOT], dump:FILE, dir:PATH, controller://HOST:PORT or broker://HOST:PORT", text)
}

// Access is what it takes to read the views.
type Access struct {
	Props   *props.Props // Kafka's and ZooKeeper's security keys; may be nil
	Secrets []string     // values of password.encoder.secret
	Log     zerolog.Logger
}

// source is an open view. Each look is at least as new as the call.
type source interface {
	look(ctx context.Context) (*look, error)
	close()
}

// look is one reading of a view.
type look struct {
	verify.Observation
	clusterID string // empty if unknown
	position  string
	blockers  []problem.Problem
	gaps      []Gap // what this view lacks beyond what its store does
	notes     []string
	// looseVersions is a ZooKeeper whose znode versions are not kept equal to partition epochs.
	looseVersions bool
}

func (l *look) lacks(aspects verify.Aspects, reason string) {
	l.Lacks |= aspects
	l.gaps = append(l.gaps, Gap{What: aspects.Names(), Reason: reason})
}

func open(ctx context.Context, spec Spec, access Access) (source, error) {
	switch spec.scheme {
	case schemeZooKeeper:
		return openZooKeeper(ctx, spec.target, access)
	case schemeDump:
		return openDump(ctx, spec.target, access)
	case schemeDir:
		return &directory{path: spec.target}, nil
	}
	dialer, err := transport.CommandDialer(access.Props)
	if err != nil {
		return nil, err
	}
	if spec.scheme == schemeController {
		return quorum{logclient.Follow(dialer, spec.addresses)}, nil
	}
	return &brokers{dialer: dialer, addresses: spec.addresses}, nil
}

// Read takes one look at a view.
func Read(ctx context.Context, spec Spec, access Access) (verify.Side, error) {
	source, err := open(ctx, spec, access)
	if err != nil {
		return verify.Side{}, err
	}
	defer source.close()
	l, err := source.look(ctx)
	if err != nil {
		return verify.Side{}, err
	}
	return l.Side, nil
}

// Observe gives a reading of ZooKeeper and one of a log as a comparison takes them.
func Observe(view *zkreader.View, log *kraftwriter.Log) (left, right verify.Observation) {
	return lookAtZnodes(view).Observation, lookAtLog(log).Observation
}

// movedSince finds what changed in a view that can only be read whole.
func movedSince(last *look, now verify.Side) metadata.Keys {
	moved := metadata.Keys{}
	if last != nil {
		for _, difference := range verify.Compare(last.Side, now, nil) {
			moved.Add(difference.Key)
		}
	}
	return moved
}
