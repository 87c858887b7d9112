//go:build kafka && long

package scenarios

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
)

// tool runs one of Kafka's tools against the brokers. args are split at spaces.
func (c *cluster) tool(ctx context.Context, t *testing.T, name, args string, more ...string) string {
	t.Helper()
	out, err := c.Tool(ctx, name, append(strings.Fields(args), more...)...)
	require.NoError(t, err)
	return out
}

// bareTool is tool for a command line that says itself where to connect. It is of broker 3's release.
func (c *cluster) bareTool(ctx context.Context, t *testing.T, name, args string, more ...string) string {
	t.Helper()
	out, err := c.Env.Tool(ctx, c.broker(3).Release, name, append(strings.Fields(args), more...)...)
	require.NoError(t, err)
	return out
}

func (c *cluster) topicsTool(ctx context.Context, t *testing.T) {
	c.tool(ctx, t, "topics", "--create --topic tooled --partitions 2 --replication-factor 3 --config retention.ms=7200000")
	c.awaitTopicConfig(ctx, t, "tooled", "retention.ms", "7200000")
	c.tool(ctx, t, "topics", "--alter --topic tooled --partitions 5")
	c.fill(ctx, t, "tooled", 5, payload{label: "tooled", count: 1})
	require.Contains(t, c.tool(ctx, t, "topics", "--describe --topic tooled"), "PartitionCount: 5")
	require.NoError(t, c.Verify(ctx))
	c.tool(ctx, t, "topics", "--delete --topic tooled")
	c.awaitUnknown(ctx, t, "tooled")
}

func (c *cluster) configsTool(ctx context.Context, t *testing.T) {
	c.createAssigned(ctx, t, "configured", nil, []int32{1, 2, 3})
	c.tool(ctx, t, "configs", "--alter --topic configured --add-config cleanup.policy=[compact,delete]")
	c.awaitTopicConfig(ctx, t, "configured", "cleanup.policy", "compact,delete")
	_, err := c.Tool(ctx, "configs", "--alter", "--topic", "configured", "--add-config", "min.insync.replicas=0")
	require.ErrorContains(t, err, "min.insync.replicas")

	c.tool(ctx, t, "configs", "--alter --broker 1 --add-config log.cleaner.backoff.ms=20000")
	c.tool(ctx, t, "configs", "--alter --broker-defaults --add-config log.retention.ms=360000000")
	c.awaitBrokerConfig(ctx, t, 1, "log.cleaner.backoff.ms", "20000")
	require.Contains(t, c.tool(ctx, t, "configs", "--describe --broker-defaults"), "log.retention.ms=360000000")

	c.tool(ctx, t, "configs", "--alter --user carol --add-config SCRAM-SHA-256=[password=tooled]")
	c.awaitAnswer(ctx, t, scram.Auth{User: "carol", Pass: "tooled"}, "configured", kerr.TopicAuthorizationFailed)
	c.tool(ctx, t, "configs", "--alter --user carol --client-defaults --add-config consumer_byte_rate=4096")
	require.Contains(t, string(readZnode(ctx, t, c.session(ctx, t), "/config/users/carol/clients/<default>").Data), "4096")
}

func (c *cluster) aclsTool(ctx context.Context, t *testing.T) {
	const acl = " --allow-principal User:dave --operation Describe --topic listed. --resource-pattern-type prefixed"
	c.createAssigned(ctx, t, "listed.one", nil, []int32{1})
	dave := c.setPassword(ctx, t, "dave", "secret")
	c.tool(ctx, t, "acls", "--add"+acl)
	c.awaitAnswer(ctx, t, dave, "listed.one", nil)
	require.Contains(t, c.tool(ctx, t, "acls", "--list"), "principal=User:dave")
	require.NoError(t, c.Verify(ctx))
	c.tool(ctx, t, "acls", "--remove --force"+acl)
	c.awaitAnswer(ctx, t, dave, "listed.one", kerr.TopicAuthorizationFailed)
}

