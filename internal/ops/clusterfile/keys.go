package clusterfile

import (
	"slices"
	"strings"
)

// Key is one key of a cluster file. A name that ends in .N or .ID takes a number there.
type Key struct{ Name, Meaning string }

// Keys holds them all, in the manual's order. One that begins with a driver's name is that driver's.
var Keys = []Key{
	{"cluster.id", "the cluster that the file is for; any other is refused"},
	{"bootstrap.servers", "several brokers, since one is down at a time"},
	{"zookeeper.connect", "the brokers' own value, with its chroot"},
	{"to", "the Kafka release to end on"},
	{"state.dir", "gets the journal, the report and the archive"},
	{"command.config", "security keys for the brokers and ZooKeeper"},
	{"driver", "how servers are restarted: hook (the default), ssh, compose or kubernetes"},

	{"controller", "which one migrates: bridge (the default), or apache"},
	{"controller.hook", "for apache: the executable that stops and starts a controller, or ask; a driver does without"},
	{"controller.hook.arg.N", "its arguments, in order"},
	{"controller.quorum.voters", "the nodes that a driver starts: 1, 3 or 5 of ID@HOST:PORT"},
	{"bootstrap.controllers", "where this host reaches the nodes, if not at the voters' addresses"},
	{"controller.security.protocol", "of the controller listener, if it differs from command.config's"},
	{"controller.sasl.mechanism", "of the controller listener; PLAIN gets a password derived from a SCRAM login"},
	{"controller.command.config", "security keys for the controllers, if those of command.config cannot serve"},
	{"controller.listener.name", "a name that no broker's listener has (CONTROLLER)"},
	{"controller.heap", "the stock controllers' largest heap (1G)"},
	{"controller.settings", "a properties file that is laid over each node's"},
	{"migrator.path", "the binary to run on the servers, if this one does not run there"},

	{"hook", "the executable that restarts one broker"},
	{"hook.arg.N", "its arguments, in order"},

	{"ssh.broker.ID", "a broker's ssh destination and its systemd unit"},
	{"ssh.node.ID", "a node's ssh destination, if it is not the voter's host"},
	{"ssh.kafka.home", "where the target release is unpacked, on every host"},
	{"ssh.upgrade.home", "where Kafka 3.9 is unpacked, for apache or for brokers older than 3.6"},
	{"ssh.java.home", "Java 17 or later, if the units' own is older"},
	{"ssh.controller.user", "who runs the nodes and the stock controllers (kafka)"},
	{"ssh.controller.dir", "their metadata directory (/var/lib/kraft)"},
	{"ssh.sudo", "false if ssh logs in as root"},
	{"ssh.option.N", "arguments for ssh, in order"},

	{"compose.project", "the project's name"},
	{"compose.directory", "its directory"},
	{"compose.files", "its files, which stay as they are"},
	{"compose.env.files", "its --env-file, if any"},
	{"compose.override", "the file that gets every change"},
	{"compose.image", "the brokers' image in the target release"},
	{"compose.apache.image", "for apache: their image in Kafka 3.9"},
	{"compose.broker.ID", "a broker's service"},

	{"kubernetes.context", "kubectl's context"},
	{"kubernetes.namespace", "the brokers' namespace"},
	{"kubernetes.statefulset", "the brokers' StatefulSet"},
	{"kubernetes.container", "the broker's container in its pod"},
	{"kubernetes.broker.ID", "a broker's pod"},
	{"kubernetes.image", "the brokers' image in the target release"},
	{"kubernetes.node.image", "that image with migrator on top"},
	{"kubernetes.apache.image", "for apache: the brokers' image in Kafka 3.9"},
	{"kubernetes.node.storage", "the size of a node's volume (10Gi)"},

	{"roll.by", "broker (the default), or rack"},
	{"roll.exempt.topics", "topics that a restart may interrupt"},
	{"roll.settle.ms", "how long ISRs must stay full after a restart (30000)"},
	{"roll.timeout.ms", "how long one broker may take (900000)"},
	{"dual.write.ms", "how long to stay in dual-write before the handover (0)"},
	{"wait.ms", "how long to wait for the controllers or a check (600000)"},
	{"plan.waivers", "a file of accepted findings"},
	{"plan.controller.config", "a node's file, where no driver makes it"},
	{"plan.broker.configs", "with a hook: brokers' files, for the keys that brokers hide"},
	{"decommission.ignore.clients", "true if other programs use this ZooKeeper"},
}

// stem is a numbered key's name up to its number, and empty for any other.
func (k Key) stem() string {
	for _, number := range []string{".N", ".ID"} {
		if stem, numbered := strings.CutSuffix(k.Name, number); numbered {
			return stem + "."
		}
	}
	return ""
}

// Find returns the row of a key as a file has it.
func Find(name string) (Key, bool) {
	i := slices.IndexFunc(Keys, func(k Key) bool { return k.Name == name || k.stem() != "" && strings.HasPrefix(name, k.stem()) })
	if i < 0 {
		return Key{}, false
	}
	return Keys[i], true
}
