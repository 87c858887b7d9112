package transport_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/transport"
)

// javaCase is a client's settings, with Java's options among them, and what Java makes of them.
type javaCase struct {
	server string // its key store
	client settings
	is     string // who the server takes the client for
	says   string // or else, a part of our refusal
}

const (
	anonymous    = "ANONYMOUS"
	widePassword = "störe-пароль-🔑"
)

func stored(name string) string {
	path, _ := filepath.Abs(filepath.Join("testdata", "stores", name))
	return path
}

func storeOf(kind, name, password string) settings {
	s := settings{"ssl." + kind + ".location": stored(name)}
	if password != "" {
		s["ssl."+kind+".password"] = password
	}
	if strings.HasSuffix(name, ".pem") || strings.HasSuffix(name, ".crt") {
		s["ssl."+kind+".type"] = "PEM"
	}
	return s
}

// javaCases are put to Java itself by TestJavaGivesTheseVerdicts.
func javaCases() map[string]javaCase {
	trust := func(name, password string) settings { return storeOf("truststore", name, password) }
	ca := trust("ca.crt", "")
	keys := func(name, password string) settings { return ca.With(storeOf("keystore", name, password)) }
	jvm := func(name, password string) settings {
		return settings{"javax.net.ssl.trustStore": stored(name), "javax.net.ssl.trustStorePassword": password}
	}
	const node, pass = "node.pem", "store-pass"
	return map[string]javaCase{
		"an expired root":                       {"of-old.pem", trust("old-root.crt", ""), anonymous, ""},
		"a client of an expired root":           {node, keys("of-old.pem", ""), "CN=of-old", ""},
		"an expired issuer in the trust store":  {"of-expired.pem", trust("expired-ca.crt", ""), anonymous, ""},
		"an expired issuer in the chain":        {"of-expired.pem", ca, "", `"CN=expired-ca" expired`},
		"an expired certificate":                {"late.pem", ca, "", `"CN=late" expired`},
		"an expired certificate that is pinned": {"late.pem", trust("late.crt", ""), anonymous, ""},
		"another expired root":                  {node, trust("old-root.crt", ""), "", "not trusted"},
		"a root with every oddity":              {"of-odd.pem", trust("odd-root.crt", ""), anonymous, ""},
		"an issuer that is no authority":        {"of-leaf.pem", trust("node.crt", ""), "", "not trusted"},
		"an issuer's usage":                     {"of-narrow.pem", ca, anonymous, ""},
		"the certificate's own usage":           {"client-only.pem", ca, "", "serverAuth"},
		"negative serial numbers":               {"negative.pem", keys("negative.pem", ""), "CN=negative", ""},

		"keys without a MAC":                    {node, keys("no-mac.p12", pass), "CN=node", ""},
		"keys without a MAC, a wrong password":  {node, keys("no-mac.p12", "guess"), "", "ssl.keystore.password"},
		"trust without a MAC":                   {node, trust("no-mac-trust.p12", pass), anonymous, ""},
		"trust without a MAC, a wrong password": {node, trust("no-mac-trust.p12", "guess"), "", "ssl.truststore.password"},
		"open trust, any password":              {node, trust("open-trust.p12", "guess"), anonymous, ""},
		"clear trust, no password":              {node, trust("clear-trust.p12", ""), anonymous, ""},
		"clear trust, a wrong password":         {node, trust("clear-trust.p12", "guess"), "", "ssl.truststore.password"},
		"encrypted trust, no password":          {node, trust("trust.p12", ""), "", "ssl.truststore.password"},
		"certificates that are not marked":      {node, trust("unmarked.p12", pass), "", "keytool -importcert"},
		"a key's own certificate is trusted":    {node, trust("chain.p12", pass), anonymous, ""},
		"a key's issuer is not":                 {"of-narrow.pem", trust("chain.p12", pass), "", "not trusted"},
		"several keys, a secret and trust":      {"of-narrow.pem", keys("mixed.p12", pass).With(trust("mixed.p12", pass), settings{"ssl.truststore.type": "PKCS12"}), "CN=node", ""},
		"RC2 of 40 bits":                        {node, keys("rc2.p12", pass), "CN=node", ""},
		"RC2 of 128 bits":                       {node, keys("rc2-128.p12", pass), "CN=node", ""},
		"a key derived with SHA-512":            {node, keys("sha512.p12", pass), "CN=node", ""},
		"a PKCS12 key with its own password":    {node, keys("own-password.p12", pass).With(settings{"ssl.key.password": "key-pass"}), "CN=node", ""},
		"the same, without it":                  {node, keys("own-password.p12", pass), "", "ssl.key.password"},

		"JKS keys, passwords beyond ASCII":   {node, keys("wide.jks", widePassword).With(settings{"ssl.key.password": "kéy-密码-pass"}), "CN=node", ""},
		"JKS keys, a near miss":              {node, keys("wide.jks", widePassword).With(settings{"ssl.key.password": "key-密码-pass"}), "", "ssl.key.password"},
		"JKS trust, a password beyond ASCII": {"of-narrow.pem", trust("wide.jks", widePassword), anonymous, ""},
		"JKS trust, a near miss":             {node, trust("wide.jks", "störe-пароль-🔒"), "", "ssl.truststore.password"},

		"the JVM's trust store":              {node, jvm("trust.p12", pass), anonymous, ""},
		"the JVM's, with a wrong password":   {node, jvm("no-mac-trust.p12", "guess"), "", "javax.net.ssl.trustStorePassword"},
		"the JVM's is missing":               {node, jvm("absent.p12", pass), "", "absent.p12"},
		"the JVM's default roots":            {node, jvm("absent.p12", ""), "", "not trusted"},
		"the JVM's is missing and unneeded":  {node, jvm("absent.p12", pass).With(ca), anonymous, ""},
		"the JVM's is none":                  {node, settings{"javax.net.ssl.trustStore": "NONE"}, "", "not trusted"},
		"Kafka's own replaces the JVM's":     {node, jvm("trust.p12", pass).With(trust("old-root.crt", "")), "", "not trusted"},
		"the JVM's key store has no bearing": {node, ca.With(settings{"javax.net.ssl.keyStore": stored("chain.p12"), "javax.net.ssl.keyStorePassword": pass}), anonymous, ""},
	}
}

func (c javaCase) serve(t *testing.T) *server {
	var roots []byte
	for _, name := range []string{"ca.crt", "old-root.crt"} {
		root, err := os.ReadFile(stored(name))
		require.NoError(t, err)
		roots = append(roots, root...)
	}
	return serve(t, nil, listening("SSL"), storeOf("keystore", c.server, ""),
		settings{"ssl.client.auth": "requested", "ssl.truststore.certificates": string(roots)})
}

func TestStoresAndCertificatesAreJudgedAsInJava(t *testing.T) {
	for name, c := range javaCases() {
		t.Run(name, func(t *testing.T) {
			srv, options := c.serve(t), ""
			for key, value := range c.client {
				if strings.HasPrefix(key, "javax.") {
					options += ` "-D` + key + "=" + value + `"`
				}
			}
			t.Setenv("KAFKA_OPTS", options)
			var who transport.Principal
			d, err := transport.CommandDialer(load(tlsClient, c.client))
			if err == nil {
				who, err = whoAmI(t, d, srv.addr)
			}
			if c.is == "" {
				requireSays(t, err, c.says)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.is, who.Name)
		})
	}
}
