package zkconn

import (
	"strings"
	"sync"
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
}

func (h *hostList) Init(servers []string) error {
	h.servers = servers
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
