package client

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"

	"kraftbridge/internal/base/hosts"
)

// absolute puts p under the chroot.
func absolute(chroot, p string) string {
	if p == "/" && chroot != "" {
		return chroot
	}
	return chroot + p
}

// relative undoes absolute.
func relative(chroot, p string) (string, bool) {
	if p == chroot {
		return "/", true
	}
	rest, ok := strings.CutPrefix(p, chroot)
	return rest, ok && strings.HasPrefix(rest, "/")
}

// hostList is a zk.HostProvider that leaves names unresolved: TLS and Kerberos
// check them, and DNS may change between connections.
type hostList struct {
	mu      sync.Mutex
	servers []string
	next    int
	tried   int // since the last success or pause
	last    map[string]visit
}

// visit is the latest attempt at a server's name.
type visit struct {
	peer   string
	opened bool
}

func (h *hostList) Init(servers []string) error {
	h.servers, h.last = servers, map[string]visit{}
	return nil
}

func (h *hostList) Len() int { return len(h.servers) }

func (h *hostList) Next() (server string, pause bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if pause = h.tried == len(h.servers); pause {
		h.tried = 0
	}
	server = h.servers[h.next]
	h.next, h.tried = (h.next+1)%len(h.servers), h.tried+1
	return server, pause
}

func (h *hostList) Connected() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tried = 0
}

// resolve returns a server's addresses, with the one that was last used at the end.
// failed reports that no address would do the last time.
func (h *hostList) resolve(ctx context.Context, server string) (peers []string, failed bool, err error) {
	host, port, _ := net.SplitHostPort(server)
	if host, err = hosts.Host(ctx, host); err != nil {
		return nil, false, err
	}
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	for _, ip := range ips {
		peers = append(peers, net.JoinHostPort(ip, port))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	last, visited := h.last[server]
	next := slices.Index(peers, last.peer) + 1
	return slices.Concat(peers[next:], peers[:next]), visited && !last.opened, err
}

func (h *hostList) note(server, peer string, opened bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last[server] = visit{peer, opened}
}
