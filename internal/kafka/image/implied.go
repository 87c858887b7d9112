package image

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// SecretsDir is where Apache's and Confluent's images look for key stores and their passwords.
const SecretsDir = "/etc/kafka/secrets"

const (
	bitnamiData  = "/bitnami/kafka/data"
	bitnamiCerts = "/opt/bitnami/kafka/config/certs/"
	advertised   = "KAFKA_ADVERTISED_LISTENERS"
	plainModule  = "org.apache.kafka.common.security.plain.PlainLoginModule"
)

var host = regexp.MustCompile(`://[^:]*:`)

// Effective returns the settings that the image makes of env, as far as no file in the container decides them.
func (c Convention) Effective(env Env) map[string]string {
	settings := c.Implied(env)
	maps.Copy(settings, c.Settings(env))
	for key, variable := range c.storeVariables(env) {
		if delete(settings, key); strings.HasSuffix(key, ".location") {
			settings[key] = path.Join(SecretsDir, env[variable])
		}
	}
	return settings
}

// PasswordFiles maps each password that the image reads from [SecretsDir] to its file there.
func (c Convention) PasswordFiles(env Env) map[string]string {
	files := map[string]string{}
	for key, variable := range c.storeVariables(env) {
		if strings.HasSuffix(key, ".password") {
			files[key] = env[variable]
		}
	}
	return files
}

// storeVariables maps the keys that Apache's and Confluent's scripts overwrite to the variables that name their files.
func (c Convention) storeVariables(env Env) map[string]string {
	listeners, known := env[advertised] // a wrapper may export it
	if c == Bitnami || env["KAFKA_SSL_KEYSTORE_FILENAME"] == "" || known && !strings.Contains(listeners, "SSL://") {
		return nil
	}
	variables := map[string]string{
		"ssl.keystore.location": "KAFKA_SSL_KEYSTORE_FILENAME",
		"ssl.keystore.password": "KAFKA_SSL_KEYSTORE_CREDENTIALS",
		"ssl.key.password":      "KAFKA_SSL_KEY_CREDENTIALS",
	}
	if asksForCertificates(env) {
		variables["ssl.truststore.location"] = "KAFKA_SSL_TRUSTSTORE_FILENAME"
		variables["ssl.truststore.password"] = "KAFKA_SSL_TRUSTSTORE_CREDENTIALS"
	}
	return variables
}

func asksForCertificates(env Env) bool {
	auth := env["KAFKA_SSL_CLIENT_AUTH"]
	return strings.Contains(auth, "required") || strings.Contains(auth, "requested")
}

// Implied returns what the image's script sets where no variable does.
func (c Convention) Implied(env Env) map[string]string {
	if c == Bitnami {
		return bitnamiImplied(env)
	}
	implied := map[string]string{}
	if env[advertised] != "" {
		implied["listeners"] = host.ReplaceAllString(env[advertised], "://0.0.0.0:")
	}
	if c == Confluent {
		implied["log.dirs"] = "/var/lib/kafka/data"
	}
	return implied
}

func bitnamiImplied(env Env) map[string]string {
	implied := map[string]string{"log.dirs": bitnamiData, "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"}
	p := props.FromMap("", Bitnami.Settings(env))
	listeners, _ := config.Listeners(p) // the steps report a malformed list
	for _, l := range listeners {
		protocol, _ := config.Protocol(p, l.Name)
		if strings.HasSuffix(protocol, "SSL") {
			bitnamiTLS(implied, env)
		}
		if auth := env["KAFKA_TLS_"+l.Name+"_CLIENT_AUTH"]; auth != "" && strings.HasSuffix(protocol, "SSL") {
			implied[config.ListenerPrefix(l.Name)+"ssl.client.auth"] = auth
		}
		if strings.HasPrefix(protocol, "SASL") && l.Name == p.String("inter.broker.listener.name", "INTERNAL") {
			bitnamiLogin(implied, env, l.Name, p.String(config.InterBrokerMechanism, ""))
		}
	}
	if p.String("zookeeper.connect", "") != "" {
		bitnamiZooKeeper(implied, env)
	}
	maps.DeleteFunc(implied, func(_, value string) bool { return value == "" })
	return implied
}

