package znode

import (
	"regexp"
	"strings"

	"kraftbridge/internal/props"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// Redacted replaces a secret in a redacted dump.
const Redacted = "<redacted>"

// Redact returns node without its secrets. A SCRAM credential keeps its shape,
// so that it is still counted, but no password matches it.
func Redact(node zktree.Node) zktree.Node {
	if len(node.Data) == 0 || !within(node.Path, configsPath) || within(node.Path, ConfigChangesPath) {
		return node
	}
	config, err := DecodeConfig(node.Data)
	if err != nil {
		node.Data = []byte(Redacted) // there is no telling what it holds
		return node
	}
	changed := len(config.Extra) > 0
	for name := range config.Extra {
		config.Extra[name] = marshal(Redacted)
	}
	for key, text := range config.Values {
		if secretKey(key) {
			config.Values[key], changed = redactValue(text), true
		}
	}
	if changed {
		node.Data = config.Encode()
	}
	return node
}

// suspectWords widen [props.IsSecret]: dumps and reports are passed on, so they hide more than an operator's own files.
var suspectWords = regexp.MustCompile(`(?i)scram-sha|passw|jaas|token|auth|(access|api)key|key$`)

// MaybeSecret errs on the side of hiding a config, for those of plugins, which Kafka stores in the clear.
func MaybeSecret(key string) bool {
	return IsPassword(key) || props.IsSecret(key) || suspectWords.MatchString(key)
}

// secretKey spares two of Kafka's own keys, whose values a broker must be able to parse.
func secretKey(key string) bool {
	return MaybeSecret(key) && !strings.HasSuffix(key, "ssl.client.auth") && !strings.HasSuffix(key, "connections.max.reauth.ms")
}

func redactValue(text string) string {
	credential, err := DecodeCredential("", metadata.ScramSHA256, text)
	if err != nil {
		return Redacted
	}
	clear(credential.Salt)
	clear(credential.StoredKey)
	clear(credential.ServerKey)
	return EncodeCredential(credential)
}
