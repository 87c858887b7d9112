//go:build kafka && long

package rehearsal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/zkconn"
	"kraftbridge/testenv"
	"kraftbridge/zktree"
)

// The runbook's sign, defect and remedy, on real brokers. The fence is raised by hand, since a claim meets a change by chance.
func TestAnInterruptedControllerWorksOnlyAfterARestart(t *testing.T) {
	ctx, lab := openLab(t, Options{From: testenv.ReleaseForTest(t, "3.9.2")})
	require.NoError(t, withZooKeeper(ctx, lab.Connect(), nil, func(conn *zkconn.Conn) error {
		write := func(kind zktree.OpKind, path string, data []byte) error {
			return conn.Multi(ctx, zktree.Op{Kind: kind, Path: path, Data: data, Version: zktree.AnyVersion})
		}
		elect := func(b *Broker) error {
			return lab.Await(ctx, fmt.Sprintf("broker %d to win an election", b.ID), func() error {
				winner, err := zooKeeperController(ctx, conn)
				if err != nil || winner == b.ID {
					return err
				}
				// Deposing the winner while it deletes would interrupt it too.
				if pending, err := conn.List(ctx, "/admin/delete_topics"); err != nil || len(pending[0].Names) > 0 {
					return errors.Join(err, errors.New("a deletion is pending"))
				}
				require.NoError(t, write(zktree.OpDelete, "/controller", nil))
				return fmt.Errorf("broker %d won", winner)
			})
		}
		require.NoError(t, lab.CreateTopic(ctx, "doomed"))
		id, err := zooKeeperController(ctx, conn)
		require.NoError(t, err)
		old := lab.Brokers[slices.IndexFunc(lab.Brokers, func(b *Broker) bool { return b.ID == id })]

		require.NoError(t, write(zktree.OpSet, "/controller_epoch", []byte("2")))
		require.NoError(t, write(zktree.OpCreate, "/admin/delete_topics/doomed", nil))
		require.NoError(t, old.AwaitLog(ctx, interruptedLine))
		require.NoError(t, write(zktree.OpDelete, "/controller", nil))
		require.NoError(t, elect(old))
		require.NoError(t, lab.WithAdmin(func(admin *kadm.Client) error {
			return lab.Await(ctx, "a change of replicas", func() error {
				_, err := admin.CreateTopic(ctx, 1, initialBrokers, nil, "provokes")
				return err
			})
		}))
		require.NoError(t, old.AwaitLog(ctx, "batch is not empty while creating a new one"))

		before := old.Pid()
		require.NoError(t, lab.RestartInterrupted(ctx))
		require.NotEqual(t, before, old.Pid())

		require.NoError(t, elect(old))
		require.NoError(t, lab.CreateTopic(ctx, "afterwards"))
		require.NoError(t, lab.RestartBroker(ctx, lab.Brokers[id%initialBrokers]))
		log, err := old.Log()
		require.NotContains(t, log, "batch is not empty")
		return err
	}))
}

func zooKeeperController(ctx context.Context, conn *zkconn.Conn) (int, error) {
	nodes, err := conn.Get(ctx, "/controller")
	if err != nil {
		return 0, err
	}
	var claim struct{ BrokerID int }
	err = json.Unmarshal(nodes[0].Data, &claim)
	return claim.BrokerID, err
}
