package transport_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/testenv/secure"
)

func TestWhatCannotBeHonouredIsRefusedAtStartByName(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	stores := issue(t, authority(t, "ca"), secure.Request{Name: "node"}, secure.JKS)
	good := passwordListener.With(listening("SASL_SSL"), stores.Properties("ssl."))
	serve(t, nil, good)
	const login = own + "plain.sasl.jaas.config"
	for _, c := range []struct{ key, value, says string }{
		{"listener.security.protocol.map", "CONTROLLER:TLS", `"TLS"`},
		{"listener.security.protocol.map", "INTERNAL:SSL", "CONTROLLER is missing"},
		{"sasl.enabled.mechanisms", "PLAIN,OAUTHBEARER", "OAUTHBEARER"},
		{"principal.builder.class", "com.example.Builder", "com.example.Builder"},
		{own + "ssl.engine.factory.class", "com.example.Engine", "com.example.Engine"},
		{"ssl.trustmanager.algorithm", "SPIFFE", "SPIFFE"},
		{own + "plain.sasl.server.callback.handler.class", "com.example.Ldap", "com.example.Ldap"},
		{own + "plain.sasl.login.callback.handler.class", "com.example.Vault", "com.example.Vault"},
		{own + "plain.sasl.login.class", "com.example.Login", "com.example.Login"},
		{login, `com.example.Module required password="s3cret";`, "com.example.Module"},
		{login, `org.apache.kafka.common.security.plain.PlainLoginModule required password="s3cret;`, "line 1"},
		{login, secure.Plain("node", password, nil), "user_NAME"},
		{login, "", "KAFKA_OPTS"},
		{"ssl.keystore.type", "PKCS11", "PKCS11"},
		{"ssl.keystore.location", "", "needs a certificate"},
		{"ssl.keystore.location", stores.TrustStore, "no private key"},
		{"ssl.truststore.location", filepath.Join(t.TempDir(), "absent"), "no such file"},
		{"ssl.keystore.password", "s3cret guess", "password is wrong"},
		{"ssl.truststore.password", "s3cret guess", "password is wrong"},
		{"ssl.key.password", "s3cret guess", "password is wrong"},
		{"ssl.keystore.key", "s3cret", "ssl.keystore.certificate.chain"},
		{"ssl.client.auth", "yes", "required"},
		{"ssl.enabled.protocols", "TLSv1.1", "TLSv1.2"},
		{"ssl.cipher.suites", "TLS_NULL_WITH_NULL_NULL", "none is supported"},
		{"ssl.principal.mapping.rules", "RULE:^(?!a).*/b/", "lookaround"},
		{"max.connections", "0", "whole number"},
	} {
		t.Run(c.key, func(t *testing.T) {
			_, err := transport.Listen(load(good, settings{c.key: c.value}), "CONTROLLER", "127.0.0.1:0", nil)
			requireSays(t, err, "test.properties: "+c.key+": ", c.says)
		})
	}
}

func TestClientsRefuseAtStartByName(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	_, err := transport.CommandDialer(load(saslClient("SASL_SSL", "AWS_MSK_IAM", "")))
	requireSays(t, err, "sasl.mechanism", "AWS_MSK_IAM")
	_, err = transport.CommandDialer(load(saslClient("SASL_SSL", "GSSAPI", secure.Scram("alice", password))))
	requireSays(t, err, "sasl.jaas.config", "Krb5LoginModule")
	_, err = transport.BrokerDialer(load(settings{"sasl.mechanism.inter.broker.protocol": "PLAIN"}), "SASL_PLAINTEXT")
	requireSays(t, err, "listener.name.sasl_plaintext.plain.sasl.jaas.config", "KafkaServer")
	_, err = transport.ZooKeeperDialer(load(settings{"zookeeper.ssl.client.enable": "true", "zookeeper.ssl.ocsp.enable": "true"}))
	requireSays(t, err, "zookeeper.ssl.ocsp.enable")

	t.Setenv("KAFKA_OPTS", "-Dzookeeper.client.secure=true -Dzookeeper.ssl.trustStore.location="+filepath.Join(t.TempDir(), "absent"))
	_, err = transport.ZooKeeperDialer(nil)
	requireSays(t, err, "KAFKA_OPTS: zookeeper.ssl.trustStore.location")
}

func TestAListenersLastProtocolCounts(t *testing.T) {
	listener, err := transport.Listen(load(listening("PLAINTEXT,CONTROLLER:SSL")), "CONTROLLER", "127.0.0.1:0", nil)
	if err == nil {
		listener.Close()
	}
	require.ErrorContains(t, err, "SSL listener needs a certificate")
}
