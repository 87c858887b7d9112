package route

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

const to = release.DefaultTarget

var everything = Goal{Until: Decommissioned, Confirmed: true}

// model is a simulated cluster of three brokers. It fails the test on a step that a real one would not survive.
type model struct {
	t        require.TestingT
	phase    phases.Phase
	underway phases.Transition
	modes    []phases.Mode
	versions []Version
	inHand   bool
	givesUp  bool // the transition that is under way
	restarts int
}

func newModel(t require.TestingT, v Version) *model {
	m := &model{t: t, phase: phases.Mirror, modes: slices.Repeat([]phases.Mode{phases.Unflagged}, 3), versions: slices.Repeat([]Version{v}, 3)}
	if v.old() {
		m.phase = phases.Starting
	}
	return m
}

// drive is one process. It returns early when interrupted says so, which it is asked in the middle of each step.
func (m *model) drive(goal Goal, interrupted func() bool) (done []Step, last Decision) {
	f := Facts{To: to}
	for {
		f.Led, f.Phase, f.Underway, f.Modes, f.InHand = true, m.phase, m.underway, m.modes, m.inHand
		if last = Decide(f, goal); last.Verdict == Wait && m.underway != phases.None {
			m.end()
			continue
		}
		if last.Verdict != Do || !m.do(last.Step, f, interrupted) {
			return f.Done, last
		}
		if f.Done = append(f.Done, last.Step); last.Step == Plan {
			f.Versions = slices.Clone(m.versions)
		}
	}
}

func (m *model) do(step Step, f Facts, interrupted func() bool) bool {
	switch step {
	case RollUpgrade, RollMirror, RollKRaft:
		return m.roll(step, interrupted)
	case Takeover, Handover:
		require.Equal(m.t, phases.None, m.underway)
		require.False(m.t, m.inHand, "%s with a broker in hand", step)
		require.True(m.t, f.all(map[Step]phases.Mode{Takeover: phases.ZooKeeper, Handover: phases.KRaft}[step]))
		require.Subset(m.t, f.Done, map[Step][]Step{Takeover: {Plan, TopicIDs, VerifyMirror}, Handover: {VerifyDualWrite}}[step])
		if m.underway = phases.Transition(step); interrupted() {
			return false
		}
		m.end()
	case Decommission:
		require.Equal(m.t, phases.HandedOver, m.phase)
		m.phase = phases.Decommissioned
	}
	return !interrupted()
}

// end is the quorum's own end of the transition that is under way.
func (m *model) end() {
	if !m.givesUp {
		m.phase = m.underway.Target()
	}
	m.underway, m.givesUp = phases.None, false
}

func (m *model) roll(step Step, interrupted func() bool) bool {
	for i, v := range m.versions {
		switch {
		case step == RollUpgrade && v.Binaries < release.Kafka39:
			m.versions[i].Binaries = release.Kafka39
		case step == RollMirror && m.modes[i] != phases.ZooKeeper:
			require.False(m.t, v.old() && v.Binaries < release.Kafka39, "the flag on old binaries")
			m.phase, m.modes[i], m.versions[i].Protocol = phases.Mirror, phases.ZooKeeper, v.Binaries
		case step == RollKRaft && m.modes[i] != phases.KRaft:
			require.Equal(m.t, phases.DualWrite, m.phase)
			m.modes[i] = phases.KRaft
		default:
			continue
		}
		if m.restarts, m.inHand = m.restarts+1, true; interrupted() {
			return false
		}
	}
	m.inHand = false
	return true
}

func never() bool { return false }

var origins = map[Version]int{{309, 309}: 2, {306, 306}: 2, {309, 208}: 2, {205, 205}: 3, {307, 304}: 3} // and their rolls

func TestOnlyOldBinariesGetTheUpgradeRoll(t *testing.T) {
	for from, rolls := range origins {
		done, last := newModel(t, from).drive(everything, never)
		want := []Step{Plan, RollUpgrade, RollMirror, TopicIDs, VerifyMirror, Takeover, RollKRaft, VerifyDualWrite, Handover, Decommission}
		if rolls == 2 {
			want = slices.Delete(want, 1, 2)
		}
		require.Equal(t, want, done, from)
		require.Equal(t, Arrived, last.Verdict)
	}
}

