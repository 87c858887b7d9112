package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/driver/agent"
)

const brokerFile = "broker.id=1\nzookeeper.connect=zk:2181\nlog.dirs=/var/lib/kafka/data\nadvertised.listeners=PLAINTEXT://b1:9092\n"

// simulated is a container whose wrapper has exported some variables.
func simulated(args string, own, exported []string) inside {
	return func(_ context.Context, argv ...string) ([]byte, error) {
		switch {
		case argv[0] == "sh":
			environ := strings.Join(own, "\x00")
			return []byte(strings.Join([]string{
				strings.ReplaceAll(args, " ", "\x00"), environ + "\x00" + strings.Join(exported, "\x00"), environ, "1000:0\n/etc/confluent/docker/run\n",
			}, separator)), nil
		case argv[1] == "/etc/kafka/kafka.properties":
			return []byte(brokerFile), nil
		case argv[1] == "/var/lib/kafka/data/meta.properties":
			return []byte("version=0\nbroker.id=1\ncluster.id=abc\n"), nil
		}
		return nil, errors.New("no such file")
	}
}

const started = "java kafka.Kafka /etc/kafka/kafka.properties"

var variables = []string{"KAFKA_ZOOKEEPER_CONNECT=zk:2181", "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://b1:9092"}

func wrapped(t *testing.T) *original {
	o, err := capture(t.Context(), simulated(started, variables, []string{"KAFKA_BROKER_ID=1", "KAFKA_LOG_DIRS=/var/lib/kafka/data"}))
	require.NoError(t, err)
	return o
}

func TestALayoutThatIsNotUnderstoodIsRefused(t *testing.T) {
	_, err := capture(t.Context(), simulated(started+" --override a=b", variables, nil))
	require.ErrorContains(t, err, "--override")
	_, err = capture(t.Context(), simulated(started, variables[1:], variables[:1]))
	require.ErrorContains(t, err, "from a file or a script")
	o := wrapped(t)
	require.NoError(t, o.checkMounts(map[string]bool{"/var/lib/kafka": true}))
	require.ErrorContains(t, o.checkMounts(map[string]bool{"/var/lib": true, "/var/lib/kafka/data": false}), "would lose the records")
	require.ErrorContains(t, o.checkMounts(map[string]bool{"/var/lib/kafka/dat": true}), "would lose the records")
	require.ErrorContains(t, o.checkMounts(map[string]bool{"/var/lib/kafka": true, "/etc/kafka/kafka.properties": true}), "mounted at")
}

var toKRaft = props.Change{
	{Key: "broker.id", Was: new("1")}, {Key: "node.id", Now: new("1")}, {Key: "process.roles", Now: new("broker")}, {Key: "zookeeper.connect", Was: new("zk:2181")},
	{Key: "listener.name.controller.plain.sasl.jaas.config", Now: new("a $(secret)")}, {Key: "sasl.kerberos.service.name", Now: new("$(x)")},
}

var kraftStep = agent.Step{Names: []string{"kraft"}}

func TestAWrappersIDStaysAndTheLogsAreNamed(t *testing.T) {
	o := wrapped(t)
	o.Layout.Convention = image.Apache // which has no default for them
	edit, err := o.edit(o.Env, kraftStep, toKRaft[:4], false)
	require.NoError(t, err)
	require.Equal(t, []string{
		"set     CLUSTER_ID=abc", "set     KAFKA_LOG_DIRS=/var/lib/kafka/data", "set     KAFKA_PROCESS_ROLES=broker", "remove  KAFKA_ZOOKEEPER_CONNECT",
	}, o.shown(edit))
	o.Wrapped = append(o.Wrapped, "process.roles")
	_, err = o.edit(o.Env, kraftStep, toKRaft, false)
	require.ErrorContains(t, err, "the container's command sets it")
}

func TestTheOperatorsLaterVariablesCount(t *testing.T) {
	o := wrapped(t)
	p := o.document("", image.Env{"KAFKA_ZOOKEEPER_CONNECT": "other:2181"}).Unresolved()
	require.Equal(t, "other:2181", p.String("zookeeper.connect", ""))
	require.Equal(t, []string{"broker.id", "log.dirs", "zookeeper.connect"}, p.Keys())
}

func TestATemplateGoesThereAndBack(t *testing.T) {
	own := podContainer{Name: "kafka", Image: "old", Env: []envVar{
		{Name: "POD", Value: "x"}, fromKey("KAFKA_ZOOKEEPER_CONNECT", "secretKeyRef", reference{Name: "zk", Key: "connect"}), {Name: "KAFKA_ADVERTISED_LISTENERS", Value: "$(POD)"},
	}}
	k, state := &kubernetes{}, &kubeState{Container: own}
	k.StatefulSet, k.Image = "kafka", "new"
	there, err := k.templateFor(t.Context(), state, own, wrapped(t), kraftStep, toKRaft)
	require.NoError(t, err)
	require.Equal(t, "new", there.Image)
	require.Equal(t, map[string][]byte{"KAFKA_LISTENER_NAME_CONTROLLER_PLAIN_SASL_JAAS_CONFIG.kraft": []byte("a $(secret)")}, there.secrets)
	require.Contains(t, there.Env, envVar{Name: "KAFKA_SASL_KERBEROS_SERVICE_NAME", Value: "$$(x)"})
	require.NotRegexp(t, `a \$|ZOOKEEPER|NODE_ID`, string(raw(there.podContainer)))
	require.NotContains(t, strings.Join(there.shown, "\n"), "secret)")

	added := envVar{Name: "TZ", Value: "UTC"}
	state.Touched, there.Env, own.Env = there.touched, append(there.Env, added), append(own.Env, added)
	require.Equal(t, own, restored(state, there.podContainer))
}

