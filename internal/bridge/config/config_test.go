package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

const minimal = `# a migration controller
process.roles=controller
node.id=3000
controller.quorum.voters=3000@a:9093, 3001@b:9093,3002@[::1]:9093
controller.listener.names=CONTROLLER
listeners=CONTROLLER://:9093
log.dirs=/data/a,/data/b
zookeeper.metadata.migration.enable=true
zookeeper.connect=z1:2181,z2/kafka
`

func load(t *testing.T, text string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "c.properties")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestDefaults(t *testing.T) {
	c, err := load(t, minimal)
	require.NoError(t, err)
	require.Equal(t, &Config{
		Props: c.Props, Path: c.Path, document: c.document, NodeID: 3000, Dir: "/data/a",
		Voters:       []config.Voter{{ID: 3000, Address: "a:9093"}, {ID: 3001, Address: "b:9093"}, {ID: 3002, Address: "[::1]:9093"}},
		ListenerName: "CONTROLLER", ListenAddress: ":9093", BrokerListener: "PLAINTEXT", ZooKeeper: "z1:2181,z2/kafka",
		SnapshotBytes: 20 << 20, VerifyInterval: 10 * time.Minute, ZooKeeperWait: 2 * time.Second, AdoptGrace: 2 * time.Second, TrialTimeout: 2 * time.Minute,
	}, c)
}

func TestOptionalKeysAndTheStockFile(t *testing.T) {
	t.Setenv("NODE_SECRET", "s3")
	const kept = "config.providers=e\nconfig.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
		"delegation.token.secret.key=${e:NODE_SECRET}\nmetadata.log.dir=/meta\nlistener.security.protocol.map=CONTROLLER:SSL,plane:SSL\n"
	c, err := load(t, minimal+kept+"password.encoder.old.secret=old\npassword.encoder.secret=${e:NODE_SECRET}\nzookeeper.set.acl=TRUE\n"+
		"control.plane.listener.name=plane\nbridge.metadata.version=3.7\nbridge.takeover.grace.ms=0\n"+
		"authorizer.class.name=kafka.security.authorizer.AclAuthorizer\n")
	require.NoError(t, err)
	require.Equal(t, []string{"s3", "old"}, c.EncoderSecrets)
	require.Equal(t, "/meta", c.Dir)
	require.Equal(t, "PLANE", c.BrokerListener)
	require.Equal(t, metadata.Level(19), c.Level)
	require.True(t, c.SetACL)
	require.Zero(t, c.AdoptGrace)

	head, _, _ := strings.Cut(minimal, "log.dirs")
	require.Equal(t, head+"log.dirs=/meta\n"+kept+"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\nbroker.session.timeout.ms=18000\n", string(c.StockProperties()))
}

func TestEachMistakeIsNamedOnce(t *testing.T) {
	for line, want := range map[string]string{
		"process.roles=broker,controller": "set it to controller",
		"node.id=x":                       "want a whole number",
		"broker.id=1":                     "differs from node.id",
		"controller.quorum.voters=3000@a:1,3001@b:1":                            "list 1, 3 or 5",
		"controller.quorum.voters=1@a:1":                                        "does not list this node, 3000",
		"controller.quorum.voters=3000@a":                                       "want ID@HOST:PORT",
		"controller.quorum.voters=3000@0.0.0.0:1":                               "cannot be dialled",
		"controller.quorum.voters=3000@a:1,3000@b:1,3002@c:1":                   "listed twice",
		"controller.quorum.voters=3000@a:1,3001@a:1,3002@c:1":                   "share a:1",
		"controller.listener.names=A,B":                                         "serves one",
		"controller.listener.names=controller":                                  "upper case",
		"listeners=OTHER://:9093":                                               "use the same name",
		"listeners=CONTROLLER://:9093,X://:9094":                                "serves one",
		"listeners=localhost:9093":                                              "want NAME://HOST:PORT",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT":                    "CONTROLLER has no security protocol",
		"inter.broker.listener.name=controller":                                 "is also the controller listener",
		"log.dirs=":                                                             "lasting storage",
		"zookeeper.connect=zk://a:2181":                                         "want HOST:PORT",
		"zookeeper.metadata.migration.enable=false":                             "set it to true",
		"num.partitions=0":                                                      "want a whole number",
		"delete.topic.enable=yes":                                               "want true or false",
		"bridge.metadata.version=4.0":                                           "such as 3.9",
		"bridge.verify.interval=1":                                              "unknown key",
		"authorizer.class.name=com.example.Opa":                                 "cannot run the Java class",
		"authorizer.zookeeper.url=z9:2181":                                      "left behind",
		"create.topic.policy.class.name=com.example.P":                          "would pass unchecked",
		"alter.config.policy.class.name=kafka.Lookalike":                        "would pass unchecked",
		"listener.name.outside.principal.builder.class=a.B":                     "who made a request",
		"listener.name.controller.plain.sasl.server.callback.handler.class=a.B": "could not authenticate",
	} {
		_, err := load(t, minimal+line)
		key, _, _ := strings.Cut(line, "=")
		require.ErrorContains(t, err, "c.properties:10: "+key+": ", line)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "\n")
	}
}

func TestPluginsThatGuardNothingHereAreAccepted(t *testing.T) {
	_, err := load(t, minimal+"metric.reporters=com.example.R\ncreate.topic.policy.class.name=\n"+
		"listener.name.outside.plain.sasl.server.callback.handler.class=a.B\n")
	require.NoError(t, err)
}

func TestEveryProblemAtOnce(t *testing.T) {
	_, err := load(t, "config.providers=e\nssl.key.password=${e:X}\n")
	for _, key := range []string{"ssl.key.password", "process.roles", "node.id", "controller.quorum.voters", "log.dirs", "controller.listener.names", "listeners", "zookeeper.connect"} {
		require.ErrorContains(t, err, ": "+key+": ")
	}
}

func FuzzInspect(f *testing.F) {
	f.Add(minimal)
	f.Fuzz(func(t *testing.T, text string) {
		document, err := props.Parse("f", []byte(text))
		if err != nil || strings.Contains(text, "config.providers") {
			return
		}
		if c, problems := Inspect(document); len(problems) == 0 {
			require.Contains(t, []int{1, 3, 5}, len(c.Voters))
			require.NotEmpty(t, c.ListenAddress)
		}
	})
}

func TestTheStockFileSuitsTheTarget(t *testing.T) {
	document, err := props.Parse("f", []byte(minimal+"ssl.cipher.suites=A,,B,\n"))
	require.NoError(t, err)
	require.Equal(t, "A,B", Stock(document).Unresolved().String("ssl.cipher.suites", ""))
}
