package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/phases"
)

// settings reads a broker's, with what the topics on it inherit.
func (g *gates) settings(ctx context.Context, s *sight, b Broker) (*effective.Settings, error) {
	settings, err := effective.Read(ctx, g.at(b.address), b.ID, topicsOf(s.held(b.ID)))
	return settings, explained(err)
}

// differences lists those that are neither planned nor waived. before may be nil.
func (g *gates) differences(ctx context.Context, s *sight, b Broker, before *effective.Settings) ([]effective.Difference, error) {
	now, err := g.settings(ctx, s, b)
	if err != nil {
		return nil, err
	}
	var cluster effective.Dynamic
	if i := slices.IndexFunc(s.brokers, func(peer Broker) bool { return peer.ID != b.ID && peer.listed && peer.answers() }); i >= 0 {
		if cluster.ClusterWide, err = effective.ReadDefaults(ctx, g.at(s.brokers[i].address)); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(effective.Compare(before, now, cluster), func(d effective.Difference) bool {
		return plan.Waives(g.options.Waivers, plan.SettingChanged, d.Key)
	}), nil
}

// lasting is differences, without those of a dynamic change that is on its way.
func (g *gates) lasting(ctx context.Context, s *sight, b Broker, before *effective.Settings) ([]effective.Difference, error) {
	first, err := g.differences(ctx, s, b, before)
	if len(first) == 0 {
		return nil, err
	}
	if err := wait.For(ctx, effective.SpreadTime); err != nil {
		return nil, err
	}
	second, err := g.differences(ctx, s, b, before)
	return slices.DeleteFunc(second, func(d effective.Difference) bool { return !slices.Contains(first, d) }), err
}

// changes is lasting for a broker that has been restarted, and notes the keys in its baseline.
func (g *gates) changes(ctx context.Context, s *sight, baseline *Baseline) ([]effective.Difference, error) {
	differences, err := g.lasting(ctx, s, s.broker(baseline.Broker), baseline.Settings)
	if err != nil {
		return nil, err
	}
	baseline.Changed = nil
	for _, d := range differences {
		baseline.Changed = append(baseline.Changed, d.Key)
	}
	return differences, nil
}

// checkSettings returns a [*Trouble] if a restart has changed any. It asks the brokers at the same time, since a
// difference takes a while to confirm.
func (g *gates) checkSettings(ctx context.Context, s *sight, group baselines) error {
	errs := make([]error, len(group))
	var checks sync.WaitGroup
	for i, baseline := range group {
		checks.Go(func() {
			differences, err := g.changes(ctx, s, baseline)
			errs[i] = cmp.Or(err, settingsChanged(baseline.Broker, differences))
		})
	}
	checks.Wait()
	return joined(errs...)
}

// checkStarted compares the settings of those brokers that have started, and returns the ones that are still to compare.
func (g *gates) checkStarted(ctx context.Context, s *sight, group baselines) (unchecked baselines, err error) {
	started := group.where(func(b *Baseline) bool { return s.own[b.Broker] != nil && len(s.own[b.Broker].Addresses) > 0 })
	err = g.checkSettings(ctx, s, started)
	if trouble, ok := errors.AsType[*Trouble](err); ok {
		for _, id := range without(group.ids(), started.ids()) {
			trouble.Problems = append(trouble.Problems, problem.OfBroker(id, "has yet to answer, and may start on the same settings", "treat it likewise"))
		}
	}
	if err != nil {
		return group, err
	}
	return group.except(started.where(func(b *Baseline) bool { return g.reached(s.broker(b.Broker)) }).ids()...), nil
}

// checkMoved holds back the next move to KRaft while a broker that has made it ignores the dynamic settings.
// It needs no baseline, so it also stops a roll that is begun elsewhere.
func (g *gates) checkMoved(ctx context.Context, s *sight, next []int32) error {
	for _, b := range s.brokers {
		if g.step != KRaft || slices.Contains(next, b.ID) || b.Mode != phases.KRaft {
			continue
		}
		differences, err := g.lasting(ctx, s, b, nil)
		if err := cmp.Or(err, settingsChanged(b.ID, differences)); err != nil {
			return err
		}
	}
	return nil
}

func settingsChanged(id int32, differences []effective.Difference) error {
	if len(differences) == 0 {
		return nil
	}
	trouble := &Trouble{Reason: fmt.Sprintf("broker %d runs on other settings than it should", id)}
	if differences[0].Deletes() {
		trouble.Reason += fmt.Sprintf(". STOP BROKER %d NOW: Kafka deletes records by them, from 30 s after its start", id)
	}
	for _, d := range differences {
		trouble.Problems = append(trouble.Problems, problem.OfBroker(id, d.String(), ""))
	}
	remedy := "put the old values in its file"
	if slices.ContainsFunc(differences, func(d effective.Difference) bool { return d.Unapplied }) {
		remedy = "`migrator config` puts the dynamic values in its file, and its log says why it refused them"
	}
	trouble.Problems[len(differences)-1].Remedy = fmt.Sprintf(
		"%s; then restart it at this step or the one back, as another roll does. To accept a new value, give --waive '%s KEY'", remedy, plan.SettingChanged)
	return trouble
}
