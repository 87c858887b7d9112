package plan_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/node"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/testenv/secure"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"

	providers = "config.providers=env,vault\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
		"config.providers.vault.class=com.example.Vault\n"
)

// fit says which routes take a part of a broker's file.
type fit int

const (
	anyRoute fit = iota
	cutoverOnly
	noRoute
)

// part is some lines of a broker's file, and of its JAAS file. In them PREFIX is the inter-broker listener's, and
// MECHANISM its mechanism in lower case.
type part struct {
	lines, jaas string
	fit         fit
}

var (
	logins = map[string][]part{
		// Each distinct SCRAM login costs a slow derivation, so those that differ only in how they are written share one.
		"SCRAM-SHA-512": {
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + scramModule + ` required username="admin" password="lab-one" /* password="lab-old" */;`},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + scramModule + ` REQUIRED username = 'b@example.test' password='lab-"; two';`},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + scramModule + ` required username="9 l\u00efves" password="${env:READY_PASSWORD}";`},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=${env:READY_LOGIN}`},
			{jaas: `KafkaServer { ` + scramModule + ` required username="admin" password="lab-one"; };`},
			{jaas: `KafkaServer { ` + plainModule + ` required username=admin password="lab-four"; ` + scramModule + ` required; };`},
			{jaas: `LISTENER.KafkaServer { ` + scramModule + ` required username="admin" password="lab-one"; }; // no other section`},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + scramModule + ` required username="admin" password="${vault:kafka:password}";`, fit: noRoute},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + scramModule + ` required username="admin" password="${env:READY_UNSET}";`, fit: noRoute},
			{lines: "# its JAAS file is not named here", fit: noRoute},
		},
		"PLAIN": {
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + plainModule + ` required username="admin" password="lab-six" user_admin="lab-six";`},
			{jaas: `KafkaServer { ` + plainModule + ` required username="admin" password="lab-six" user_admin="lab-six"; };`},
			{jaas: `LISTENER.KafkaServer { ` + plainModule + ` required username="b@example.test" password="lab-six" "user_b@example.test"="lab-six"; };`},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=` + plainModule + " required username=\"admin\" password=\"lab-six\";\n" +
				"PREFIXMECHANISM.sasl.server.callback.handler.class=com.example.Directory", fit: cutoverOnly},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=com.example.Login required username="admin" password="lab-six";`, fit: cutoverOnly},
			{lines: `PREFIXMECHANISM.sasl.jaas.config=${vault:kafka:login}`, fit: cutoverOnly},
		},
		"OAUTHBEARER": {{lines: `PREFIXMECHANISM.sasl.jaas.config=` + oauthModule + ` required unsecuredLoginStringClaim_sub="admin";`, fit: cutoverOnly}},
	}
	tlsParts = []part{
		{}, {}, {lines: "ssl.client.auth=required\nssl.principal.mapping.rules=RULE:^CN=([^,]+).*$/$1/,DEFAULT"}, {lines: "ssl.enabled.protocols=TLSv1.3, TLSv1.2"},
		{lines: "ssl.principal.mapping.rules=RULE:^(?=CN)CN=([^,]+).*$/$1/", fit: cutoverOnly},
		{lines: "ssl.engine.factory.class=com.example.Engine", fit: cutoverOnly},
		{lines: "ssl.trustmanager.algorithm=Custom", fit: cutoverOnly},
	}
	extras = []part{
		{}, {lines: "zookeeper.session.timeout.ms : 60000 "}, {lines: "broker.session.timeout.ms=30000\nbroker.heartbeat.interval.ms=5000"},
		{lines: "ldap.user.object.class=posixAccount"}, {lines: "metric.reporters=com.example.Reporter,"}, {lines: "min.insync.replicas 2\nunclean.leader.election.enable=TRUE"},
		{lines: "authorizer.class.name=kafka.security.authorizer.AclAuthorizer"}, {lines: "reporter.secret=${vault:kafka:reporter}"},
		{lines: "zookeeper.connect=ZOOKEEPER,"}, {lines: "zookeeper.connect=ZOOKEEPER/kafka,ZOOKEEPER/kafka"}, {lines: "zookeeper.connect= ZOOKEEPER , ZOOKEEPER/"},
		{lines: "inter.broker.protocol.version=2.8"}, {lines: "inter.broker.protocol.version=3.7-IV4"},
		{lines: "password.encoder.old.secret=${vault:kafka:encoder}", fit: cutoverOnly},
		{lines: "create.topic.policy.class.name=com.example.Policy", fit: cutoverOnly},
		{lines: "client.quota.callback.class=com.example.Quotas", fit: cutoverOnly},
		{lines: "zookeeper.ssl.client.enable=true\nzookeeper.ssl.ocsp.enable=true", fit: cutoverOnly},
		{lines: "listeners=what", fit: noRoute},
	}
)

