package kerberos

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
)

type principal struct {
	name  types.PrincipalName
	realm string
}

func parsePrincipal(text, defaultRealm string) principal {
	name, realm, found := strings.Cut(text, "@")
	if !found {
		realm = defaultRealm
	}
	return principal{types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, name), realm}
}

func (p principal) String() string { return p.name.PrincipalNameString() + "@" + p.realm }

// loadKeytab reads a keytab that has an AES key for who. It is read at each
// use, so that new keys need no restart.
func loadKeytab(path string, who principal) (_ *keytab.Keytab, err error) {
	defer recoverAs(&err, path+" is not a keytab")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	table := keytab.New()
	if table.Unmarshal(data) != nil { // the library's error would quote the keys
		return nil, fmt.Errorf("%s is not a keytab", path)
	}
	if len(keyTypes(table, who)) == 0 {
		return nil, fmt.Errorf("keytab %s has no AES key for %s", path, who)
	}
	return table, nil
}

func keyTypes(table *keytab.Keytab, who principal) []int32 {
	return slices.DeleteFunc(slices.Clone(aesTypes), func(keyType int32) bool {
		return len(keyFor(table, who, keyType, 0).Entries) == 0
	})
}

// keyFor returns a keytab of the one key that Java takes for a message, if there is one: that of
// the message's version, or else the highest. Tools that make a keytab from a password only guess the version.
func keyFor(table *keytab.Keytab, who principal, keyType int32, version int) *keytab.Keytab {
	chosen := keytab.New()
	for _, entry := range table.Entries {
		if entry.Key.KeyType != keyType || entry.Principal.Realm != who.realm || !slices.Equal(entry.Principal.Components, who.name.NameString) {
			continue
		}
		exact := version != 0 && entry.KVNO == uint32(version)
		if exact || len(chosen.Entries) == 0 || entry.KVNO > chosen.Entries[0].KVNO {
			chosen.Entries = append(chosen.Entries[:0], entry)
		}
		if exact {
			break
		}
	}
	for i := range chosen.Entries {
		chosen.Entries[i].KVNO = uint32(version) // the library looks for it
	}
	return chosen
}
