package plan

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"

	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/stepconfig"
)

var stepRefused = blocker("step-refused",
	"`config` or `serve` would refuse a broker's settings, such as OAUTHBEARER, a callback handler or a Java config provider on the live route.",
	"Correct the key, as the message says.")

// MakeController is [stepconfig.Controller], but also refuses a file that a plan would block.
func MakeController(broker *props.Document, n stepconfig.Node, waivers []Waiver) (*stepconfig.Result, error) {
	r, err := stepconfig.Controller(broker, n)
	if err != nil {
		return nil, err
	}
	c, _ := nodeconfig.InspectQuorum(r.File) // the step has reported any problem
	return r, Enforce(slices.Concat(Electable(c), exposures(c)), waivers)
}

// MakeBroker takes a step forward, but also refuses what a plan would block.
func MakeBroker(step stepconfig.Step, b stepconfig.Broker, waivers []Waiver) (*stepconfig.Result, error) {
	r, err := step.Make(b)
	if err != nil {
		return nil, err
	}
	p := r.File.Settings()
	id, _, _ := config.BrokerID(p)
	return r, Enforce(Refusals(b.To, step.Cutover, b.Cluster, p, id), waivers)
}

// walk is the outcome of making every file of a route in memory, with the code of config and serve.
type walk struct {
	// controller is the one that was given, or else the one that config makes; nil if it makes none.
	controller *nodeconfig.Config
	brokers    []walked
	refused    []refusal
	unseen     []refusal // only another host can tell
}

// walked is a broker's settings before and after.
type walked struct{ before, after *props.Props }

// refusal is a problem, and the command that would report it.
type refusal struct {
	command string
	err     error
}

func (w *walk) add(command string, refused, unseen []error) {
	for _, err := range refused {
		w.refused = append(w.refused, refusal{command, err})
	}
	for _, err := range unseen {
		w.unseen = append(w.unseen, refusal{command, err})
	}
}

// walk takes the controller's file, or makes one from the broker with the shortest session, and then makes each broker's.
func (a *assessment) walk(given *nodeconfig.Config, n stepconfig.Node) *walk {
	w, cutover, to := &walk{controller: given}, n.Cutover, n.To
	brokers := slices.DeleteFunc(a.static(), func(b BrokerSettings) bool { return b.File == nil })
	if given == nil && len(brokers) > 0 {
		model := slices.MinFunc(brokers, func(x, y BrokerSettings) int { return cmp.Compare(session(x.Props), session(y.Props)) })
		n.Voters, n.Dir, n.ListenerName, n.Level = a.exampleVoters(), "METADATA_DIR", a.freeListenerName(), a.level()
		w.makeController(model, n)
	}
	if w.controller == nil {
		return w
	}
	if !cutover {
		refused, unseen := w.controller.TryStart()
		w.add("serve", refused, unseen)
	}
	for _, b := range brokers {
		step := stepconfig.Broker{File: b.File, Controller: w.controller, To: to, ID: -1, From: b.Release, Cluster: a.View.Image}
		if b.ID < 0 { // its own host knows the id
			step.File = b.File.Clone()
			step.File.Set("broker.id", strconv.Itoa(math.MaxInt32))
		}
		if step.From == 0 && len(a.versions.binaries) > 0 {
			step.From = a.versions.binaries[0]
		}
		w.moveBroker(step, cutover, a.versions.needsBinaries())
	}
	return w
}

func (w *walk) makeController(b BrokerSettings, n stepconfig.Node) {
	const command = "config controller"
	n.ID = n.Voters[0].ID
	made, err := stepconfig.Controller(b.File, n)
	refused, unseen := nodeconfig.Sort(b.File.Settings(), err)
	// A running broker tells no password. With its file in hand, config would refuse here as it does now.
	hidden := func(err error) bool { return errors.Is(err, stepconfig.ErrNoPassword) }
	refused, unseen = slices.DeleteFunc(refused, hidden), slices.DeleteFunc(unseen, hidden)
	lacking := slices.DeleteFunc(props.Problems(err), func(err error) bool { return !hidden(err) })
	if b.Running {
		unseen = append(unseen, lacking...)
	} else {
		refused, unseen = slices.Concat(refused, unseen, lacking), nil
	}
	if w.add(command, refused, unseen); made == nil || len(refused) > 0 {
		return
	}
	if n.Cutover {
		w.controller, _ = nodeconfig.InspectQuorum(made.File)
	} else {
		w.controller, _ = nodeconfig.Inspect(made.File)
	}
}

