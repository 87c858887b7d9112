package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/route"
)

// Route is the way from here to the target release.
type Route struct {
	Name     string `json:"name"`     // [LiveRoute] or [CutoverRoute]
	Rolls    int    `json:"rolls"`    // restarts of each broker
	Restarts int    `json:"restarts"` // of all brokers
	Steps    []Step `json:"steps"`
	// Controller is "apache", or empty. GapSeconds then estimates how long its takeover leaves the cluster without one.
	Controller string `json:"controller,omitempty"`
	GapSeconds int    `json:"gap_seconds,omitempty"`
	// Alternative describes the other route.
	Alternative string `json:"alternative"`
}

// The routes.
const (
	LiveRoute    = "live"
	CutoverRoute = "cutover"
)

// Step is one thing to do. In its commands, words in capitals are the operator's to fill in.
type Step struct {
	Title    string   `json:"title"`
	Action   string   `json:"action"`
	Commands []string `json:"commands"`
	Check    string   `json:"check"`
	Rollback string   `json:"rollback"`
	Roll     bool     `json:"roll"`
	OneWay   bool     `json:"one_way"` // rollback ends here
	// EndsDowngrade marks the step after whose start no broker can run its present binaries or protocol version.
	EndsDowngrade bool `json:"ends_downgrade"`

	by route.Step // the one that "migrator run" takes for it
}

func oneAtATime(step string) string {
	return "Restart it, and wait for full ISRs before the next; migrator roll " + step + " does all that through a hook of yours."
}

func (a *assessment) route() Route {
	if a.Cutover {
		return a.cutoverRoute()
	}
	r := Route{Name: LiveRoute, Steps: a.words().steps(a.versions.low()), Alternative: a.cutoverOffer()}
	if a.versions.needsBinaries() {
		r.Steps = append(r.Steps, a.binariesStep())
	}
	slices.SortFunc(r.Steps, func(a, b Step) int { return a.by.Compare(b.by) })
	if a.Apache {
		r.Controller, r.GapSeconds = api.Apache, apacheGap(a.View.Image)
		a.words().forApache(r.Steps, r.GapSeconds)
	} else if offer := a.apacheOffer(); offer != "" {
		r.Alternative = offer + " " + r.Alternative
	}
	for i := range r.Steps {
		step := &r.Steps[i]
		if a.Sited != nil {
			a.Sited.drive(step, a.View.ClusterID)
		}
		if step.Roll = step.by.Entry().Kind == route.Roll; step.Roll {
			r.Rolls++
		}
	}
	r.Restarts = r.Rolls * len(brokerLoads(a.View))
	return r
}

func (a *assessment) binariesStep() Step {
	via := min(a.To, release.Kafka39)
	return Step{
		by:    route.RollUpgrade,
		Title: fmt.Sprintf("Roll the brokers onto Kafka %s", via),
		Action: fmt.Sprintf("On each broker, install Kafka %s. Its new file keeps the protocol version and the message format as they are. "+
			"%s Skip this roll if all brokers run %s already.", via, oneAtATime("upgrade"), via),
		Commands: []string{fmt.Sprintf("migrator config upgrade --file server.properties --from %s --write server.properties", a.words().from)},
		Check:    "Every broker runs the new release, and no partition is under-replicated.",
		Rollback: "Roll the old release back in, on the same file.",
	}
}

// words holds the parts of the route's commands, each quoted for a shell.
type words struct {
	from, to, cluster, zookeeper, voters, firstVoter, controllers, controllerFile, commandConfig, listener, level, quorum string
	hasFile                                                                                                               bool
}

func (a *assessment) words() words {
	w := words{to: a.To.String(), cluster: Quote(a.View.ClusterID), controllerFile: "controller.properties"}
	if w.from = "PRESENT_RELEASE"; len(a.versions.binaries) > 0 {
		w.from = a.versions.binaries[0].String()
	}
	voters, zookeeper := a.exampleVoters(), a.ZooKeeper
	if c := a.Controller; c != nil && len(c.Voters) > 0 {
		voters, zookeeper, w.controllerFile, w.hasFile = c.Voters, cmp.Or(zookeeper, c.ZooKeeper), Quote(c.Path), true
	}
	w.zookeeper = Quote(cmp.Or(zookeeper, "ZOOKEEPER"))
	w.voters, w.firstVoter = Quote(config.FormatVoters(voters)), fmt.Sprint(voters[0].ID)
	if name := a.freeListenerName(); name != defaultListener {
		w.listener = " --listener-name " + name
	}
	if a.CommandConfig != "" {
		w.commandConfig = " --command-config " + Quote(a.CommandConfig)
	}
	w.controllers = "--bootstrap-controller " + Quote(strings.Join(config.VoterAddresses(voters), ",")) + w.commandConfig
	if w.quorum = w.controllers; a.Apache {
		w.controllers, w.level = w.controllers+" --controller apache --zookeeper "+w.zookeeper, a.level().String()
	}
	return w
}

