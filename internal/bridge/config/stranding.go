package config

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
)

// MechanismKey chooses how brokers and nodes log in to the controller listener.
const MechanismKey = "sasl.mechanism.controller.protocol"

// Strand is a setting that the bridge works with, and under which stock controllers could not start or elect a leader.
type Strand struct{ Key, Message, Remedy string }

// Strands looks ahead to the stock controller, which inherits the node's environment and is started by StockCommand.
func (c *Config) Strands(getenv func(string) string) []Strand {
	if protocol, _ := config.Protocol(c.Props, c.ListenerName); !strings.HasPrefix(protocol, "SASL") {
		return nil
	}
	p, prefix := c.Props, config.ListenerPrefix(c.ListenerName)
	between := strings.ToUpper(p.String(MechanismKey, "GSSAPI"))
	enabled := p.String(prefix+"sasl.enabled.mechanisms", p.String("sasl.enabled.mechanisms", "GSSAPI"))
	mechanisms := strings.Fields(strings.ToLower(strings.ReplaceAll(between+","+enabled, ",", " ")))
	options := strings.Join(append([]string{getenv("KAFKA_OPTS"), getenv("JAVA_TOOL_OPTIONS")}, c.StockCommand...), " ")

	var strands []Strand
	if strings.HasPrefix(between, "SCRAM-") && len(c.Voters) > 1 {
		strands = append(strands, Strand{
			MechanismKey, "stock controllers cannot elect a leader over SCRAM, since they load its credentials only once they have one",
			"enable PLAIN or GSSAPI on the controller listener, then choose it in this key, restarting one node at a time",
		})
	}
	onlyOurs := func(key, file, option string) {
		if option = "-D" + option + "="; file != "" && !strings.Contains(options, option) {
			strands = append(strands, Strand{
				key, "stock controllers do not read it, and need " + file,
				"start every node, and its stock controller, with " + option + file + " in KAFKA_OPTS",
			})
		}
	}
	if slices.ContainsFunc(mechanisms, func(m string) bool { return !p.Has(prefix + m + ".sasl.jaas.config") }) {
		onlyOurs("bridge.jaas.file", p.String("bridge.jaas.file", ""), "java.security.auth.login.config")
	}
	key, file := "bridge.krb5.file", p.String("bridge.krb5.file", "")
	if file == "" {
		key, file = "KRB5_CONFIG", getenv("KRB5_CONFIG")
	}
	if slices.Contains(mechanisms, "gssapi") && file != "/etc/krb5.conf" {
		onlyOurs(key, file, "java.security.krb5.conf")
	}
	return strands
}
