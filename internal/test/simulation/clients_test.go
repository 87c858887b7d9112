package simulation

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

const (
	retention = "retention.ms"
	// fixedTopic is never deleted or moved. The others come and go under the same names.
	fixedTopic = "fixed"
	// idlePath is never written, so only a reading of everything reads it.
	idlePath = "/config/clients/idle"
)

var (
	topicNames = []string{fixedTopic, "a", "b"}
	caller     = authz.Caller{Principal: "User:admin", Host: "127.0.0.1"}
	policy, _  = authz.FromProps(props.FromMap("simulated", map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": caller.Principal,
	}))
)

// clients are the administrators, and what they have been promised.
type clients struct {
	// quiet stops all that would keep the cluster from settling.
	quiet bool
	// busy allows one change at a time under a name.
	busy map[string]bool
	// doomed and moved are the topics whose deletion or reassignment has been asked for.
	doomed, moved map[metadata.UUID]bool
	promises      []promise
}

func newClients() clients {
	return clients{busy: map[string]bool{}, doomed: map[metadata.UUID]bool{}, moved: map[metadata.UUID]bool{}}
}

// A promise is an acknowledged change. No later change takes it back, bar the deletion of its topic.
type promise struct {
	what  string
	topic metadata.UUID
	holds func(*metadata.Image) bool
}

// A change can be made in either era.
type change struct {
	// write is what a broker does in ZooKeeper, and reports success. request is what it forwards instead.
	write   func() bool
	request kmsg.Request
	// accepted reads the reply.
	accepted func(kmsg.Response) bool
	promise  func() promise
}

func topicConfigPath(name string) string { return znode.ConfigPath(topicConfig(name)) }

func topicConfig(name string) metadata.ConfigResource {
	return metadata.ConfigResource{Type: metadata.ConfigTopic, Name: name}
}

func configData(key string, value uint64) []byte {
	return znode.Config{Values: map[string]string{key: fmt.Sprint(value)}}.Encode()
}

// populate writes a cluster that has been running.
func (w *world) populate() {
	w.zk.Set(znode.ClusterIDPath, fmt.Appendf(nil, `{"version":"1","id":"%s"}`, clusterID))
	w.zk.Set(znode.ControllerEpochPath, []byte("4"))
	w.zk.Set(znode.ProducerIDsPath, znode.EncodeProducerIDs(5000))
	w.zk.Set(idlePath, configData("consumer_byte_rate", 1))
	w.issued(0, 5000)
	for _, path := range []string{znode.DeletionsPath, znode.ConfigChangesPath, znode.LiteralACLChangesPath, "/kafka-acl/Topic"} {
		w.zk.Set(path, nil)
	}
	for _, name := range topicNames[:2] {
		c := w.createTopic(name)
		c.write()
		w.clients.promises = append(w.clients.promises, c.promise())
	}
	w.ruler.rule(w)
}

// administer has a random broker make a random change.
func (w *world) administer() {
	b, name := pick(&w.clock, w.brokers...), pick(&w.clock, topicNames...)
	if w.clients.quiet || w.clients.busy[name] || b.life == nil {
		return
	}
	choices := []func(string) change{w.setRetention, w.addACL, w.addPartition}
	if name != fixedTopic {
		choices = append(choices, w.deleteTopic, w.deleteTopic, w.reassign)
	}
	if !w.zk.has(znode.TopicPath(name)) {
		choices = []func(string) change{w.createTopic}
	}
	if b.forwards || b.writes {
		w.submit(b, name, pick(&w.clock, choices...)(name))
	}
}

func (w *world) submit(b *broker, name string, c change) {
	l := b.life
	w.clients.busy[name] = true
	end := func(acknowledged bool) {
		if w.clients.busy[name] = false; acknowledged && c.promise != nil {
			p := c.promise()
			w.logf("promised through broker %d: %s", b.id, p.what)
			w.clients.promises = append(w.clients.promises, p)
		}
	}
	switch {
	case b.writes:
		w.after(w.upTo(lateWrite), func() { end(b.life == l && w.zk.up() && c.write()) })
	case b.copy.leader < 0:
		end(false)
	default:
		w.machine(b.copy.leader).ask(requestEvent(core.Admin, c.request), func(effect core.Effect) {
			reply, answered := effect.(core.Reply)
			accepted := answered && c.accepted(reply.Response)
			if end(accepted); accepted && c.promise != nil {
				w.checkAcknowledged(c.promise())
			}
		})
	}
}

// crowdTheClaim makes it likely that writes land just before and after a claim.
func (w *world) crowdTheClaim() {
	for range 2 {
		w.after(w.upTo(8*ms), func() { w.ruler.allocate(w) })
		w.after(w.upTo(20*ms), w.administer)
	}
	w.after(w.upTo(8*ms), func() { w.ruler.rule(w) })
}