func TestWhatAnOperatorOwnsIsRefused(t *testing.T) {
	require.NoError(t, checkOwner(objectMeta{OwnerReferences: []owner{{"apps/v1", "StatefulSet", "kafka"}}}, "pod", "StatefulSet"))
	for who, o := range map[string]owner{
		"Strimzi owns": {"core.strimzi.io/v1beta2", "StrimziPodSet", "a"}, "Confluent for Kubernetes owns": {"platform.confluent.io/v1beta1", "Kafka", "a"},
		"the operator of KafkaCluster a": {"kafka.banzaicloud.io/v1beta1", "KafkaCluster", "a"},
	} {
		require.ErrorContains(t, checkOwner(objectMeta{OwnerReferences: []owner{o}}, "pod", "StatefulSet"), who)
	}
}

func TestAProjectsNameIsNeverLeftToDNS(t *testing.T) {
	var known []*container
	require.NoError(t, json.Unmarshal([]byte(`[
		{"Name": "/shop-zk-1", "NetworkSettings": {"Networks": {"a": {"IPAddress": "10.0.0.2", "Aliases": ["zk", "twice"]}, "b": {"IPAddress": "10.0.1.2"}}}},
		{"Name": "/twice", "NetworkSettings": {"Networks": {"a": {"IPAddress": "10.0.0.3"}}}}, {"Name": "/stopped"}]`), &known))
	for name, want := range map[string]string{"zk": "10.0.0.2", "example.com": "example.com"} {
		address, err := addressOf(name, known, false)
		require.NoError(t, err)
		require.Equal(t, want, address)
	}
	for name, why := range map[string]string{"stopped": "not running", "controller-1": "not running", "twice": "several"} {
		_, err := addressOf(name, known, name == "controller-1")
		require.ErrorContains(t, err, why)
	}
}

func TestUsersTextStaysTextInTheChart(t *testing.T) {
	const odd = "a\"\n---\n{{ x }}: #"
	manifest, err := chartValues{Name: "c", Image: odd, Env: []envVar{{Name: "A", Value: odd}}}.render()
	require.NoError(t, err)
	var set struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []podContainer }
			}
		}
	}
	for decoder, n := yaml.NewDecoder(bytes.NewReader(manifest)), 0; n < 3; n++ {
		require.NoError(t, decoder.Decode(&set))
	}
	c := set.Spec.Template.Spec.Containers[0]
	require.Equal(t, []string{odd, odd}, []string{c.Image, c.Env[2].Value})
}

func TestAContainerThatTheFilesNoLongerGiveIsNotReplaced(t *testing.T) {
	var own container
	require.NoError(t, json.Unmarshal([]byte(`{"State": {"Running": true}, "Config": {"Image": "new", "Env": ["A=secret", "B=ours"]},
		"Mounts": [{"Source": "/srv/b1", "Destination": "/data"}, {"Name": "shop_more", "Source": "/var/lib/docker/x", "Destination": "/more"}]}`), &own))
	check := func(dir, volume, a string) error {
		project := composeProject{Volumes: map[string]struct{ Name string }{"more": {volume}}}
		return project.checkCurrent(&own, composeService{
			Image: "old", Environment: map[string]*string{"A": &a, "B": new("theirs")},
			Volumes: []composeMount{{Type: "bind", Source: dir, Target: "/data/"}, {Type: "volume", Source: "more", Target: "/more"}},
		}, &overrideService{Image: "new", Environment: map[string]*string{"B": new("ours")}})
	}
	require.NoError(t, check("/srv/b1/", "shop_more", "secret"))
	require.ErrorContains(t, check("/b1", "shop_more", "secret"), "it has /srv/b1 at /data, and the files now give /b1")
	require.ErrorContains(t, check("/srv/b1", "other_more", "secret"), "other_more")
	require.ErrorContains(t, check("/srv/b1", "shop_more", ""), "another A")
}

func TestAHelperTakesNothingFromItsBroker(t *testing.T) {
	k := &kubernetes{}
	k.Container = "kafka"
	own := &pod{Metadata: objectMeta{Labels: map[string]string{"app": "kafka"}}, Spec: podSpec{Containers: []podContainer{{Name: "kafka", VolumeMounts: []volumeMount{{Name: "data"}}}}}}
	helper := k.helper(own, "system_u:system_r:container_t:s0:c12,c345\x00")
	require.JSONEq(t, `{"seLinuxOptions": {"level": "s0:c12,c345"}}`, string(raw(helper.Spec.SecurityContext)))
	require.True(t, helper.Spec.Containers[0].VolumeMounts[0].ReadOnly)
	require.NotContains(t, helper.Metadata.Labels, "app")
}
