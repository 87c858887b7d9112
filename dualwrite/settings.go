package dualwrite

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// values writes the znode of a config or a quota entity. An empty one is left
// in place, and created only if required.
func (p *plan) values(delta *metadata.Delta, key metadata.Key, options Options, required bool) {
	own, escaped := znode.PathOf(key), ""
	if entity, is := key.(metadata.QuotaEntity); is {
		escaped = znode.EscapedIPPath(entity)
	}
	if !p.load(own, path.Dir(own), znode.ConfigChangesPath) || escaped != "" && !p.load(escaped) {
		return
	}
	node, twin := p.nodes[own], p.nodes[escaped]
	held, err := znode.DecodeConfig(node.Data)
	other, twinErr := znode.DecodeConfig(twin.Data)
	hasTwin, valid := len(other.Values) > 0 || twinErr != nil, err == nil && twinErr == nil
	maps.Copy(other.Values, held.Values)
	held.Values = other.Values

	want, err := render(delta.After, key, held.Values, options)
	if err != nil {
		p.fail(own, err)
		return
	}
	changed := !valid || !maps.Equal(want, held.Values)
	if !changed && (!required || !absent(node)) {
		return
	}
	ops := []zktree.Op{p.put(node, znode.Config{Values: want, Extra: held.Extra}.Encode())}
	if hasTwin {
		ops = append(ops, put(twin, znode.Config{Extra: other.Extra}.Encode()))
	}
	if changed {
		ops = append(ops, p.notify(znode.ConfigChanged(own)))
	}
	old, err := render(delta.Before, key, held.Values, options)
	p.replace(own, !changed || valid && err == nil && maps.Equal(old, held.Values), ops...)
}

// render gives the values that a znode must hold for a resource of image.
// Wherever held already means the same, its text is kept.
func render(image *metadata.Image, key metadata.Key, held map[string]string, options Options) (map[string]string, error) {
	if entity, is := key.(metadata.QuotaEntity); is {
		return renderEntity(image, entity, held)
	}
	resource := key.(metadata.ConfigResource)
	if resource.Type == metadata.ConfigBroker {
		return renderBroker(image.Config(resource), held, options)
	}
	return image.Config(resource), nil
}

func renderBroker(config, held map[string]string, options Options) (map[string]string, error) {
	var encoder *znode.Encoder
	if len(options.Secrets) > 0 {
		encoder = new(znode.NewEncoder(options.Secrets[0], options.Cipher))
	}
	passwords := map[string]string{}
	for _, key := range sortedKeys(held) {
		if !znode.IsPassword(key) {
			continue
		}
		if password, used, err := znode.Decrypt(held[key], options.Secrets); err == nil {
			passwords[key], encoder = password, &used
		}
	}
	values := maps.Clone(config)
	for _, key := range sortedKeys(config) {
		var err error
		switch password, had := passwords[key]; {
		case !znode.IsPassword(key):
		case had && password == config[key]:
			values[key] = held[key]
		case encoder == nil:
			err = errors.New("the controller has no password.encoder.secret; give it the one that the brokers have")
		default:
			values[key], err = encoder.Encrypt(config[key], options.Random)
		}
		if err != nil {
			return nil, fmt.Errorf("encrypt %s: %w", key, err)
		}
	}
	return values, nil
}

// renderEntity keeps the keys that the log cannot hold, which a plugin may rely on.
func renderEntity(image *metadata.Image, entity metadata.QuotaEntity, held map[string]string) (map[string]string, error) {
	values, quotas := map[string]string{}, image.Quotas(entity)
	for key, text := range held {
		if !znode.IsQuota(entity, key) {
			values[key] = text
		}
	}
	for _, key := range sortedKeys(quotas) {
		if !znode.IsQuota(entity, key) {
			return nil, fmt.Errorf("ZooKeeper-mode brokers have no quota %.60q for such an entity", key)
		}
		if quota, err := znode.DecodeQuota(held[key]); err == nil && quota == quotas[key] {
			values[key] = held[key]
		} else if values[key], err = znode.EncodeQuota(key, quotas[key]); err != nil {
			return nil, err
		}
	}
	if !znode.HoldsCredentials(entity) {
		return values, nil
	}
	for _, mechanism := range znode.Mechanisms {
		key, want := mechanism.String(), image.Credential(entity.User.Name, mechanism)
		if want == nil {
			delete(values, key)
		} else if have, err := znode.DecodeCredential(want.Name, mechanism, held[key]); err != nil || znode.EncodeCredential(have) != znode.EncodeCredential(want) {
			values[key] = znode.EncodeCredential(want)
		}
	}
	return values, nil
}

func (p *plan) acls(delta *metadata.Delta, resource metadata.ResourcePattern) {
	own, changed := znode.ACLPath(resource), znode.ACLsChanged(resource)
	if !p.load(own, path.Dir(own), path.Dir(changed.Prefix)) {
		return
	}
	node, want := p.nodes[own], znode.ACLsOf(delta.After, resource)
	held, extra, err := znode.DecodeACLs(node.Data)
	if err == nil && slices.Equal(held, want) {
		return
	}
	op := remove(node)
	if len(want) > 0 || node.Children > 0 {
		op = p.put(node, znode.EncodeACLs(want, extra))
	}
	p.replace(own, err == nil && slices.Equal(held, znode.ACLsOf(delta.Before, resource)), op, p.notify(changed))
}

func (p *plan) token(delta *metadata.Delta, id string) {
	own := znode.TokenPath(id)
	if !p.load(own, znode.TokensPath, znode.TokenChangesPath) {
		return
	}
	node, want := p.nodes[own], delta.After.Token(id)
	held, extra, err := znode.DecodeToken(id, node.Data)
	if absent(node) {
		held, err = nil, nil
	}
	if err == nil && znode.SameToken(held, want) {
		return
	}
	var ops []zktree.Op
	if want == nil {
		ops = p.remove(node)
	} else {
		ops = append(ops, p.put(node, znode.EncodeToken(want, extra)))
	}
	p.replace(own, err == nil && znode.SameToken(held, delta.Before.Token(id)), append(ops, p.notify(znode.TokenChanged(id)))...)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
