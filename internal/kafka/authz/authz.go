// Package authz decides who may do what, as Kafka's StandardAuthorizer does.
// A decision is a few look-ups in an Image, so its cost does not grow with the
// ACLs of other resources or other principals.
package authz

import (
	"fmt"
	"net/netip"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

// ClusterName is the name of the one resource of type Cluster.
const ClusterName = "kafka-cluster"

const (
	wildcard     = "*"
	anyPrincipal = "User:*"
)

// Caller is whoever sent a request.
type Caller struct {
	Principal string // such as "User:alice"
	Host      string // an IP address, without a port
	Token     bool   // whether it logged in with a delegation token
}

// Policy holds the authorizer's settings. A nil or zero Policy stands for no
// authorizer, and allows everything.
type Policy struct {
	enabled    bool
	superUsers map[string]bool
	// openByDefault allows what no ACL of any principal covers.
	openByDefault bool
}

// FromProps reads authorizer.class.name, super.users and allow.everyone.if.no.acl.found.
func FromProps(p *props.Props) (*Policy, error) {
	switch class := strings.TrimSpace(p.String(config.Authorizer, "")); class {
	case "":
		return &Policy{}, nil
	case config.StandardAuthorizer:
	default:
		return nil, p.Errorf(config.Authorizer, "the bridge cannot run %.100q; it decides as %s does, so name that class", class, config.StandardAuthorizer)
	}
	policy := &Policy{enabled: true, superUsers: map[string]bool{}}
	for _, user := range SuperUsers(p) {
		if !strings.Contains(user, ":") {
			return nil, p.Errorf(config.SuperUsers, "%.100q is not a principal; write a list such as User:alice;User:bob", user)
		}
		policy.superUsers[user] = true
	}
	var err error
	if policy.openByDefault, err = p.Bool(config.AllowEveryone, false); err != nil {
		return nil, err
	}
	return policy, nil
}

// SuperUsers reads super.users.
func SuperUsers(p *props.Props) (users []string) {
	for user := range strings.SplitSeq(p.String(config.SuperUsers, ""), ";") {
		if user = strings.TrimSpace(user); user != "" {
			users = append(users, user)
		}
	}
	return users
}

// Enabled reports whether an authorizer is configured.
func (p *Policy) Enabled() bool { return p != nil && p.enabled }

// Allowed reports whether caller may do op on the named resource.
func (p *Policy) Allowed(image *metadata.Image, caller Caller, op metadata.Operation, resource metadata.ResourceType, name string) bool {
	if p.SuperUser(caller) {
		return true
	}
	patterns := guardingPatterns(image, resource, name)
	if len(patterns) == 0 {
		return p.openByDefault
	}
	caller.Host = javaAddress(caller.Host)
	return !anyACL(image, patterns, caller, metadata.Deny, []metadata.Operation{metadata.OpAll, op}) &&
		anyACL(image, patterns, caller, metadata.Allow, grantors(op))
}

// guardingPatterns lists the patterns that match name and have an ACL.
func guardingPatterns(image *metadata.Image, resource metadata.ResourceType, name string) []metadata.ResourcePattern {
	var patterns []metadata.ResourcePattern
	try := func(kind metadata.PatternType, name string) {
		pattern := metadata.ResourcePattern{Type: resource, Pattern: kind, Name: name}
		for range image.ACLsOf(pattern) {
			patterns = append(patterns, pattern)
			break
		}
	}
	try(metadata.PatternLiteral, name)
	try(metadata.PatternLiteral, wildcard)
	for end := range len(name) + 1 {
		try(metadata.PatternPrefixed, name[:end])
	}
	return patterns
}

// grantors lists the operations whose Allow grants op. A Deny implies nothing.
func grantors(op metadata.Operation) []metadata.Operation {
	ops := []metadata.Operation{metadata.OpAll, op}
	switch op {
	case metadata.OpDescribe:
		return append(ops, metadata.OpRead, metadata.OpWrite, metadata.OpDelete, metadata.OpAlter)
	case metadata.OpDescribeConfigs:
		return append(ops, metadata.OpAlterConfigs)
	}
	return ops
}

func anyACL(image *metadata.Image, patterns []metadata.ResourcePattern, caller Caller, permission metadata.Permission, ops []metadata.Operation) bool {
	like := &metadata.AccessControlEntryRecord{Permission: permission}
	for _, pattern := range patterns {
		like.ResourceType, like.PatternType, like.ResourceName = pattern.Type, pattern.Pattern, pattern.Name
		for _, like.Principal = range []string{caller.Principal, anyPrincipal} {
			for _, like.Host = range []string{caller.Host, wildcard} {
				for _, like.Operation = range ops {
					if image.FindACL(like) != nil {
						return true
					}
				}
			}
		}
	}
	return false
}

// javaAddress spells an address as Java does, since Kafka compares hosts as
// text: IPv6 has all eight groups, and a mapped IPv4 address is plain.
func javaAddress(host string) string {
	address, err := netip.ParseAddr(host)
	if err != nil {
		return host
	}
	if address = address.Unmap(); address.Is4() {
		return address.String()
	}
	raw, groups := address.As16(), make([]string, 8)
	for i := range groups {
		groups[i] = fmt.Sprintf("%x", uint16(raw[2*i])<<8|uint16(raw[2*i+1]))
	}
	return strings.Join(groups, ":")
}

// SuperUser reports whether caller is allowed everything, whatever the ACLs say.
func (p *Policy) SuperUser(caller Caller) bool { return !p.Enabled() || p.superUsers[caller.Principal] }
