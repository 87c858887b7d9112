//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"slices"

	"kraftbridge/internal/rehearsal"
)

// AddBroker starts one more broker, whose file has been taken through steps. A KRaft broker is formatted first.
func (c *cluster) AddBroker(ctx context.Context, steps ...rehearsal.Step) (*rehearsal.Broker, error) {
	b, err := c.NewBroker()
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		if err := c.Configure(ctx, b, step); err != nil {
			return nil, err
		}
	}
	if b.Mode() == rehearsal.ModeKRaft {
		if err := b.Format(ctx, c.ClusterID); err != nil {
			return nil, err
		}
	}
	return b, c.StartBroker(ctx, b)
}

// Roll takes brokers to a step, one at a time, and waits for each to register in its new mode.
func (c *cluster) Roll(ctx context.Context, step rehearsal.Step, brokers ...*rehearsal.Broker) error {
	for _, b := range brokers {
		if err := c.Configure(ctx, b, step); err != nil {
			return err
		}
		if err := c.RestartBroker(ctx, b); err != nil {
			return err
		}
		if err := c.AwaitRegistered(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// Takeover makes the bridge the controller.
func (c *cluster) Takeover(ctx context.Context) error {
	return c.Transition(ctx, rehearsal.PhaseDualWrite, "takeover")
}

// Handover replaces the nodes that run with stock controllers, and waits until those control the cluster.
func (c *cluster) Handover(ctx context.Context) error {
	if _, err := c.Operate(ctx, "handover", "--confirm", c.ClusterID, "--wait", "60s"); err != nil {
		return errors.Join(err, c.Crashed())
	}
	running := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *rehearsal.Node) bool { return !n.Running() })
	if err := c.AwaitStock(ctx, running...); err != nil {
		return err
	}
	return c.Settle(ctx, rehearsal.PhaseHandedOver)
}
