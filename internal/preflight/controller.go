package preflight

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/nodeconfig"
	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
	"kraftbridge/internal/znode"
)

var (
	controllerFile = blocker("controller-file", "Correct the file, or make it anew with config controller.")
	quorumSize     = blocker("quorum-size", "List 3 or 5 voters in every node's file.")
	singleVoter    = warning("single-voter", "List 3 voters, unless the cluster is for tests.")
	voterIDClash   = blocker("voter-id-clash", "Give the voters ids that no broker has or had.")
	listenerClash  = blocker("listener-clash", "Give the controller listener a name and address of its own.")
	brokerListener = blocker("broker-listener",
		"Set inter.broker.listener.name and its entry in listener.security.protocol.map as the brokers do.")
	defaultDiffers = warning("controller-default-differs", "Copy the key to the controller's file. config controller does so.")
)

func (a *assessment) checkController() {
	if a.Controller == nil {
		a.skip("The quorum (voter ids, listeners, defaults and security against the brokers'): give --controller-config.")
		return
	}
	a.checkControllerFile()
	a.checkVoters()
	a.checkListeners()
	a.checkDefaults()
	a.checkSecurity()
}

func (a *assessment) checkControllerFile() {
	c := a.Controller
	for _, problem := range a.ControllerProblems {
		var keyed *props.Error
		if !errors.As(problem, &keyed) {
			keyed = &props.Error{Key: c.Path}
		}
		if errors.Is(problem, nodeconfig.ErrQuorumSize) {
			a.add(quorumSize, keyed.Key, "There are %d voters, and the bridge runs as 1, 3 or 5. An even number survives no more failures than one fewer.", len(c.Voters))
		} else {
			a.add(controllerFile, keyed.Key, "%v.", problem)
		}
	}
	if len(c.Voters) == 1 {
		a.add(singleVoter, serverconfig.QuorumVoters, "With one voter, the cluster has no controller while that node is down, and loses its metadata with that node's disk.")
	}
}

func (a *assessment) checkVoters() {
	holders := a.View.Image.ReplicaHolders()
	for _, voter := range a.Controller.Voters {
		_, live := a.View.Brokers[voter.ID]
		if live || slices.Contains(holders, voter.ID) || slices.ContainsFunc(a.Brokers, func(b BrokerSettings) bool { return b.ID == voter.ID }) {
			a.add(voterIDClash, serverconfig.QuorumVoters, "Voter %d has the id of a broker.", voter.ID)
		}
	}
}

func (a *assessment) checkListeners() {
	c := a.Controller
	want, _ := serverconfig.Protocol(c.Props, c.BrokerListener)
	var clashing, lacking, other []int32
	for _, id := range slices.Sorted(maps.Keys(a.View.Brokers)) {
		endpoints := a.View.Brokers[id].Endpoints
		found := len(endpoints) == 0 // an unreadable registration has its own finding
		for _, endpoint := range endpoints {
			if strings.EqualFold(endpoint.Name, c.ListenerName) {
				clashing = append(clashing, id)
			}
			if strings.EqualFold(endpoint.Name, c.BrokerListener) {
				if found = true; want != "" && int(endpoint.SecurityProtocol) != slices.Index(serverconfig.SecurityProtocols, want) {
					other = append(other, id)
				}
			}
			for _, voter := range c.Voters {
				if strings.EqualFold(voter.Address, address(endpoint)) {
					a.add(listenerClash, znode.BrokerPath(id), "Voter %d has the address of this broker's listener %s, %s.", voter.ID, endpoint.Name, voter.Address)
				}
			}
		}
		if !found {
			lacking = append(lacking, id)
		}
	}
	const key = "inter.broker.listener.name"
	if len(clashing) > 0 {
		a.add(listenerClash, serverconfig.ControllerListeners, "Brokers already have a listener named %s: %s.", c.ListenerName, some(clashing))
	}
	if len(lacking) > 0 {
		a.add(brokerListener, key, "The controller would call brokers on listener %s, and these have none: %s.", c.BrokerListener, some(lacking))
	}
	if len(other) > 0 {
		a.add(brokerListener, key, "The controller would speak %s on listener %s, and these brokers do not: %s.", want, c.BrokerListener, some(other))
	}
}

// differing notes the brokers whose value of a key is not the controller's.
// A value that is still a reference to a config provider cannot be compared.
func (a *assessment) differing(found places, key string, value func(*props.Props) string) {
	theirs := value(a.Controller.Props)
	for _, b := range a.static() {
		if own := value(b.Props); own != theirs && !props.HasReference(own) && !props.HasReference(theirs) {
			found.note(b.Props, key)
		}
	}
}

func (a *assessment) checkDefaults() {
	found := places{}
	for key, fallback := range serverconfig.ControllerDefaults {
		a.differing(found, key, func(p *props.Props) string { return strings.ToLower(p.String(key, fallback)) })
	}
	found.each(func(key, where string) {
		value := a.Controller.Props.Quote(key)
		if !a.Controller.Props.Has(key) {
			value = "Kafka's default, " + serverconfig.ControllerDefaults[key]
		}
		a.add(defaultDiffers, key, "In KRaft mode the controller's value applies, which is %s. It is otherwise in %s.", value, where)
	})
}
