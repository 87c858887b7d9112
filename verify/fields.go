package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

// masked stands in for a secret.
const masked = "[hidden]"

// fields describes a resource as named values. A value with parts is one
// difference if a side lacks it, and otherwise one for each part that differs.
// The empty name stands for the resource itself.
type fields map[string]value

type value struct {
	text   string
	secret bool
	parts  fields
}

func plain(v any) value { return value{text: fmt.Sprint(v)} }

func compound(parts fields) value { return value{text: "present", parts: parts} }

func (v value) String() string {
	if v.secret {
		return masked
	}
	return v.text
}

func (c *comparison) fields(key metadata.Key, left, right fields) { c.parts(key, "", left, right) }

func (c *comparison) parts(key metadata.Key, owner string, left, right fields) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(left)), maps.Keys(right))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		l, inLeft := left[name]
		r, inRight := right[name]
		if owner != "" {
			name = owner + " " + name
		}
		switch {
		case !inRight:
			c.add(key, Missing, name, l.String(), "")
		case !inLeft:
			c.add(key, Extra, name, "", r.String())
		case l.text != r.text:
			c.add(key, Different, name, l.String(), r.String())
		case l.parts != nil:
			c.parts(key, name, l.parts, r.parts)
		}
	}
}

// describe gives the fields of a resource that both sides can hold.
func (c *comparison) describe(image *metadata.Image, key metadata.Key) fields {
	described := fields{}
	switch key := key.(type) {
	case metadata.FeaturesKey:
		c.describeCluster(image, described)
	case metadata.BrokerKey:
		if broker := image.Broker(int32(key)); broker != nil && c.shared.has(Registrations) {
			described[""] = describeBroker(broker)
		}
	case metadata.QuotaEntity:
		for name, quota := range image.Quotas(key) {
			if c.shared.has(Quotas) {
				described[name] = value{text: formatFloat(quota)}
			}
		}
	case metadata.UserKey:
		for _, mechanism := range znode.Mechanisms {
			if credential := image.Credential(string(key), mechanism); credential != nil && c.shared.has(Credentials) {
				described[mechanism.String()] = c.describeCredential(credential)
			}
		}
	case metadata.ResourcePattern:
		for acl := range image.ACLsOf(key) {
			if c.shared.has(ACLs) {
				described[fmt.Sprintf("%s %s to %q from %q", acl.Permission, acl.Operation, acl.Principal, acl.Host)] = compound(nil)
			}
		}
	case metadata.TokenKey:
		if token := image.Token(string(key)); token != nil && c.shared.has(Tokens) {
			described[""] = describeToken(token)
		}
	}
	return described
}

func (c *comparison) describeCluster(image *metadata.Image, described fields) {
	if c.shared.has(Features) {
		for name, level := range image.Features() {
			described[name] = plain(level)
		}
		// Kafka 4 drops the state from its snapshots, so done and none are alike.
		state := image.MigrationState()
		described["migrating"] = plain(state == metadata.MigrationPre || state == metadata.MigrationDualWrite)
	}
	if c.shared.has(Registrations) {
		for controller := range image.Controllers() {
			described[fmt.Sprint("controller ", controller.ControllerID)] = compound(fields{
				"incarnation_id": plain(controller.IncarnationID),
				"endpoints":      unordered(controller.Endpoints),
				"features":       unordered(controller.Features),
			})
		}
	}
}

func describeBroker(broker *metadata.RegisterBrokerRecord) value {
	parts := fields{
		"broker_epoch":           plain(broker.BrokerEpoch),
		"incarnation_id":         plain(broker.IncarnationID),
		"zookeeper_mode":         plain(broker.IsMigratingZkBroker),
		"fenced":                 plain(broker.Fenced),
		"in_controlled_shutdown": plain(broker.InControlledShutdown),
		"endpoints":              unordered(broker.Endpoints),
		"features":               unordered(broker.Features),
		"log_dirs":               unordered(broker.LogDirs),
		"cordoned_log_dirs":      unordered(broker.CordonedLogDirs),
	}
	if broker.Rack != nil {
		parts["rack"] = plain(*broker.Rack)
	}
	return compound(parts)
}

func (c *comparison) describeCredential(credential *metadata.UserScramCredentialRecord) value {
	parts := fields{"iterations": plain(credential.Iterations)}
	if c.shared.has(CredentialKeys) {
		// One field, since a new password changes all three.
		parts["salt and keys"] = value{text: fmt.Sprintf("%x %x %x", credential.Salt, credential.StoredKey, credential.ServerKey), secret: true}
	}
	return compound(parts)
}

func describeToken(token *metadata.DelegationTokenRecord) value {
	return compound(fields{
		"owner":            plain(token.Owner),
		"requester":        plain(token.Requester),
		"renewers":         unordered(token.Renewers),
		"issue_timestamp":  plain(token.IssueTimestamp),
		"expiry_timestamp": plain(token.ExpirationTimestamp),
		"max_timestamp":    plain(token.MaxTimestamp),
	})
}

// unordered describes a list that Kafka keeps in no particular order.
func unordered[T any](items []T) value {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	slices.Sort(texts)
	return value{text: "[" + strings.Join(texts, ", ") + "]"}
}
