package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

var tieredTopic = blocker("tiered-topic", "Only for a cutover: the topic has `remote.storage.enable=true`.",
	"Take the live route, which carries tiered topics over.")

// liveOnly holds the findings that arise from the bridge or from rolling restarts, or that config cutover settles.
var liveOnly = []problem.Rule{
	customAuthorizer, customPolicy, customPrincipalBuilder, brokerListener,
	oldZooKeeper, securedZnodes, largeZnode, stateEpochAhead, restartInterrupts, noBrokers, noController, futureTimestamps,
}

func onlyLive(f problem.Problem) bool { return slices.Contains(liveOnly, rules[f.Code]) }

// cutoverRemedies replaces, by code, the remedies that speak of the live route.
var cutoverRemedies = map[string]string{
	zkreader.CodeMissingTopicID: "None: the cutover assigns one, and writes it beside each replica.",
	passwordNotChecked.Code:     "Give --broker-config with password.encoder.secret. cutover build needs that secret too.",
}

// checkCutover runs last, and fits the other checks' findings to the route with one stop.
func (a *assessment) checkCutover() {
	if !a.Cutover {
		return
	}
	a.findings = slices.DeleteFunc(a.findings, onlyLive)
	for i, f := range a.findings {
		a.findings[i].Remedy = cmp.Or(cutoverRemedies[f.Code], f.Remedy)
	}
	if !a.toKafka4() {
		a.add(versionUnfit, "--to", "A cutover ends on Kafka 4, not on %s.", a.To)
	}
	for _, topic := range tieredTopics(a.View.Image) {
		a.add(tieredTopic, znode.TopicPath(topic), "The topic keeps segments in remote storage, and a cutover checks only those on the brokers' disks.")
	}
}

func tieredTopics(image *metadata.Image) (names []string) {
	for topic := range image.Topics() {
		if strings.EqualFold(strings.TrimSpace(topicSettings(image, topic.Name)["remote.storage.enable"]), "true") {
			names = append(names, topic.Name)
		}
	}
	return names
}

func topicSettings(image *metadata.Image, topic string) map[string]string {
	return image.Config(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: topic})
}

// cutoverOffer describes the cutover to someone who has asked about the live route.
func (a *assessment) cutoverOffer() string {
	if tiered := tieredTopics(a.View.Image); len(tiered) > 0 {
		return fmt.Sprintf("The other route, a cutover in one stop, is closed to this cluster: it has %s.", text.Counted(len(tiered), "tiered topic"))
	}
	return "The other route stops the whole cluster once and starts it on Kafka 4, with no rollback after that start. plan --route cutover shows it."
}

func (a *assessment) cutoverRoute() Route {
	rolls := 2
	if a.versions.needsBinaries() {
		rolls++
	}
	return Route{
		Name: CutoverRoute, Restarts: len(brokerLoads(a.View)), Steps: a.words().cutoverSteps(),
		Alternative: fmt.Sprintf("The other route keeps the cluster up through %s, and can be rolled back until its handover. plan --route live shows it.",
			text.Counted(rolls, "rolling restart")),
	}
}

func (w words) cutoverSteps() []Step {
	const next = "kraft.properties"
	servers, zookeeper := "--bootstrap-server BROKER:9092"+w.commandConfig, "--zookeeper "+w.zookeeper+w.commandConfig
	cutover := func(step, flags string) string {
		return fmt.Sprintf("migrator cutover %s --dir CUTOVER_DIR %s", step, flags)
	}
	files := []string{fmt.Sprintf("migrator config cutover --file server.properties --controller-config %s --from %s --to %s --write %s",
		w.controllerFile, w.from, w.to, next)}
	if !w.hasFile {
		files = slices.Insert(files, 0, w.makeController()+" --route cutover")
	}
	return []Step{{
		Title:    "Make the new files",
		Action:   fmt.Sprintf("On each controller host, with its own node id, and on each broker. Install Kafka %s beside the present release, and start nothing.", w.to),
		Commands: files,
		Check:    "You have acted on every note that config printed.",
		Rollback: "Nothing has changed.",
	}, {
		Title:    "Record the offsets, and stop the brokers",
		Action:   "Stop the clients first. After the command stop every broker cleanly, and leave ZooKeeper running.",
		Commands: []string{cutover("record", servers)},
		Check:    "No broker process is left.",
		Rollback: "Start the brokers again.",
	}, {
		Title:    "Build the metadata",
		Action:   "Inspect on each broker, copy the reports into one CUTOVER_DIR, and build once. --password-secret-file gives build the brokers' password.encoder.secret.",
		Commands: []string{cutover("inspect", zookeeper+" --file server.properties"), cutover("build", zookeeper)},
		Check:    "build refuses nothing.",
		Rollback: "Start the brokers again.",
	}, {
		Title:    "Prepare the directories",
		Action:   "Copy CUTOVER_DIR to each broker and controller, and prepare there. A broker that starts unprepared sets its logs aside and starts empty.",
		Commands: []string{cutover("prepare", zookeeper+" --file "+next), cutover("prepare", zookeeper+" --file "+w.controllerFile)},
		Check:    "prepare has succeeded on every host.",
		Rollback: "Run migrator cutover undo on each host, and start the brokers on their old files.",
	}, {
		Title: "Start on Kafka " + w.to, OneWay: true,
		Action:   "Start the controllers and brokers on their new files, in any order. Let the clients in only after the check.",
		Commands: []string{cutover("verify", servers)},
		Check:    "verify finds every partition's and every group's offsets as they were. Then ZooKeeper can be stopped.",
		Rollback: "None. The way back ends with the first start.",
	}}
}
