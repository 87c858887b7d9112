package phases

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
)

var (
	flagged = Broker{ID: 1, Mode: ZooKeeper, Active: true, HoldsReplicas: true, InZooKeeper: true}
	kraft   = Broker{ID: 1, Mode: KRaft, Active: true, HoldsReplicas: true}
)

// ready returns facts on which the transition passes every check.
func ready(t Transition) Facts {
	f := Facts{Phase: routes[t].from, Compared: true, Probed: true, Brokers: []Broker{flagged}}
	if t == Handover || t == Decommission {
		f.Brokers = []Broker{kraft}
	}
	return f
}

func failed(p Plan) (names []string) {
	for _, check := range p.Checks {
		if check.Result == Failed {
			names = append(names, check.Name)
		}
	}
	return names
}

func TestEachFactBlocksTheTransitionsThatItEndangers(t *testing.T) {
	p := []problem.Problem{{Subject: "/znode", Message: "is wrong"}}
	for name, c := range map[string]struct {
		spoil  func(*Facts)
		blocks []Transition
	}{
		"zookeeper":   {func(f *Facts) { f.ZooKeeper = p }, []Transition{Takeover, Rollback, Repair, Handover}},
		"unclaimed":   {func(f *Facts) { f.OtherClaim = p }, []Transition{Takeover}},
		"claim":       {func(f *Facts) { f.LostClaim = p }, []Transition{Repair, Handover}},
		"znodes":      {func(f *Facts) { f.Blockers = p }, []Transition{Takeover, Rollback}},
		"divergence":  {func(f *Facts) { f.Divergence = p }, []Transition{Takeover, Rollback, Handover}},
		"access":      {func(f *Facts) { f.Access = p }, []Transition{Takeover}},
		"security":    {func(f *Facts) { f.Stranding = p }, []Transition{Handover}},
		"controllers": {func(f *Facts) { f.Stock = p }, []Transition{Decommission}},
		"clients":     {func(f *Facts) { f.Clients = p }, []Transition{Decommission}},
		"phase":       {func(f *Facts) { f.Marked = true }, []Transition{Rollback}},
	} {
		var blocked []Transition
		for transition := range routes {
			facts := ready(transition)
			require.True(t, NewPlan(transition, facts).Ready(), transition)
			c.spoil(&facts)
			if plan := NewPlan(transition, facts); !plan.Ready() {
				blocked = append(blocked, transition)
				assert.Equal(t, []string{name}, failed(plan))
			}
		}
		assert.ElementsMatch(t, c.blocks, blocked, name)
	}
}

func TestBrokersAreNamedWithTheirRemedy(t *testing.T) {
	stopped := Broker{ID: 7, Mode: ZooKeeper, Fenced: true, HoldsReplicas: true}
	for _, c := range []struct {
		transition Transition
		broker     Broker
		want       string // in the message or remedy; empty if the broker is no obstacle
	}{
		{Takeover, Broker{ID: 7, Mode: Unflagged, InZooKeeper: true}, "config mirror"},
		{Takeover, Broker{ID: 7, Mode: Absent, HoldsReplicas: true}, "migrator drain 7"},
		{Takeover, Broker{ID: 7, Mode: ZooKeeper, InZooKeeper: true}, "fenced or silent"},
		{Takeover, Broker{ID: 7, Mode: Unflagged, InZooKeeper: true, Trouble: &problem.Problem{Message: "belongs to another cluster"}}, "another cluster"},
		{Takeover, Broker{ID: 7, Mode: ZooKeeper, Fenced: true}, ""},
		{Handover, stopped, "stopped in ZooKeeper mode"},
		{Handover, Broker{ID: 7, Mode: Absent, HoldsReplicas: true}, "migrator drain 7"},
		{Handover, Broker{ID: 7, Mode: KRaft, InZooKeeper: true}, "runs in ZooKeeper mode"},
		{Handover, Broker{ID: 7, Mode: ZooKeeper}, "runs in ZooKeeper mode"},
		{Handover, Broker{ID: 7, Mode: ZooKeeper, Fenced: true}, ""},
		{Handover, Broker{ID: 7, Mode: KRaft, Fenced: true, HoldsReplicas: true}, ""},
		{Rollback, Broker{ID: 7, Mode: KRaft, Fenced: true, HoldsReplicas: true}, "config rollback"},
		{Rollback, Broker{ID: 7, Mode: KRaft, Formatted: true}, "meta.properties"},
		{Rollback, Broker{ID: 7, Mode: KRaft, Fenced: true}, ""},
		{Rollback, stopped, ""},
	} {
		facts := ready(c.transition)
		facts.Brokers = append(facts.Brokers, c.broker)
		problems := NewPlan(c.transition, facts).Problems()
		if c.want == "" {
			assert.Empty(t, problems, "%s with %+v", c.transition, c.broker)
			continue
		}
		require.Len(t, problems, 1, "%s with %+v", c.transition, c.broker)
		assert.Equal(t, "broker 7", problems[0].Subject)
		assert.Contains(t, problems[0].Message+problems[0].Remedy, c.want)
	}
}

func TestACheckThatHasNotRunIsNoPass(t *testing.T) {
	facts := ready(Takeover)
	facts.Compared = false
	plan := NewPlan(Takeover, facts)
	assert.False(t, plan.Ready())
	assert.True(t, plan.Has(NotRun))
	assert.Empty(t, plan.Problems())
}

func TestARerunFinishesOrFindsNothingToDo(t *testing.T) {
	underway := Facts{Phase: DualWrite, Underway: Takeover}
	assert.True(t, NewPlan(Takeover, underway).Underway)
	assert.Equal(t, []string{"phase"}, failed(NewPlan(Handover, underway)))
	assert.True(t, NewPlan(Takeover, Facts{Phase: DualWrite}).Done)
	assert.False(t, NewPlan(Repair, Facts{Phase: DualWrite}).Done)
	assert.Equal(t, []string{"phase"}, failed(NewPlan(Handover, Facts{Phase: Mirror})))
}

func TestTheWayBackEndsWhenTheHandoverBegins(t *testing.T) {
	assert.Nil(t, WayBack(Facts{Phase: DualWrite, Brokers: []Broker{kraft}}))
	for _, facts := range []Facts{{Phase: DualWrite, Underway: Handover}, {Phase: DualWrite, Marked: true}, {Phase: HandedOver}, {Phase: Decommissioned}} {
		require.NotNil(t, WayBack(facts))
		assert.Contains(t, NewPlan(Rollback, facts).Problems()[0].Message, "one-way")
	}
}
