package kerberos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"

	"kraftbridge/internal/kafka/wire"
)

const (
	// kdcStagger is how long a KDC may be silent before the next is asked as well.
	kdcStagger = 500 * time.Millisecond
	// kdcTimeout is Java's kdc_timeout. The caller's deadline usually comes first.
	kdcTimeout    = 30 * time.Second
	maxReplyBytes = 1 << 20
	maxDatagram   = 1 << 16
)

// ErrNoKDC is wrapped when every KDC of a realm has failed or stayed silent.
var ErrNoKDC = errors.New("no KDC has answered")

// route is one way to reach a KDC.
type route struct{ network, address string }

// routes lists the ways to a realm's KDCs, best first: as configured, but for the one that last answered.
func (c *Config) routes(ctx context.Context, realm string, size int) ([]route, error) {
	networks := []string{"udp", "tcp", "udp"} // a datagram may be lost
	if limit := c.parsed.LibDefaults.UDPPreferenceLimit; limit == 1 {
		networks = []string{"tcp"}
	} else if size > limit {
		networks = []string{"tcp", "udp"}
	}
	addresses := c.kdcs(ctx, realm)
	if len(addresses) == 0 {
		return nil, fmt.Errorf("realm %s has no KDC: add kdc to its entry under [realms] in krb5.conf", realm)
	}
	var routes []route
	for _, network := range networks {
		for _, address := range addresses {
			routes = append(routes, route{network, address})
		}
	}
	last, _ := c.answered.Load(realm)
	if at := slices.IndexFunc(routes, func(r route) bool { return r == last }); at > 0 {
		routes = slices.Concat(routes[at:at+1], routes[:at], routes[at+1:])
	}
	return routes, nil
}

func (c *Config) kdcs(ctx context.Context, realm string) (addresses []string) {
	for _, entry := range c.parsed.Realms {
		if entry.Realm == realm {
			addresses = append(addresses, entry.KDC...)
		}
	}
	for _, network := range []string{"udp", "tcp"} {
		if len(addresses) == 0 && c.parsed.LibDefaults.DNSLookupKDC {
			_, records, _ := net.DefaultResolver.LookupSRV(ctx, "kerberos", network, realm) // a failure leaves none
			for _, record := range records {
				addresses = append(addresses, net.JoinHostPort(strings.TrimSuffix(record.Target, "."), strconv.Itoa(int(record.Port))))
			}
		}
	}
	return addresses
}

// ask returns the first answer of any of a realm's KDCs. A refusal is a messages.KRBError.
// The library's own sender takes no context, and waits 5 s for each dead KDC, in random order.
func (c *Config) ask(ctx context.Context, realm string, request interface{ Marshal() ([]byte, error) }) ([]byte, error) {
	data, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	routes, err := c.routes(ctx, realm, len(data))
	if err != nil {
		return nil, err
	}
	type outcome struct {
		route
		reply []byte
		err   error
	}
	outcomes := make(chan outcome, len(routes))
	var failures []string
	for next := 0; len(failures) < len(routes); {
		var stagger <-chan time.Time
		if next < len(routes) {
			r := routes[next]
			go func() {
				reply, err := r.ask(ctx, data)
				outcomes <- outcome{r, reply, err}
			}()
			next, stagger = next+1, time.After(kdcStagger)
		}
		select {
		case <-stagger:
		case o := <-outcomes:
			if refusal, refused := errors.AsType[messages.KRBError](o.err); o.err == nil || refused && refusal.ErrorCode != errorcode.KDC_ERR_SVC_UNAVAILABLE {
				c.answered.Store(realm, o.route)
				return o.reply, o.err
			}
			failures = append(failures, fmt.Sprintf("%s over %s: %v", o.address, o.network, o.err))
		}
	}
	slices.Sort(failures)
	return nil, fmt.Errorf("realm %s: %w (%s)", realm, ErrNoKDC, strings.Join(slices.Compact(failures), "; "))
}

func (r route) ask(ctx context.Context, request []byte) (_ []byte, err error) {
	defer recoverAs(&err, "its reply is malformed")
	reply, err := r.send(ctx, request)
	var refusal messages.KRBError
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil || refusal.Unmarshal(reply) != nil:
		return reply, err
	case refusal.ErrorCode == errorcode.KRB_ERR_RESPONSE_TOO_BIG && r.network == "udp":
		return route{"tcp", r.address}.ask(ctx, request)
	}
	return nil, refusal
}

func (r route) send(ctx context.Context, request []byte) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, r.network, r.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if r.network == "tcp" { // framed as Kafka's requests are
		if err := wire.WriteFrame(conn, request); err != nil {
			return nil, err
		}
		return wire.ReadFrame(conn, maxReplyBytes)
	}
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	reply := make([]byte, maxDatagram)
	n, err := conn.Read(reply)
	return reply[:n], err
}
