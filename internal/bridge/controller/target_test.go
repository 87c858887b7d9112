package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker
)

func replaceConfigs(kind kmsg.ConfigResourceType, resource string, pairs ...string) *kmsg.AlterConfigsRequest {
	r := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: resource}
	for i := 0; i < len(pairs); i += 2 {
		r.Configs = append(r.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: pairs[i], Value: &pairs[i+1]})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{r}}
}

func TestWhatTheTargetRefusesIsRefused(t *testing.T) {
	create := topicOn("small", 1)
	create.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "segment.bytes", Value: new("100000")}}
	for target, want := range map[release.Release]*kerr.Error{release.Kafka39: nil, release.DefaultTarget: kerr.InvalidConfig} {
		for _, request := range []kmsg.Request{
			create,
			setConfig(ofTopic, "t", "segment.bytes", "100000"),
			setConfig(ofTopic, "t", "message.format.version", "3.0"),
			setConfig(ofBroker, "", "log.segment.bytes", "100000"),
			replaceConfigs(ofTopic, "t", "segment.bytes", "100000"),
			replaceConfigs(ofBroker, "1", "log.segment.bytes", "100000"),
		} {
			c := running(t)
			c.config.Target = target
			c.newTerm()
			c.expect(want, request)
		}
	}
}

func TestASettingThatTheTargetRefusesCanBeMended(t *testing.T) {
	for _, request := range []kmsg.Request{
		setConfig(ofTopic, "t", "retention.ms", "5"),
		replaceConfigs(ofTopic, "t", "retention.ms", "5", "segment.bytes", "100000"),
		setConfig(ofTopic, "t", "segment.bytes", "1048576"),
		replaceConfigs(ofTopic, "t"),
	} {
		c := running(t)
		c.replay(&metadata.ConfigRecord{ResourceType: metadata.ConfigTopic, ResourceName: "t", Name: "segment.bytes", Value: new("100000")})
		c.expect(nil, request)
	}
}

func TestThreadCountsStayWhileABrokerMayBeEnteringKRaft(t *testing.T) {
	const fetchers = "num.replica.fetchers"
	c := running(t)
	old := registration(5, 0)
	old.IsMigratingZkBroker = true
	c.join(old)
	c.expect(nil, setConfig(ofBroker, "", fetchers, "2"))
	c.expect(nil, setConfig(ofBroker, "5", "num.io.threads", "16"))
	frozen := func() {
		t.Helper()
		c.expect(kerr.InvalidConfig, setConfig(ofBroker, "", fetchers, "4"))
		c.expect(kerr.InvalidConfig, setConfig(ofBroker, "5", fetchers, "4"))
		c.expect(kerr.InvalidConfig, setConfig(ofBroker, "5", "listener.name.internal.num.network.threads", "6"))
		c.expect(kerr.InvalidConfig, replaceConfigs(ofBroker, "5"))
		c.expect(nil, setConfig(ofBroker, "", fetchers, "2"))
		c.expect(nil, setConfig(ofBroker, "", "log.retention.ms", "-1"))
		c.expect(nil, replaceConfigs(ofBroker, "", fetchers, "2", "num.io.threads", "4")) // broker 5 has its own
		c.expect(nil, setConfig(ofBroker, "1", fetchers, "4"))
	}

	c.now = c.now.Add(Freshness + time.Second) // killed, and not yet fenced
	frozen()
	c.beat(5, wantShutdown)
	frozen()
	c.expect(nil, registration(5, 1))
	frozen()
	c.newTerm()
	frozen()

	c.beat(5)
	c.expect(nil, setConfig(ofBroker, "", fetchers, "4"))
	c.beat(5, wantShutdown)
	c.expect(nil, registration(5, 2))
	c.expect(nil, setConfig(ofBroker, "", fetchers, "8"))
}

func TestTheSessionIsTheBrokersZooKeeperSession(t *testing.T) {
	config, err := ConfigFromProps(props.FromMap("controller.properties", map[string]string{"zookeeper.session.timeout.ms": "30000"}))
	require.NoError(t, err)
	require.Equal(t, 30*time.Second, config.sessionTimeout)
}
