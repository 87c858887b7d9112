package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/driver/systemd"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/stepconfig"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
)

// Draft is a cluster file as far as the cluster and its servers' places tell it.
type Draft struct {
	File *props.Document
	// Summary says in a line what the cluster is.
	Summary string
	// Missing has a problem for each key that the operator must still give.
	Missing []problem.Problem
}

// proposal is a draft in the making. What the operator has given is set first, and stays.
type proposal struct {
	mu             sync.Mutex
	values, absent map[string]string

	hosts  map[int32]string // each broker's advertised one
	oldest release.Release
	// joined means that someone has begun Apache's migration, and note says why that controller was chosen.
	joined bool
	note   string
	// controllers are the nodes' hosts, and ports those that are free on all of them.
	controllers []string
	hostsGiven  bool
	ports       []int
}

// set returns the value that the key has, which is its first.
func (p *proposal) set(key, value string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values[key] == "" && value != "" {
		p.values[key] = value
	}
	return p.values[key]
}

// lacks says why a key is not known, in case nothing sets it.
func (p *proposal) lacks(key, why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.absent[key] = why
}

var kafkaImage = regexp.MustCompile(`kafka|cp-server|broker`)

// mayBeBroker keeps the search out of containers that have nothing to do with Kafka.
func (p *proposal) mayBeBroker(image string, names ...string) bool {
	return kafkaImage.MatchString(image) || slices.ContainsFunc(slices.Collect(maps.Values(p.hosts)), func(host string) bool {
		first, _, _ := strings.Cut(host, ".")
		return slices.Contains(names, host) || slices.Contains(names, first)
	})
}

// parse reads the keys so far. What is wrong with them shows at the end.
func (p *proposal) parse(path string) (*clusterfile.File, error) {
	return clusterfile.Parse(props.FromMap(path, p.values), path)
}

// Discover drafts the file at path from the keys that are given, which have at least bootstrap.servers. controllers may
// name the nodes' hosts.
func Discover(ctx context.Context, path string, given map[string]string, controllers []string, log zerolog.Logger) (*Draft, error) {
	p := &proposal{values: maps.Clone(given), absent: map[string]string{}, hosts: map[int32]string{}, controllers: controllers, hostsGiven: len(controllers) > 0}
	file, _ := p.parse(path)
	Resolve(file)
	logins, err := file.Logins()
	if err != nil {
		return nil, err
	}
	asked, err := survey.Sources{Servers: file.Servers, Security: logins.Brokers}.Ask(ctx)
	if err == nil && (len(asked.Silent) > 0 || len(asked.Brokers) == 0) {
		err = fmt.Errorf("every broker must tell its settings, which takes DescribeConfigs: %s", strings.Join(asked.Silent, "; "))
	}
	if err != nil {
		return nil, err
	}
	p.proposeController(asked, file)
	if err := p.fromBrokers(asked, logins.Brokers); err != nil {
		return nil, err
	}
	p.set("state.dir", strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))+".state")
	if file, _ = p.parse(path); file.Driven() {
		d := Open(file, shell.Shell{DryRun: true, Say: func(string) {}}, nil)
		defer d.Close(ctx)
		if err := d.platform.discover(ctx, p); err != nil {
			return nil, err
		}
	} else {
		p.lacks("hook", "name the executable that restarts one broker, or run init with --driver")
	}
	if p.joined {
		if err := p.join(ctx, path, log); err != nil {
			return nil, err
		}
	} else {
		p.proposeVoters()
	}
	file, wrong := p.parse(path)
	Resolve(file)
	return p.draft(path, summary(asked)+p.note, errors.Join(wrong, checkZooKeeper(ctx, file, logins.Brokers, log)))
}

// bootstrapCount is how many brokers the file lists, so that one answers while a rack is down.
const bootstrapCount = 5

func (p *proposal) fromBrokers(asked *survey.Asked, keys *props.Props) error {
	first := asked.Brokers[max(0, slices.IndexFunc(asked.Brokers, func(b plan.BrokerSettings) bool { return b.String("process.roles", "") == "" }))]
	if p.set("zookeeper.connect", first.String("zookeeper.connect", "")) == "" {
		return fmt.Errorf("broker %d is not in ZooKeeper mode, so there is nothing to plan from; to join a migration that is under way, give --set zookeeper.connect=HOST:PORT", first.ID)
	}
	var servers, hosts, names []string
	for port := systemd.FirstPort; port < systemd.FirstPort+20; port++ {
		p.ports = append(p.ports, port)
	}
	p.oldest = first.Release
	for _, id := range acrossRacks(asked) {
		p.hosts[id] = hostOf(asked.Addresses[id])
		if servers = append(servers, asked.Addresses[id]); !slices.Contains(hosts, p.hosts[id]) {
			hosts = append(hosts, p.hosts[id])
		}
	}
	for _, b := range asked.Brokers {
		listeners, _ := config.Listeners(b.Props) // the broker runs on them
		for _, l := range listeners {
			names = append(names, l.Name)
			p.ports = slices.DeleteFunc(p.ports, func(port int) bool { return strings.HasSuffix(l.Address, ":"+strconv.Itoa(port)) })
		}
		p.oldest = min(p.oldest, b.Release)
	}
	if !p.hostsGiven {
		p.controllers = hosts[:min(len(hosts), 3)]
	}
	p.values["bootstrap.servers"] = strings.Join(servers[:min(len(servers), bootstrapCount)], ",")
	p.set("cluster.id", asked.ClusterID)
	if slices.Contains(names, "CONTROLLER") {
		p.set("controller.listener.name", "KRAFT_CONTROLLER")
	}
	return p.proposeLogin(first.File.Unresolved(), keys)
}

