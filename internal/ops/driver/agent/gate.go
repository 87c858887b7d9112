package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

// Gate stands before every start of a broker whose pod template is at the step kraft, whoever has replaced the pod.
type Gate struct {
	Version int `json:"version"`
	Step    Step
	Options string // the brokers' KAFKA_OPTS
	// Files has each pod's file as it was at first, and Change is what the template makes of it, ids aside.
	Files  map[string][]byte
	Change props.Change
}

const maxGateBytes = 1 << 20 // a Secret's limit

// PassGate returns nil if the broker in this pod may start. The file passed lasts as long as the pod, and lets it
// start again once the gate's own file is gone.
func PassGate(ctx context.Context, path, pod, passed string) error {
	if _, err := os.Stat(passed); err == nil {
		return nil
	}
	g, err := statefile.Load[Gate](path, maxGateBytes)
	if err != nil {
		return err
	}
	if g.Files[pod] == nil {
		return fmt.Errorf("%s was no broker when the migration began: scale the StatefulSet up once it is over", pod)
	}
	file, err := props.Parse(pod, g.Files[pod])
	if err != nil {
		return err
	}
	if err := errors.Join(os.Setenv("KAFKA_OPTS", g.Options), g.judge(ctx, file)); err != nil {
		return err
	}
	return os.WriteFile(passed, nil, 0o600)
}

func (g *Gate) judge(ctx context.Context, file *props.Document) error {
	g.Step.Broker, g.Step.Stopped = -1, true
	b, err := g.Step.broker(g.Step.Last(), file)
	if err != nil {
		return err
	}
	draft, err := g.Step.Last().Make(*b)
	if err != nil {
		return err
	}
	report, image, err := askQuorum(ctx, draft.File, b.Controller)
	if errors.Is(err, metadata.ErrUnknownRecord) { // only stock controllers write one
		return nil
	} else if err != nil {
		return err
	}
	if known := image.Broker(report.Broker); known != nil && !known.IsMigratingZkBroker {
		return nil // it has run in KRaft mode before
	}
	a, err := g.Step.take(ctx, file)
	if err == nil && !Alike(a.Change, g.Change) {
		return fmt.Errorf("the cluster's dynamic settings have changed since the pod template was made, and the broker could drop them all: "+
			"`migrator run --stopped %d` makes it again", report.Broker)
	}
	return err
}

// Shared is a change less the broker's id, which each pod has for itself.
func Shared(change props.Change) props.Change {
	return slices.DeleteFunc(slices.Clone(change), func(e props.Edit) bool { return e.Key == "broker.id" || e.Key == "node.id" })
}

// Alike reports whether one pod template can serve both changes.
func Alike(a, b props.Change) bool {
	return slices.EqualFunc(Shared(a), Shared(b), func(x, y props.Edit) bool {
		return x.Key == y.Key && (x.Now == nil) == (y.Now == nil) && (x.Now == nil || *x.Now == *y.Now)
	})
}
