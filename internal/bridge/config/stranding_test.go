package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

func TestStrands(t *testing.T) {
	const jaas, krb5, inline = "bridge.jaas.file", "bridge.krb5.file", "listener.name.controller.gssapi.sasl.jaas.config"
	type keys = map[string]string
	for name, c := range map[string]struct {
		file, env keys
		command   []string
		single    bool
		want      []string
	}{
		"SCRAM":             {file: keys{MechanismKey: "SCRAM-SHA-512"}, want: []string{MechanismKey}},
		"SCRAM, one voter":  {file: keys{MechanismKey: "SCRAM-SHA-512"}, single: true},
		"SCRAM for clients": {file: keys{MechanismKey: "PLAIN", "sasl.enabled.mechanisms": "PLAIN, SCRAM-SHA-512"}},
		"no SASL":           {file: keys{MechanismKey: "SCRAM-SHA-512", jaas: "j", "listener.security.protocol.map": "CONTROLLER:SSL"}},
		"both files":        {file: keys{jaas: "j", krb5: "k"}, want: []string{jaas, krb5}},
		"in KAFKA_OPTS":     {file: keys{jaas: "j", krb5: "k"}, env: keys{"KAFKA_OPTS": "-Djava.security.auth.login.config=j"}, want: []string{krb5}},
		"in the command":    {file: keys{krb5: "k"}, command: []string{"java", "-Djava.security.krb5.conf=k"}},
		"JAAS inline":       {file: keys{jaas: "only for ZooKeeper", inline: "x"}},
		"Java's default":    {file: keys{krb5: "/etc/krb5.conf"}},
		"MIT's variable":    {file: keys{}, env: keys{"KRB5_CONFIG": "k"}, want: []string{"KRB5_CONFIG"}},
		"no Kerberos":       {file: keys{krb5: "k", MechanismKey: "PLAIN", "listener.name.controller.sasl.enabled.mechanisms": "PLAIN"}},
	} {
		if c.file["listener.security.protocol.map"] == "" {
			c.file["listener.security.protocol.map"] = "CONTROLLER:SASL_SSL"
		}
		config := &Config{Props: props.FromMap("f", c.file), ListenerName: "CONTROLLER", Voters: make([]config.Voter, 3), StockCommand: c.command}
		if c.single {
			config.Voters = config.Voters[:1]
		}
		var got []string
		for _, strand := range config.Strands(func(key string) string { return c.env[key] }) {
			got = append(got, strand.Key)
		}
		assert.Equal(t, c.want, got, name)
	}
}
