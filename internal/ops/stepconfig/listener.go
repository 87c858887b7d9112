package stepconfig

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"strings"
	"sync"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/transport/jaas"
)

// This file secures the controller listener. In it, broker has a broker's resolved settings and written has them as written.

const plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"

// ErrNoPassword marks a SCRAM login that cannot be read here.
var ErrNoPassword = errors.New("the controller listener's password is derived from this one: " +
	"run this where the broker runs, with its KAFKA_OPTS and what its config providers read")

// ControllerPassword is what a SCRAM user logs in with on the controller listener, where PLAIN shows the password to
// the network or to whoever answers. Every host derives the same one, and each guess at the original costs a PBKDF2.
// Files that are in use depend on the result, so it must never change.
func ControllerPassword(user, password string) (string, error) {
	derive, _ := derivations.LoadOrStore([2]string{user, password}, sync.OnceValues(func() (string, error) {
		key, err := pbkdf2.Key(sha256.New, password, []byte("kraftbridge controller listener "+user), 600_000, 24)
		return hex.EncodeToString(key), err
	}))
	return derive.(func() (string, error))()
}

// derivations makes each login's PBKDF2 run once: a plan asks for the same one for every broker and step.
var derivations sync.Map

func usesSCRAM(broker *props.Props) bool {
	return strings.HasPrefix(broker.String(config.InterBrokerMechanism, ""), "SCRAM-")
}

// controllerProtocol is the inter-broker protocol, with TLS added if PLAIN takes SCRAM's place and there is a key store.
func controllerProtocol(broker *props.Props, protocol string) string {
	if _, has := keyStore(broker); has && protocol == "SASL_PLAINTEXT" && usesSCRAM(broker) {
		return "SASL_SSL"
	}
	return protocol
}

// keyStore names the listener whose TLS keys the controller listener takes: the inter-broker listener if it has TLS,
// or else the first that has. The name is empty if there are only the unprefixed keys.
func keyStore(broker *props.Props) (listener string, has bool) {
	at := func(prefix string) bool {
		return broker.String(prefix+"ssl.keystore.location", "")+broker.String(prefix+"ssl.keystore.key", "") != ""
	}
	peers := config.InterBrokerListener(broker)
	if protocol, _ := config.Protocol(broker, peers); usesTLS(protocol) {
		return peers, true
	}
	listeners, _ := config.Listeners(broker)
	for _, l := range listeners {
		if protocol, _ := config.Protocol(broker, l.Name); usesTLS(protocol) && (at("") || at(config.ListenerPrefix(l.Name))) {
			return l.Name, true
		}
	}
	return "", at("")
}

// copyTLS gives listener to the own TLS keys of the listener that has the [keyStore]. What that one asks of clients
// is not asked of brokers, unless it is theirs.
func copyTLS(edit editor, broker, written *props.Props, to string) {
	from, _ := keyStore(broker)
	prefix := config.ListenerPrefix(from) + "ssl."
	for _, rest := range keysUnder(written, prefix) {
		if rest != "client.auth" || from == config.InterBrokerListener(broker) {
			edit.Set(config.ListenerPrefix(to)+"ssl."+rest, written.String(prefix+rest, ""))
		}
	}
}

// copySASL sets the SASL keys of listener from, for all mechanisms and for one, as keys of listener to. The login and
// the list of mechanisms are left out.
func copySASL(written *props.Props, from, to, mechanism string, set func(key, value string)) {
	from, to = config.ListenerPrefix(from), config.ListenerPrefix(to)
	for _, rest := range keysUnder(written, from) {
		applies := strings.HasPrefix(rest, "sasl.") || strings.HasPrefix(rest, strings.ToLower(mechanism)+".")
		apart := rest == "sasl.enabled.mechanisms" || strings.HasSuffix(rest, "sasl.jaas.config")
		if applies && !apart {
			set(to+rest, written.String(from+rest, ""))
		}
	}
}

