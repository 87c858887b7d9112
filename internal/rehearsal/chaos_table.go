package rehearsal

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"kraftbridge/phases"
)

// Fault is a kind of fault.
type Fault string

// The faults. The leader is the bridge's, and after the handover the stock controllers'.
const (
	KillLeader     Fault = "kill-leader"
	PauseLeader    Fault = "pause-leader"
	KillQuorum     Fault = "kill-quorum"
	PauseQuorum    Fault = "pause-quorum"
	CutPeers       Fault = "cut-peers"
	CutBrokers     Fault = "cut-brokers"
	KillBroker     Fault = "kill-broker"
	PauseBroker    Fault = "pause-broker"
	KillZooKeeper  Fault = "kill-zookeeper"
	PauseZooKeeper Fault = "pause-zookeeper"
	CutZooKeeper   Fault = "cut-zookeeper"
	KillCommand    Fault = "kill-command"
)

// The faults of a node's host.
const (
	SilenceLeader Fault = "silence-leader"
	HangDisk      Fault = "hang-disk"
	RestoreLeader Fault = "restore-leader"
	RestoreQuorum Fault = "restore-quorum"
)

var hostFaults = []Fault{SilenceLeader, HangDisk, RestoreLeader, RestoreQuorum}

// Two faults that meet in one transition are half of this list apart, so they never need the same victim.
var faults = []Fault{
	KillLeader, PauseLeader, KillQuorum, PauseQuorum, CutPeers, CutBrokers,
	KillBroker, PauseBroker, KillZooKeeper, PauseZooKeeper, CutZooKeeper, KillCommand,
}

var chaosTransitions = []phases.Transition{phases.Takeover, phases.Rollback, phases.Handover, phases.Decommission}

// Point is a step of a transition.
type Point struct {
	Transition phases.Transition `json:"transition"`
	Step       string            `json:"step"`
}

func (p Point) String() string { return fmt.Sprintf("%s/%s", p.Transition, p.Step) }

var (
	atDrain   = Point{phases.Rollback, "drain"}
	atRelease = Point{phases.Rollback, "release"}
	atElect   = Point{phases.Rollback, "elect"}
	atExport  = Point{phases.Handover, "export"}
	atArchive = Point{phases.Decommission, "archive"}
	atRemove  = Point{phases.Decommission, "remove"}
	atRetire  = Point{phases.Decommission, "mark"}
)

// writingPoints always make a lasting write, so a fault can also come just after it.
var writingPoints = []Point{{phases.Takeover, "depose"}, {phases.Takeover, "claim"}, atRelease, {phases.Handover, "mark"}, atExport, atRemove, atRetire}

var pointOrder = points(phases.Transition.Steps, chaosTransitions...)

func points(stepsOf func(phases.Transition) []phases.Step, transitions ...phases.Transition) (all []Point) {
	for _, t := range transitions {
		for _, s := range stepsOf(t) {
			all = append(all, Point{t, s.Name})
		}
	}
	return all
}

// aim is a fault that is to come.
type aim struct {
	Point
	fault Fault
	// late waits until the step's write is made, and comes before the writer can act on that.
	late bool
	// broker is the victim's index, if the fault needs one.
	broker int
}

// schedule is what a seed chooses.
type schedule struct {
	takeover, rollback, retake, handover, decommission []aim
	// nodeDown has a standby miss the handover.
	nodeDown bool
	// trial keeps the trial start of stock Kafka before the handover, which is slow and meets no fault.
	trial bool
	// host comes in dual-write, between two transitions: before the brokers restart in KRaft mode, or after.
	host        Fault
	hostInKRaft bool
}

// newSchedule aims at every other step. Any 2*len(faults) consecutive seeds aim every fault at every step.
func newSchedule(seed uint64) schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	aims := map[phases.Transition][]aim{}
	for i, point := range pointOrder {
		if (seed+uint64(i))%2 != 0 {
			continue
		}
		shift := i*len(faults)/4 + slices.Index(chaosTransitions, point.Transition)
		aims[point.Transition] = append(aims[point.Transition], aim{
			Point: point, fault: faults[(seed/2+uint64(shift))%uint64(len(faults))],
			late: random.IntN(2) == 0 && slices.Contains(writingPoints, point), broker: random.IntN(initialBrokers),
		})
	}
	takeovers := aims[phases.Takeover]
	split := (len(takeovers) + random.IntN(2)) / 2
	return schedule{
		takeover: takeovers[:split], rollback: aims[phases.Rollback], retake: takeovers[split:],
		handover: aims[phases.Handover], decommission: aims[phases.Decommission], nodeDown: random.IntN(3) == 0,
		trial: seed%5 == 0, host: hostFaults[seed%uint64(len(hostFaults))], hostInKRaft: seed/uint64(len(hostFaults))%2 == 1,
	}
}
