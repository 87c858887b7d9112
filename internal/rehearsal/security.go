package rehearsal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// Security is how a lab's brokers, nodes and ZooKeeper authenticate. The zero value is plaintext.
type Security string

// The secured set-ups. Each denies by default and has zookeeper.set.acl.
const (
	MutualTLS Security = "mtls"     // also to ZooKeeper
	SCRAM     Security = "scram"    // over TLS; PLAIN over TLS to the controllers, DIGEST-MD5 to ZooKeeper
	Kerberos  Security = "kerberos" // also to ZooKeeper
)

// Check says why s is not a set-up, or nil.
func (s Security) Check() error {
	if slices.Contains([]Security{"", MutualTLS, SCRAM, Kerberos}, s) {
		return nil
	}
	return fmt.Errorf("%q is not a security set-up: want %s, %s or %s", string(s), MutualTLS, SCRAM, Kerberos)
}

// The users of a secured lab. The first three are super users.
const (
	brokerUser   = "kafka"      // under SASL the nodes too
	nodeUser     = "controller" // under mutual TLS
	adminUser    = "admin"      // the traffic and the lab's own clients
	operatorUser = "operator"   // migrator's commands, which have only what ACLs grant
	strangerUser = "stranger"   // can log in, and has no rights
)

// setUp is what a [Security] adds to each part of a lab.
type setUp struct {
	protocol string // of the brokers' INTERNAL listener

	zooKeeper        testenv.ZooKeeperOptions
	zooKeeperAddress string             // instead of the plain port
	zooKeeperClient  testenv.Properties // the brokers' identity there, for a command

	broker, controller testenv.Properties
	jvmFlags           []string // of brokers and stock controllers, and the nodes' KAFKA_OPTS

	// Clients' keys: the admin's for brokers, the others' for controllers.
	admin, operator, stranger testenv.Properties
	clientOptions             []kgo.Opt // the admin's keys, for the lab's own clients on INTERNAL
	// credentials are the SCRAM passwords that ZooKeeper must hold before a broker starts.
	credentials map[string]string

	secrets []string
}

func newSetUp(ctx context.Context, env *testenv.Env, security Security) (s setUp, err error) {
	s.protocol = "PLAINTEXT"
	switch security {
	case MutualTLS:
		err = s.mutualTLS(env)
	case SCRAM:
		err = s.scram(env)
	case Kerberos:
		err = s.kerberos(ctx, env)
	default:
		return s, security.Check()
	}
	s.broker = s.broker.With(testenv.Properties{
		"super.users":       fmt.Sprintf("User:%s;User:%s;User:%s", brokerUser, nodeUser, adminUser),
		"zookeeper.set.acl": "true",
	})
	return s, err
}

func (s *setUp) newSecret() string {
	s.secrets = append(s.secrets, rand.Text())
	return s.secrets[len(s.secrets)-1]
}

// issue gives each name a certificate from one new authority. The formats take turns, so that each is used.
func (s *setUp) issue(env *testenv.Env, names ...string) (map[string]secure.Stores, error) {
	authority, err := secure.NewAuthority(env.Dir, "authority")
	if err != nil {
		return nil, err
	}
	s.secrets = append(s.secrets, authority.Password)
	formats, stores := []secure.Format{secure.JKS, secure.PKCS12}, map[string]secure.Stores{}
	for i, name := range names {
		if stores[name], err = authority.Issue(secure.Request{Name: name}, formats[i%len(formats)]); err != nil {
			return nil, err
		}
	}
	return stores, nil
}

func (s *setUp) mutualTLS(env *testenv.Env) error {
	stores, issueErr := s.issue(env, brokerUser, nodeUser, adminUser, operatorUser, strangerUser, "zookeeper")
	address, err := env.FreeAddr()
	if err := errors.Join(issueErr, err); err != nil {
		return err
	}
	s.protocol, s.zooKeeperAddress = "SSL", address
	s.zooKeeper.Settings, s.zooKeeperClient = stores["zookeeper"].ZooKeeperServer(address), stores[brokerUser].ZooKeeperClient()
	s.broker = stores[brokerUser].Properties("ssl.").With(s.zooKeeperClient, testenv.Properties{
		"ssl.client.auth":                   "required",
		"ssl.principal.mapping.rules":       "RULE:^CN=([^,]+).*$/$1/,DEFAULT",
		"listener.name.tls.ssl.client.auth": "none",
	})
	s.controller = stores[nodeUser].Properties("ssl.")
	client := func(user string) testenv.Properties {
		return stores[user].Properties("ssl.").With(testenv.Properties{"security.protocol": s.protocol})
	}
	s.admin, s.operator, s.stranger = client(adminUser), client(operatorUser), client(strangerUser)
	return nil
}