// bitnamiTLS leaves out PEM stores, which the script pastes into the file.
func bitnamiTLS(implied map[string]string, env Env) {
	kind, password := cmp.Or(env["KAFKA_TLS_TYPE"], "JKS"), env["KAFKA_CERTIFICATE_PASSWORD"]
	implied["ssl.client.auth"] = cmp.Or(env["KAFKA_TLS_CLIENT_AUTH"], "required")
	implied["ssl.keystore.type"], implied["ssl.truststore.type"], implied["ssl.key.password"] = kind, kind, password
	if kind == "JKS" {
		implied["ssl.keystore.location"] = bitnamiCerts + "kafka.keystore.jks"
		implied["ssl.truststore.location"] = bitnamiCerts + path.Base(cmp.Or(env["KAFKA_TLS_TRUSTSTORE_FILE"], "kafka.truststore.jks"))
		implied["ssl.keystore.password"], implied["ssl.truststore.password"] = password, password
	}
}

// bitnamiLogin gives the brokers' own login, with the image's defaults, unless it lies in files.
func bitnamiLogin(implied map[string]string, env Env, listener, mechanism string) {
	if env["KAFKA_INTER_BROKER_USER_FILE"]+env["KAFKA_INTER_BROKER_PASSWORD_FILE"] != "" {
		return
	}
	user, password := cmp.Or(env["KAFKA_INTER_BROKER_USER"], "user"), cmp.Or(env["KAFKA_INTER_BROKER_PASSWORD"], "bitnami")
	key := config.ListenerPrefix(listener) + strings.ToLower(mechanism) + ".sasl.jaas.config"
	switch {
	case mechanism == "PLAIN":
		implied[key] = fmt.Sprintf(`%s user_%s="%s";`, login(plainModule, user, password), user, password)
	case strings.HasPrefix(mechanism, "SCRAM"):
		implied[key] = login("org.apache.kafka.common.security.scram.ScramLoginModule", user, password) + ";"
	}
}

// login escapes nothing, as the script does not.
func login(module, user, password string) string {
	return module + ` required username="` + user + `" password="` + password + `"`
}

func bitnamiZooKeeper(implied map[string]string, env Env) {
	protocol := env["KAFKA_ZOOKEEPER_PROTOCOL"]
	if password := env["KAFKA_ZOOKEEPER_PASSWORD"]; strings.Contains(protocol, "SASL") && password != "" {
		implied["sasl.jaas.config"] = login(plainModule, env["KAFKA_ZOOKEEPER_USER"], password) + ";"
	}
	if !strings.Contains(protocol, "SSL") {
		return
	}
	store := "zookeeper.truststore." + strings.ToLower(cmp.Or(env["KAFKA_ZOOKEEPER_TLS_TYPE"], "JKS"))
	implied[socketKey], implied["zookeeper.ssl.client.enable"] = "org.apache.zookeeper.ClientCnxnSocketNetty", "true"
	implied["zookeeper.ssl.truststore.location"] = bitnamiCerts + path.Base(cmp.Or(env["KAFKA_ZOOKEEPER_TLS_TRUSTSTORE_FILE"], store))
	implied["zookeeper.ssl.truststore.password"] = env["KAFKA_ZOOKEEPER_TLS_TRUSTSTORE_PASSWORD"]
	if password := env["KAFKA_ZOOKEEPER_TLS_KEYSTORE_PASSWORD"]; password != "" {
		implied["zookeeper.ssl.keystore.location"], implied["zookeeper.ssl.keystore.password"] = bitnamiCerts+"zookeeper.keystore.jks", password
	}
}
