package plan

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/zk/znode"
)

var (
	controllerFile = blocker("controller-file", "`serve` would refuse the controller's file.",
		"Correct the file, or make it anew with config controller.")
	quorumSize    = blocker("quorum-size", "The voters are not 1, 3 or 5.", "List 3 or 5 voters in every node's file.")
	singleVoter   = warning("single-voter", "One node holds the only copy of the metadata.", "List 3 voters, unless the cluster is for tests.")
	voterIDClash  = blocker("voter-id-clash", "A voter has a broker's id.", "Give the voters ids that no broker has or had.")
	listenerClash = blocker("listener-clash", "The controller listener has the name or address of a broker's listener.",
		"Give the controller listener a name and address of its own.")
	brokerListener = blocker("broker-listener", "The controller would call brokers on a listener that they lack, or with the wrong protocol.",
		"Set inter.broker.listener.name and its entry in listener.security.protocol.map as the brokers do.")
	defaultDiffers = warning("controller-default-differs",
		"The controller applies its own `num.partitions`, `delete.topic.enable` and the like, and the brokers' differ.",
		"Copy the key to the controller's file. config controller does so.")
	safetyDiffers = blocker("controller-durability-differs",
		"The controller's `min.insync.replicas` or `unclean.leader.election.enable` is not a broker's effective value, and would come to apply.",
		"Give every broker and the controllers the same value, or set it as a cluster default with kafka-configs. config controller copies that of the broker's file.")
	sessionShorter = blocker("controller-session-shorter",
		"The controller would fence a broker sooner than ZooKeeper or its own `broker.session.timeout.ms` does.",
		"Set "+config.SessionKey+" in every controller's file to the brokers' longest. config controller does so from that broker's file.")
)

// durabilityKeys decide whether an acknowledged record survives. The controller elects by its own, and the upgrade of
// the features makes its min.insync.replicas the cluster's.
var durabilityKeys = []string{"min.insync.replicas", "unclean.leader.election.enable"}

func (a *assessment) checkController() {
	if a.Controller == nil {
		a.skip("The quorum (voter ids, listeners, defaults and security against the brokers'): give %s.", a.Terms.Or().ControllerFile)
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
		keyed, ok := errors.AsType[*props.Error](problem)
		if !ok {
			keyed = &props.Error{Key: c.Path}
		}
		if errors.Is(problem, nodeconfig.ErrQuorumSize) {
			a.add(quorumSize, keyed.Key, "There are %d voters, and the bridge runs as 1, 3 or 5. An even number survives no more failures than one fewer.", len(c.Voters))
		} else {
			a.add(controllerFile, keyed.Key, "%v.", problem)
		}
	}
	if c.Target != 0 && c.Target != a.To {
		a.add(controllerFile, nodeconfig.TargetKey, "The nodes end on Kafka %s, and this plan is for %s: give --to %[1]s.", c.Target, a.To)
	}
	if len(c.Voters) == 1 && c.Voters[0].ID >= 0 {
		a.add(singleVoter, config.QuorumVoters, "With one voter, the cluster has no controller while that node is down, and loses its metadata with that node's disk.")
	}
}

func (a *assessment) checkVoters() {
	for _, voter := range a.Controller.Voters {
		if voter.ID >= 0 && a.isBroker(voter.ID) {
			a.add(voterIDClash, config.QuorumVoters, "Voter %d has the id of a broker.", voter.ID)
		}
	}
}

// isBroker reports whether a broker with that id runs, holds a replica or has given its settings.
func (a *assessment) isBroker(id int32) bool {
	_, live := a.View.Brokers[id]
	return live || slices.Contains(a.View.Image.ReplicaHolders(), id) || slices.ContainsFunc(a.Brokers, func(b BrokerSettings) bool { return b.ID == id })
}

func (a *assessment) checkListeners() {
	c := a.Controller
	want, _ := config.Protocol(c.Props, c.BrokerListener)
	var clashing, lacking, other []int32
	for _, id := range slices.Sorted(maps.Keys(a.View.Brokers)) {
		endpoints := a.View.Brokers[id].Endpoints
		found := len(endpoints) == 0 // an unreadable registration has its own finding
		for _, endpoint := range endpoints {
			if strings.EqualFold(endpoint.Name, c.ListenerName) {
				clashing = append(clashing, id)
			}
			if strings.EqualFold(endpoint.Name, c.BrokerListener) {
				if found = true; want != "" && int(endpoint.SecurityProtocol) != slices.Index(config.SecurityProtocols, want) {
					other = append(other, id)
				}
			}
			for _, voter := range c.Voters {
				if strings.EqualFold(voter.Address, admin.Address(endpoint.Host, int32(endpoint.Port))) {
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
		a.add(listenerClash, config.ControllerListeners, "Brokers already have a listener named %s: %s.", c.ListenerName, some(clashing))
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
	for key, fallback := range config.ControllerDefaults {
		if !slices.Contains(durabilityKeys, key) {
			a.differing(found, key, func(p *props.Props) string { return strings.ToLower(p.String(key, fallback)) })
		}
	}
	found.each(func(key, where string) {
		value := a.Controller.Props.Quote(key)
		if !a.Controller.Props.Has(key) {
			value = "Kafka's default, " + config.ControllerDefaults[key]
		}
		a.add(defaultDiffers, key, "In KRaft mode the controller's value applies, which is %s. It is otherwise in %s.", value, where)
	})
}

// session is 0 if the settings do not show it.
func session(p *props.Props) int64 {
	millis, err := config.SessionTimeout(p)
	if err != nil {
		return 0
	}
	return millis
}

// checkAgreement holds a controller, given or made, to what the brokers apply today.
func (a *assessment) checkAgreement(c *nodeconfig.Config) {
	whose := "the controller's file"
	if a.Controller == nil {
		whose = "a controller's file that is made from another broker's, or from the file alone,"
	}
	own, longest, longer := session(c.Props), int64(0), places{}
	if a.Cutover && !c.Props.Has(config.SessionKey) {
		own = 9000 // stock Kafka's, since no node stands between
	}
	for _, b := range a.static() {
		switch theirs := session(b.Props); {
		case own == 0 || theirs == 0:
			a.skipOnce("Whether the controllers let a broker be silent for as long as today", errors.New("a session timeout cannot be read here"))
		case theirs > own:
			longest, longer[config.SessionKey] = max(longest, theirs), append(longer[config.SessionKey], b.Source())
		}
	}
	longer.each(func(key, where string) {
		a.add(sessionShorter, key, "With %s a broker is fenced after %d ms of silence, and today it has up to %d ms, by %s.", whose, own, longest, where)
	})

	cluster := a.dynamic("")
	for _, key := range durabilityKeys {
		effective := func(layers ...*props.Props) (value string, from *props.Props) {
			from = layers[len(layers)-1]
			if i := slices.IndexFunc(layers, func(p *props.Props) bool { return p.Has(key) }); i >= 0 {
				from = layers[i]
			}
			return strings.ToLower(from.String(key, config.ControllerDefaults[key])), from
		}
		applied, source := effective(cluster, c.Props)
		found := places{}
		for _, b := range a.static() {
			switch value, from := effective(a.dynamic(strconv.Itoa(int(b.ID))), cluster, b.Props); {
			case source.Unknown(key) || from.Unknown(key):
				a.skipOnce("Whether the controllers have the brokers' "+key, errors.New("its value cannot be read here"))
			case value != applied:
				found.note(from, key)
			}
		}
		found.each(func(key, where string) {
			a.add(safetyDiffers, key, "With %s the whole cluster comes to apply %.20q. It is otherwise in %s.", whose, applied, where)
		})
	}
}
