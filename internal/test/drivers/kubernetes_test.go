//go:build drivers

package drivers

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var load = flag.String("load", `docker save "$0" | ctr images import -`, "a script that makes the image $0 known to Kubernetes")

// chart has the values of the brokers' chart.
type chart struct {
	Image     string            `json:"image"`
	ZooKeeper string            `json:"zookeeper"`
	Prefix    string            `json:"prefix"`
	Start     string            `json:"start"`
	Data      string            `json:"data"`
	Policy    string            `json:"policy"`
	Settings  map[string]string `json:"settings"`
	Secrets   map[string]string `json:"secrets"`
}

type namespace struct {
	*suite
	name string
}

func TestKubernetes(t *testing.T) {
	// A bridge that was given no address takes its lowest port's, so a new pod can cut all others off from this host.
	if bridge, err := net.InterfaceByName("cni0"); err == nil {
		newSuite(t).must("ip", "link", "set", bridge.Name, "address", bridge.HardwareAddr.String())
	}
	t.Run("confluent from a chart, secured, there and back", func(t *testing.T) {
		n := &namespace{newSuite(t), "chart"}
		secrets := n.plainLogin()
		secrets["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"] = "INTERNAL:SASL_PLAINTEXT"
		n.prepare("confluent", chart{Prefix: "KAFKA_", Start: "/etc/confluent/docker/run", Data: "/var/lib/kafka/data", Policy: "Parallel", Secrets: secrets})
		n.must("helm", "install", "kafka", absolute(t, "testdata/chart"), "--namespace", n.name, "--values", "values.json")
		n.midRoll = n.evict
		n.migrate(true)
		// The chart takes the controllers over as they are.
		pods := n.kubectl("get", "pods", "--output=jsonpath={..uid}")
		n.must("helm", "install", "controllers", absolute(t, "../../../deploy/helm/kraftbridge-nodes"), "--namespace", n.name, "--take-ownership", "--force-conflicts", "--values", "prod.state/controllers.values.yaml")
		n.kubectl("rollout", "status", "statefulset/kafka-controller", "--timeout=5m")
		require.Equal(t, pods, n.kubectl("get", "pods", "--output=jsonpath={..uid}"))
	})
	t.Run("bitnami from manifests, with Apache's controller", func(t *testing.T) {
		n := &namespace{newSuite(t), "manifests"}
		n.prepare("bitnami", chart{Prefix: "KAFKA_CFG_", Start: "/entrypoint.sh /run.sh", Data: "/bitnami/kafka", Policy: "OrderedReady", Secrets: map[string]string{}})
		n.write("kafka.yaml", n.must("helm", "template", "kafka", absolute(t, "testdata/chart"), "--namespace", n.name, "--values", "values.json"))
		n.kubectl("apply", "--filename=kafka.yaml")
		n.refusesOperators()
		n.withApache()
		n.migrate(false)
		// The printed patch makes the same template of the manifests.
		n.write("kustomization.yaml", "resources: [kafka.yaml]\npatches: [{path: prod.state/brokers.patch.yaml}]\n")
		patched := n.kubectl("kustomize", ".")
		require.Contains(t, patched, "image: stand-in/bitnami-kafka:"+newRelease)
		require.Contains(t, patched, "name: KAFKA_CFG_PROCESS_ROLES")
		require.NotContains(t, patched, "name: KAFKA_CFG_ZOOKEEPER_CONNECT")
	})
}

func (n *namespace) kubectl(args ...string) string {
	n.Helper()
	return n.must(append([]string{"kubectl", "--namespace=" + n.name}, args...)...)
}