// generate returns a broker's file and its JAAS file.
func generate(random *rand.Rand, stores secure.Stores, zooKeeper string) (file, jaas string, fits fit) {
	lines := []string{secrets, providers, "broker.id=2", "zookeeper.connect=ZOOKEEPER", "super.users=User:ANONYMOUS;User:admin;User:b@example.test;User:9 l\\u00efves"}
	pick := func(parts []part) {
		p := parts[random.IntN(len(parts))]
		lines, jaas, fits = append(lines, p.lines), jaas+p.jaas, max(fits, p.fit)
	}
	protocol := config.SecurityProtocols[random.IntN(4)]
	listener, mechanism := protocol, []string{"SCRAM-SHA-512", "SCRAM-SHA-512", "SCRAM-SHA-512", "PLAIN", "PLAIN", "OAUTHBEARER"}[random.IntN(6)]
	if random.IntN(2) == 0 {
		lines = append(lines, "listeners="+protocol+"://:9092", "security.inter.broker.protocol="+protocol)
	} else {
		listener = "Inner"
		lines = append(lines, "listeners=inner://:9092, OUT://[::1]:9094,", "inter.broker.listener.name=Inner", "listener.security.protocol.map=inner:"+protocol+", OUT:PLAINTEXT")
	}
	if strings.HasPrefix(protocol, "SASL") {
		lines = append(lines, "sasl.enabled.mechanisms="+mechanism, "sasl.mechanism.inter.broker.protocol="+mechanism)
		pick(logins[mechanism])
	}
	prefix := "ssl."
	if strings.HasSuffix(protocol, "SSL") {
		prefix = []string{"ssl.", "PREFIXssl."}[random.IntN(2)]
		pick(tlsParts)
	}
	if strings.HasSuffix(protocol, "SSL") || random.IntN(2) == 0 {
		for key, value := range stores.Properties(prefix) {
			lines = append(lines, props.Format(key, value))
		}
	}
	pick(extras)
	pick(extras[:13])
	names := strings.NewReplacer("PREFIX", config.ListenerPrefix(listener), "MECHANISM", strings.ToLower(mechanism),
		"LISTENER", strings.ToLower(listener), "ZOOKEEPER", zooKeeper, "\n", []string{"\n", "\r\n"}[random.IntN(2)])
	return names.Replace(strings.Join(lines, "\n")), names.Replace(jaas), fits
}

// TestReadyMeansThatItWorks also holds the converse, so that a plan that blocks everything cannot pass.
func TestReadyMeansThatItWorks(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	authority, err := secure.NewAuthority(dir, "authority")
	require.NoError(t, err)
	stores, err := authority.Issue(secure.Request{Name: "admin"}, secure.JKS)
	require.NoError(t, err)
	waivers, err := plan.ParseWaivers("w", "controller-login-in-clear")
	require.NoError(t, err)
	dump := write("dump", scene{}.dump(t))
	t.Setenv("READY_PASSWORD", "lab-seven")
	t.Setenv("READY_LOGIN", scramModule+` required username="admin" password="lab-one";`)

	tally := map[fit]int{}
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			zooKeeper, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer zooKeeper.Close()
			text, jaas, fits := generate(rand.New(rand.NewPCG(seed, 0)), stores, zooKeeper.Addr().String())
			if t.Setenv("KAFKA_OPTS", ""); jaas != "" {
				t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+write("jaas", jaas))
			}
			tally[fits]++
			for _, cutover := range []bool{false, true} {
				if cutover && fits == anyRoute && seed%3 > 0 {
					continue // each derives its passwords anew, which is slow by design
				}
				facts, err := survey.Gather(t.Context(), survey.Sources{Dump: dump, BrokerFiles: []string{write("broker", text)}, Cutover: cutover}, release.DefaultTarget)
				require.NoError(t, err)
				assessed := plan.Assess(facts, waivers)
				shown, err := json.Marshal(assessed)
				require.NoError(t, err)
				require.NotContains(t, string(shown), "lab-")
				want := fits == anyRoute || cutover && fits == cutoverOnly
				require.Equal(t, want, assessed.Verdict == plan.Ready, "cutover %t\n%s\n%s\n%v", cutover, text, jaas, assessed.Findings[0])
				switch first := assessed.Findings[0]; {
				case want:
					requireWorks(t, facts, waivers, zooKeeper)
				case first.Code == "step-refused":
					require.Equal(t, fits == cutoverOnly, strings.Contains(first.Remedy, "plan --route cutover"), first)
				}
			}
		})
	}
	t.Log(tally)
}

