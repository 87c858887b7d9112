//go:build browser

package monitor

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/test/browsertest"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

var screenshots = flag.String("screenshots", "", "save the page's states in this `directory`")

// tab is the status page of a fake node, open in headless Chromium.
type tab struct {
	*fake
	browsertest.Tab
}

func open(t *testing.T, first *api.Status) tab {
	browser := browsertest.Open(t)
	b := tab{newFake(t), browser}
	b.report(first)
	b.Do(chromedp.EmulateViewport(1200, 640), chromedp.Navigate("http://"+b.address+"/"))
	return b
}

func (b tab) report(status *api.Status) {
	b.answers(func(context.Context) (*api.Status, error) { return status, nil })
}

// sees waits until the visible text of the selected elements, on one line, matches.
func (b tab) sees(selector, pattern string) {
	b.t.Helper()
	expression := `[...document.querySelectorAll(` + strconv.Quote(selector) + `)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join(" ").replace(/\s+/g, " ")`
	require.EventuallyWithT(b.t, func(c *assert.CollectT) {
		text, err := chromedp.Run(b.Context, chromedp.Evaluate[string](expression))
		require.NoError(c, err)
		assert.Regexp(c, pattern, text)
	}, 30*time.Second, 100*time.Millisecond, selector)
}

func (b tab) shoot(name string) {
	if *screenshots != "" {
		image, err := chromedp.Run(b.Context, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600))
	}
}

// statusOf is a leader's, with a broker in each of the modes.
func statusOf(phase phases.Phase, modes ...phases.Mode) *api.Status {
	s := api.NewStatus(phase, testCluster)
	s.NodeID, s.LeaderID, s.EndOffset, s.MetadataVersion = 3000, 3000, 48211, "3.9-IV0"
	s.Verifier.Compared, s.Rollback.Open, s.NextCommand = true, true, "migrator "+string(phase.Next())
	for i := range int32(3) {
		s.Voters = append(s.Voters, api.Voter{ID: 3000 + i, Address: fmt.Sprintf("controller%d:9093", i+1), Up: true})
	}
	for i, mode := range modes {
		s.Brokers = append(s.Brokers, api.Broker{ID: int32(i + 1), Mode: mode, Epoch: 5})
	}
	return s
}