func TestInterruptsChangeNeitherTheEndNorTheRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		interrupts := rapid.SliceOf(rapid.Bool()).Draw(t, "interrupts")
		for from, rolls := range origins {
			m, left := newModel(t, from), interrupts
			for last := (Decision{}); last.Verdict != Arrived; {
				_, last = m.drive(everything, func() (now bool) {
					if len(left) > 0 {
						now, left = left[0], left[1:]
					}
					return now
				})
				require.Contains(t, []Verdict{Do, Arrived}, last.Verdict)
			}
			require.Equal(t, phases.Decommissioned, m.phase)
			require.Equal(t, 3*rolls, m.restarts)
		}
	})
}

func TestEachStageEndsWhereItSays(t *testing.T) {
	m := newModel(t, Version{208, 208})
	for i, want := range []Step{RollUpgrade, VerifyMirror, Takeover, VerifyDualWrite, Handover, Decommission} {
		done, last := m.drive(Goal{Until: Stage(stages()[i]), Confirmed: true}, never)
		require.Equal(t, want, done[len(done)-1])
		require.Equal(t, Arrived, last.Verdict)
	}
}

func TestNoOneWayStepWithoutTheClusterID(t *testing.T) {
	m, unconfirmed := newModel(t, Version{309, 309}), Goal{Until: Decommissioned}
	_, last := m.drive(unconfirmed, never)
	require.Equal(t, Decision{Verdict: Unconfirmed, Step: Handover}, last)
	require.Equal(t, phases.DualWrite, m.phase)

	m.underway = phases.Handover // what someone else has begun is seen through
	_, last = m.drive(unconfirmed, never)
	require.Equal(t, Decision{Verdict: Unconfirmed, Step: Decommission}, last)
	require.Equal(t, phases.HandedOver, m.phase)
}

func TestATransitionThatIsGivenUpIsNotBegunAgainUnasked(t *testing.T) {
	m := newModel(t, Version{309, 309})
	m.drive(Goal{Until: Mirror}, never)
	m.underway, m.givesUp = phases.Takeover, true
	done, _ := m.drive(Goal{Until: Mirror}, never)
	require.NotContains(t, done, Takeover)
	require.Equal(t, phases.Mirror, m.phase)

	m.drive(Goal{Until: DualWrite}, never)
	m.underway, m.givesUp = phases.Handover, true
	_, last := m.drive(Goal{Until: Decommissioned}, never)
	require.Equal(t, Decision{Verdict: Unconfirmed, Step: Handover}, last)
	require.Equal(t, phases.DualWrite, m.phase)
}

func TestItSaysWhereADowngradeEnds(t *testing.T) {
	require.Contains(t, RollMirror.Warning(Facts{Versions: []Version{{309, 309}, {309, 208}}}), "no downgrade")
	require.Empty(t, RollMirror.Warning(Facts{Versions: []Version{{306, 306}}}))
}

func TestWhatAStatusLeadsTo(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*api.Status)
		want   Decision
	}{
		"all in KRaft mode": {func(*api.Status) {}, Decision{Step: VerifyDualWrite}},
		"a fenced broker":   {func(s *api.Status) { s.Brokers[0].Fenced = true }, Decision{Step: RollKRaft}},
		"a standby's view":  {func(s *api.Status) { s.LeaderID = 2 }, Decision{Verdict: Wait}},
		"the first copy":    {func(s *api.Status) { s.Phase = phases.Starting }, Decision{Verdict: Wait}},
		"a takeover's end":  {func(s *api.Status) { s.Transition = phases.Takeover }, Decision{Verdict: Wait}},
		"a rollback":        {func(s *api.Status) { s.Transition = phases.Rollback }, Decision{Verdict: Halt}},
		"a lost claim":      {func(s *api.Status) { s.Lost = true }, Decision{Verdict: Halt}},
		"divergence":        {func(s *api.Status) { s.Verifier.Divergent = 1 }, Decision{Verdict: Halt}},
		"stock, not marked": {func(s *api.Status) { s.NodeID = -1 }, Decision{Verdict: Halt}},
		"stock, electing":   {func(s *api.Status) { s.Phase, s.NodeID, s.LeaderID = phases.HandedOver, -1, -1 }, Decision{Verdict: Wait}},
	} {
		s := &api.Status{Phase: phases.DualWrite, NodeID: 1, LeaderID: 1, Brokers: []api.Broker{{Mode: phases.KRaft}}}
		c.change(s)
		f := Facts{To: to, Done: []Step{Plan}, Versions: []Version{{309, 309}}}
		f.Note(s)
		got := Decide(f, everything)
		require.Equal(t, got.Verdict == Halt, got.Reason != "", name)
		got.Reason = ""
		require.Equal(t, c.want, got, name)
	}
}
