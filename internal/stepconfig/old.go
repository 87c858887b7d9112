package stepconfig

import (
	"cmp"
	"net"
	"strings"

	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
)

const messageFormat = "log.message.format.version"

// addressKeys are what Kafka 2 falls back on where listeners or advertised.listeners is not set.
var addressKeys = []string{"host.name", "port", "advertised.host.name", "advertised.port"}

// Upgrade makes the file for Kafka 3.9 binaries that still speak the old protocol
// and write the old message format, so that the old binaries can return.
func Upgrade(b Broker) (*Result, error) {
	r, err := b.start()
	if err != nil {
		return nil, err
	}
	p, edit := settings(r.File), r.File.Marked(markUpgrade)
	if inKRaftMode(p) {
		return nil, p.Errorf("process.roles", "the broker is already in KRaft mode, and this step is for ZooKeeper mode")
	}
	protocol, err := b.oldProtocol(p)
	if err != nil {
		return nil, err
	}
	if !p.Has(serverconfig.ProtocolVersion) {
		edit.Set(serverconfig.ProtocolVersion, protocol.String())
	}
	if protocol < serverconfig.Kafka30 {
		if !p.Has(messageFormat) {
			edit.Set(messageFormat, r.File.Unresolved().String(serverconfig.ProtocolVersion, ""))
		}
		b.leaveKafka2(r, edit)
	}
	b.keepProducerMemory(r, edit, protocol)
	if p.String(serverconfig.Authorizer, "") == serverconfig.SimpleAclAuthorizer {
		edit.Set(serverconfig.Authorizer, serverconfig.AclAuthorizer)
		r.notef("%s is now AclAuthorizer, which reads the same ACLs. Kafka 2.3 and older need the line that was commented out.", serverconfig.Authorizer)
	}
	notePlugins(r, p, min(b.To, serverconfig.Kafka39))
	if protocol < serverconfig.Kafka36 {
		r.notef("The protocol stays at %s, so this broker can return to its old binaries. That ends with config mirror, which raises it.", protocol)
	}
	return r, nil
}

// oldProtocol is the version that the broker speaks before its binaries change.
func (b Broker) oldProtocol(p *props.Props) (serverconfig.Release, error) {
	const key = serverconfig.ProtocolVersion
	text, pinned := p.Get(key)
	release, err := serverconfig.ParseRelease(text)
	switch {
	case !pinned && b.From == 0:
		return 0, p.Errorf(key, "not set, so the broker speaks the version of its binaries: give that release with --from, such as --from 2.8")
	case !pinned:
		return b.From, nil
	case err != nil:
		return 0, p.Errorf(key, "%s is not valid: want a release such as 2.8", p.Quote(key))
	}
	return release, nil
}

// leaveKafka2 keeps the meaning of the keys that Kafka 3 ignores in silence, or says that it cannot.
func (b Broker) leaveKafka2(r *Result, edit editor) {
	if b.From >= serverconfig.Kafka30 {
		return // they are ignored already
	}
	b.spellOutListeners(r, edit)
	p := settings(r.File)
	for _, side := range []string{"producer", "consumer"} {
		if key := "quota." + side + ".default"; p.Has(key) {
			r.notef("Kafka 3 and later ignore %s. To keep the limit, set it before this restart: kafka-configs.sh --alter "+
				"--entity-type clients --entity-default --add-config %s_byte_rate=%s", key, side, r.File.Unresolved().String(key, ""))
		}
	}
	listeners, _ := serverconfig.Listeners(p) // Kafka itself refuses a malformed list
	for _, l := range listeners {
		key := serverconfig.ListenerPrefix(l.Name) + "ssl.client.auth"
		protocol, _ := serverconfig.Protocol(p, l.Name)
		if protocol == "SASL_SSL" && strings.EqualFold(p.String(key, ""), "required") && b.From < serverconfig.Kafka28 {
			r.notef("Before 2.8 Kafka ignored %s on a SASL_SSL listener. From now on its clients need certificates: remove the key if they have none.", key)
		}
	}
}

// keepProducerMemory keeps the time for which a broker can tell an idle producer's retry from a new record.
// Until 3.4 the key for transactional ids set it, with a default of a week.
func (b Broker) keepProducerMemory(r *Result, edit editor, protocol serverconfig.Release) {
	const key = "producer.id.expiration.ms"
	if w := r.File.Unresolved(); cmp.Or(b.From, protocol) < serverconfig.Kafka34 && !w.Has(key) {
		edit.Set(key, w.String("transactional.id.expiration.ms", "604800000"))
		r.notef("%s keeps the time for which Kafka 3.3 and older remember an idle producer. Its default is now one day.", key)
	}
}

// spellOutListeners gives the broker the addresses that Kafka 2 derived from [addressKeys].
func (b Broker) spellOutListeners(r *Result, edit editor) {
	w := r.File.Unresolved()
	set := func(key, host, port string) {
		if !props.HasReference(host) {
			host = strings.TrimSuffix(net.JoinHostPort(strings.Trim(host, "[]"), ""), ":")
		}
		edit.Set(key, "PLAINTEXT://"+host+":"+port)
		if b.From == 0 {
			r.notef("%s is made from the host and port keys, as Kafka 2 does. If the broker already runs Kafka 3, which ignores them, give --from.", key)
		}
	}
	host, port := w.String("host.name", ""), w.String("port", "9092")
	if !w.Has("listeners") && (w.Has("host.name") || w.Has("port")) {
		set("listeners", host, port)
	}
	if !w.Has("advertised.listeners") && (w.Has("advertised.host.name") || w.Has("advertised.port")) {
		set("advertised.listeners", w.String("advertised.host.name", host), w.String("advertised.port", port))
	}
	for _, key := range addressKeys {
		edit.Remove(key)
	}
}

func notePlugins(r *Result, p *props.Props, to serverconfig.Release) {
	for _, plugin := range serverconfig.Plugins(p) {
		r.notef("%s names a class that does not come with Kafka: it must be built for Kafka %s.", plugin.Key, to)
	}
}
