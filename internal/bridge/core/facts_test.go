package core

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/controller"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zkreader"
)

func TestAMarkedHandoverCanBeFinishedWithoutTheClaim(t *testing.T) {
	for marker, want := range map[phases.Phase]bool{phases.HandedOver: true, phases.DualWrite: false} {
		c := New(Config{})
		c.now, c.founding.LogID, c.ledger.Control.Phase, c.leader = time.Unix(1, 0), metadata.UUID{1}, phases.DualWrite, newLeader(1)
		c.leader.controller = controller.New(controller.Config{}, c.ledger.image, c.now)
		c.leader.mirror.view = &zkreader.View{Owner: c.founding.LogID, OwnerPhase: string(marker)}
		c.loseClaim(errors.New("a broker is the controller"))
		assert.Equal(t, want, phases.NewPlan(phases.Handover, c.facts(c.now)).Ready(), marker)
	}
}

func TestTopicsWithoutIDsAreOneBlocker(t *testing.T) {
	view := &zkreader.View{}
	for _, path := range []string{"/brokers/topics/a", "/brokers/topics/b", "/brokers/topics/c"} {
		view.Findings = append(view.Findings, problem.Problem{Code: zkreader.CodeMissingTopicID, Severity: problem.Warning, Path: path})
	}
	c := New(Config{})
	assert.Empty(t, c.findings(view, problem.Warning))
	if blockers := c.findings(view, problem.Blocker); assert.Len(t, blockers, 1) {
		assert.Equal(t, "and 2 more have no topic id", blockers[0].Message)
	}
}
