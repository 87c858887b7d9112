package znode

import (
	"kraftbridge/internal/kafka/config"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// Redacted replaces a secret in a redacted dump.
const Redacted = "<redacted>"

// Redact returns node with only the settings that are known not to be secret. A SCRAM
// credential keeps its shape, so that it is still counted, but no password matches it.
func Redact(node zktree.Node) zktree.Node {
	if len(node.Data) == 0 || !within(node.Path, configsPath) || within(node.Path, ConfigChangesPath) {
		return node
	}
	decoded, err := DecodeConfig(node.Data)
	if err != nil {
		node.Data = []byte(Redacted) // there is no telling what it holds
		return node
	}
	changed := len(decoded.Extra) > 0
	for name := range decoded.Extra {
		decoded.Extra[name] = marshal(Redacted)
	}
	for key, text := range decoded.Values {
		if _, quota := quotaBits[key]; !quota && !config.Public(key, text) {
			decoded.Values[key], changed = redactValue(text), true
		}
	}
	if changed {
		node.Data = decoded.Encode()
	}
	return node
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