// exampleVoters picks three ids that no broker has.
func (a *assessment) exampleVoters() []config.Voter {
	var voters []config.Voter
	for id := int32(3000); len(voters) < 3; id++ {
		if !a.isBroker(id) {
			voters = append(voters, config.Voter{ID: id, Address: fmt.Sprintf("HOST%d:9093", len(voters)+1)})
		}
	}
	return voters
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote makes a word safe to paste into a shell.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (w words) config(step string) string {
	return fmt.Sprintf("migrator config %s --file server.properties --controller-config %s --to %s --write server.properties", step, w.controllerFile, w.to)
}

func (w words) makeController() string {
	return fmt.Sprintf("migrator config controller --file server.properties --node-id %s --voters %s --dir METADATA_DIR%s --to %s --write %s",
		w.firstVoter, w.voters, w.listener, w.to, w.controllerFile)
}

// steps has the words for each step, and package route their order.
func (w words) steps(raisesProtocol bool) []Step {
	status := "migrator status " + w.controllers
	start := []string{fmt.Sprintf("migrator serve --config %s -- KAFKA_HOME/bin/kafka-server-start.sh", w.controllerFile)}
	if !w.hasFile {
		start = slices.Insert(start, 0, w.makeController())
	}
	flagOff := "Roll the brokers again with the file from migrator config zookeeper."
	flagOn, started := "On each broker. ", "The phase is mirror, or starting until the brokers agree on a protocol version."
	mirrored := "status shows phase mirror, every broker in mode zookeeper, no difference, and nothing awaited."
	if raisesProtocol {
		flagOn, started = "On each broker. The new file also raises the protocol version. ", "The phase is starting until a broker has the migration flag."
		mirrored += " A topic that still has no id would be awaited."
		flagOff += " The protocol version stays raised, so the old binaries are no longer an option."
	}
	return []Step{{
		by:       route.StartNodes,
		Title:    "Start the bridge",
		Action:   fmt.Sprintf("On each controller host, with its own node id. KAFKA_HOME holds Kafka %s, which takes the node's place at the handover.", w.to),
		Commands: append(start, status),
		Check:    "status shows a leader. " + started,
		Rollback: "Stop the nodes. Nothing has been written to ZooKeeper.",
	}, {
		by:    route.RollMirror,
		Title: "Roll the brokers with the migration flag", EndsDowngrade: raisesProtocol,
		Action:   flagOn + oneAtATime("mirror"),
		Commands: []string{w.config("mirror"), status},
		Check:    mirrored,
		Rollback: flagOff,
	}, {
		by:       route.Takeover,
		Title:    "Take over",
		Action:   "The bridge becomes the controller, and writes every change to ZooKeeper too.",
		Commands: []string{"migrator takeover " + w.controllers + " --dry-run", "migrator takeover " + w.controllers},
		Check:    "status shows phase dual-write, and no difference.",
		Rollback: "migrator rollback makes a broker the controller again.",
	}, {
		by:       route.RollKRaft,
		Title:    "Roll the brokers into KRaft mode, on Kafka " + w.to,
		Action:   fmt.Sprintf("On each broker, install Kafka %s and keep its Kafka 3 release at hand. %s", w.to, oneAtATime("kraft")),
		Commands: []string{"migrator check-dirs --file server.properties " + w.quorum, w.config("kraft"), status},
		Check:    "status shows every broker in mode kraft, and no difference. Stay here as long as you like.",
		Rollback: "Roll the brokers back onto their Kafka 3 release with the file from migrator config rollback, then run migrator rollback.",
	}, {
		by:    route.Handover,
		Title: "Hand over to stock controllers", OneWay: true,
		Action:   "The bridge seals its log, and each node becomes a stock controller. No broker restarts.",
		Commands: []string{"migrator handover " + w.controllers + " --dry-run", "migrator handover " + w.controllers + " --confirm " + w.cluster},
		Check:    "status --zookeeper " + w.zookeeper + " shows phase handed-over, and the stock controllers have a leader.",
		Rollback: "None. Rollback ends with this step.",
	}, {
		by:       route.Decommission,
		Title:    "Decommission ZooKeeper",
		Action:   "Archive Kafka's znodes and remove them. Then ZooKeeper can be stopped.",
		Commands: []string{fmt.Sprintf("migrator decommission --zookeeper %s %s --archive znodes.dump --confirm %s", w.zookeeper, w.controllers, w.cluster)},
		Check:    "status --zookeeper " + w.zookeeper + " shows phase decommissioned.",
		Rollback: "None. The archive keeps the znodes for reference.",
	}}
}
