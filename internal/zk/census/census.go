// Package census finds out who still needs a ZooKeeper: the clients that are
// connected to it, and consumers that keep their offsets in it.
package census

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
)

const (
	askTimeout    = 5 * time.Second
	recountPause  = 50 * time.Millisecond
	maxReplyBytes = 32 << 20
	// sessionsPerBroker counts the broker's own and its authorizer's.
	sessionsPerBroker = 2
)

// Census is the sessions of an ensemble, whatever their chroot.
type Census struct {
	Hosts []Host `json:"hosts"` // by address
	// Unchecked says, for each server that did not list its clients, why and
	// what to do. If it has any, Hosts may lack some.
	Unchecked []string `json:"unchecked"`
	// Version is that of one server, such as "3.8.4"; empty if none told.
	Version string `json:"version"`

	answers []answer
	own     []int64
}

// Without leaves out more sessions of the caller's.
func (c Census) Without(sessions ...int64) Census {
	if c.answers == nil {
		return c
	}
	return count(c.answers, slices.Concat(c.own, sessions)...)
}

// Host is an address from which sessions are open, or stands for a server's other client port.
type Host struct {
	Address  string `json:"address"`
	Sessions int    `json:"sessions"`
	// Brokers counts those that hold a broker's registration, if the servers answer "dump".
	Brokers int `json:"brokers"`
}

// Others lists the hosts with more sessions than their brokers account for.
func (c Census) Others() []Host {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(h Host) bool { return h.Sessions <= h.Brokers*sessionsPerBroker })
}

// Connected asks the servers in connect, and no others, for their sessions.
// own is the caller's session, which is left out, or 0.
// p holds the zookeeper.ssl.* keys and may be nil; the only error is one in those or in connect.
func Connected(ctx context.Context, connect string, p *props.Props, own int64) (Census, error) {
	dialer, err := transport.ZooKeeperDialer(p)
	if err != nil {
		return Census{}, err
	}
	ensemble, err := config.ParseEnsemble(connect)
	if err != nil {
		return Census{}, err
	}
	answers := make([][]answer, len(ensemble.Servers))
	var group sync.WaitGroup
	for i, address := range ensemble.Servers {
		group.Go(func() {
			lookup, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			peers := transport.Peers(lookup, address)
			answers[i] = make([]answer, len(peers))
			for j, peer := range peers {
				group.Go(func() { answers[i][j] = interview(ctx, dialer, address, peer) })
			}
		})
	}
	group.Wait()
	return count(slices.Concat(answers...), own), nil
}

// answer is what one server said to the four-letter words.
type answer struct {
	server           string
	cons, dump, srvr string
	err              error // of cons
}

// unlisted counts the connections that "cons" does not show, or is -1 if the server does not tell. "cons" lists those
// of the port that it is asked on, while "srvr" counts those of both client ports. Each includes the asker.
func (a answer) unlisted() int {
	found := total.FindStringSubmatch(a.srvr)
	if found == nil {
		return -1
	}
	all, _ := strconv.Atoi(found[1]) // it is nine digits at most
	return max(0, all-max(1, len(connection.FindAllStringIndex(a.cons, -1))))
}

func interview(ctx context.Context, dialer *transport.ZooKeeper, address, peer string) answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	a := answer{server: transport.PeerName(address, peer)}
	// A connection that is just opening or closing may be in the total and not in the list, so the least excess counts.
	for try := 0; try == 0 || try < 3 && a.unlisted() > 0 && wait.For(ctx, recountPause) == nil; try++ {
		b := answer{server: a.server}
		b.cons, b.err = ask(ctx, dialer, address, peer, "cons")
		b.srvr, _ = ask(ctx, dialer, address, peer, "srvr")
		if try == 0 || b.unlisted() >= 0 && b.unlisted() < a.unlisted() {
			a = b
		}
	}
	if a.err == nil {
		a.dump, _ = ask(ctx, dialer, address, peer, "dump")
	}
	return a
}

func ask(ctx context.Context, dialer *transport.ZooKeeper, address, peer, word string) (string, error) {
	conn, err := dialer.DialAt(ctx, address, peer)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(io.LimitReader(conn, maxReplyBytes))
	switch {
	case ctx.Err() != nil:
		return "", errors.New("it did not answer in time")
	case err != nil:
		return "", err
	case len(reply) == maxReplyBytes:
		return "", errors.New("its answer is too long")
	case strings.Contains(string(reply), word+" is not executed because"):
		return "", fmt.Errorf("%q is not in its 4lw.commands.whitelist", word)
	}
	return string(reply), nil
}

