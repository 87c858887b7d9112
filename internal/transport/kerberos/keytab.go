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
		_, _, err := table.GetEncryptionKey(who.name, who.realm, 0, keyType)
		return err != nil
	})
}
