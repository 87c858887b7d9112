// Package config knows what the keys of a Kafka server's properties file
// mean, and how they change from release to release.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/props"
)

// Keys that several packages use.
const (
	MigrationFlag        = "zookeeper.metadata.migration.enable"
	ProtocolVersion      = "inter.broker.protocol.version"
	ProtocolMap          = "listener.security.protocol.map"
	QuorumVoters         = "controller.quorum.voters"
	QuorumServers        = "controller.quorum.bootstrap.servers"
	ControllerListeners  = "controller.listener.names"
	ControlPlane         = "control.plane.listener.name"
	Authorizer           = "authorizer.class.name"
	SuperUsers           = "super.users"
	AllowEveryone        = "allow.everyone.if.no.acl.found"
	InterBrokerMechanism = "sasl.mechanism.inter.broker.protocol"
)

// SecurityProtocols are what a listener can speak, in the order of Kafka's ids.
// By default each is also the name of a listener that speaks it.
var SecurityProtocols = []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

// Listener is one item of the key "listeners".
type Listener struct {
	Name    string // upper case, as Kafka makes it
	Address string // HOST:PORT; the host may be empty
}

// Listeners reads the key "listeners".
func Listeners(p *props.Props) ([]Listener, error) {
	if !p.Has("listeners") {
		return []Listener{{"PLAINTEXT", ":9092"}}, nil
	}
	var listeners []Listener
	for _, item := range p.List("listeners") {
		name, address, _ := strings.Cut(item, "://")
		if _, _, err := splitAddress(address); err != nil || name == "" {
			return nil, p.Errorf("listeners", "%s is not valid: want NAME://HOST:PORT, with commas between", p.Quote("listeners"))
		}
		listeners = append(listeners, Listener{strings.ToUpper(name), address})
	}
	return listeners, nil
}

func splitAddress(address string) (host string, port uint64, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || strings.ContainsRune("/@,", r) }) {
		return "", 0, errors.New("not a host name")
	}
	port, err = strconv.ParseUint(digits, 10, 16)
	return host, port, err
}

// IsHostPort reports whether an address has a host, and a port other than 0.
func IsHostPort(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && host != ""
}

// BootstrapAddress reads one item of a list of servers. As Kafka's tools do, it
// ignores a LISTENER:// in front; likewise the ID@ of a voter.
func BootstrapAddress(item string) (address string, ok bool) {
	address = item[strings.LastIndexAny(item, "/@")+1:]
	return address, IsHostPort(address)
}

// ListenerPrefix begins the keys that apply to one listener only.
func ListenerPrefix(name string) string { return "listener.name." + strings.ToLower(name) + "." }

// InterBrokerListener names the listener on which brokers reach each other.
func InterBrokerListener(p *props.Props) string {
	return strings.ToUpper(p.String("inter.broker.listener.name", p.String("security.inter.broker.protocol", "PLAINTEXT")))
}

// Protocol returns the security protocol of a listener, as
// listener.security.protocol.map or its default gives it.
func Protocol(p *props.Props, listener string) (string, error) {
	if !p.Has(ProtocolMap) {
		if slices.Contains(SecurityProtocols, listener) {
			return listener, nil
		}
		// Kafka assumes plaintext for a controller listener, and for no other.
		if slices.Contains(p.List(ControllerListeners), listener) {
			return "PLAINTEXT", nil
		}
	}
	for _, item := range slices.Backward(p.List(ProtocolMap)) {
		name, protocol, _ := strings.Cut(strings.ToUpper(item), ":")
		if strings.TrimSpace(name) != listener {
			continue
		}
		if protocol = strings.TrimSpace(protocol); slices.Contains(SecurityProtocols, protocol) {
			return protocol, nil
		}
		return "", p.Errorf(ProtocolMap, "listener %s has an unknown security protocol: want one of %s", listener, strings.Join(SecurityProtocols, ", "))
	}
	return "", p.Errorf(ProtocolMap, "listener %s has no security protocol: add it, as in %s:PLAINTEXT or %s:SSL", listener, listener, listener)
}

// LogDirs returns log.dirs, or else log.dir; none if neither is set.
func LogDirs(p *props.Props) []string {
	if p.Has("log.dirs") {
		return p.List("log.dirs")
	}
	return p.List("log.dir")
}

// MetadataDir returns metadata.log.dir, or else the first of the [LogDirs]. It does not fall back on Kafka's default,
// which is under /tmp.
func MetadataDir(p *props.Props) string {
	return cmp.Or(append([]string{p.String("metadata.log.dir", "")}, LogDirs(p)...)...)
}

// Flagged reports whether a server has the migration flag.
func Flagged(p *props.Props) bool { return strings.EqualFold(p.String(MigrationFlag, ""), "true") }

// BrokerID reads broker.id, or else its synonym node.id, and says which. The id is -1 if it is generated or not valid.
func BrokerID(p *props.Props) (id int32, key string, err error) {
	if key = "broker.id"; !p.Has(key) && p.Has("node.id") {
		key = "node.id"
	}
	n, err := p.Int(key, -1, -1, math.MaxInt32)
	return int32(n), key, err
}

// Voter is one item of controller.quorum.voters.
type Voter struct {
	ID      int32
	Address string // HOST:PORT
}

func (v Voter) String() string { return fmt.Sprintf("%d@%s", v.ID, v.Address) }

// VoterAddress is empty if no voter has the id.
func VoterAddress(voters []Voter, id int32) string {
	for _, voter := range voters {
		if voter.ID == id {
			return voter.Address
		}
	}
	return ""
}

// VoterAddresses returns them in the voters' order.
func VoterAddresses(voters []Voter) (addresses []string) {
	for _, voter := range voters {
		addresses = append(addresses, voter.Address)
	}
	return addresses
}

// ParseVoters reads ID@HOST:PORT items. Ids and addresses must be distinct.
func ParseVoters(items []string) ([]Voter, error) {
	var voters []Voter
	ids, addresses := map[int64]bool{}, map[string]bool{}
	for i, item := range items {
		digits, address, _ := strings.Cut(strings.TrimSpace(item), "@")
		id, idErr := strconv.ParseInt(digits, 10, 32)
		host, port, err := splitAddress(address)
		switch {
		case idErr != nil || id < 0 || err != nil:
			return nil, fmt.Errorf("item %d is not valid: want ID@HOST:PORT, such as 3000@controller1:9093", i+1)
		case host == "" || port == 0 || net.ParseIP(host).IsUnspecified():
			return nil, fmt.Errorf("voter %d cannot be dialled at %s: give the host and port at which brokers reach it", id, address)
		case ids[id]:
			return nil, fmt.Errorf("voter %d is listed twice: give each node its own id", id)
		case addresses[address]:
			return nil, fmt.Errorf("two voters share %s: give each node its own address", address)
		}
		ids[id], addresses[address] = true, true
		voters = append(voters, Voter{int32(id), address})
	}
	return voters, nil
}

// FormatVoters is the value of controller.quorum.voters.
func FormatVoters(voters []Voter) string {
	items := make([]string, len(voters))
	for i, voter := range voters {
		items[i] = voter.String()
	}
	return strings.Join(items, ",")
}
