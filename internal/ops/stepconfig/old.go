package stepconfig

import (
	"cmp"
	"net"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// addressKeys are what Kafka 2 falls back on where listeners or advertised.listeners is not set.
var addressKeys = []string{"host.name", "port", "advertised.host.name", "advertised.port"}

// Upgrade makes the file for Kafka 3.9 binaries that still speak the old protocol
// and write the old message format, so that the old binaries can return.
func Upgrade(b Broker) (*Result, error) { return b.take(upgradeFile) }

func upgradeFile(b Broker, r *Result) error {
	p, edit := r.File.Settings(), r.File.Marked(markUpgrade)
	if inKRaftMode(p) {
		return p.Errorf("process.roles", "the broker is already in KRaft mode, and this step is for ZooKeeper mode")
	}
	protocol, err := b.oldProtocol(p)
	if err != nil {
		return err
	}
	if !p.Has(config.ProtocolVersion) {
		edit.Set(config.ProtocolVersion, protocol.String())
	}
	if protocol < release.Kafka30 {
		if !p.Has(config.MessageFormat) {
			edit.Set(config.MessageFormat, r.File.Unresolved().String(config.ProtocolVersion, ""))
		}
		if err := b.leaveKafka2(r, edit, protocol); err != nil {
			return err
		}
	}
	b.keepProducerMemory(r, edit, protocol)
	if p.String(config.Authorizer, "") == config.SimpleAclAuthorizer {
		r.notef("%s is now AclAuthorizer, which reads the same ACLs. Kafka 2.3 and older need the line that was commented out.", config.Authorizer)
	}
	fitValues(r, edit, release.Kafka39)
	notePlugins(r, r.File.Settings(), release.Kafka39)
	if protocol < release.Kafka36 {
		r.notef("The protocol stays at %s, so this broker can return to its old binaries. That ends with config mirror, which raises it.",
			r.File.Settings().String(config.ProtocolVersion, ""))
	}
	return nil
}

// oldProtocol is the version that the broker speaks before its binaries change.
func (b Broker) oldProtocol(p *props.Props) (release.Release, error) {
	const key = config.ProtocolVersion
	text, pinned := p.Get(key)
	protocol, err := release.Parse(text)
	switch {
	case !pinned && b.From == 0:
		return 0, p.Errorf(key, "not set, so the broker speaks the version of its binaries: give that release with --from, such as --from 2.8")
	case !pinned:
		return b.From, nil
	case err != nil:
		return 0, p.Errorf(key, "%s is not valid: want a release such as 2.8", p.Quote(key))
	}
	return protocol, nil
}

// leaveKafka2 keeps the meaning of the keys that Kafka 3 ignores in silence, or says that it cannot.
func (b Broker) leaveKafka2(r *Result, edit editor, protocol release.Release) error {
	if b.From >= release.Kafka30 {
		return nil // they are ignored already
	}
	b.spellOutListeners(r, edit)
	p := r.File.Settings()
	for _, side := range []string{"producer", "consumer"} {
		if key := "quota." + side + ".default"; p.Has(key) {
			r.notef("Kafka 3 and later ignore %s. To keep the limit, set it before this restart: kafka-configs.sh --alter "+
				"--entity-type clients --entity-default --add-config %s_byte_rate=%s", key, side, r.File.Unresolved().String(key, ""))
		}
	}
	if max(b.From, protocol).Has(release.SASLCertificates) {
		return nil
	}
	return b.keepClientsWithoutCertificates(r, edit)
}

// keepClientsWithoutCertificates switches off what Kafka ignored before 2.8: a SASL_SSL listener's own demand for a certificate.
func (b Broker) keepClientsWithoutCertificates(r *Result, edit editor) error {
	p := r.File.Settings()
	listeners, _ := config.Listeners(p) // Kafka itself refuses a malformed list
	for _, l := range listeners {
		key := config.ListenerPrefix(l.Name) + "ssl.client.auth"
		if protocol, _ := config.Protocol(p, l.Name); protocol != "SASL_SSL" || !strings.EqualFold(p.String(key, ""), "required") {
			continue
		}
		if b.From == 0 {
			return p.Errorf(key, "Kafka ignores this on a SASL_SSL listener before 2.8, and enforces it from then on: give the broker's release with --from")
		}
		edit.Set(key, "none")
		r.notef("%s is now none, as it was in effect: Kafka %s ignores it on a SASL_SSL listener, and later ones would refuse clients without a certificate.", key, b.From)
	}
	return nil
}

// keepProducerMemory keeps the time for which a broker can tell an idle producer's retry from a new record.
// Until 3.4 the key for transactional ids set it, with a default of a week.
func (b Broker) keepProducerMemory(r *Result, edit editor, protocol release.Release) {
	const key = config.ProducerExpiration
	if w := r.File.Unresolved(); !cmp.Or(b.From, protocol).Has(release.ProducerExpiration) && !w.Has(key) {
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

func notePlugins(r *Result, p *props.Props, to release.Release) {
	for _, plugin := range config.Plugins(p) {
		r.notef("%s names a class that does not come with Kafka: it must be built for Kafka %s.", plugin.Key, to)
	}
}
