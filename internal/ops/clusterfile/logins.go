package clusterfile

import (
	"cmp"
	"fmt"
	"strings"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
)

// Logins holds a command's security keys. Each set has ZooKeeper's too.
type Logins struct {
	Brokers, Controllers *props.Props
	// Derived is the login that the nodes must be told to accept. It is zero unless it was derived here.
	Derived stepconfig.Login
}

// Logins reads the files of security keys. Without a file of their own, the controllers get the brokers' keys under
// their own protocol and mechanism. They have no SCRAM, so such a login becomes PLAIN, as the brokers' does.
func (f *File) Logins() (l Logins, err error) {
	if l.Brokers, err = loadKeys("command.config", f.CommandConfig); err != nil {
		return l, err
	}
	if f.ControllerCommandConfig != "" {
		own, err := loadKeys("controller.command.config", f.ControllerCommandConfig)
		l.Controllers = own.With(l.Brokers, "zookeeper.", "bridge.", "password.encoder.")
		return l, err
	}
	if l.Controllers = l.Brokers; f.ControllerProtocol == "" && f.ControllerMechanism == "" {
		return l, nil
	}
	const protocol, mechanism = "security.protocol", "sasl.mechanism"
	had := strings.ToUpper(l.Brokers.String(mechanism, "GSSAPI"))
	over := map[string]string{protocol: cmp.Or(f.ControllerProtocol, l.Brokers.String(protocol, "PLAINTEXT")), mechanism: cmp.Or(f.ControllerMechanism, had)}
	if strings.HasPrefix(over[protocol], "SASL") && over[mechanism] == "PLAIN" && strings.HasPrefix(had, "SCRAM-") {
		login, err := transport.CommandLogin(l.Brokers)
		if err != nil {
			return l, err
		}
		l.Derived.User = login.Options["username"]
		if l.Derived.Password, err = stepconfig.ControllerPassword(l.Derived.User, login.Options["password"]); err != nil {
			return l, err
		}
		over["sasl.jaas.config"] = l.Derived.Entry()
	}
	l.Controllers = l.Brokers.With(props.FromMap("", over))
	return l, nil
}

func loadKeys(key, path string) (*props.Props, error) {
	if path == "" {
		return props.FromMap(key, nil), nil
	}
	p, err := props.Load(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return p, nil
}

// ReadWaivers reads the file of plan.waivers, if there is one.
func (f *File) ReadWaivers() ([]plan.Waiver, error) {
	if f.Waivers == "" {
		return nil, nil
	}
	data, err := props.ReadBounded(f.Waivers)
	if err != nil {
		return nil, fmt.Errorf("plan.waivers: %w", err)
	}
	return plan.ParseWaivers(f.Waivers, string(data))
}
