package znode

import (
	"cmp"
	"slices"
	"strings"

	"kraftbridge/metadata"
)

// ACL is one entry of a resource pattern's znode.
type ACL struct {
	Principal, Host string
	Operation       metadata.Operation
	Permission      metadata.Permission
}

func (a ACL) compare(b ACL) int {
	return cmp.Or(strings.Compare(a.Principal, b.Principal), strings.Compare(a.Host, b.Host),
		cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}

// Record returns the entry as a record without an id.
func (a ACL) Record(resource metadata.ResourcePattern) *metadata.AccessControlEntryRecord {
	return &metadata.AccessControlEntryRecord{
		ResourceType: resource.Type, ResourceName: resource.Name, PatternType: resource.Pattern,
		Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.Permission,
	}
}

// ACLsOf returns the entries of a resource pattern in image, in the order of DecodeACLs.
func ACLsOf(image *metadata.Image, resource metadata.ResourcePattern) (acls []ACL) {
	for r := range image.ACLsOf(resource) {
		acls = append(acls, ACL{r.Principal, r.Host, r.Operation, r.Permission})
	}
	slices.SortFunc(acls, ACL.compare)
	return acls
}

// DecodeACLs reads the znode as a sorted set. No data is no entries.
func DecodeACLs(data []byte) (acls []ACL, extra Extra, err error) {
	if len(data) == 0 {
		return nil, nil, nil
	}
	var d decoder
	listed := false
	for key, v := range d.root(data) {
		if string(key) != "acls" {
			extra.keep(key, v)
			continue
		}
		listed = true
		for entry := range d.items("acls", v) {
			acls = append(acls, d.acl(entry))
		}
	}
	d.require("acls", listed)
	slices.SortFunc(acls, ACL.compare)
	return slices.Compact(acls), extra, d.err
}

func (d *decoder) acl(entry value) (acl ACL) {
	hasHost := false
	for key, v := range d.members("an ACL", entry) {
		switch key := string(key); key {
		case "principal":
			acl.Principal = d.text(key, v)
		case "host":
			acl.Host, hasHost = d.text(key, v), true
		case "operation":
			acl.Operation = named(d.text(key, v), metadata.OpAll, metadata.OpDescribeTokens)
		case "permissionType":
			acl.Permission = named(d.text(key, v), metadata.Deny, metadata.Allow)
		default: // it might narrow the entry, which would grant more without it
			d.failf("an ACL has the unknown field %.40q", key)
		}
	}
	d.require("a principal of the form Type:name in an ACL", strings.Contains(acl.Principal, ":"))
	d.require("the host of an ACL", hasHost)
	d.require("a known operation in an ACL", acl.Operation != 0)
	d.require("a known permissionType in an ACL", acl.Permission != 0)
	return acl
}

// named returns the constant from first to last that has the name in any case, or 0.
func named[T interface {
	~int8
	String() string
}](name string, first, last T) T {
	for c := first; c <= last; c++ {
		if strings.EqualFold(c.String(), name) {
			return c
		}
	}
	return 0
}

// EncodeACLs gives the znode's data.
func EncodeACLs(acls []ACL, extra Extra) []byte {
	entries := make([]map[string]string, len(acls))
	for i, acl := range acls {
		entries[i] = map[string]string{
			"principal": acl.Principal, "host": acl.Host, "operation": acl.Operation.String(), "permissionType": acl.Permission.String(),
		}
	}
	return extra.close(append([]byte(`{"version":1,"acls":`), marshal(entries)...))
}

// DecodeToken reads any version of the znode of the token with that id.
func DecodeToken(id string, data []byte) (*metadata.DelegationTokenRecord, Extra, error) {
	var (
		d     decoder
		extra Extra
		t     metadata.DelegationTokenRecord
	)
	times := map[string]*int64{"issueTimestamp": &t.IssueTimestamp, "expiryTimestamp": &t.ExpirationTimestamp, "maxTimestamp": &t.MaxTimestamp}
	for key, v := range d.root(data) {
		switch key := string(key); {
		case key == "tokenId":
			t.TokenID = d.text(key, v)
		case key == "owner":
			t.Owner = d.principal(key, v)
		case key == "tokenRequester":
			t.Requester = d.principal(key, v)
		case key == "renewers":
			for item := range d.items(key, v) {
				t.Renewers = append(t.Renewers, d.principal("a renewer", item))
			}
		case times[key] != nil:
			*times[key] = d.int64(key, v)
			delete(times, key)
		default:
			extra.keep([]byte(key), v)
		}
	}
	t.Requester = cmp.Or(t.Requester, t.Owner)
	d.require("a tokenId that is its own name", t.TokenID == id)
	d.require("owner", t.Owner != "")
	d.require("one of its three timestamps", len(times) == 0)
	return &t, extra, d.err
}

func (d *decoder) principal(what string, v value) string {
	principal, ok := desanitize(d.text(what, v))
	if !ok || !strings.Contains(principal, ":") {
		d.failf("%s is not an escaped principal of the form Type:name", what)
	}
	return principal
}

// EncodeToken gives the znode's data, in the newest version.
func EncodeToken(t *metadata.DelegationTokenRecord, extra Extra) []byte {
	renewers := make([]string, len(t.Renewers))
	for i, renewer := range t.Renewers {
		renewers[i] = sanitize(renewer)
	}
	out := marshal(struct {
		Version   int      `json:"version"`
		ID        string   `json:"tokenId"`
		Owner     string   `json:"owner"`
		Requester string   `json:"tokenRequester"`
		Renewers  []string `json:"renewers"`
		Issue     int64    `json:"issueTimestamp"`
		Expiry    int64    `json:"expiryTimestamp"`
		Max       int64    `json:"maxTimestamp"`
	}{3, t.TokenID, sanitize(t.Owner), sanitize(t.Requester), renewers, t.IssueTimestamp, t.ExpirationTimestamp, t.MaxTimestamp})
	return extra.close(out[:len(out)-1])
}

// SameToken compares two tokens, either of which may be nil.
func SameToken(a, b *metadata.DelegationTokenRecord) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.TokenID == b.TokenID && a.Owner == b.Owner && a.Requester == b.Requester && slices.Equal(a.Renewers, b.Renewers) &&
		a.IssueTimestamp == b.IssueTimestamp && a.ExpirationTimestamp == b.ExpirationTimestamp && a.MaxTimestamp == b.MaxTimestamp
}