var (
	// connection is a line of "cons". One without a session is a four-letter word in flight.
	connection = regexp.MustCompile(`(?m)^ \S*?/\[?([^\s\[\]]+)\]?:\d+\[\d+\]\((?:.*,sid=(0x[0-9a-f]+))?`)
	total      = regexp.MustCompile(`(?m)^Connections: (\d{1,9})`)
	mode       = regexp.MustCompile(`(?m)^Mode: (leader|follower|observer)`)
	version    = regexp.MustCompile(`Zookeeper version: (\d+\.\d+\.\d+)`)
)

// whole reports whether the answers can be those of a whole ensemble.
func whole(answers []answer) bool {
	var modes []string
	for _, a := range answers {
		if found := mode.FindStringSubmatch(a.srvr); found != nil {
			modes = append(modes, found[1])
		}
	}
	return len(modes) == 0 || len(modes) >= 3 && slices.Contains(modes, "leader")
}

// count leaves out the own sessions. The first is the caller's, which is on one of these servers. The others may have
// ended or be elsewhere, so they explain a total only if it is the whole ensemble's, and they match it exactly.
func count(answers []answer, own ...int64) Census {
	census := Census{Hosts: []Host{}, Unchecked: []string{}, answers: answers, own: own}
	var counted []string // servers that give only a total, which is unnamed
	var otherPorts []Host
	unnamed := 0
	hostOf, brokers := map[string]string{}, map[string]bool{} // by session
	for _, a := range answers {
		if found := version.FindStringSubmatch(a.srvr); found != nil {
			census.Version = found[1]
		}
		lines := connection.FindAllStringSubmatch(a.cons, -1)
		if a.err == nil && len(lines) == 0 { // a real list shows at least the asker
			a.err = errors.New("it is not serving, or is not ZooKeeper")
		}
		switch unlisted := a.unlisted(); {
		case a.err != nil && unlisted < 0:
			census.Unchecked = append(census.Unchecked, fmt.Sprintf("could not check %s: %v", a.server, a.err))
		case a.err != nil:
			unnamed += unlisted
			counted = append(counted, fmt.Sprintf("could not check %s, which has %s: %v", a.server, text.Counted(unlisted, "connection"), a.err))
		case unlisted > 0:
			unnamed += unlisted
			otherPorts = append(otherPorts, Host{Address: "the other client port of " + a.server, Sessions: unlisted})
		}
		for _, line := range lines {
			if session := line[2]; session != "" {
				hostOf[session] = line[1]
			}
		}
		noteBrokers(a.dump, brokers)
	}
	elsewhere := 0
	for i, session := range own {
		id := fmt.Sprintf("%#x", uint64(session))
		if _, listed := hostOf[id]; listed || session == 0 {
			delete(hostOf, id)
		} else if i == 0 && len(counted) > 0 { // a list would have shown it
			unnamed--
		} else if i > 0 {
			elsewhere++
		}
	}
	if unnamed > 0 && (unnamed != elsewhere || !whole(answers)) {
		census.Hosts = append(census.Hosts, otherPorts...)
		census.Unchecked = append(census.Unchecked, counted...)
	}
	hosts := map[string]Host{}
	for session, address := range hostOf {
		host := hosts[address]
		host.Address, host.Sessions = address, host.Sessions+1
		if brokers[session] {
			host.Brokers++
		}
		hosts[address] = host
	}
	for _, host := range hosts {
		census.Hosts = append(census.Hosts, host)
	}
	slices.SortFunc(census.Hosts, func(a, b Host) int { return strings.Compare(a.Address, b.Address) })
	return census
}

// noteBrokers reads "dump", which lists each session's ephemeral znodes below it.
func noteBrokers(dump string, brokers map[string]bool) {
	var session string
	for line := range strings.Lines(dump) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "0x") && strings.HasSuffix(line, ":"):
			session = strings.TrimSuffix(line, ":")
		case strings.HasPrefix(line, "/") && strings.Contains(line, "/brokers/ids/"):
			brokers[session] = true
		}
	}
}
