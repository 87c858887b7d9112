package stepconfig

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/metadata"
)

// Node describes the bridge node whose file [Controller] makes.
type Node struct {
	ID           int32
	Voters       []config.Voter
	Dir          string
	ListenerName string
	To           release.Release // of the stock controller that will inherit the file
	Cutover      bool            // no bridge runs: the file is the stock controller's from the start
	// Apache makes it the file of Apache's migration controller, which starts at Level: the brokers' protocol version.
	// That is zero if their file names it.
	Apache bool
	Level  metadata.Level
}

// stock reports whether Kafka itself will run on the file, with the brokers' plugins.
func (n Node) stock() bool { return n.Cutover || n.Apache }

var listenerName = regexp.MustCompile(`^[A-Z0-9_-]+$`)

// Check reports what is wrong with the description itself.
func (n Node) Check() error {
	switch {
	case n.Cutover && n.Apache:
		return errors.New("a cutover has no migration controller: leave out --controller")
	case !slices.Contains([]int{1, 3, 5}, len(n.Voters)):
		return fmt.Errorf("--voters lists %d nodes: list 1, 3 or 5", len(n.Voters))
	case config.VoterAddress(n.Voters, n.ID) == "":
		return fmt.Errorf("--voters does not list --node-id %d", n.ID)
	case !listenerName.MatchString(n.ListenerName) || slices.Contains(config.SecurityProtocols, n.ListenerName):
		return fmt.Errorf("--listener-name %q: want letters, digits, - and _, and not the name of a security protocol", n.ListenerName)
	case strings.TrimSpace(n.Dir) == "" || strings.Contains(n.Dir, ","):
		return fmt.Errorf("--dir %q: want one directory, with no comma in its name", n.Dir)
	}
	return nil
}

// Controller makes a bridge node's file from that of a ZooKeeper-mode broker.
// The controller listener is secured as the inter-broker listener is, so that
// brokers keep their principal. With an error, the result is nil or unfit for use.
func Controller(brokerFile *props.Document, n Node) (*Result, error) {
	broker := brokerFile.Settings()
	peers := config.InterBrokerListener(broker)
	protocol, err := config.Protocol(broker, peers)
	_, sessionErr := config.SessionTimeout(broker)
	if broker.Unknown(config.SessionKey) || broker.Unknown(config.ZooKeeperSessionKey) {
		sessionErr = nil // the reference is carried
	}
	if err := errors.Join(n.Check(), err, sessionErr, n.checkBroker(broker), n.checkRoute(broker, peers)); err != nil {
		return nil, err
	}
	upgraded := &Result{File: brokerFile.Clone()} // since a stock controller of that release will start on the result
	upgrade(upgraded, upgraded.File, n.To)
	written := upgraded.File.Unresolved()
	r := &Result{File: props.New("the new file"), Notes: upgraded.Notes}
	file, own := r.File, controllerProtocol(broker, protocol)
	switch {
	case n.Cutover:
		file.Comment("A stock controller. Do not format its directory: migrator cutover writes it.")
	case n.Apache:
		file.Comment("A controller for Apache's migration, on Kafka 3.9. The handover takes out its ZooKeeper keys.")
	default:
		file.Comment("A bridge node. At the handover a stock controller inherits this file, less the ZooKeeper keys.")
	}
	file.Set("process.roles", "controller")
	file.Set("node.id", strconv.Itoa(int(n.ID)))
	file.Set(config.QuorumVoters, config.FormatVoters(n.Voters))
	file.Set("log.dirs", n.Dir)
	file.Set("listeners", n.ListenerName+"://"+config.VoterAddress(n.Voters, n.ID))
	file.Set(config.ControllerListeners, n.ListenerName)
	file.Set("inter.broker.listener.name", peers)
	file.Set(config.ProtocolMap, fmt.Sprintf("%s:%s,%s:%s", n.ListenerName, own, peers, protocol))
	if !n.Cutover {
		file.Set(config.MigrationFlag, "true")
		file.Set(nodeconfig.TargetKey, n.To.String())
	}
	if n.Apache {
		level, err := n.startLevel(broker)
		if err != nil {
			return nil, err
		}
		nodeconfig.ForApache(file)
		file.Set(config.ProtocolVersion, versionName(level))
	}
	for _, section := range n.sections(broker, peers, protocol) {
		keys := slices.DeleteFunc(upgraded.File.Keys(), func(key string) bool { return !section.has(key) })
		if len(keys) > 0 {
			file.Comment("")
			file.Comment(section.title)
		}
		for _, key := range keys {
			file.Set(key, written.String(key, ""))
		}
	}
	if !file.Unresolved().Has(config.SessionKey) {
		file.Comment("")
		file.Comment("A broker may be silent for as long as ZooKeeper allowed")
		nodeconfig.KeepSession(file, broker)
	}
	secureErr := n.secure(r, broker, written, own)
	addProviders(file, written)
	if pinned, err := release.Parse(broker.String(config.ProtocolVersion, "")); err == nil && pinned < release.Kafka36 && !n.stock() {
		r.notef("The brokers are at protocol %s, so the nodes stay in phase starting until the first one restarts with the file from config mirror.", pinned)
	}
	if secureErr != nil {
		return r, secureErr
	}
	return r, n.inspect(r, broker)
}