func (c *cluster) reassignTool(ctx context.Context, t *testing.T) {
	const topic = "reassigned"
	records := payload{label: topic, count: 10}
	c.createAssigned(ctx, t, topic, nil, []int32{1}, []int32{3})
	c.fill(ctx, t, topic, 2, records)
	file := filepath.Join(t.TempDir(), "plan.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"version":1,"partitions":[
		{"topic":"reassigned","partition":0,"replicas":[3]},{"topic":"reassigned","partition":1,"replicas":[2]}]}`), 0o600))
	c.tool(ctx, t, "reassign-partitions", "--execute --throttle 50000000 --reassignment-json-file", file)
	c.awaitReplicas(ctx, t, topic, []int32{3}, []int32{2})
	require.Contains(t, c.tool(ctx, t, "reassign-partitions", "--verify --reassignment-json-file", file), "reassigned-1 is completed")
	c.awaitTopicConfig(ctx, t, topic, leaderThrottledReplicas, "")
	c.awaitOffDisk(ctx, t, c.broker(1), topic)
	c.requireRecords(ctx, t, topic, 2, records)
}

func (c *cluster) electionTool(ctx context.Context, t *testing.T) {
	const topic = "elected"
	awaitLeader := func(want int32) {
		c.onEveryBroker(ctx, t, "the leader", func(b *rehearsal.Broker) error {
			found, err := c.describe(ctx, b.ID, topic)
			if err != nil {
				return err
			}
			return unless(found.Partitions[0].Leader == want, "it is %d, not %d", found.Partitions[0].Leader, want)
		})
	}
	c.createAssigned(ctx, t, topic, nil, []int32{3, 1})
	c.reassign(ctx, t, topic, 1, 3)
	c.awaitReplicas(ctx, t, topic, []int32{1, 3})
	awaitLeader(3)
	c.tool(ctx, t, "leader-election", "--election-type preferred --topic elected --partition 0")
	awaitLeader(1)
	c.fill(ctx, t, topic, 1, payload{label: topic, count: 1})
}

func (c *cluster) tokensTool(ctx context.Context, t *testing.T) {
	owner, file := c.setPassword(ctx, t, "erin", "secret"), filepath.Join(t.TempDir(), "erin.properties")
	require.NoError(t, testenv.Properties{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-256",
		"sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username="erin" password="secret";`,
	}.Write(file))
	run := func(args string) string {
		return c.bareTool(ctx, t, "delegation-tokens", args, "--bootstrap-server", c.broker(1).SASLAddr, "--command-config", file)
	}
	created := run("--create --max-life-time-period -1")
	client, err := loginTo(c.broker(1), owner)
	require.NoError(t, err)
	defer client.Close()
	var tokens kadm.DelegationTokens
	c.soon(ctx, t, "the token", func() error {
		tokens, err = kadm.NewClient(client).DescribeDelegationTokens(ctx)
		return errors.Join(err, unless(len(tokens) == 1, "there are %d", len(tokens)))
	})
	require.Contains(t, created, tokens[0].TokenID)
	c.awaitAnswer(ctx, t, tokenLogin(tokens[0]), "absent", kerr.TopicAuthorizationFailed)
	require.Contains(t, run("--describe --owner-principal User:erin"), tokens[0].TokenID)
	hmac := " --hmac " + base64.StdEncoding.EncodeToString(tokens[0].HMAC)
	run("--renew --renew-time-period 3600000" + hmac)
	require.NoError(t, c.Verify(ctx))
	run("--expire --expiry-time-period -1" + hmac)
	c.awaitAnswer(ctx, t, tokenLogin(tokens[0]), "absent", kerr.SaslAuthenticationFailed)
}

func (c *cluster) featuresTool(ctx context.Context, t *testing.T) {
	c.tool(ctx, t, "features", "describe") // a ZooKeeper-mode broker may answer, and it shows no levels
	out, err := c.Tool(ctx, "features", "upgrade", "--feature", "metadata.version=22")
	require.Equal(t, 1, exitCode(err), out)
	require.Contains(t, out+err.Error(), "handover")
	require.Regexp(t, `metadata\.version\s.*FinalizedVersionLevel: 3\.9-IV0`, c.bareTool(ctx, t, "features", "--bootstrap-controller "+c.Controllers()+" describe"))
}

// quorumTool asks the controllers, since the tool would pick any broker and only a KRaft broker forwards its request.
func (c *cluster) quorumTool(ctx context.Context, t *testing.T) {
	leader, err := c.Leader(ctx)
	require.NoError(t, err)
	describe := "--bootstrap-controller " + c.Controllers() + " describe "
	require.Regexp(t, fmt.Sprintf(`LeaderId:\s+%d\n`, leader.ID), c.bareTool(ctx, t, "metadata-quorum", describe+"--status"))
	replication := c.bareTool(ctx, t, "metadata-quorum", describe+"--replication")
	for _, b := range c.RunningBrokers() {
		require.Regexp(t, fmt.Sprintf(`(?m)^%d\s.*Observer`, b.ID), replication)
	}

	forwarded, err := (&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}).RequestWith(ctx, c.client.Broker(3))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(forwarded.ErrorCode))
	require.EqualValues(t, leader.ID, forwarded.Topics[0].Partitions[0].LeaderID)
}

// clusterTool leaves unregistering to the step that has a broker to spare.
func (c *cluster) clusterTool(ctx context.Context, t *testing.T) {
	require.Contains(t, c.bareTool(ctx, t, "cluster", "cluster-id --bootstrap-server "+c.broker(1).Addr), c.ClusterID)
	require.Contains(t, c.bareTool(ctx, t, "cluster", "cluster-id --bootstrap-controller "+c.Controllers()), c.ClusterID)
}
