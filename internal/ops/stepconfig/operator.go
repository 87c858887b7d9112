package stepconfig

import (
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/jaas"
)

// Login is a user of the controller listener's PLAIN.
type Login struct{ User, Password string }

// Entry is the JAAS entry with which a client logs in.
func (l Login) Entry() string {
	return jaas.Module{Class: plainModule, Options: map[string]string{"username": l.User, "password": l.Password}}.Text()
}

// PlainKey holds the users of a listener's PLAIN.
func PlainKey(listener string) string { return jaasKey(listener, "PLAIN") }

// Admit adds the login to a node's file. A user that the file has already keeps their password.
func (l Login) Admit(node *props.Document, listener string) error {
	key, written := PlainKey(listener), node.Unresolved()
	modules, err := jaas.ParseModules(written.String(key, ""))
	if err != nil || len(modules) != 1 {
		return written.Errorf(key, "the operator's login cannot be added, since the users are not listed here: give one that they list in controller.command.config")
	}
	if _, has := modules[0].Options["user_"+l.User]; !has {
		modules[0].Options["user_"+l.User] = l.Password
		node.Set(key, modules[0].Text())
	}
	return nil
}

// ControllerSecurity is how [Controller] will secure the controller listener. The mechanism is empty without SASL.
func ControllerSecurity(broker *props.Props) (protocol, mechanism string, err error) {
	protocol, err = config.Protocol(broker, config.InterBrokerListener(broker))
	switch protocol = controllerProtocol(broker, protocol); {
	case !usesSASL(protocol):
	case usesSCRAM(broker):
		mechanism = "PLAIN"
	default:
		mechanism = broker.String(config.InterBrokerMechanism, defaultMechanism)
	}
	return protocol, mechanism, err
}
