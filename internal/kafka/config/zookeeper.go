package config

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"unicode"
)

// Ensemble is what a value of zookeeper.connect means.
type Ensemble struct {
	Servers []string // HOST:PORT
	Chroot  string   // empty, or a path with no slash at its end
}

// ParseEnsemble reads zookeeper.connect as ZooKeeper's own client does: all that follows the first slash is the chroot,
// commas and colons included. Unlike that client, it forgives a slash at the end.
func ParseEnsemble(connect string) (Ensemble, error) {
	fail := func(format string, args ...any) (Ensemble, error) {
		return Ensemble{}, fmt.Errorf("ZooKeeper address %.200q: %s; want HOST:PORT[,HOST:PORT...][/CHROOT]", connect, fmt.Sprintf(format, args...))
	}
	if strings.Contains(connect, "://") {
		return fail("it starts with a scheme")
	}
	var e Ensemble
	hosts, rest, _ := strings.Cut(strings.TrimSpace(connect), "/")
	if rest = strings.TrimSuffix(rest, "/"); rest != "" {
		if e.Chroot = "/" + rest; e.Chroot == "/" || path.Clean(e.Chroot) != e.Chroot || strings.ContainsFunc(rest, unicode.IsControl) {
			return fail("the chroot is not a znode path")
		}
	}
	for server := range strings.SplitSeq(hosts, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		host, port := server, ""
		if i := strings.LastIndex(server, ":"); i > strings.LastIndex(server, "]") {
			host, port = server[:i], server[i+1:]
		}
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
		if strings.ContainsAny(host, "[]") || strings.ContainsFunc(host, unicode.IsSpace) {
			return fail("%.80q is not a host and port", server)
		}
		number, err := strconv.ParseUint(cmp.Or(port, "2181"), 10, 16)
		if err != nil || number == 0 {
			return fail("%.20q is not a port", port)
		}
		e.Servers = append(e.Servers, net.JoinHostPort(cmp.Or(host, "localhost"), strconv.FormatUint(number, 10)))
	}
	if len(e.Servers) == 0 {
		return fail("it names no server")
	}
	return e, nil
}
