package config

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"kraftbridge/internal/bridge/controller"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
)

// TryStart sets a node up as serve does, with no socket and no directory. It returns what serve would refuse on any
// host, and apart from that what only the node's own host can settle: a file, a secret or a Java option that is not here.
func (c *Config) TryStart() (refused, unseen []error) {
	p := c.Props
	_, decisionsErr := controller.ConfigFromProps(p)
	_, policyErr := authz.FromProps(p)
	_, peerErr := transport.PeerDialer(p, c.ListenerName)
	_, brokerErr := transport.BrokerDialer(p, c.BrokerListener)
	_, zooKeeperErr := transport.ZooKeeperDialer(p)
	_, waitErr := p.Int("zookeeper.connection.timeout.ms", 1, 1, math.MaxInt32)
	_, sessionErr := p.Int("zookeeper.session.timeout.ms", 1, 1, math.MaxInt32)
	_, providerErr := c.document.Resolve()
	refused, unseen = Sort(p, errors.Join(providerErr, decisionsErr, policyErr, transport.CheckListener(p, c.ListenerName),
		peerErr, brokerErr, zooKeeperErr, waitErr, sessionErr))
	if c.Apache { // it runs what the bridge cannot, and needs the same files
		return nil, slices.DeleteFunc(unseen, func(err error) bool { return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) })
	}
	return refused, unseen
}

// Sort takes joined errors about p apart, each once: those that hold on any host, and those that hold only on this one.
func Sort(p *props.Props, err error) (anywhere, here []error) {
	var seen []string
	for _, problem := range props.Problems(err) {
		keyed, _ := errors.AsType[*props.Error](problem)
		switch {
		case slices.Contains(seen, problem.Error()):
		case errors.Is(problem, props.ErrJavaProvider):
			anywhere = append(anywhere, problem)
		case keyed != nil && p.String(keyed.Key, "") == props.Masked:
			here = append(here, p.Errorf(keyed.Key, "a running broker hides its value"))
		case keyed != nil && p.Unknown(keyed.Key), errors.Is(problem, transport.ErrEnvironment),
			errors.Is(problem, fs.ErrNotExist), errors.Is(problem, fs.ErrPermission):
			here = append(here, problem)
		default:
			anywhere = append(anywhere, problem)
		}
		seen = append(seen, problem.Error())
	}
	return anywhere, here
}