func TestBrowserFollowsAMigration(t *testing.T) {
	const zk, kraft = phases.ZooKeeper, phases.KRaft
	s := statusOf(phases.Starting)
	s.Verifier.Compared, s.NextCommand, s.Waiting = false, "", []string{"ZooKeeper is being copied into the log"}
	b := open(t, s)
	b.sees("[aria-current] b, #next", "^starting Waiting ZooKeeper is being copied")
	b.shoot("starting")

	s = statusOf(phases.Mirror, zk, zk, phases.Unflagged)
	s.ZooKeeperController, s.Waiting = 2, []string{"broker 3: runs without the migration flag"}
	b.report(s)
	b.sees("[aria-current] b, #next", "^mirror Not ready yet for migrator takeover broker 3: runs without")
	b.sees("#tiles", "Controller broker 2 .* Stores agree .* Lag 0 changes not in the log .* Rollback open roll the flag off")
	b.sees("#broker-count, #brokers", "^2 of 3 have the migration flag .*controller broker 2 ZooKeeper mode, flagged broker 3 ZooKeeper mode, no flag$")
	b.sees("#contact, #warnings, #differences", "^$")
	b.shoot("mirror")

	s = statusOf(phases.DualWrite, kraft, zk, zk)
	s.Lag, s.Voters[2].Up, s.Brokers[1].Fenced = 1200, false, true
	s.Warnings = []problem.Problem{{Subject: "broker 3", Message: "connection refused", Remedy: "start it"}}
	s.Verifier = api.Verifier{Compared: true, Divergent: 250, Differences: []api.Difference{
		{Path: "/config/topics/orders", Resource: "config of topic orders", Field: "retention.ms", ZooKeeper: "1000"},
	}}
	s.Waiting = []string{"broker 3: runs in ZooKeeper mode"}
	b.set(func(f *fake) { f.vitals.Log.Image = imageOf(t, inSync, behind, leadless) })
	b.report(s)
	b.sees("#tiles", "Controller node 3000 .* diverged 250 differences Lag 1,200 records not in ZooKeeper Partitions 1 offline of 3; 1 under-replicated Rollback open after migrator repair")
	b.sees("#differences", "the first 1 of 250.* /config/topics/orders config of topic orders, retention.ms 1000 nothing$")
	b.sees("#warning-list, #brokers, #voters", "^broker 3: connection refused; start it .*KRaft mode fenced broker 2 .* down node 3002")
	b.shoot("trouble")

	s = statusOf(phases.DualWrite, kraft, zk, phases.Absent)
	s.LeaderID, s.NextCommand, s.Waiting = -1, "", []string{"the quorum has no leader"}
	b.report(s)
	b.sees("#next, #tiles", "no leader Controller unknown .* Stores unknown .* Lag unknown")
	b.shoot("leaderless")

	s = statusOf(phases.DualWrite, zk)
	s.NextCommand = "migrator rollback"
	b.report(s)
	b.sees("#next.bad, #tiles", "^The claim on ZooKeeper is lost. Run: migrator rollback Controller none .* Stores unknown")

	s = statusOf(phases.Mirror, zk)
	s.Warnings = []problem.Problem{{Subject: "ZooKeeper", Message: "connection refused"}}
	b.report(s)
	b.sees("#tiles", "Stores unknown ZooKeeper is not read Lag unknown")

	b.set(func(f *fake) {
		f.vitals.Log.Image = imageOf(t, slices.Repeat([]metadata.PartitionRecord{inSync}, 1200)...)
	})
	s = statusOf(phases.DualWrite, kraft, kraft, zk, zk)
	s.Waiting = []string{"broker 3: runs in ZooKeeper mode", "broker 4: runs in ZooKeeper mode"}
	b.report(s)
	b.sees("#broker-count", "^2 of 4 in KRaft mode$")
	b.shoot("rolling")
	b.report(statusOf(phases.DualWrite, kraft, kraft, kraft))
	b.sees("#next, #tiles", "^Ready. Next: migrator handover .* Partitions 1,200 all in sync Rollback open")
	b.shoot("ready")
	b.Eval(`getSelection().selectAllChildren(document.getElementById("command"))`)
	s = statusOf(phases.DualWrite, kraft, kraft, kraft)
	s.Transition, s.Rollback = phases.Handover, api.Rollback{Reason: "cluster: the handover has begun, and it is one-way"}
	b.report(s)
	b.sees(".target b, #next-title", "^handed-over Under way")
	assert.Equal(t, "migrator handover", b.Eval("getSelection()"), "a selection survives the polls")
	b.stop()
	b.sees("#contact", "Lost contact with node 3000.* The handover closes this port")
	b.shoot("handover")
}

func TestBrowserShowsMarkupAsTextAndSaysWhenItIsNotLive(t *testing.T) {
	const hostile = `</script><img src=x onerror="document.title=1">` + "\u202e" + "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	s := statusOf(phases.DualWrite, hostile)
	s.ClusterID, s.Failure, s.Waiting, s.Voters[0].Address, s.Rollback.Reason = hostile, hostile, []string{hostile}, hostile, hostile
	s.Verifier = api.Verifier{Divergent: 1, Differences: []api.Difference{{Path: hostile, Resource: hostile, ZooKeeper: hostile, Log: hostile}}}
	b := open(t, s)
	for _, selector := range []string{"#cluster", "#waiting", "#tiles", "#warning-list", "#difference-rows", "#brokers", "#voters"} {
		b.sees(selector, `</script><img src=x onerror="document.title=1">`+"\ufffda")
	}
	assert.Equal(t, "0 1", b.Eval(`document.images.length + " " + document.scripts.length`))
	assert.Equal(t, "http://"+b.address+"/status.json", b.Eval(`[...new Set(performance.getEntriesByType("resource").map((e) => e.name))]`))
	b.Do(chromedp.EmulateViewport(380, 800))
	assert.Equal(t, "true", b.Eval("document.documentElement.scrollWidth <= innerWidth"), "it fits a phone")
	b.shoot("phone")

	b.stop()
	b.sees("#pulse, #contact", "^No contact Lost contact with node 3000. What you see is from .* Still trying")
	assert.Equal(t, "no contact · kraftbridge", b.Eval("document.title"))
	b.serve()
	b.sees("#pulse, #contact, .stale", "^Live from node 3000$")

	b.answers(func(ctx context.Context) (*api.Status, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	b.sees("#contact", `Node 3000 is busy. What you see is \d+ seconds old`)
}
