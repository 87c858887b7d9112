//go:build compose

// Package compose tests docker-compose.yml on the Docker engine that is at hand, with the commands of its manual.
package compose

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/phases"
)

const (
	services    = 8
	hostTimeout = time.Minute
)

var nodes = []string{"node-1", "node-2", "node-3"}

func TestRollBackByHandAndThenMigrateWithOneCommand(t *testing.T) {
	s := startStack(t)
	before := s.containers()
	require.Len(t, before, services)
	for _, c := range before {
		assertConfined(t, c)
	}

	files := s.brokerFiles()
	s.follow("Go forward")
	s.assertAt(phases.DualWrite, phases.KRaft)
	s.writeFromTheHost()
	for _, variable := range []string{"NODE_1_PORT", "NODE_2_PORT", "NODE_3_PORT"} {
		page, err := (&http.Client{Timeout: hostTimeout}).Get("http://" + s.addr(variable))
		require.NoError(t, err)
		page.Body.Close()
		assert.Equal(t, http.StatusOK, page.StatusCode)
	}

	require.Contains(t, s.follow("Go back"), "\nPASS")
	assert.Equal(t, phases.Mirror, s.status().Phase)
	assert.Equal(t, files, s.brokerFiles(), "the brokers are as they began")
	require.Equal(t, "migrator", s.program(nodes[0]))

	verdict := s.operator("migrate")
	require.Contains(t, verdict, "\nRound 2,", "the records from before the rollback are read again")
	require.Contains(t, verdict, "\nPASS")
	s.assertAt(phases.Decommissioned, phases.KRaft)
	for _, node := range nodes {
		assert.Equal(t, "java", s.program(node))
	}
	for i, c := range s.containers() {
		assert.Equal(t, before[i].State, c.State, "%s must not have been restarted", c.Name)
	}
	s.follow("Afterwards")
}

func assertConfined(t *testing.T, c container) {
	assert.True(t, c.State.Running, c.Name)
	assert.Equal(t, "10001", c.Config.User, c.Name)
	for _, bindings := range c.HostConfig.PortBindings {
		for _, binding := range bindings {
			assert.Equal(t, "127.0.0.1", binding.HostIP, c.Name)
		}
	}
	for _, mount := range c.Mounts {
		assert.Equal(t, "volume", mount.Type, "%s mounts something of the host", c.Name)
	}
}

// follow runs the first block of commands under a heading of the manual, and returns what the last one printed.
func (s *stack) follow(heading string) (printed string) {
	manual, err := os.ReadFile(filepath.Join(root, "docs", "start", "compose.md"))
	require.NoError(s.t, err)
	_, section, _ := strings.Cut(strings.ReplaceAll(string(manual), "\r", ""), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	block, _, _ = strings.Cut(block, "```")
	require.NotEmpty(s.t, block, "the manual has no commands under %q", heading)
	for line := range strings.Lines(block) {
		printed = s.operator(strings.TrimSpace(line))
	}
	return printed
}

func (s *stack) brokerFiles() (files []string) {
	for _, broker := range []string{"broker-1", "broker-2", "broker-3"} {
		files = append(files, s.docker("compose", "exec", "-T", broker, "cat", "server.properties"))
	}
	return files
}

func (s *stack) status() (status api.Status) {
	printed := s.docker("compose", "exec", "-T", "traffic", "sh", "-c", "migrator status --bootstrap-controller $QUORUM --zookeeper $ZK --output json")
	require.NoError(s.t, json.Unmarshal([]byte(printed), &status))
	return status
}

func (s *stack) assertAt(phase phases.Phase, mode phases.Mode) {
	status := s.status()
	assert.Equal(s.t, phase, status.Phase)
	assert.Len(s.t, status.Brokers, 3)
	for _, broker := range status.Brokers {
		assert.Equal(s.t, mode, broker.Mode, "broker %d", broker.ID)
	}
}

// writeFromTheHost reaches every broker through its published port.
func (s *stack) writeFromTheHost() {
	ctx, cancel := context.WithTimeout(s.t.Context(), hostTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.addr("BROKER_1_PORT")), kgo.DefaultProduceTopic("from-the-host"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1))
	require.NoError(s.t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, 3, 3, nil, "from-the-host")
	require.NoError(s.t, err)
	require.NoError(s.t, client.ProduceSync(ctx, &kgo.Record{Partition: 0}, &kgo.Record{Partition: 1}, &kgo.Record{Partition: 2}).FirstErr())
}