func (s *setUp) scram(env *testenv.Env) error {
	stores, err := s.issue(env, brokerUser, nodeUser)
	if err != nil {
		return err
	}
	password := s.newSecret()
	if err := s.writeJAAS(env, secure.Digest("", "", map[string]string{brokerUser: password}),
		map[string]string{"Client": secure.Digest(brokerUser, password, nil)}); err != nil {
		return err
	}
	s.protocol, s.credentials = "SASL_SSL", map[string]string{brokerUser: s.newSecret(), adminUser: s.newSecret()}
	s.broker = stores[brokerUser].Properties("ssl.").With(testenv.Properties{
		"sasl.enabled.mechanisms":                               "SCRAM-SHA-512",
		"sasl.mechanism.inter.broker.protocol":                  "SCRAM-SHA-512",
		"listener.name.internal.scram-sha-512.sasl.jaas.config": secure.Scram(brokerUser, s.credentials[brokerUser]),
	})
	// "config controller" chooses PLAIN and admits the brokers. An operator adds the other users.
	derived, err := stepconfig.ControllerPassword(brokerUser, s.credentials[brokerUser])
	if err != nil {
		return err
	}
	s.secrets = append(s.secrets, derived)
	users := map[string]string{brokerUser: derived, operatorUser: s.newSecret(), strangerUser: s.newSecret()}
	s.controller = stores[nodeUser].Properties("ssl.").With(testenv.Properties{
		"listener.name.controller.plain.sasl.jaas.config": secure.Plain(brokerUser, users[brokerUser], users),
	})
	client := func(mechanism, login string) testenv.Properties {
		return testenv.Properties{
			"security.protocol": s.protocol, "sasl.mechanism": mechanism, "sasl.jaas.config": login,
			"ssl.truststore.location": stores[brokerUser].TrustStore, "ssl.truststore.password": stores[brokerUser].Password,
		}
	}
	s.admin = client("SCRAM-SHA-512", secure.Scram(adminUser, s.credentials[adminUser]))
	s.operator = client("PLAIN", secure.Plain(operatorUser, users[operatorUser], nil))
	s.stranger = client("PLAIN", secure.Plain(strangerUser, users[strangerUser], nil))
	return nil
}

func (s *setUp) kerberos(ctx context.Context, env *testenv.Env) error {
	kdc, err := secure.StartKDC(ctx, env)
	if err != nil {
		return err
	}
	// Clients name a service after the host that 127.0.0.1 resolves to.
	const kafka, zooKeeper = brokerUser + "/localhost", "zookeeper/localhost"
	logins := map[string]string{}
	for _, name := range []string{kafka, zooKeeper, adminUser, operatorUser, strangerUser} {
		keytab, err := kdc.AddPrincipal(ctx, name)
		if err != nil {
			return err
		}
		logins[name] = secure.Kerberos(name+"@"+secure.Realm, keytab)
	}
	s.protocol, s.jvmFlags = "SASL_PLAINTEXT", []string{kdc.JVMFlag()}
	if err := s.writeJAAS(env, logins[zooKeeper], map[string]string{"KafkaServer": logins[kafka], "Client": logins[kafka]}); err != nil {
		return err
	}
	s.zooKeeperClient["bridge.krb5.file"] = kdc.Config
	s.broker = testenv.Properties{"sasl.enabled.mechanisms": "GSSAPI", "sasl.kerberos.service.name": brokerUser}
	client := func(user string) testenv.Properties {
		return testenv.Properties{
			"security.protocol": s.protocol, "sasl.mechanism": "GSSAPI", "sasl.kerberos.service.name": brokerUser,
			"sasl.jaas.config": logins[user], "bridge.krb5.file": kdc.Config,
		}
	}
	s.admin, s.operator, s.stranger = client(adminUser), client(operatorUser), client(strangerUser)
	return nil
}

// writeJAAS gives ZooKeeper a JAAS file with its Server section, and Kafka's side another.
func (s *setUp) writeJAAS(env *testenv.Env, server string, kafka map[string]string) error {
	file := filepath.Join(env.Dir, "kafka.jaas")
	serverFlag, err1 := secure.WriteJAAS(filepath.Join(env.Dir, "zookeeper.jaas"), map[string]string{"Server": server})
	kafkaFlag, err2 := secure.WriteJAAS(file, kafka)
	s.zooKeeper.Settings, s.zooKeeper.JVMFlags = secure.ZooKeeperSASL(), append(slices.Clone(s.jvmFlags), serverFlag)
	s.jvmFlags, s.zooKeeperClient = append(s.jvmFlags, kafkaFlag), testenv.Properties{"bridge.jaas.file": file}
	return errors.Join(err1, err2)
}
