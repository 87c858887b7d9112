package image

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/props"
)

const clusterID = "-kU3OEVBNTcwNTJENDM2Qk"

type settings = map[string]string

func change(before, after settings) props.Change {
	return props.Compare(props.FromMap("", before), props.FromMap("", after))
}

func edited(t *testing.T, c Convention, env Env, before, after settings) Env {
	t.Helper()
	edit, err := c.Edit(env, change(before, after), clusterID)
	require.NoError(t, err)
	return edit.Apply(env)
}

func TestNamesGoBothWays(t *testing.T) {
	const scram = "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config"
	for _, c := range []struct {
		image         Convention
		key, variable string
	}{
		{Apache, scram, "KAFKA_LISTENER_NAME_SASL__SSL_SCRAM___SHA___512_SASL_JAAS_CONFIG"},
		{Confluent, scram, "KAFKA_LISTENER_NAME_SASL__SSL_SCRAM___SHA___512_SASL_JAAS_CONFIG"},
		{Bitnami, scram, ""},
		{Bitnami, "listener.name.sasl_ssl.ssl.client.auth", "KAFKA_CFG_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH"},
		{Bitnami, "listener.name.my_net.ssl.client.auth", ""},
		{Apache, socketKey, ""},
		{Confluent, socketKey, "KAFKA_ZOOKEEPER_CLIENT_CNXN_SOCKET"},
		{Bitnami, socketKey, "KAFKA_CFG_ZOOKEEPER_CLIENTCNXNSOCKET"},
		{Apache, "kafka.metrics.reporters", ""},
		{Confluent, "listener.name.a.ssl.client.auth", ""},
		{Confluent, "heap.opts", ""},
	} {
		variable, err := c.image.Variable(c.key)
		assert.Equal(t, c.variable, variable, "%s %s", c.image, c.key)
		assert.Equal(t, c.variable == "", err != nil)
		if key, _ := c.image.Key(variable); err == nil {
			assert.Equal(t, c.key, key)
		}
	}
}

func TestBitnamisAliasesWinAndAreAllEdited(t *testing.T) {
	env := Env{"KAFKA_CFG_LOG_SEGMENT_BYTES": "1", "KAFKA_SEGMENT_BYTES": "2", "KAFKA_BROKER_ID": "3", "KAFKA_CFG_BROKER_ID": "4", "KAFKA_OPTS": "-Dx"}
	before := Bitnami.Settings(env)
	assert.Equal(t, settings{"log.segment.bytes": "2", "broker.id": "3"}, before)
	assert.Equal(t, Env{"KAFKA_CFG_LOG_SEGMENT_BYTES": "9", "KAFKA_SEGMENT_BYTES": "9", "KAFKA_OPTS": "-Dx"},
		edited(t, Bitnami, env, before, settings{"log.segment.bytes": "9"}))
}

func TestValuesSurviveThePropertiesFile(t *testing.T) {
	want := settings{"ssl.keystore.key": "a\\b\né"}
	after := edited(t, Confluent, nil, nil, want)
	assert.Equal(t, Env{"KAFKA_SSL_KEYSTORE_KEY": `a\\b\n\u00E9`}, after)
	assert.Equal(t, want, Confluent.Settings(after))
}

var (
	inZooKeeper = settings{"zookeeper.connect": "zk"}
	inKRaft     = settings{"process.roles": "broker", "controller.quorum.voters": "9@c:1"}
)

func TestKRaftModeGetsTheRealClusterID(t *testing.T) {
	for _, c := range []Convention{Apache, Confluent} {
		env := Env{"KAFKA_ZOOKEEPER_CONNECT": "zk", "CLUSTER_ID": "another"}
		assert.Equal(t, Env{"KAFKA_PROCESS_ROLES": "broker", "KAFKA_CONTROLLER_QUORUM_VOTERS": "9@c:1", "CLUSTER_ID": clusterID}, edited(t, c, env, inZooKeeper, inKRaft))
		_, err := c.Edit(env, change(inZooKeeper, inKRaft), "")
		require.ErrorContains(t, err, "CLUSTER_ID")
	}
}

func TestBitnamiFindsItsNodeIDAndForgetsItOnTheWayBack(t *testing.T) {
	for theirs, want := range map[string]string{"": ownID, "hostname | tail -c 2": "hostname | tail -c 2"} {
		env := Env{"KAFKA_CFG_ZOOKEEPER_CONNECT": "zk", oldBrokerCommand: theirs, "KAFKA_ZOOKEEPER_PROTOCOL": "SSL"}
		before := Bitnami.Effective(env)
		require.Contains(t, before, "zookeeper.ssl.client.enable")
		after := Bitnami.Effective(Env{"KAFKA_CFG_PROCESS_ROLES": "broker", "KAFKA_CFG_CONTROLLER_QUORUM_VOTERS": "9@c:1"})
		kraft := edited(t, Bitnami, env, before, after)
		assert.Equal(t, want, kraft[nodeCommand])
		env["KAFKA_KRAFT_CLUSTER_ID"], env["KAFKA_CLUSTER_ID"] = clusterID, clusterID
		assert.Equal(t, env, edited(t, Bitnami, kraft, after, before))
	}
}

func TestEditRefusesWhatTheImageWouldNotDo(t *testing.T) {
	tls := Env{advertised: "SSL://b:1", "KAFKA_SSL_KEYSTORE_FILENAME": "b.jks"}
	for want, c := range map[string]struct {
		image         Convention
		env           Env
		before, after settings
	}{
		"from KAFKA_SSL_KEYSTORE_FILENAME":    {Confluent, tls, nil, settings{"ssl.keystore.location": "/new.jks"}},
		"KAFKA_SSL_TRUSTSTORE_FILENAME":       {Apache, tls, nil, settings{"ssl.client.auth": "required"}},
		"KAFKA_OPTS":                          {Apache, nil, nil, settings{"advertised.listeners": "SASL_PLAINTEXT://b:1"}},
		"into KAFKA_ZOOKEEPER_CONNECT":        {Apache, nil, inZooKeeper, inKRaft},
		"VOTERS_COMMAND":                      {Bitnami, Env{"KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND": "x"}, nil, inKRaft},
		"KAFKA_CLUSTER_ID_FILE":               {Bitnami, Env{"KAFKA_CLUSTER_ID_FILE": "/x"}, nil, inKRaft},
		"KAFKA_CFG_SSL_KEY_PASSWORD: the bit": {Bitnami, nil, nil, settings{"ssl.key.password": "hunter&2"}},
		"sets this by itself":                 {Bitnami, nil, settings{"log.dirs": bitnamiData}, nil},
	} {
		_, err := c.image.Edit(c.env, change(c.before, c.after), clusterID)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
