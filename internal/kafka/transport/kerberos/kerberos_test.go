package kerberos

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"
)

const serviceName = "kafka/host"

var loopback = net.IPv4(127, 0, 0, 1)

func write(t testing.TB, path, content string) string {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestConfigWithIncludes(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "site.conf"), "[realms]\nB.TEST = {\nkdc = b.test\n}\n")
	write(t, filepath.Join(dir, "site.conf.bak"), "[libdefaults]\ndefault_realm = OLD\n")
	config, err := LoadConfig(write(t, filepath.Join(t.TempDir(), "krb5.conf"), "includedir "+dir+"\r\n[libdefaults]\r\n"+
		" default_realm = A.TEST\r\n dns_canonicalize_hostname = fallback\n[realms]\n A.TEST = {\n  kdc = a.test:750\n  admin_server = a.test\n }\n"+
		"[domain_realm]\n # note = x\n .b.test = B.TEST\n"))
	require.NoError(t, err)
	require.Equal(t, "A.TEST", config.DefaultRealm())
	require.Equal(t, "B.TEST", config.parsed.ResolveRealm("x.b.test"))
	kdcs := map[string][]string{}
	for _, realm := range config.parsed.Realms {
		kdcs[realm.Realm] = realm.KDC
	}
	require.Equal(t, map[string][]string{"A.TEST": {"a.test:750"}, "B.TEST": {"b.test:88"}}, kdcs)

	loop := filepath.Join(dir, "loop")
	_, err = LoadConfig(write(t, loop, "include "+loop))
	require.ErrorContains(t, err, "nested")
}

// pair simulates the KDC: the client already holds alice's ticket for the server.
func pair(t testing.TB, end time.Time) (*Client, *Server) {
	config, err := LoadConfig(write(t, filepath.Join(t.TempDir(), "krb5.conf"), "[libdefaults]\ndefault_realm = A.TEST\ndns_lookup_kdc = false\n"))
	require.NoError(t, err)
	table := keytab.New()
	require.NoError(t, table.AddEntry(serviceName, "A.TEST", "password", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	data, err := table.Marshal()
	require.NoError(t, err)
	server, err := NewServer(config, serviceName, write(t, filepath.Join(t.TempDir(), "keytab"), string(data)))
	require.NoError(t, err)
	alice, start := parsePrincipal("alice", "A.TEST"), end.Add(-2*time.Hour).UTC()
	issued, key, err := messages.NewTicket(alice.name, alice.realm, server.self.name, "A.TEST", types.NewKrbFlags(), table,
		etypeID.AES256_CTS_HMAC_SHA1_96, 1, start, start, end.UTC(), end.UTC())
	require.NoError(t, err)
	return &Client{config: config, tickets: map[string]ticket{serviceName: {alice, issued, key, time.Now().Add(time.Hour)}}}, server
}

func TestATicketWorksOnceAndNamesItsOwnRealm(t *testing.T) {
	client, server := pair(t, time.Now().Add(time.Hour))
	held := client.tickets[serviceName]
	held.owner.realm = "CLAIMED.TEST"
	client.tickets[serviceName] = held

	first, finish, err := client.Start(t.Context(), serviceName)
	require.NoError(t, err)
	accepted, reply, err := server.Accept(first, loopback)
	require.NoError(t, err)
	require.Equal(t, []string{"alice"}, accepted.Components)
	require.Equal(t, "A.TEST", accepted.Realm)
	require.Error(t, accepted.Finish(reply), "the server's own token proves nothing")

	last, err := finish(reply)
	require.NoError(t, err)
	require.NoError(t, accepted.Finish(last))
	last[len(last)-1]++
	require.ErrorContains(t, accepted.Finish(last), "session key")

	_, _, err = server.Accept(first, loopback)
	require.ErrorContains(t, err, "replay")
}

func TestAnExpiredTicketIsRefusedAndNotTriedAgain(t *testing.T) {
	client, server := pair(t, time.Now().Add(-time.Hour))
	first, _, err := client.Start(t.Context(), serviceName)
	require.NoError(t, err)
	_, _, err = server.Accept(first, loopback)
	require.ErrorContains(t, err, "expired")
	require.Empty(t, client.tickets)
}

func FuzzAccept(f *testing.F) {
	client, server := pair(f, time.Now().Add(-time.Hour))
	first, _, err := client.Start(f.Context(), serviceName)
	require.NoError(f, err)
	f.Add(first)
	f.Fuzz(func(t *testing.T, token []byte) {
		_, _, err := server.Accept(token, loopback)
		require.Error(t, err)
	})
}

func FuzzConfig(f *testing.F) {
	f.Add("[libdefaults]\ndefault_realm = A\n[realms]\nA = {\nkdc = a\n}\n[domain_realm]\na = A\n")
	path := filepath.Join(f.TempDir(), "krb5.conf")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := LoadConfig(write(t, path, strings.ReplaceAll(text, "include", "x"))); err != nil {
			require.ErrorContains(t, err, path)
		}
	})
}

func TestAKeytabsKeyIsChosenAsInJava(t *testing.T) {
	type key struct {
		version uint8
		right   bool
	}
	for name, c := range map[string]struct { // the ticket has version 1
		keys     []key
		accepted bool
	}{
		"another version":              {[]key{{7, true}}, true},
		"version 0":                    {[]key{{0, true}}, true},
		"its own before a higher one":  {[]key{{7, false}, {1, true}, {8, false}}, true},
		"the highest, not the newest":  {[]key{{7, true}, {5, false}}, true},
		"no other when its own is bad": {[]key{{1, false}, {7, true}}, false},
		"no lower one":                 {[]key{{5, true}, {7, false}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := pair(t, time.Now().Add(time.Hour))
			table := keytab.New()
			for i, k := range c.keys {
				password := map[bool]string{true: "password", false: "other"}[k.right]
				require.NoError(t, table.AddEntry(serviceName, "A.TEST", password, time.Now().Add(time.Duration(i)*time.Hour), k.version, etypeID.AES256_CTS_HMAC_SHA1_96))
			}
			data, err := table.Marshal()
			require.NoError(t, err)
			write(t, server.keytab, string(data))
			first, _, err := client.Start(t.Context(), serviceName)
			require.NoError(t, err)
			_, _, err = server.Accept(first, loopback)
			require.Equal(t, c.accepted, err == nil, "%v", err)
		})
	}
}
