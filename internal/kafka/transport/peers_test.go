package transport

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANameStandsForEachOfItsServersOnce(t *testing.T) {
	for addresses, want := range map[string][]string{
		"::1 127.0.0.1 ::ffff:127.0.0.1":    {"127.0.0.1:1"},
		"10.0.0.1 fd00::1 10.0.0.2 fd00::2": {"10.0.0.1:1", "10.0.0.2:1"},
		"fd00::1 fd00::2":                   {"[fd00::1]:1", "[fd00::2]:1"},
	} {
		var ips []netip.Addr
		for address := range strings.FieldsSeq(addresses) {
			ips = append(ips, netip.MustParseAddr(address))
		}
		require.Equal(t, want, distinct(ips, "1"))
	}
}
