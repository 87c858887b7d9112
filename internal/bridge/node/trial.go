package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/internal/bridge/trial"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/phases"
)

// trialSilence is how long a voter may be unheard before its trial is no longer awaited.
const trialSilence = 3 * voterSilence

var errVoterDown = errors.New("the node is down")

// tryAll has every node that is up try its stock command. One that is down takes no part in the handover either.
func (n *node) tryAll(ctx context.Context) []problem.Problem {
	others := atOnce(n.peers.others, func(voter config.Voter) []problem.Problem { return n.askToTry(ctx, voter) })
	own := n.try(ctx)
	return append(own, slices.Concat(others()...)...)
}

func (n *node) askToTry(ctx context.Context, voter config.Voter) []problem.Problem {
	if !n.heard(voter.ID, voterSilence) {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	n.tasks.Go(func() {
		for n.heard(voter.ID, trialSilence) && wait.For(ctx, quorumWatch) == nil {
			continue
		}
		cancel(errVoterDown)
	})
	response, err := apiclient.Call(ctx, n.peers.dialer, voter.Address, api.Request{Op: api.OpProbe, Transition: phases.Handover})
	if err == nil || errors.Is(context.Cause(ctx), errVoterDown) {
		return response.Problems
	}
	return []problem.Problem{problem.OfNode(voter.ID, "did not report its trial: "+err.Error(), "run the command again")}
}

func (n *node) heard(id int32, within time.Duration) bool {
	return slices.ContainsFunc(n.raft.Status().Voters, func(v raftloop.VoterStatus) bool {
		return v.NodeID == id && time.Since(v.LastHeard) < within
	})
}

func (n *node) trial() trial.Trial {
	return trial.Trial{Config: n.cfg, Dialer: n.peers.dialer, ArchiveBytes: &n.archiveBytes}
}

// try starts this node's stock command on a copy of its log.
func (n *node) try(ctx context.Context) []problem.Problem {
	if len(n.cfg.StockCommand) == 0 || n.cfg.TrialTimeout == 0 {
		return nil
	}
	n.trying.Lock()
	defer n.trying.Unlock()
	begun := time.Now()
	record := n.trial().CanRecord()
	err := n.tryOnce(ctx, record)
	if err != nil && record && ctx.Err() == nil {
		// Only the command as the operator gave it can fail a trial.
		n.log.Info().Err(err).Msg("trying the stock controller again, without an archive of its classes")
		err = n.tryOnce(ctx, false)
	}
	if err == nil {
		n.log.Info().Dur("took", time.Since(begun)).Msg("the stock controller passed its trial")
		return nil
	}
	n.log.Warn().Err(err).Str("output", n.trial().Output()).Msg("the stock controller failed its trial")
	return []problem.Problem{problem.OfNode(n.cfg.NodeID, "its stock controller failed on a copy of the log: "+err.Error(),
		"see "+n.trial().Output()+" there; mend its Java, Kafka or settings, and restart the node if its command or file changes")}
}

func (n *node) tryOnce(ctx context.Context, record bool) error {
	// The copy is awaited whatever happens to the caller, so that nothing writes it after it has been removed.
	copied, err := ask[core.TrialCopy](n.alive, n, func(id uint64) core.Event { return core.TrialWanted{ID: id} })
	if err = errors.Join(err, copied.Err); err == nil {
		err = n.trial().Run(ctx, copied.Image, copied.Export.Epoch, record)
	}
	return errors.Join(err, n.trial().Clean())
}

// copyForTrial runs in turn with snapshots, so the one that it copies is still there.
func (n *node) copyForTrial(e core.TrialCopy) error {
	if e.Err == nil {
		e.Err = n.trial().Copy(n.directoryOf(e.Export))
	}
	n.calls.finish(e.ID, e)
	return nil
}
