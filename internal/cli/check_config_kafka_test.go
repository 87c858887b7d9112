//go:build kafka

package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// nextFile is a KRaft-mode broker's file with TLS and SASL. Its ports are taken, as by the real broker and quorum.
type nextFile struct {
	env        *testenv.Env
	properties testenv.Properties
	secrets    []string
}

func newNextFile(t *testing.T) nextFile {
	env := realtest.Env(t)
	authority, err := secure.NewAuthority(env.Dir, "ca")
	require.NoError(t, err)
	stores, err := authority.Issue(secure.Request{Name: "broker"}, secure.JKS)
	require.NoError(t, err)
	const password = "login-secret"
	login := secure.Plain("broker", password, map[string]string{"broker": password})
	return nextFile{env, stores.Properties("ssl.").With(realtest.KRaftBroker(1, "3001@"+untouched(t)), testenv.Properties{
		"log.dirs":                             filepath.Join(env.Dir, "real"),
		"listeners":                            "IN://" + untouched(t) + ",OUT://" + untouched(t),
		"listener.security.protocol.map":       "IN:SASL_SSL,OUT:SASL_PLAINTEXT,CONTROLLER:SASL_SSL",
		"inter.broker.listener.name":           "IN",
		"sasl.enabled.mechanisms":              "PLAIN",
		"sasl.mechanism.inter.broker.protocol": "PLAIN",
		"sasl.mechanism.controller.protocol":   "PLAIN",
		"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"metric.reporters":                     "org.apache.kafka.common.metrics.JmxReporter",

		"listener.name.in.plain.sasl.jaas.config":         login,
		"listener.name.out.plain.sasl.jaas.config":        login,
		"listener.name.controller.plain.sasl.jaas.config": login,
	}), []string{password, stores.Password, "wrong-secret"}}
}

// check runs check-config on the file with changes, of which an empty one removes its key.
func (f nextFile) check(t *testing.T, version string, changes testenv.Properties, javaOptions ...string) outcome {
	properties, path := f.properties.With(changes), filepath.Join(t.TempDir(), "next.properties")
	for key, value := range changes {
		if value == "" {
			delete(properties, key)
		}
	}
	require.NoError(t, properties.Write(path))
	command := f.env.KafkaCommand(realtest.Release(t, version), javaOptions...)
	// Only for this call: Maven, which may fetch the next release, would fail on it too.
	t.Setenv("JAVA_TOOL_OPTIONS", "-Dcom.sun.management.jmxremote.port="+strings.Split(untouched(t), ":")[1])
	defer t.Setenv("JAVA_TOOL_OPTIONS", "")
	to := max(version[:3], "3.9")
	result := invoke(t, "check-config --to "+to+" --file "+path+" -- "+strings.Join(command, " "))
	t.Log(result.stdout, result.stderr)
	for _, secret := range f.secrets {
		assert.NotContains(t, result.stdout+result.stderr, secret)
	}
	assert.NoDirExists(t, f.properties["log.dirs"])
	return result
}

func (o outcome) refuses(t *testing.T, reason string) {
	t.Helper()
	require.Equal(t, exitFound, o.code)
	require.Contains(t, o.stdout, reason)
}

func TestCheckConfigHasTheTargetLoadTheFile(t *testing.T) {
	file := newNextFile(t)
	require.Contains(t, file.check(t, "4.2.2", nil).ok(t), "Kafka 4.2.2 accepts")
	file.check(t, "4.2.2", testenv.Properties{"metric.reporters": "x.Reporter"}).refuses(t, "for a plugin: Class x.Reporter could not be found")
}