// moveBroker goes all the way, and back.
func (w *walk) moveBroker(b stepconfig.Broker, cutover, upgrade bool) {
	route := []string{"mirror", "kraft", "rollback", "zookeeper"}
	switch {
	case cutover:
		route = []string{"cutover", "zookeeper"}
	case upgrade:
		route, b.From = slices.Insert(route, 0, "upgrade"), cmp.Or(b.From, release.Kafka28) // the operator gives --from
	}
	before := b.File.Settings()
	for _, name := range route {
		step := stepconfig.Named(name)
		r, err := step.Make(b)
		if err != nil {
			refused, unseen := nodeconfig.Sort(before, err)
			w.add("config "+name, refused, unseen)
			return
		}
		if b.File = r.File; step.EntersKRaft {
			w.brokers = append(w.brokers, walked{before, r.File.Settings()})
		}
	}
}

// checkSteps comes after the checks that have a code of their own for a key, and adds what they leave.
func (a *assessment) checkSteps() {
	if len(a.ControllerProblems) > 0 {
		a.skip("Whether each step's file can be made, and the controllers have the brokers' session, durability and rights: correct the controller's file first.")
		return
	}
	w := a.walk(a.Controller, stepconfig.Node{To: a.To, Cutover: a.Cutover, Apache: a.Apache})
	a.reportRefusals(w.refused)
	var said []string
	for _, r := range w.unseen {
		if key, _ := keyOf(r.err); a.Sited == nil && !slices.Contains(said, key) { // a driver tries them there
			said = append(said, key)
			a.skip("Whether %s accepts what only its own host has: %v.", r.command, r.err)
		}
	}
	switch {
	case w.controller != nil:
		a.checkAgreement(w.controller)
		a.checkRights(w)
	case len(w.refused)+len(w.unseen) > 0:
		a.skip("Whether the brokers' files can be made, and their rights suffice: give %s.", a.Terms.Or().ControllerFile)
	}
}

// keyOf returns the key that a problem is about, and the problem less its place.
func keyOf(problem error) (key, cause string) {
	if keyed, ok := errors.AsType[*props.Error](problem); ok {
		return keyed.Key, keyed.Err.Error()
	}
	return "JAAS", problem.Error()
}

// reportRefusals gives one finding for a problem that many brokers share.
func (a *assessment) reportRefusals(refusals []refusal) {
	explained := func(key string) bool {
		return slices.ContainsFunc(a.findings, func(f problem.Problem) bool {
			return f.Path == key && f.Severity == problem.Blocker && f.Code != stepRefused.Code && !Waives(a.waivers, f.Code, f.Path) &&
				(!a.Cutover || !onlyLive(f)) && (!a.Apache || !onlyBridge(f))
		})
	}
	var said []string
	remedy := ""
	for _, r := range refusals {
		key, cause := keyOf(r.err)
		if explained(key) || slices.Contains(said, key+cause) {
			continue
		}
		if said = append(said, key+cause); remedy == "" {
			remedy = a.wayOn()
		}
		kind := stepRefused
		if r.command == "serve" && a.Controller != nil {
			kind = controllerFile
		}
		a.add(kind, key, "%s would refuse: %v.", r.command, r.err)
		a.findings[len(a.findings)-1].Remedy = remedy
	}
}

// works reports whether a route takes the brokers' files as they are.
func (a *assessment) works(n stepconfig.Node) bool {
	w := a.walk(nil, n)
	return w.controller != nil && len(w.refused) == 0
}

// wayOn names another route that does.
func (a *assessment) wayOn() string {
	remedy := stepRefused.Remedy
	if a.Cutover && a.works(stepconfig.Node{To: a.To}) {
		return remedy + " Or take the live route: plan --route live."
	}
	if !a.Apache && a.works(stepconfig.Node{To: a.To, Apache: true}) {
		remedy += " Or let Apache's own controller migrate, which runs all that Kafka does: plan --controller apache."
	}
	if !a.Cutover && len(tieredTopics(a.View.Image)) == 0 && a.works(stepconfig.Node{To: max(a.To, release.Kafka40), Cutover: true}) {
		remedy += " Or take the cutover to Kafka 4: plan --route cutover."
	}
	return remedy
}

// freeListenerName is CONTROLLER, unless brokers have a listener of that name.
func (a *assessment) freeListenerName() string {
	taken := map[string]bool{}
	for _, b := range a.Brokers {
		listeners, _ := config.Listeners(b.Props)
		for _, l := range listeners {
			taken[l.Name] = true
		}
	}
	name := defaultListener
	for taken[name] {
		name = "KRAFT_" + name
	}
	return name
}

const defaultListener = "CONTROLLER"
