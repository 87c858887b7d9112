package rehearsal

import (
	"context"
	"encoding/binary"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"kraftbridge/testenv"
)

// party is one end of a link: a broker's or a node's id, or one of the constants.
type party int

const (
	theZooKeeper party = -1
	theCommand   party = -2
)

func (p party) isNode() bool   { return p >= firstNodeID }
func (p party) isBroker() bool { return p > 0 && p < firstNodeID }

// link is the connections that one party opens to another.
type link struct{ from, to party }

// joins reports whether the link, in either direction, is between p and a party that other accepts.
func (l link) joins(p party, other func(party) bool) bool {
	return l.from == p && other(l.to) || l.to == p && other(l.from)
}

// network puts a proxy on every link of the nodes, and on those to ZooKeeper. A link that is cut loses nothing and
// says nothing, as with dropped packets: what was sent arrives late, unless its sender has given up.
type network struct {
	env *testenv.Env
	// observe sees all data before it passes.
	observe func(l link, data []byte, reply bool)

	mu      sync.Mutex
	changed *sync.Cond
	cuts    map[*cut]struct{}
	closed  bool
}

type cut struct {
	covers func(link) bool
	// holding is closed once something waits at the cut.
	holding chan struct{}
	hold    func()
}

func newNetwork(env *testenv.Env, observe func(link, []byte, bool)) *network {
	n := &network{env: env, observe: observe, cuts: map[*cut]struct{}{}}
	n.changed = sync.NewCond(&n.mu)
	return n
}

func (n *network) cut(covers func(link) bool) *cut {
	c := &cut{covers: covers, holding: make(chan struct{})}
	c.hold = sync.OnceFunc(func() { close(c.holding) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[c] = struct{}{}
	return c
}

// mend ends a cut, which may be nil.
func (n *network) mend(c *cut) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.cuts, c)
	n.changed.Broadcast()
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	n.changed.Broadcast()
}

func (n *network) tap(l link) testenv.Tap {
	return func(data []byte, reply bool) {
		n.observe(l, data, reply)
		n.mu.Lock()
		defer n.mu.Unlock()
		for !n.closed && n.holds(l) {
			n.changed.Wait()
		}
	}
}

func (n *network) holds(l link) (held bool) {
	for c := range n.cuts {
		if c.covers(l) {
			c.hold()
			held = true
		}
	}
	return held
}

// zooKeeperFor returns a zookeeper.connect that only one party uses.
func (n *network) zooKeeperFor(client party, z *testenv.ZooKeeper) (string, error) {
	var addrs []string
	for _, server := range z.Nodes {
		addr, err := n.env.FreeAddr()
		if err == nil {
			err = n.env.Proxy(addr, server.Addr, func([]byte) testenv.Tap { return n.tap(link{client, theZooKeeper}) })
		}
		if err != nil {
			return "", err
		}
		addrs = append(addrs, addr)
	}
	return strings.Join(addrs, ",") + chroot, nil
}

// wire gives the brokers the migration flag, and routes them and the nodes through the proxies.
func (n *network) wire(ctx context.Context, l *Lab) error {
	node := func(node *Node) error {
		p, err := testenv.ReadProperties(node.ConfigFile)
		if err != nil {
			return err
		}
		if node.hidden, err = n.reroute(party(node.ID), node.Addr, p, l.ZooKeeper); err != nil {
			return err
		}
		return p.Write(node.ConfigFile)
	}
	broker := func(b *Broker) error {
		if _, err := n.reroute(party(b.ID), b.Addr, b.Properties, l.ZooKeeper); err != nil {
			return err
		}
		return l.Configure(ctx, b, StepMirror)
	}
	if err := l.ConfigureBridge(ctx); err != nil {
		return err
	}
	return inOrder(ctx, over(l.Nodes, node), over(l.Brokers, broker))
}

// reroute moves a Kafka listener behind a proxy at its advertised address, and returns where it listens instead.
func (n *network) reroute(server party, addr string, p testenv.Properties, z *testenv.ZooKeeper) (hidden string, err error) {
	if hidden, err = n.env.FreeAddr(); err != nil {
		return "", err
	}
	frontErr := n.env.Proxy(addr, hidden, func(first []byte) testenv.Tap {
		if from, ok := sender(first); ok && (from.isNode() || server.isNode()) {
			return n.tap(link{from, server})
		}
		return nil
	})
	p["zookeeper.connect"], err = n.zooKeeperFor(server, z)
	p["advertised.listeners"], p["listeners"] = p["listeners"], strings.Replace(p["listeners"], addr, hidden, 1)
	return hidden, errors.Join(frontErr, err)
}

// serverClientID matches the client ids of the bridge, of Kafka's raft client, and of its channels to a controller.
var serverClientID = regexp.MustCompile(`^(?:kraftbridge-|raft-client-)?(\d{1,9})$`)

// sender names the server that sent a Kafka request. It is false for any other client.
func sender(request []byte) (party, bool) {
	const idAt = 14 // after the size, key, version, correlation id and the id's own length
	if len(request) < idAt {
		return 0, false
	}
	end := idAt + int(binary.BigEndian.Uint16(request[idAt-2:]))
	if end > len(request) {
		return 0, false
	}
	m := serverClientID.FindSubmatch(request[idAt:end])
	if m == nil {
		return 0, false
	}
	id, err := strconv.Atoi(string(m[1]))
	return party(id), err == nil
}

// multiID returns the id of a multi among the ZooKeeper requests that start in data.
func multiID(data []byte) (xid uint32, found bool) {
	const opMulti = 14
	eachFrame(data, func(id, op uint32) {
		if op == opMulti && !found {
			xid, found = id, true
		}
	})
	return xid, found
}

// answers reports whether the reply to a request is among the ZooKeeper replies that start in data.
func answers(data []byte, xid uint32) (found bool) {
	eachFrame(data, func(id, _ uint32) { found = found || id == xid })
	return found
}

// eachFrame gives the first two words of each frame.
func eachFrame(data []byte, visit func(first, second uint32)) {
	const word = 4
	for len(data) >= 3*word {
		visit(binary.BigEndian.Uint32(data[word:]), binary.BigEndian.Uint32(data[2*word:]))
		data = data[min(word+uint64(binary.BigEndian.Uint32(data)), uint64(len(data))):]
	}
}
