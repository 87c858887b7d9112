package authz

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

type acl = metadata.AccessControlEntryRecord

var alice = Caller{Principal: "User:alice", Host: "127.0.0.1"}

// imageOf fills each ACL in to one that lets alice describe topic "orders".
func imageOf(t testing.TB, edits ...func(*acl)) *metadata.Image {
	var records []metadata.Record
	for i, edit := range edits {
		record := &acl{
			ID: metadata.UUID{1, byte(i), byte(i >> 8), byte(i >> 16)}, ResourceType: metadata.ResourceTopic, ResourceName: "orders", PatternType: metadata.PatternLiteral,
			Principal: alice.Principal, Host: "*", Operation: metadata.OpDescribe, Permission: metadata.Allow,
		}
		edit(record)
		records = append(records, record)
	}
	image, err := metadata.Replay(records...)
	require.NoError(t, err)
	return image
}

func policyOf(t testing.TB, openByDefault bool) *Policy {
	policy, err := FromProps(props.FromMap("file", map[string]string{
		"authorizer.class.name": config.StandardAuthorizer, "super.users": " User:root ;;User:CN=a,O=b", "allow.everyone.if.no.acl.found": fmt.Sprint(openByDefault),
	}))
	require.NoError(t, err)
	return policy
}

func TestDecisions(t *testing.T) {
	plain := func(*acl) {}
	prefix := func(name string) func(*acl) {
		return func(a *acl) { a.PatternType, a.ResourceName = metadata.PatternPrefixed, name }
	}
	deny := func(op metadata.Operation) func(*acl) {
		return func(a *acl) {
			a.Permission, a.Operation, a.ResourceName, a.Principal = metadata.Deny, op, "*", "User:*"
		}
	}
	for name, row := range map[string]struct {
		acls         []func(*acl)
		closed, open bool // the decision when allow.everyone.if.no.acl.found is false, and true
	}{
		"no ACL":                     {nil, false, true},
		"literal":                    {[]func(*acl){plain}, true, true},
		"literal is no prefix":       {[]func(*acl){func(a *acl) { a.ResourceName = "ord" }}, false, true},
		"prefix":                     {[]func(*acl){prefix("ord")}, true, true},
		"whole name as prefix":       {[]func(*acl){prefix("orders")}, true, true},
		"longer prefix":              {[]func(*acl){prefix("orders-")}, false, true},
		"a star is no prefix":        {[]func(*acl){prefix("*")}, false, true},
		"any topic":                  {[]func(*acl){func(a *acl) { a.ResourceName = "*" }}, true, true},
		"another type":               {[]func(*acl){func(a *acl) { a.ResourceType = metadata.ResourceGroup }}, false, true},
		"any principal":              {[]func(*acl){func(a *acl) { a.Principal = "User:*" }}, true, true},
		"another principal":          {[]func(*acl){func(a *acl) { a.Principal = "User:bob" }}, false, false},
		"her host":                   {[]func(*acl){func(a *acl) { a.Host = alice.Host }}, true, true},
		"another host":               {[]func(*acl){func(a *acl) { a.Host = "127.0.0.2" }}, false, false},
		"write implies describe":     {[]func(*acl){func(a *acl) { a.Operation = metadata.OpWrite }}, true, true},
		"create does not":            {[]func(*acl){func(a *acl) { a.Operation = metadata.OpCreate }}, false, false},
		"deny wins":                  {[]func(*acl){plain, deny(metadata.OpDescribe)}, false, false},
		"deny of all wins":           {[]func(*acl){plain, deny(metadata.OpAll)}, false, false},
		"deny implies nothing":       {[]func(*acl){plain, deny(metadata.OpWrite)}, true, true},
		"another deny closes it too": {[]func(*acl){deny(metadata.OpWrite)}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			image := imageOf(t, row.acls...)
			for openByDefault, want := range map[bool]bool{false: row.closed, true: row.open} {
				policy := policyOf(t, openByDefault)
				require.Equal(t, want, policy.Allowed(image, alice, metadata.OpDescribe, metadata.ResourceTopic, "orders"))
				require.True(t, policy.Allowed(image, Caller{Principal: "User:CN=a,O=b"}, metadata.OpDescribe, metadata.ResourceTopic, "orders"))
			}
		})
	}
}

func TestHostsAreSpelledAsInJava(t *testing.T) {
	for host, inACL := range map[string]string{"::1": "0:0:0:0:0:0:0:1", "::ffff:127.0.0.1": "127.0.0.1", "2001:DB8::0a": "2001:db8:0:0:0:0:0:a"} {
		image := imageOf(t, func(a *acl) { a.Host = inACL })
		require.True(t, policyOf(t, false).Allowed(image, Caller{Principal: alice.Principal, Host: host}, metadata.OpDescribe, metadata.ResourceTopic, "orders"), host)
	}
}

func TestFromProps(t *testing.T) {
	none, err := FromProps(props.FromMap("file", nil))
	require.NoError(t, err)
	require.False(t, none.Enabled())
	require.True(t, none.Allowed(imageOf(t, func(a *acl) { a.Permission = metadata.Deny }), alice, metadata.OpDescribe, metadata.ResourceTopic, "orders"))
	for key, value := range map[string]string{"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "root", "allow.everyone.if.no.acl.found": "yes"} {
		values := map[string]string{"authorizer.class.name": config.StandardAuthorizer}
		values[key] = value
		_, err := FromProps(props.FromMap("file", values))
		require.ErrorContains(t, err, key)
	}
}

func BenchmarkAllowed(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		edits := []func(*acl){func(*acl) {}}
		for i := range size / 2 {
			edits = append(edits, func(a *acl) { a.ResourceName = fmt.Sprint("orders-", i) }, func(a *acl) { a.Principal = fmt.Sprint("User:", i) })
		}
		image, policy := imageOf(b, edits...), policyOf(b, false)
		b.Run(fmt.Sprint(size, " other ACLs"), func(b *testing.B) {
			for b.Loop() {
				policy.Allowed(image, alice, metadata.OpDescribe, metadata.ResourceTopic, "orders")
			}
		})
	}
}
