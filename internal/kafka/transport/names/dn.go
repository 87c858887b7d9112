// Package names turns a certificate's subject or a Kerberos principal into the
// name that ACLs use. It must agree with Kafka to the letter, or the same client
// would have other rights here than on a broker.
package names

import (
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// keywords are the only attribute types that RFC 2253 spells out.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O",
	"2.5.4.11": "OU", "0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

var stringTags = []int{
	asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagT61String, asn1.TagIA5String, asn1.TagGeneralString,
	asn1.TagBMPString,
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is one relative name; the suffix tells encoding/asn1 that it is a SET.
type attributeSET []attribute

// Distinguished spells a DER-encoded name as Java's X500Principal.getName does.
func Distinguished(der []byte) (string, error) {
	var sequence []attributeSET
	if rest, err := asn1.Unmarshal(der, &sequence); err != nil || len(rest) > 0 {
		return "", errors.New("the certificate's subject is malformed")
	}
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	keyword, known := keywords[a.Type.String()]
	if !known {
		keyword = a.Type.String()
	}
	if !known || a.Value.Class != asn1.ClassUniversal || !slices.Contains(stringTags, a.Value.Tag) {
		return fmt.Sprintf("%s=#%x", keyword, a.Value.FullBytes)
	}
	return keyword + "=" + escape(strings.ToValidUTF8(string(a.Value.Bytes), "\ufffd"))
}

func escape(value string) string {
	const padding = " \r"
	first, last := len(value)-len(strings.TrimLeft(value, padding)), len(strings.TrimRight(value, padding))
	var out strings.Builder
	for i, c := range value {
		switch {
		case c == 0:
			out.WriteString(`\00`)
			continue
		case i < first || i >= last || strings.ContainsRune(`,=+<>#;"\`, c):
			out.WriteByte('\\')
		}
		out.WriteRune(c)
	}
	return out.String()
}
