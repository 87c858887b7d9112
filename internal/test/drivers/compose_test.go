//go:build drivers

package drivers

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"kraftbridge/testenv/secure"
)

func TestCompose(t *testing.T) {
	t.Run("confluent, secured, there and back", func(t *testing.T) {
		s := newSuite(t)
		env := s.plainLogin()
		env["KAFKA_OPTS"] = "-Djava.security.auth.login.config=/etc/kafka/secrets/jaas.conf"
		s.compose("confluent", "KAFKA_", "/var/lib/kafka/data", env, nil)
		s.migrate(true)
	})
	t.Run("bitnami, with Streams and librdkafka", func(t *testing.T) {
		s := newSuite(t)
		s.compose("bitnami", "KAFKA_CFG_", "/bitnami/kafka", nil, nil)
		audit := s.startOtherClients()
		s.migrate(false)
		audit()
	})
	t.Run("Apache's controller, there and back", func(t *testing.T) {
		s := newSuite(t)
		s.compose("confluent", "KAFKA_", "/var/lib/kafka/data", nil, nil)
		s.withApache()
		s.migrate(true)
	})
	t.Run("apache, with every default", func(t *testing.T) {
		s := newSuite(t)
		s.quick = nil
		// Apache's own script has no ZooKeeper mode, so whoever runs that has one of their own.
		s.compose("apache", "KAFKA_", "/var/lib/kafka/data", map[string]string{"KAFKA_LOG_DIRS": "/var/lib/kafka/data"}, []string{"/etc/kafka/docker/run-either-mode"})
		s.migrate(false)
	})
}

// plainLogin has every listener ask for PLAIN, and returns the variables for that.
func (s *suite) plainLogin() map[string]string {
	entry := secure.Plain("kafka", password, map[string]string{"kafka": password})
	s.write("secrets/jaas.conf", "KafkaServer {"+entry+"};")
	s.write("admin.properties", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config="+secure.Plain("kafka", password, nil))
	s.init, s.client = append(s.init, "--command-config", "admin.properties"), []kgo.Opt{kgo.SASL(plain.Auth{User: "kafka", Pass: password}.AsMechanism())}
	return map[string]string{
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:SASL_PLAINTEXT,EXTERNAL:SASL_PLAINTEXT", "KAFKA_SASL_ENABLED_MECHANISMS": "PLAIN",
		"KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN", "KAFKA_LISTENER_NAME_INTERNAL_PLAIN_SASL_JAAS_CONFIG": entry,
		"KAFKA_AUTHORIZER_CLASS_NAME": "kafka.security.authorizer.AclAuthorizer", "KAFKA_SUPER_USERS": "User:kafka",
	}
}

// brokerSettings are every test's, by their variables' names less the prefix.
var brokerSettings = map[string]string{
	"ZOOKEEPER_CONNECT": "zookeeper:2181/kafka", "INTER_BROKER_LISTENER_NAME": "INTERNAL", "LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:PLAINTEXT,EXTERNAL:PLAINTEXT",
	"DEFAULT_REPLICATION_FACTOR": "3", "OFFSETS_TOPIC_REPLICATION_FACTOR": "3", "TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "3", "MIN_INSYNC_REPLICAS": "2",
	"TRANSACTION_STATE_LOG_MIN_ISR": "2", "OFFSETS_TOPIC_NUM_PARTITIONS": "3", "TRANSACTION_STATE_LOG_NUM_PARTITIONS": "3",
}

const startZooKeeper = `printf '%s\n' clientPort=2181 dataDir=/tmp/zookeeper admin.enableServer=false '4lw.commands.whitelist=*' >/tmp/zoo.cfg; ` +
	`exec /usr/lib/stand-in/run-class org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zoo.cfg`

type service struct {
	Image       string            `json:"image"`
	Entrypoint  []string          `json:"entrypoint,omitempty"`
	Command     []string          `json:"command,omitempty"`
	EnvFile     string            `json:"env_file,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Ports       []string          `json:"ports,omitempty"`
	Volumes     []string          `json:"volumes,omitempty"`
}

// compose starts a project whose brokers have their shared settings in an env file.
func (s *suite) compose(convention, prefix, data string, more map[string]string, command []string) {
	image := s.image(convention, oldRelease)
	services := map[string]service{"zookeeper": {Image: image, Entrypoint: []string{"sh", "-c", startZooKeeper}}}
	volumes, shared := map[string]struct{}{}, ""
	for name, value := range brokerSettings {
		shared += prefix + name + "=" + value + "\n"
	}
	for id := 1; id <= 3; id++ {
		name, port := fmt.Sprint("broker-", id), fmt.Sprint(39090+id)
		env := map[string]string{
			prefix + "BROKER_ID": fmt.Sprint(id), prefix + "LISTENERS": "INTERNAL://:9092,EXTERNAL://:" + port,
			prefix + "ADVERTISED_LISTENERS": "INTERNAL://" + name + ":9092,EXTERNAL://127.0.0.1:" + port,
		}
		maps.Copy(env, more)
		volumes[name], s.servers = struct{}{}, append(s.servers, "127.0.0.1:"+port)
		services[name] = service{
			Image: image, Command: command, EnvFile: "kafka.env", Environment: env, Ports: []string{"127.0.0.1:" + port + ":" + port},
			Volumes: []string{name + ":" + data, "./secrets:/etc/kafka/secrets:ro"},
		}
	}
	project, err := json.Marshal(struct {
		Name     string              `json:"name"`
		Services map[string]service  `json:"services"`
		Volumes  map[string]struct{} `json:"volumes"`
	}{"shop", services, volumes})
	require.NoError(s, err)
	s.write("kafka.env", shared)
	s.write("secrets/.keep", "")
	s.write("compose.yaml", strings.ReplaceAll(string(project), "$", "$$"))
	s.Cleanup(func() {
		if s.Failed() {
			s.Log(s.try(nil, "docker", "compose", "logs", "--tail=25"))
		}
		s.must("docker", "compose", "down", "--volumes", "--remove-orphans", "--timeout=0")
	})
	s.must("docker", "compose", "up", "--detach")
	s.init = append(s.init, "--driver", "compose", "--image", s.image(convention, newRelease))
	s.state = func() string {
		return s.must("sh", "-c", `ls *.yaml; cat compose.yaml; docker image ls --format '{{.Repository}}' 'shop*'; docker volume ls --quiet --filter name=shop; `+
			`docker compose ps --all --format '{{.Name}} {{.Image}} {{.State}}'; docker compose exec --no-TTY broker-1 find "$0" -name '__cluster*'`, data)
	}
	s.settled = func() string {
		// A plain "up" must keep the result, and start it again.
		running := s.must("docker", "compose", "ps", "--quiet")
		// Stopped together, they can swap addresses, and a running broker then keeps fetching from the wrong one.
		for _, name := range []string{"controller-1", "controller-2", "controller-3"} {
			s.must("docker", "compose", "stop", name)
			s.must("docker", "compose", "up", "--detach")
		}
		require.Equal(s, running, s.must("docker", "compose", "ps", "--quiet"))
		return s.state() + s.must("docker", "compose", "config") + s.must("docker", "compose", "exec", "--no-TTY", "controller-1", "ls", "-AR", "/var/lib/kraft")
	}
}
