package stepconfig

import (
	"maps"
	"slices"
	"strings"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/transport/jaas"
)

const defaultMechanism = "GSSAPI"

func usesTLS(protocol string) bool  { return strings.HasSuffix(protocol, "SSL") }
func usesSASL(protocol string) bool { return strings.HasPrefix(protocol, "SASL") }

func jaasKey(listener, mechanism string) string {
	return config.ListenerPrefix(listener) + strings.ToLower(mechanism) + ".sasl.jaas.config"
}

// keysUnder returns what follows prefix in each key that begins with it.
func keysUnder(p *props.Props, prefix string) []string {
	var rests []string
	for _, key := range p.Keys() {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			rests = append(rests, rest)
		}
	}
	return rests
}

// copyUnder copies each key that begins with prefix.
func copyUnder(edit editor, from *props.Props, prefix string) {
	for _, rest := range keysUnder(from, prefix) {
		edit.Set(prefix+rest, from.String(prefix+rest, ""))
	}
}

// secureControllerListener gives a broker what it needs as a client of the
// controller listener. Keys that the broker already has for it are kept.
func (b Broker) secureControllerListener(r *Result, edit editor) error {
	c := b.Controller
	protocol, err := config.Protocol(c.Props, c.ListenerName)
	if err != nil {
		return err
	}
	mapListener(r.File, edit, c.ListenerName, protocol)
	if usesTLS(protocol) {
		b.addTLS(r, edit)
	}
	if usesSASL(protocol) {
		b.addSASL(r, edit)
	}
	return nil
}

func mapListener(file *props.Document, edit editor, name, protocol string) {
	p := file.Settings()
	if have, _ := config.Protocol(p, name); p.Has(config.ProtocolMap) && have == protocol {
		return
	}
	items := file.Unresolved().List(config.ProtocolMap)
	if !p.Has(config.ProtocolMap) { // setting the key drops its default
		for _, protocol := range config.SecurityProtocols {
			items = append(items, protocol+":"+protocol)
		}
	}
	items = slices.DeleteFunc(items, func(item string) bool {
		listener, _, _ := strings.Cut(item, ":")
		return strings.EqualFold(strings.TrimSpace(listener), name)
	})
	edit.Set(config.ProtocolMap, strings.Join(append(items, name+":"+protocol), ","))
}

// addTLS has the broker show the controllers the certificate that it shows its
// peers. Of the controller's file it takes only the trust store, never a key.
func (b Broker) addTLS(r *Result, edit editor) {
	c, own := b.Controller, r.File.Unresolved()
	prefix := config.ListenerPrefix(c.ListenerName)
	if len(keysUnder(own, prefix+"ssl.")) == 0 {
		copyTLS(edit, r.File.Settings(), own, c.ListenerName)
	}
	lacks := func(store string) bool {
		own := r.File.Unresolved()
		return len(keysUnder(own, store))+len(keysUnder(own, prefix+store)) == 0
	}
	const trust = "ssl.truststore."
	if lacks(trust) {
		for _, from := range []string{trust, prefix + trust} {
			for _, rest := range keysUnder(c.Written(), from) {
				b.borrow(r, edit, prefix+trust+rest, c.Written().String(from+rest, ""))
			}
		}
		if !lacks(trust) {
			r.notef("%s%s* is copied from %s: put that trust store on the broker's host.", prefix, trust, c.Path)
		}
	}
	if auth := c.Props.String(prefix+"ssl.client.auth", c.Props.String("ssl.client.auth", "")); strings.EqualFold(auth, "required") && lacks("ssl.keystore.") {
		r.notef("The controller listener asks for a client certificate, and this broker has none: add %sssl.keystore.* before you restart it.", prefix)
	}
}

// addSASL logs the broker in with the controllers' password, which their
// listener is sure to accept, or under Kerberos and OAuth as it does to its peers.
func (b Broker) addSASL(r *Result, edit editor) {
	c, own := b.Controller, r.File.Unresolved()
	mechanism := c.Props.String(nodeconfig.MechanismKey, defaultMechanism)
	edit.Set(nodeconfig.MechanismKey, mechanism)
	key, peers := jaasKey(c.ListenerName, mechanism), config.InterBrokerListener(r.File.Settings())
	copySASL(own, peers, c.ListenerName, mechanism, func(key, value string) {
		if !own.Has(key) && !strings.Contains(key, ".sasl.server.") {
			edit.Set(key, value)
		}
	})
	theirs := c.Written().String(key, "")
	mine := peersLogin(r.File.Settings(), own, peers, c.ListenerName, mechanism)
	login, hasPassword := clientLogin(theirs)
	switch _, reused := ReusedPassword(r.File.Settings(), c.ListenerName); {
	case own.Has(key) && (!hasPassword || !reused):
	case hasPassword:
		b.borrow(r, edit, key, login)
	case mine != "" && (theirs == "" || mechanism == r.File.Settings().String(config.InterBrokerMechanism, defaultMechanism)):
		edit.Set(key, mine)
	case theirs != "":
		b.borrow(r, edit, key, theirs)
		r.notef("%s is copied from %s: check that it works on the broker's host.", key, c.Path)
	default:
		r.notef("%s is in neither file: the broker will log in to the controllers with the KafkaServer section of its JAAS file, which must do %s.", key, mechanism)
	}
}

// ReusedPassword returns the SCRAM password of a server that would show it on the controller listener, as PLAIN.
func ReusedPassword(p *props.Props, listener string) (password string, reused bool) {
	shown, shownErr := transport.Login(p, listener, "PLAIN")
	hidden, hiddenErr := transport.Login(p, config.InterBrokerListener(p), p.String(config.InterBrokerMechanism, ""))
	password = hidden.Options["password"]
	return password, usesSCRAM(p) && shownErr == nil && hiddenErr == nil && shown.Options["password"] == password
}

// borrow sets a value from the controller's file, with the providers that it uses.
func (b Broker) borrow(r *Result, edit editor, key, value string) {
	edit.Set(key, value)
	const list = "config.providers"
	theirs := b.Controller.Written()
	for _, name := range theirs.List(list) {
		mine := r.File.Unresolved().List(list)
		if !strings.Contains(value, "${"+name+":") || slices.Contains(mine, name) {
			continue
		}
		edit.Set(list, strings.Join(append(mine, name), ","))
		copyUnder(edit, theirs, list+"."+name+".")
		r.notef("%s uses the config provider %q of %s: its secret must be on the broker's host too.", key, name, b.Controller.Path)
	}
}

// clientLogin returns the half of a JAAS entry that logs in, if the entry shows its user and password.
func clientLogin(entry string) (string, bool) {
	modules, err := jaas.ParseModules(entry)
	if err != nil || len(modules) != 1 {
		return "", false
	}
	login := modules[0]
	maps.DeleteFunc(login.Options, func(option, _ string) bool { return strings.HasPrefix(option, "user_") })
	return login.Text(), login.Options["username"] != "" && login.Options["password"] != ""
}