// requireWorks makes every file of the route, and on the live one runs the node until it calls ZooKeeper.
func requireWorks(t *testing.T, facts *plan.Facts, waivers []plan.Waiver, zooKeeper net.Listener) {
	dir, broker := t.TempDir(), facts.Brokers[0]
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	made, err := plan.MakeController(broker.File, stepconfig.Node{
		ID: 70, Voters: []config.Voter{{ID: 70, Address: free.Addr().String()}}, Dir: dir, ListenerName: "QUORUM", To: facts.To, Cutover: facts.Cutover,
	}, waivers)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "node.properties")
	require.NoError(t, os.WriteFile(path, made.File.Bytes(), 0o600))

	b := stepconfig.Broker{File: broker.File, To: facts.To, ID: -1, Cluster: facts.View.Image}
	steps := []func(stepconfig.Broker) (*stepconfig.Result, error){stepconfig.Cutover, stepconfig.ZooKeeper}
	if b.Controller, _ = nodeconfig.InspectQuorum(made.File); !facts.Cutover {
		b.Controller, err = nodeconfig.Load(path)
		require.NoError(t, err)
		steps = append(steps[:0], stepconfig.Mirror, stepconfig.KRaft, stepconfig.Rollback, stepconfig.ZooKeeper)
	}
	var joined *props.Props
	for i, step := range steps {
		r, err := step(b)
		require.NoError(t, err)
		if b.File = r.File; i == 0 {
			joined = r.File.Settings()
		}
	}
	if facts.Cutover {
		return
	}
	requireLogin(t, joined, b.Controller)

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := node.Run(ctx, b.Controller, zerolog.Nop())
		zooKeeper.Close()
		ended <- err
	}()
	call, callErr := zooKeeper.Accept()
	stop()
	require.NoError(t, <-ended)
	require.NoError(t, callErr)
	call.Close()
}

// requireLogin has the broker's new file log in to the node's listener.
func requireLogin(t *testing.T, broker *props.Props, c *nodeconfig.Config) {
	if protocol, _ := config.Protocol(c.Props, c.ListenerName); !strings.HasPrefix(protocol, "SASL") {
		return
	}
	listener, err := transport.Listen(c.Props, c.ListenerName, "127.0.0.1:0", nil)
	require.NoError(t, err)
	defer listener.Close()
	admitted := make(chan string, 1)
	go func() {
		defer close(admitted)
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			if who, err := conn.Authenticate(t.Context(), nil); err == nil {
				admitted <- who.String()
			}
		}
	}()
	dialer, err := transport.PeerDialer(broker, c.ListenerName)
	require.NoError(t, err)
	client, err := dialer.Dial(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	before, err := transport.PrincipalOf(broker, broker, config.InterBrokerListener(broker), "sasl.mechanism.inter.broker.protocol")
	require.NoError(t, err)
	require.Equal(t, before.String(), <-admitted, "brokers keep their principal")
}

func TestBrokersNeedCreateOnlyForAnInternalTopicThatIsMissing(t *testing.T) {
	const acls = `{"version":1,"acls":[{"principal":"User:ANONYMOUS","permissionType":"Allow","operation":"%s","host":"*"}]}`
	lacks := func(znodes map[string]string) string {
		znodes["/kafka-acl/Cluster/kafka-cluster"] = fmt.Sprintf(acls, "ClusterAction")
		assessed := scene{cutover: true, controller: "super.users=User:admin", znodes: znodes}.plan(t)
		return fmt.Sprint(slices.DeleteFunc(assessed.Findings, func(f problem.Problem) bool { return f.Code != "right-lacking" }))
	}
	const topic = "/brokers/topics/__transaction_state"
	require.Equal(t, "[]", lacks(map[string]string{}))
	require.Contains(t, lacks(map[string]string{topic: gone}), "lacks Create on the cluster to create __transaction_state")
	require.Equal(t, "[]", lacks(map[string]string{topic: gone, "/kafka-acl/Topic/__transaction_state": fmt.Sprintf(acls, "Create")}))
}

func TestAClusterDefaultSettlesDurability(t *testing.T) {
	s := setting(defaults, "min.insync.replicas", "1")
	s.broker = "min.insync.replicas=2"
	require.NotContains(t, codes(s.plan(t)), "controller-durability-differs")
}

func TestWhatIsOnAnotherHostIsUnchecked(t *testing.T) {
	assessed := scene{noController: true, broker: "listeners=SSL://:1\nsecurity.inter.broker.protocol=SSL\nssl.client.auth=required\nssl.keystore.location=/no/such.jks"}.plan(t)
	require.Equal(t, plan.Ready, assessed.Verdict)
	for _, want := range []string{"Whether serve accepts", "Whether the controllers are super users", "The rights of brokers", "The rights of the nodes"} {
		require.Contains(t, fmt.Sprint(assessed.Unchecked), want)
	}
}
