package transport

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"kraftbridge/internal/base/hosts"
)

// Peers lists the servers that address stands for, each for DialAt. A name that does not stand for several is given
// back as it is, also if it does not resolve: dialling then says why.
func Peers(ctx context.Context, address string) []string {
	host, port, _ := net.SplitHostPort(address)
	host, _ = hosts.Host(ctx, host)
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if peers := distinct(ips, port); len(peers) > 1 {
		return peers
	}
	return []string{address}
}

// distinct keeps to one family, since a server may have an address of each.
func distinct(ips []netip.Addr, port string) []string {
	families := map[bool][]string{}
	for _, ip := range ips {
		ip = ip.Unmap()
		if peer := net.JoinHostPort(ip.String(), port); !slices.Contains(families[ip.Is4()], peer) {
			families[ip.Is4()] = append(families[ip.Is4()], peer)
		}
	}
	return families[len(families[true]) >= len(families[false])]
}

// PeerName names one of the Peers of address in a message.
func PeerName(address, peer string) string {
	if peer == address {
		return address
	}
	return address + " at " + peer
}
