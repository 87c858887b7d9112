package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/kafka/topicconfig"
)

const (
	verifyPause = 500 * time.Millisecond
	// lookTimeout bounds one look at the largest cluster.
	lookTimeout = 2 * time.Minute
)

// Verify compares the running KRaft cluster with the build. It waits for what may
// yet come right, and once all has, gives unclean election its old settings back.
func (j *Job) Verify(ctx context.Context, client *kgo.Client, patience time.Duration) (*Result, error) {
	b, err := j.loadBuild()
	if err != nil {
		return nil, err
	}
	var v *verdict
	var unread error
	err = wait.Until(ctx, wait.Options{Patience: patience, Every: verifyPause}, func() (string, error) {
		var s *sight
		if s, unread = j.look(ctx, client, b); unread != nil {
			return unread.Error(), nil //nolint:nilerr // brokers that are still starting are waited for
		}
		if v = j.judge(b, s, time.Now()); v.Failed() && !v.final {
			return "the check fails", nil
		}
		return "", nil
	})
	if unread != nil || err != nil && !errors.As(err, new(wait.Expired)) {
		return nil, cmp.Or(unread, err)
	}
	return j.conclude(ctx, kadm.NewClient(client), b, v)
}

// look reads the settings first, and no more if they are wrong: that cannot wait for the partitions' leaders.
func (j *Job) look(ctx context.Context, client *kgo.Client, b *built) (*sight, error) {
	admin := kadm.NewClient(client)
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if kraft, err := inKRaftMode(ctx, admin); err != nil {
		return nil, err
	} else if !kraft {
		return nil, errors.New("the brokers are in ZooKeeper mode: verify after they have started on the prepared directories")
	}
	m, err := admin.Metadata(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's metadata: %w", err)
	}
	first := &sight{Metadata: m}
	if first.settings, first.settingsErr = readSettings(ctx, client, m); j.judgeBrokers(b, first).final {
		if err := wait.For(ctx, effective.SpreadTime); err != nil {
			return nil, err
		}
		if first.settings, first.settingsErr = readSettings(ctx, client, m); j.judgeBrokers(b, first).final {
			return first, nil
		}
	}
	s, err := look(ctx, admin)
	if err != nil {
		return nil, err
	}
	s.settings, s.settingsErr = first.settings, first.settingsErr
	var request kadm.OffsetForLeaderEpochRequest
	leaderless := false
	for _, p := range b.Partitions {
		if detail, ok := s.Topics[p.Topic].Partitions[p.Index]; ok && detail.Leader >= 0 {
			request.Add(p.Topic, p.Index, p.Epoch)
		} else {
			leaderless = true
		}
	}
	if len(request) > 0 {
		if s.kept, err = admin.OffsetForLeaderEpoch(ctx, request); unlessOfShards(err) != nil {
			return nil, fmt.Errorf("ask where the logs ended at the start: %w", err)
		}
	}
	switch {
	case b.Before == nil:
	case leaderless: // a coordinator may be among them, and the client would wait for it
		s.commitsErr = errors.New("they are read once every partition has a leader")
	default:
		var groups []string
		for _, c := range b.Before.Commits {
			groups = append(groups, c.Group)
		}
		s.commits, s.commitsErr = readCommits(ctx, admin, slices.Compact(groups))
	}
	return s, nil
}

func (j *Job) conclude(ctx context.Context, admin *kadm.Client, b *built, v *verdict) (*Result, error) {
	return j.run(ctx, "verify", "Let the clients in. ZooKeeper is no longer needed.", func(w *work) error {
		w.Problems, w.Notes, w.Done = v.Problems, v.Notes, v.Done
		// After one pass the settings are the operator's again.
		if exists(j.verifiedPath(b.Build)) {
			return nil
		}
		if w.Failed() {
			w.note(topicconfig.UncleanElection, "It stays off until this check passes. The old values are under \"held\" in "+buildFile+".",
				"the cutover switched it off as the cluster's default and in %s", text.Counted(len(b.Held)-1, "topic"))
		}
		w.did("%s: as before the stop, for the cluster's default and %s", topicconfig.UncleanElection, text.Counted(len(b.Held)-1, "topic"))
		for _, held := range b.Held {
			w.then(func() error { return letGo(ctx, admin, held) })
		}
		w.then(func() error { return j.disk.save(j.verifiedPath(b.Build), newHeader(b.ClusterID), privateMode) })
		return nil
	})
}

func letGo(ctx context.Context, admin *kadm.Client, held Held) error {
	change := []kadm.AlterConfig{{Op: kadm.SetConfig, Name: topicconfig.UncleanElection, Value: held.Value}}
	if held.Value == nil {
		change[0].Op = kadm.DeleteConfig
	}
	var (
		answers kadm.AlterConfigsResponses
		err     error
	)
	if held.Topic == "" {
		answers, err = admin.AlterBrokerConfigs(ctx, change)
	} else {
		answers, err = admin.AlterTopicConfigs(ctx, change, held.Topic)
	}
	for _, answer := range answers {
		err = cmp.Or(err, answer.Err)
	}
	if err != nil {
		return fmt.Errorf("the check passed, but %s of %s could not be put back: %w", topicconfig.UncleanElection, cmp.Or(held.Topic, "the cluster"), err)
	}
	return nil
}
