//go:build drivers

package drivers

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// hosted is a cluster with another layout on each host.
type hosted struct {
	*suite
	hosts []string
}

var layouts = []string{"tarball", "package", "variables"}

func TestSSH(t *testing.T) {
	t.Run("secured, there and back", func(t *testing.T) {
		h := newHosted(t, oldRelease)
		h.secure()
		h.start()
		h.midRoll = h.cutConnection
		h.migrate(true)
	})
	t.Run("Apache's controller, there and back", func(t *testing.T) {
		h := newHosted(t, oldRelease)
		h.secure()
		h.start()
		h.withApache()
		h.migrate(true)
	})
	t.Run("from 2.8, with Ansible", func(t *testing.T) {
		h := newHosted(t, "2.8.2", oldRelease)
		for _, host := range h.hosts {
			h.put(host, "/etc/kafka/secrets/more.properties", "listener.security.protocol.map=INTERNAL:PLAINTEXT\n")
		}
		h.init = append(h.init, "--controllers", strings.Join(h.hosts, ","), "--to", "8.2")
		h.planned = h.rollWithAnsible
		h.start()
		h.migrate(false)
	})
}

// newHosted unpacks the releases, of which the brokers run the first, and starts ZooKeeper.
func newHosted(t *testing.T, releases ...string) *hosted {
	h := &hosted{newSuite(t), strings.Split(*hosts, ",")}
	require.Len(t, h.hosts, len(layouts), "name three hosts: make test-ssh HOSTS=a,b,c")
	h.init, h.state, h.settled = []string{"--driver", "ssh"}, h.files, h.restartControllers
	for _, host := range h.hosts {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(h.on(host, nil, "journalctl --no-pager --output=cat --lines=30 --unit=kafka-controller; journalctl --no-pager --output=cat --lines=20 --unit='*kafka'; true"))
			}
			h.script(host, "uninstall")
		})
		for _, release := range append(releases, newRelease) {
			h.on(host, h.tar(release), `set -e; mkdir -p "$1/bin"; cd "$1"; tar -x; mv common/* .; chmod +x run-class; ln -s ../run-class bin/kafka-server-start.sh`, "/opt/kafka_2.13-"+release)
		}
		h.on(host, nil, `ln -s "$1" /opt/old`, "/opt/kafka_2.13-"+releases[0])
		h.servers = append(h.servers, host+":9092")
	}
	h.put(h.hosts[0], "/etc/kafka/zookeeper.properties", "clientPort=2181\ndataDir=/var/lib/zookeeper\nadmin.enableServer=false\n4lw.commands.whitelist=*\n")
	h.on(h.hosts[0], nil, `systemd-run --quiet --unit=zookeeper /opt/kafka_2.13-$1/run-class org.apache.zookeeper.server.quorum.QuorumPeerMain /etc/kafka/zookeeper.properties`, releases[0])
	return h
}

func (h *hosted) on(host string, stdin io.Reader, script string, args ...string) string {
	h.Helper()
	out, err := h.try(stdin, "ssh", host, shell.Line(append([]string{"sudo", "bash", "-c", script, "bash"}, args...)...))
	require.NoError(h, err, "%s on %s: %s", script, host, out)
	return out
}

func (h *hosted) put(host, path, content string) {
	h.on(host, strings.NewReader(content), `mkdir -p "${1%/*}" && cat >"$1"`, path)
}

func (h *hosted) script(host, name string, args ...string) {
	script, err := os.ReadFile("testdata/hosts/" + name)
	require.NoError(h, err)
	h.on(host, nil, string(script), args...)
}

func (h *hosted) zooKeeper() string { return h.hosts[0] + ":2181" }

func (h *hosted) start() {
	for i, host := range h.hosts {
		h.script(host, "install", layouts[i], fmt.Sprint(i+1), host, h.zooKeeper())
	}
}