// checkRoute refuses Java plugins only for the bridge, since a stock controller runs them.
func (n Node) checkRoute(broker *props.Props, peers string) error {
	if n.Cutover {
		return checkCutover(broker, n.To)
	}
	if n.Apache {
		return config.CheckACLStore(broker)
	}
	return errors.Join(nodeconfig.Refusals(broker, peers)...)
}

func (n Node) checkBroker(p *props.Props) error {
	if inKRaftMode(p) || p.String("zookeeper.connect", "") == "" {
		return p.Errorf("zookeeper.connect", "this is not the file of a ZooKeeper-mode broker: give one of those")
	}
	listeners, err := config.Listeners(p)
	if slices.ContainsFunc(listeners, func(l config.Listener) bool { return l.Name == n.ListenerName }) {
		return p.Errorf("listeners", "the brokers already have a listener named %s: choose another --listener-name", n.ListenerName)
	}
	id, _ := p.Int("broker.id", -1, 0, maxID)
	if slices.ContainsFunc(n.Voters, func(v config.Voter) bool { return int64(v.ID) == id }) {
		return p.Errorf("broker.id", "%d is also in --voters: give the voters ids that no broker has", id)
	}
	return err
}

// section is a group of a broker's keys that the controller needs too.
type section struct {
	title string
	has   func(key string) bool
}

func (n Node) sections(broker *props.Props, peers, protocol string) []section {
	begins := func(key string, prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}
	plugged := n.stock() && slices.ContainsFunc(config.Plugins(broker), func(p config.Plugin) bool {
		return p.Kind != config.OtherPlugin && (!begins(p.Key, "listener.name.") || begins(p.Key, config.ListenerPrefix(peers)))
	})
	return []section{
		{"ZooKeeper", func(key string) bool {
			return !n.Cutover && begins(key, "zookeeper.", "password.encoder.") && !begins(key, "zookeeper.metadata.migration.")
		}},
		{"Defaults that the controller applies in the brokers' place", func(key string) bool {
			return config.OnController(key) && !begins(key, "delegation.token.") || slices.Contains(topicconfig.BrokerKeys(), key)
		}},
		{"Access", func(key string) bool {
			return begins(key, config.Authorizer, config.SuperUsers, config.AllowEveryone, "delegation.token.")
		}},
		{"Plugins, which must be on the controller's class path too", func(key string) bool {
			return n.stock() && slices.ContainsFunc(config.Plugins(broker), func(p config.Plugin) bool {
				return p.Key == key && (p.Kind == config.PolicyPlugin || p.Kind == config.QuotaPlugin || key == "principal.builder.class" || key == "security.providers")
			})
		}},
		{"Keys that Kafka does not define, which those plugins may read", func(key string) bool {
			_, old := release.Broker.Define(key, release.Kafka39)
			_, current := release.Broker.Define(key, n.To)
			return plugged && !old && !current && !config.ZooKeeperOnly(key) &&
				!begins(key, "listener.name.", "config.providers", config.SuperUsers, config.AllowEveryone)
		}},
		{"How the controller calls ZooKeeper-mode brokers", func(key string) bool {
			rest, own := strings.CutPrefix(key, config.ListenerPrefix(peers))
			sasl := begins(rest, "sasl.") || own && strings.Contains(rest, ".sasl.")
			return usesTLS(protocol) && begins(rest, "ssl.") || usesSASL(protocol) && sasl && key != nodeconfig.MechanismKey
		}},
	}
}