// peersLogin returns the JAAS entry that makes listener to log in as listener from does. It is empty if the JAAS file
// gives both the same, or cannot be read here.
func peersLogin(broker, written *props.Props, from, to, mechanism string) string {
	if entry := written.String(jaasKey(from, mechanism), ""); entry != "" {
		return entry
	}
	own, err := transport.Login(broker, from, mechanism)
	if other, _ := transport.Login(broker, to, mechanism); err != nil || maps.Equal(own.Options, other.Options) {
		return ""
	}
	return own.Text()
}

// secure writes the controller listener's own keys.
func (n Node) secure(r *Result, broker, written *props.Props, protocol string) error {
	peers := config.InterBrokerListener(broker)
	own := props.New("")
	if key := config.ListenerPrefix(peers) + "principal.builder.class"; written.Has(key) {
		own.Set(config.ListenerPrefix(n.ListenerName)+"principal.builder.class", written.String(key, ""))
	}
	theirs, _ := config.Protocol(broker, peers)
	if usesTLS(protocol) {
		if !usesTLS(theirs) { // otherwise the file has them for its calls to brokers
			copyUnder(own, written, "ssl.")
		}
		copyTLS(own, broker, written, n.ListenerName)
		copyUnder(own, written, config.ListenerPrefix(n.ListenerName)+"ssl.")
		r.notef("The key store is the broker's. Give this node a certificate for its own host name, from an issuer that the brokers trust.")
	}
	var err error
	if usesSASL(protocol) {
		err = n.addLogin(r, own, broker, written)
	}
	if len(own.Keys()) > 0 {
		r.File.Comment("")
		r.File.Comment("The controller listener")
	}
	for _, key := range own.Keys() {
		r.File.Set(key, own.Unresolved().String(key, ""))
	}
	if protocol == theirs {
		return err
	}
	// The brokers have never had to trust this key store.
	resolved := r.File.Clone()
	addProviders(resolved, written)
	return errors.Join(err, n.blame(transport.CheckTrust(resolved.Settings(), n.ListenerName), broker))
}

// addLogin keeps the brokers' mechanism and login, but for SCRAM: its credentials live in the log, and controllers must
// log in to each other before there is one.
func (n Node) addLogin(r *Result, file *props.Document, broker, written *props.Props) (err error) {
	peers, mechanism := config.InterBrokerListener(broker), broker.String(config.InterBrokerMechanism, defaultMechanism)
	if !written.Has(jaasKey(peers, mechanism)) {
		r.notef("The brokers' login is in their JAAS file. Start the node with that file and the same KAFKA_OPTS.")
	}
	var entry string
	if usesSCRAM(broker) {
		entry, err = derivedLogin(broker, peers, mechanism)
		mechanism = "PLAIN"
		r.notef("The controller listener uses PLAIN, with the brokers' user and a password derived from theirs. "+
			"Commands need a login there too: add user_NAME=\"PASSWORD\" to %s on every node.", jaasKey(n.ListenerName, mechanism))
	} else {
		entry = peersLogin(broker, written, peers, n.ListenerName, mechanism)
		copySASL(written, peers, n.ListenerName, mechanism, file.Set)
	}
	file.Set(nodeconfig.MechanismKey, mechanism)
	file.Set(config.ListenerPrefix(n.ListenerName)+"sasl.enabled.mechanisms", mechanism)
	if entry != "" {
		file.Set(jaasKey(n.ListenerName, mechanism), entry)
	}
	return err
}

// derivedLogin returns a PLAIN entry that logs in as the brokers' SCRAM user, and accepts that login. With an error
// the entry is unknown, and the rest of the file can still be judged.
func derivedLogin(broker *props.Props, peers, mechanism string) (string, error) {
	login, err := transport.Login(broker, peers, mechanism)
	user, password := login.Options["username"], login.Options["password"]
	if keyed, ok := errors.AsType[*props.Error](err); ok {
		err = keyed.Err
	}
	if err != nil || user == "" || password == "" {
		return props.Masked, broker.Errorf(jaasKey(peers, mechanism), "%s; %w", cmp.Or(err, errors.New("the login shows no username and password")).Error(), ErrNoPassword)
	}
	derived, err := ControllerPassword(user, password)
	return jaas.Module{Class: plainModule, Options: map[string]string{"username": user, "password": derived, "user_" + user: derived}}.Text(), err
}