// secure has TLS with a certificate for each host, SCRAM from a JAAS file, and ACLs.
func (h *hosted) secure() {
	authority, err := secure.NewAuthority(h.TempDir(), "ca")
	require.NoError(h, err)
	var stores secure.Stores
	for _, host := range h.hosts {
		stores, err = authority.Issue(secure.Request{Name: host, Hosts: []string{host}}, secure.PKCS12)
		require.NoError(h, err)
		remote := stores
		for _, path := range []*string{&remote.KeyStore, &remote.TrustStore} {
			data, err := os.ReadFile(*path)
			require.NoError(h, err)
			*path = "/etc/kafka/secrets/" + filepath.Base(*path)
			h.put(host, *path, string(data))
		}
		h.put(host, "/etc/kafka/secrets/jaas.conf", "KafkaServer {"+secure.Scram("kafka", "brokers-secret")+"};")
		h.put(host, "/etc/kafka/secrets/more.properties", h.text(remote.Properties("ssl.").With(testenv.Properties{
			"listener.security.protocol.map": "INTERNAL:SASL_SSL", "sasl.enabled.mechanisms": "SCRAM-SHA-256", "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-256",
			"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:kafka;User:admin", "password.encoder.secret": "encoder-secret",
		})))
	}
	for user, secret := range map[string]string{"kafka": "brokers-secret", "admin": password} {
		h.on(h.hosts[0], nil, `/opt/old/run-class kafka.admin.ConfigCommand --zookeeper "$1" --alter --entity-type users --entity-name "$2" --add-config "SCRAM-SHA-256=[password=$3]"`, h.zooKeeper(), user, secret)
	}
	h.write("admin.properties", h.text(testenv.Properties{
		"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-256", "sasl.jaas.config": secure.Scram("admin", password),
		"ssl.truststore.location": stores.TrustStore, "ssl.truststore.password": stores.Password,
	}))
	roots := x509.NewCertPool()
	roots.AddCert(stores.Issuer)
	h.init = append(h.init, "--command-config", "admin.properties")
	h.client = []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(scram.Auth{User: "admin", Pass: password}.AsSha256Mechanism())}
}

func (h *hosted) text(p testenv.Properties) string {
	path := filepath.Join(h.TempDir(), "file")
	require.NoError(h, p.Write(path))
	data, err := os.ReadFile(path)
	require.NoError(h, err)
	return string(data)
}

// cutConnection ends the ssh sessions of broker 2's host while it is stopped. The step goes on there.
func (h *hosted) cutConnection() {
	const cut = `until [ "$(systemctl is-active confluent-kafka)" != active ]; do sleep 0.1; done; pkill -KILL -f '^sshd: .*@'`
	h.on(h.hosts[1], nil, `systemd-run --quiet --collect bash -c "$1"`, strings.ReplaceAll(cut, "$", "$$"))
	out, code := h.migratorUntil("", "run", "--cluster", "prod.properties", "--canary")
	require.Equal(h, 3, code)
	require.Contains(h, out, "ssh: ")
	h.await("broker 2 to come back by itself", func() error {
		if out, _ := h.try(nil, absolute(h.T, *migrator), "status", "--cluster", "prod.properties"); !strings.Contains(out, "2: KRaft mode\n") {
			return errors.New(out)
		}
		return nil
	})
}

func (h *hosted) files() (all string) {
	for _, host := range h.hosts {
		all += h.on(host, nil, `shopt -s nullglob; ls -d /opt/* /var/lib/kr[a]ft /var/lib/kr[a]ft/* /var/lib/kafka/data/__cluster*; `+
			`find /etc/systemd/system /etc/default /etc/kafka* /opt/kafka/conf[i]g -path '*kafka*' -printf '%p %u %m\n' | sort; `+
			`cat /etc/systemd/system/*kafka*.service /etc/kafka/*.properties /etc/kafka-controller/* /opt/kafka/config/*`)
	}
	return all
}

func (h *hosted) restartControllers() string {
	for _, host := range h.hosts {
		h.on(host, nil, "systemctl is-enabled kafka-controller && systemctl restart kafka-controller")
	}
	files := h.files()
	require.NotContains(h, files, "encoder-secret")
	return files
}

// rollWithAnsible takes the step mirror through the role. A second play restarts nothing.
func (h *hosted) rollWithAnsible() {
	h.run("--until", "upgraded")
	h.write("inventory", fmt.Sprintf("%s broker_id=1 unit=kafka file=/opt/kafka/config/server.properties\n"+
		"%s broker_id=2 unit=confluent-kafka file=/etc/kafka/server.properties\n%s broker_id=3 unit=kafka file=/etc/kafka/broker.properties\n", h.hosts[0], h.hosts[1], h.hosts[2]))
	for _, changed := range []string{"changed=2", "changed=0"} {
		out := h.must("env", "LC_ALL=C.UTF-8", "ANSIBLE_ROLES_PATH="+absolute(h.T, "../../../deploy/ansible/roles"), "ansible-playbook", "--inventory=inventory", absolute(h.T, "testdata/hosts/play.yml"),
			"--extra-vars=kraftbridge_migrator="+absolute(h.T, *migrator), "--extra-vars=kraftbridge_cluster="+filepath.Join(h.dir, "prod.properties"))
		require.Equal(h, 3, strings.Count(out, changed), out)
	}
	require.Empty(h, h.migrator("gate", "next", "mirror", "--cluster", "prod.properties"))
}