// addProviders carries the config providers that the file uses. A stock controller loads all that are listed.
func addProviders(file *props.Document, broker *props.Props) {
	const list = "config.providers"
	used := slices.DeleteFunc(broker.List(list), func(name string) bool {
		p := file.Unresolved()
		return !slices.ContainsFunc(p.Keys(), func(key string) bool { return strings.Contains(p.String(key, ""), "${"+name+":") })
	})
	if len(used) == 0 {
		return
	}
	file.Comment("")
	file.Comment("Config providers")
	file.Set(list, strings.Join(used, ","))
	for _, name := range used {
		copyUnder(file, broker, list+"."+name+".")
	}
}

// inspect returns what serve would refuse of the new file, and notes what only its own host can show.
func (n Node) inspect(r *Result, broker *props.Props) error {
	inspect := nodeconfig.Inspect
	if n.Cutover {
		inspect = nodeconfig.InspectQuorum
	}
	config, problems := inspect(r.File)
	if len(problems) == 0 && !n.Cutover {
		var unseen []error
		problems, unseen = config.TryStart()
		for _, problem := range unseen {
			r.notef("Not checked here, and needed on the node's host: %v.", n.blame(problem, broker))
		}
	}
	for i, problem := range problems {
		problems[i] = n.blame(problem, broker)
		if keyed, ok := errors.AsType[*props.Error](problem); ok && strings.Contains(keyed.Key, "ssl.key") {
			problems[i] = fmt.Errorf("%w (a node reads no dynamic setting: make its file from a copy of this one that has its key store and password)", problems[i])
		}
	}
	return errors.Join(slices.CompactFunc(problems, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// blame moves a problem of the new file to the line of the broker's that it came from.
func (n Node) blame(problem error, broker *props.Props) error {
	keyed, ok := errors.AsType[*props.Error](problem)
	if !ok {
		return problem
	}
	own, peers := config.ListenerPrefix(n.ListenerName), config.ListenerPrefix(config.InterBrokerListener(broker))
	key := keyed.Key
	switch {
	case key == nodeconfig.MechanismKey, key == own+"sasl.enabled.mechanisms":
		key = config.InterBrokerMechanism
	case !broker.Has(key) && strings.HasPrefix(key, own):
		key = peers + strings.TrimPrefix(key, own)
	}
	if !broker.Has(key) && key != keyed.Key && key != config.InterBrokerMechanism {
		return problem
	}
	return broker.Errorf(key, "%w", keyed.Err)
}

// Stock makes a stock controller's file from a bridge node's.
func Stock(file *props.Document) (*Result, error) {
	p := file.Unresolved()
	if p.String("process.roles", "") != "controller" {
		return nil, p.Errorf("process.roles", "is not controller: give the file of a bridge node, or of Apache's migration controller")
	}
	return &Result{File: nodeconfig.Stock(file), given: p}, nil
}
