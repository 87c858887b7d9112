package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Scripts stand in for Kafka and migrator. They note what they do, and fail when a file of that name exists.
const (
	fakeKafka = `#!/bin/sh
trap 'echo stop >> events; exit 143' TERM
echo "start $1" >> events
until [ -e fail-kafka ]; do sleep 0.02; done
exit 1
`
	fakeMigrator = `#!/bin/sh
echo "$1" >> events
if [ -e "fail-$1" ]; then echo "orders-0 is in the way"; exit 3; fi
case "$1 $2" in
"config kraft") echo process.roles=broker > "$6" ;;
config*) echo broker.id=1 > "$6" ;;
esac
`
)

type fakeContainer struct {
	t     *testing.T
	addr  string
	stop  context.CancelFunc
	ended chan struct{}
	err   error
	seen  []string
}

func startFakeContainer(t *testing.T, properties string) *fakeContainer {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	for name, text := range map[string]string{"kafka-run-class": fakeKafka, "migrator": fakeMigrator, "server.properties": properties} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o700))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	c := &fakeContainer{t: t, addr: listener.Addr().String(), stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.err = newBroker(dir, "").run(ctx, listener)
	}()
	t.Cleanup(func() { <-c.ended })
	return c
}

// then requires that exactly these events have happened since the last call.
func (c *fakeContainer) then(events ...string) {
	c.t.Helper()
	c.seen = append(c.seen, events...)
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		text, _ := os.ReadFile("events")
		assert.Equal(t, strings.Join(c.seen, "\n")+"\n", string(text))
	}, 30*time.Second, 10*time.Millisecond)
}

func (c *fakeContainer) step(name, to string) error {
	return askStep(c.t.Context(), c.addr, name, to, io.Discard)
}

func (c *fakeContainer) breakDown(what string) {
	require.NoError(c.t, os.WriteFile("fail-"+what, nil, 0o600))
}

func TestAStepRestartsTheBrokerOnItsRelease(t *testing.T) {
	c := startFakeContainer(t, "broker.id=1")
	c.then("start 3.9")
	require.NoError(t, c.step("kraft", "4.2"))
	c.then("config", "stop", "check-dirs", "start 4.2")
	require.NoError(t, c.step("rollback", "4.2"))
	c.then("config", "stop", "start 3.9")
	c.stop()
	<-c.ended
	require.NoError(t, c.err)
	c.then("stop")
}

func TestARefusedStepLeavesTheBrokerRunning(t *testing.T) {
	c := startFakeContainer(t, "broker.id=1")
	c.then("start 3.9")
	assert.ErrorContains(t, c.step("--help", ""), "want one of mirror, kraft")
	assert.ErrorContains(t, c.step("kraft", "4.0"), "use --to 4.2")
	c.breakDown("config")
	assert.ErrorContains(t, c.step("mirror", ""), "orders-0 is in the way")
	c.then("config")
}

func TestABrokerWhoseDirectoriesFailTheCheckKeepsItsFileAndCanBeRetried(t *testing.T) {
	c := startFakeContainer(t, "broker.id=1")
	c.then("start 3.9")
	c.breakDown("check-dirs")
	assert.ErrorContains(t, c.step("kraft", ""), "orders-0 is in the way")
	c.then("config", "stop", "check-dirs")
	file, err := os.ReadFile("server.properties")
	require.NoError(t, err)
	assert.Equal(t, "broker.id=1", string(file))

	require.NoError(t, os.Remove("fail-check-dirs"))
	require.NoError(t, c.step("kraft", ""))
	c.then("config", "check-dirs", "start 4.2")
}

func TestTheContainerEndsWhenKafkaDies(t *testing.T) {
	c := startFakeContainer(t, "process.roles=broker")
	c.then("start 4.2")
	c.breakDown("kafka")
	<-c.ended
	assert.ErrorContains(t, c.err, "exit status 1")
}

func TestOnlyStraysOfAnEarlierRunAreExcused(t *testing.T) {
	c := startFakeContainer(t, "broker.id=1")
	c.then("start 3.9")
	for _, name := range []string{"orders-0", "my-orders-12.ab01-stray", "traffic-5-churn-1-0.ab01-stray"} {
		require.NoError(t, os.MkdirAll(filepath.Join("logs", name), 0o700))
	}
	names, err := ask[[]string](t.Context(), http.MethodGet, c.addr, "/strays")
	require.NoError(t, err)
	var judged []string
	for _, name := range names {
		topic := straySuffix.ReplaceAllString(name, "")
		judged = append(judged, fmt.Sprint(topic, " ", new(load).excused(topic)))
	}
	assert.Equal(t, []string{"my-orders false", "traffic-5-churn-1 true"}, judged)
}
