package run

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/ops/route"
	"kraftbridge/phases"
)

const (
	stayName = "dual-write.json"
	// stayLook is the time between two looks at a cluster that is to stay as it is.
	stayLook = 5 * time.Second
)

// stayed is since when every broker has been in KRaft mode. To lose it only lengthens the stay.
type stayed struct {
	Version int       `json:"version"`
	Since   time.Time `json:"since"`
}

// stay holds no lease, so that the way back stays open from anywhere. It ends early if the cluster needs a decision.
func (r *run) stay(ctx context.Context) error {
	s, err := statefile.Load[stayed](r.path(stayName), maxLockBytes)
	if errors.Is(err, fs.ErrNotExist) {
		s = &stayed{statefile.Version, now()}
		err = statefile.Save(r.path(stayName), s)
	}
	if err != nil {
		return err
	}
	r.releaseLease(ctx)
	end := s.Since.Add(r.file.DualWrite)
	r.say(route.Stay, "until "+end.Format(time.DateTime)+" UTC; the same command carries on after an interrupt")
	// What was done before says nothing of the cluster as it will be.
	r.facts.Done = slices.DeleteFunc(r.facts.Done, func(step route.Step) bool { return step == route.RollKRaft || step == route.VerifyDualWrite })
	for now().Before(end) {
		if err := wait.For(ctx, min(stayLook, time.Until(end))); err != nil {
			return err
		}
		if _, err := r.observe(ctx); err != nil && !errors.Is(err, errUnseen) {
			return err
		}
		switch {
		case r.facts.Led && r.facts.Trouble != "":
			return refusal{errors.New(r.facts.Trouble)}
		case r.facts.Led && (r.facts.Phase != phases.DualWrite || slices.Contains(r.facts.Modes, phases.ZooKeeper)):
			return stopped("someone else has moved the cluster on or back meanwhile; see `migrator status`")
		}
	}
	return nil
}

// restartStay is for a roll that moves brokers into KRaft mode or out of it.
func (r *run) restartStay() error { return os.RemoveAll(r.path(stayName)) }