func (n *namespace) prepare(convention string, values chart) {
	old, target, node := n.image(convention, oldRelease), n.image(convention, newRelease), "stand-in/"+convention+"-node:"+newRelease
	n.must("docker", "build", "--quiet", "--tag", node, "--build-arg", "KAFKA_IMAGE="+target, "--file", absolute(n.T, "../../../deploy/image/Dockerfile"), filepath.Dir(absolute(n.T, *migrator)))
	for _, image := range []string{old, target, node} {
		n.must("sh", "-c", *load, image)
	}
	values.Image, values.ZooKeeper, values.Settings = old, startZooKeeper, map[string]string{}
	for name, value := range brokerSettings {
		values.Settings[values.Prefix+name] = value
	}
	values.Settings[values.Prefix+"ZOOKEEPER_CONNECT"] = "zookeeper." + n.name + ".svc.cluster.local:2181/kafka"
	data, err := json.Marshal(values)
	require.NoError(n, err)
	n.write("values.json", string(data))
	n.must("kubectl", "create", "namespace", n.name)
	n.Cleanup(func() {
		if n.Failed() {
			n.Log(n.try(nil, "sh", "-c", `kubectl -n $0 get pods; for p in $(kubectl -n $0 get pods -o name); do kubectl -n $0 logs --all-containers --prefix --tail=15 $p; done`, n.name))
		}
		n.kubectl("delete", "statefulsets,pods", "--all", "--grace-period=1")
		n.must("kubectl", "delete", "namespace", n.name, "--wait=false")
	})
	n.await("its service account", func() error {
		_, err := n.try(nil, "kubectl", "--namespace="+n.name, "get", "serviceaccount", "default")
		return err
	})
	for i := range 3 {
		n.servers = append(n.servers, fmt.Sprintf("kafka-%d.brokers.%s.svc.cluster.local:9092", i, n.name))
	}
	n.init = append(n.init, "--driver", "kubernetes", "--image", target, "--node-image", node)
	n.state = func() (state string) {
		n.await("the helper pods to go", func() error {
			if left := n.kubectl("get", "pods", "--selector=kraftbridge-helper", "--output=name"); left != "" {
				return errors.New(left)
			}
			return nil
		})
		n.kubectl("rollout", "status", "statefulset/kafka", "--timeout=5m")
		return n.kubectl("get", "all,secrets,pvc,pdb", "--output=name") + n.kubectl("get", "statefulsets", "--output=jsonpath={.items[*].spec}") +
			n.kubectl("exec", "kafka-0", "--container=broker", "--", "find", values.Data, "-name", "__cluster*")
	}
	n.settled = n.restartControllers
}

// evict has a broker that is still in ZooKeeper mode come back by itself, on the template of the step kraft.
func (n *namespace) evict() {
	eviction := `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "kafka-2"}}`
	// A replica without its id would be set aside, so the gate must keep the broker from starting.
	id := strings.Fields(n.kubectl("exec", "kafka-2", "--", "sh", "-c", "ls /var/lib/kafka/data/__consumer_offsets-*/partition.metadata"))[0]
	n.kubectl("exec", "kafka-2", "--", "mv", id, "/var/lib/kafka/data/hidden")
	out, err := n.try(strings.NewReader(eviction), "kubectl", "create", "--raw=/api/v1/namespaces/"+n.name+"/pods/kafka-2/eviction", "--filename=-")
	require.NoError(n, err, out)
	n.await("the gate to refuse", func() error {
		if out, _ := n.try(nil, "kubectl", "--namespace="+n.name, "logs", "kafka-2", "--container=kraftbridge-gate"); !strings.Contains(out, "must not start in KRaft mode") {
			return errors.New(out)
		}
		return nil
	})
	mend := fmt.Sprintf(`{"spec": {"securityContext": {"fsGroup": 1001}, "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-kafka-2"}}], "containers": [`+
		`{"name": "mend", "image": "stand-in/confluent-kafka:%s", "command": ["mv", "/var/lib/kafka/data/hidden", %q], "volumeMounts": [{"name": "data", "mountPath": "/var/lib/kafka/data"}]}]}}`, oldRelease, id)
	n.kubectl("run", "mend", "--image=unused", "--restart=Never", "--attach", "--rm", "--overrides="+mend)
	n.await("broker 3 to come back in KRaft mode", func() error {
		if out, _ := n.try(nil, absolute(n.T, *migrator), "status", "--cluster", "prod.properties"); !strings.Contains(out, "3: KRaft mode\n") {
			return errors.New(out)
		}
		return nil
	})
}

func (n *namespace) refusesOperators() {
	n.kubectl("rollout", "status", "statefulset/kafka", "--timeout=5m")
	n.kubectl("label", "statefulset/kafka", "strimzi.io/cluster=kafka")
	n.await("the refusal", func() error {
		if out, _ := n.try(nil, append([]string{absolute(n.T, *migrator), "init", "--bootstrap-server", n.servers[0], "--write", "refused.properties"}, n.init...)...); !strings.Contains(out, "Strimzi owns StatefulSet kafka") {
			return errors.New(out)
		}
		return nil
	})
	n.kubectl("label", "statefulset/kafka", "strimzi.io/cluster-")
}

func (n *namespace) restartControllers() string {
	// The StatefulSet has its own strategy again, and that has restarted no broker: each pod still has the gate that it passed.
	require.Equal(n, 3, strings.Count(n.kubectl("get", "pods", "--selector=app=kafka", "--output=jsonpath={..spec.initContainers[*].name}"), "kraftbridge-gate"))
	n.kubectl("delete", "pods", "--selector=app.kubernetes.io/instance=kafka-controller")
	n.kubectl("rollout", "status", "statefulset/kafka-controller", "--timeout=5m")
	return n.state() + n.kubectl("exec", "kafka-controller-0", "--", "ls", "-AR", "/var/lib/kraft")
}
