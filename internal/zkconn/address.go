package zkconn

import (
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

const defaultPort = "2181"

// parseConnect splits a zookeeper.connect value. The chroot is "" or has no trailing slash.
func parseConnect(connect string) (servers []string, chroot string, err error) {
	fail := func(format string, args ...any) ([]string, string, error) {
		return nil, "", fmt.Errorf("ZooKeeper address %.200q: %s; want HOST:PORT[,HOST:PORT...][/CHROOT]",
			connect, fmt.Sprintf(format, args...))
	}
	if strings.Contains(connect, "://") {
		return fail("it starts with a scheme")
	}
	hosts, rest, _ := strings.Cut(strings.TrimSpace(connect), "/")
	if rest = strings.TrimSuffix(rest, "/"); rest != "" {
		if strings.Contains(rest, ",") && strings.Contains(rest, ":") {
			return fail("the chroot goes once, after the last server")
		}
		chroot = "/" + rest
		if chroot == "/" || path.Clean(chroot) != chroot || strings.ContainsFunc(chroot, unicode.IsControl) {
			return fail("the chroot is not a znode path")
		}
	}
	for server := range strings.SplitSeq(hosts, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			host, port, err = net.SplitHostPort(server + ":" + defaultPort)
		}
		if err != nil || host == "" || strings.ContainsFunc(host, unicode.IsSpace) {
			return fail("%.80q is not a host and port", server)
		}
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return fail("%.20q is not a port", port)
		}
		servers = append(servers, net.JoinHostPort(host, port))
	}
	if len(servers) == 0 {
		return fail("it names no server")
	}
	return servers, chroot, nil
}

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
