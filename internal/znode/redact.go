package znode

import (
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

// secretKey also covers the keys of plugins, which Kafka stores in the clear.
func secretKey(key string) bool {
	lower := strings.ToLower(key)
	for _, word := range []string{"scram-sha", "password", "jaas"} {
		if strings.Contains(lower, word) {
			return true
		}
	}
	return IsPassword(key) || props.IsSecret(key) || strings.HasSuffix(lower, "token") || strings.HasSuffix(lower, "key")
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
