package transport

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Principal is who a connection or a forwarded request acts as.
type Principal struct {
	Type, Name string
	Token      bool // logged in with a delegation token
}

// Anonymous is the principal of a connection that proves no identity.
var Anonymous = user("ANONYMOUS")

func user(name string) Principal { return Principal{Type: "User", Name: name} }

// String gives the form that ACLs use, such as "User:alice".
func (p Principal) String() string { return p.Type + ":" + p.Name }

// DecodePrincipal reads an Envelope's principal, as Kafka's default principal builder writes it.
func DecodePrincipal(data []byte) (Principal, error) {
	const remedy = "; brokers must use the default principal.builder.class"
	r := kbin.Reader{Src: data}
	if version := r.Int16(); version != 0 {
		return Principal{}, fmt.Errorf("the forwarded principal has unknown version %d%s", version, remedy)
	}
	p := Principal{Type: r.CompactString(), Name: r.CompactString(), Token: r.Bool()}
	kmsg.SkipTags(&r)
	if !r.Ok() || len(r.Src) > 0 {
		return Principal{}, errors.New("the forwarded principal is malformed" + remedy)
	}
	return p, nil
}

// EncodePrincipal is the inverse of DecodePrincipal.
func EncodePrincipal(p Principal) []byte {
	data := kbin.AppendInt16(nil, 0)
	data = kbin.AppendCompactString(data, p.Type)
	data = kbin.AppendCompactString(data, p.Name)
	return append(kbin.AppendBool(data, p.Token), 0)
}
