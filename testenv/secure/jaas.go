package secure

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Plain is a value of sasl.jaas.config that logs in as name and, on a listener, admits users with their passwords.
func Plain(name, password string, users map[string]string) string {
	return module("org.apache.kafka.common.security.plain.PlainLoginModule", passwordOptions(name, password, users))
}

// Scram is a value of sasl.jaas.config that logs in as name.
func Scram(name, password string) string {
	return module("org.apache.kafka.common.security.scram.ScramLoginModule", passwordOptions(name, password, nil))
}

// Digest is the Client section for ZooKeeper's DIGEST-MD5 or, with users, the Server section.
func Digest(name, password string, users map[string]string) string {
	return module("org.apache.zookeeper.server.auth.DigestLoginModule", passwordOptions(name, password, users))
}

// Kerberos is a value of sasl.jaas.config, or a section, for a client or a server.
func Kerberos(principal, keytab string) string {
	return module("com.sun.security.auth.module.Krb5LoginModule",
		map[string]string{"useKeyTab": "true", "storeKey": "true", "principal": principal, "keyTab": keytab})
}

// WriteJAAS writes a JAAS file, and returns the JVM flag that names it.
func WriteJAAS(path string, sections map[string]string) (string, error) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		fmt.Fprintf(&text, "%s {\n  %s\n};\n", name, sections[name])
	}
	return "-Djava.security.auth.login.config=" + path, replaceFile(path, []byte(text.String()))
}

func passwordOptions(name, password string, users map[string]string) map[string]string {
	options := map[string]string{"username": name, "password": password}
	for user, password := range users {
		options["user_"+user] = password
	}
	return options
}

var quote = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func module(class string, options map[string]string) string {
	text := class + " required"
	for _, name := range slices.Sorted(maps.Keys(options)) {
		text += fmt.Sprintf(` %s="%s"`, name, quote.Replace(options[name]))
	}
	return text + ";"
}