// acrossRacks orders the brokers so that the first ones are in different racks.
func acrossRacks(asked *survey.Asked) []int32 {
	ids, turn, seen := sortedIDs(asked.Addresses), map[int32]int{}, map[string]int{}
	for _, id := range ids {
		turn[id] = seen[asked.Racks[id]]
		seen[asked.Racks[id]]++
	}
	slices.SortStableFunc(ids, func(a, b int32) int { return cmp.Compare(turn[a], turn[b]) })
	return ids
}

// proposeLogin says how the operator's keys must differ for the controllers, or that they will not do.
func (p *proposal) proposeLogin(broker, keys *props.Props) error {
	protocol, mechanism, err := stepconfig.ControllerSecurity(broker)
	if names := broker.List(config.ControllerListeners); p.joined && len(names) > 0 {
		protocol, err = config.Protocol(broker, names[0])
		if mechanism = ""; strings.HasPrefix(protocol, "SASL") {
			mechanism = broker.String(nodeconfig.MechanismKey, "GSSAPI")
		}
	}
	if err != nil || p.values["controller.command.config"] != "" {
		return err
	}
	had := ""
	if strings.HasPrefix(strings.ToUpper(keys.String("security.protocol", "")), "SASL") {
		had = strings.ToUpper(keys.String("sasl.mechanism", "GSSAPI"))
	}
	if protocol != strings.ToUpper(keys.String("security.protocol", "PLAINTEXT")) {
		p.set("controller.security.protocol", protocol)
	}
	switch {
	case mechanism == "" || mechanism == had:
	case mechanism == "PLAIN" && strings.HasPrefix(had, "SCRAM-") && p.values["driver"] != clusterfile.Hook && !p.joined:
		p.set("controller.sasl.mechanism", mechanism)
	default:
		p.lacks("controller.command.config", fmt.Sprintf("the controllers will take %s with %s, and --command-config has no such login", protocol, mechanism))
	}
	return nil
}

func (p *proposal) proposeVoters() {
	if n := len(p.controllers); n != 1 && n != 3 && n != 5 || len(p.ports) == 0 || !p.hostsGiven && n == 1 && len(p.hosts) > 1 {
		p.lacks(config.QuorumVoters, fmt.Sprintf("give 3 hosts with --controllers, on which a port from %d on is free", systemd.FirstPort))
		return
	}
	var voters []config.Voter
	for id := int32(3001); len(voters) < len(p.controllers); id++ {
		if p.hosts[id] == "" {
			voters = append(voters, config.Voter{ID: id, Address: net.JoinHostPort(p.controllers[len(voters)], strconv.Itoa(p.ports[0]))})
		}
	}
	p.set(config.QuorumVoters, config.FormatVoters(voters))
}

// checkZooKeeper shows whether the brokers' own value also works from here.
func checkZooKeeper(ctx context.Context, file *clusterfile.File, keys *props.Props, log zerolog.Logger) error {
	err := cluster.ZooKeeper{Connect: file.ZooKeeper, Keys: keys, Log: log}.With(ctx, func(conn *zkclient.Conn) error {
		id, err := znode.ClusterID(ctx, conn)
		if err == nil && id != file.ClusterID {
			err = fmt.Errorf("from here it leads to cluster %.40q", id)
		}
		return err
	})
	if err == nil {
		return nil
	}
	return &props.Error{Key: "zookeeper.connect", Err: fmt.Errorf("give the address that this host reaches it at, and its login in --command-config: %w", err)}
}

func summary(asked *survey.Asked) string {
	var releases, listeners []string
	for _, b := range asked.Brokers {
		releases = append(releases, b.Release.String())
		own, _ := config.Listeners(b.Props)
		for _, l := range own {
			protocol, _ := config.Protocol(b.Props, l.Name)
			listeners = append(listeners, strings.TrimSuffix(l.Name+":"+protocol, ":"+l.Name))
		}
	}
	distinct := func(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
	line := fmt.Sprintf("%s on Kafka %s, with the listeners %s", text.Counted(len(asked.Brokers), "broker"), strings.Join(distinct(releases), " and "), strings.Join(distinct(listeners), ", "))
	if racks := distinct(slices.Collect(maps.Values(asked.Racks))); len(racks) > 1 {
		line += fmt.Sprintf(", in %d racks (roll.by=rack restarts a rack at a time)", len(racks))
	}
	return line
}

// draft writes the keys in the manual's order. A missing one is there, and empty.
func (p *proposal) draft(path, summary string, wrong error) (*Draft, error) {
	maps.DeleteFunc(p.absent, func(key, _ string) bool { return p.values[key] != "" })
	for _, err := range props.Problems(wrong) {
		keyed, ok := errors.AsType[*props.Error](err)
		if !ok {
			return nil, err
		}
		if !strings.HasSuffix(keyed.Key, ".ID") {
			p.absent[keyed.Key] = cmp.Or(p.absent[keyed.Key], keyed.Err.Error())
		}
	}
	d := &Draft{File: props.New(path), Summary: summary, Missing: []problem.Problem{}}
	d.File.Comment(summary + ". `migrator init --help` lists every key.")
	keys := slices.SortedFunc(maps.Keys(merged(p.values, p.absent)), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	for _, row := range clusterfile.Keys {
		own := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { found, _ := clusterfile.Find(key); return found != row })
		if len(own) > 0 {
			d.File.Comment("")
			d.File.Comment(strings.ToUpper(row.Meaning[:1]) + row.Meaning[1:])
		}
		for _, key := range own {
			if why := p.absent[key]; why != "" {
				d.File.Comment("TO DO: " + why)
				d.Missing = append(d.Missing, problem.Of(key, why, ""))
			}
			d.File.Set(key, p.values[key])
		}
	}
	return d, nil
}
