package roll

import (
	"context"
	"errors"
	"slices"

	"kraftbridge/internal/base/problem"
)

// Preview looks once, and returns what would keep a roll from its end: a broker that is down, or a topic that cannot
// spare one. If the roll is due now, it also judges the phase and the ISRs; otherwise other steps come first.
func Preview(ctx context.Context, c Cluster, o Options, due bool) ([]problem.Problem, error) {
	g, disconnect, err := c.connect(o, nil)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	s, err := g.reach(ctx)
	if err != nil {
		return nil, err
	}
	problems := absentees(s)
	if due && problems == nil {
		if problems, err = g.fit(s); problems == nil && err == nil {
			problems = slices.Concat(g.diverged(s), short(s, nil))
		}
	}
	if len(problems) == 0 && err == nil {
		_, err = g.spareable(ctx, s, ids(g.pending(s)))
	}
	if trouble, ok := errors.AsType[*Trouble](err); ok {
		return append([]problem.Problem{{Subject: "the roll would refuse", Message: trouble.Reason}}, trouble.Problems...), nil
	}
	return problems, err
}
