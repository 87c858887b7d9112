package names

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDistinguished(t *testing.T) {
	der, err := asn1.Marshal(pkix.Name{
		Country: []string{"CH"}, Organization: []string{" a=b, #c "}, CommonName: "é\x00", SerialNumber: "42",
	}.ToRDNSequence())
	require.NoError(t, err)
	name, err := Distinguished(der)
	require.NoError(t, err)
	require.Equal(t, `2.5.4.5=#13023432,CN=é\00,O=\ a\=b\, \#c\ ,C=CH`, name)
	_, err = Distinguished(der[1:])
	require.Error(t, err)
}

func TestCertificateRules(t *testing.T) {
	rules, err := ParseCertificateRules(`RULE:^CN=(.*?),OU=Service.*$/$1/ , RULE:^CN=(\w+),OU=(\w+)$/$1@$2x$12$3/L,,` + "\n" +
		`RULE:^CN=a\/(b{1,2})$/\$$1\//U, RULE:(O=.*)?/x$1/, RULE:CN=whole/no/, DEFAULT`)
	require.NoError(t, err)
	for dn, want := range map[string]string{
		"CN=app,OU=ServiceUsers,O=x": "app",
		"CN=Ann,OU=Ops":              "ann@opsxann2$3",
		"CN=a/bb":                    "$BB/",
		"O=a":                        "xO=ax",
		"CN=whole,O=x":               "CN=whole,O=x",
	} {
		got, err := rules.Apply(dn)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err = rules[:1].Apply("CN=x")
	require.ErrorContains(t, err, "no rule matches")
	for _, bad := range []string{"default", "RULE:a/b", "RULE:(/b/", "RULE://X", `RULE:(a)\1/b/`} {
		_, err := ParseCertificateRules(bad)
		require.Error(t, err, bad)
	}
}

func TestKerberosRules(t *testing.T) {
	rules, err := ParseKerberosRules([]string{
		`RULE:[1:$1@$0](.*@AD\.TEST)s/@.*///L`, `RULE:[2:$1-$2](app-.*)s/\./_/g/U`, `RULE:[2:$1.$2](db.*)s/\./_/`, `RULE:[1:$1@$0](raw@.*)`, "DEFAULT",
	}, "HOME.TEST")
	require.NoError(t, err)
	for principal, want := range map[string]string{
		"Ann@AD.TEST": "ann", "app/a.b.c@X": "APP-A_B_C", "db/a.b@X": "db_a.b", "kafka/host@HOME.TEST": "kafka",
		"kafka/host@AWAY.TEST": "", "raw@HOME.TEST": "", "kafka/a/b@HOME.TEST": "",
	} {
		name, realm, _ := strings.Cut(principal, "@")
		got, err := rules.Apply(strings.Split(name, "/"), realm)
		require.Equal(t, want, got, principal)
		require.Equal(t, want == "", err != nil, principal)
	}
	for _, bad := range []string{"RULE:[1:$2]", "RULE:[1:$]", "RULE:[:$1]", "RULE:[1:$1]x", "RULE:[1:$1](*)"} {
		_, err := ParseKerberosRules([]string{bad}, "")
		require.Error(t, err, bad)
	}
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:^CN=(.*)$/$1/L,DEFAULT`, "CN=a")
	f.Add(`RULE:[1:$1@$0](.*)s/(@).*/$1/g/L`, "a")
	f.Fuzz(func(t *testing.T, text, name string) {
		_, _ = Distinguished([]byte(name)) // these must not panic
		if rules, err := ParseCertificateRules(text); err == nil {
			_, _ = rules.Apply(name)
		}
		if rules, err := ParseKerberosRules([]string{text}, "R"); err == nil {
			short, _ := rules.Apply([]string{name}, "R")
			require.False(t, strings.ContainsAny(short, "/@"))
		}
	})
}
