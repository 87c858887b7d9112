package transport

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport/jaas"
	"kraftbridge/internal/kafka/transport/kerberos"
)

// Login modules.
const (
	plainModule    = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule    = "org.apache.kafka.common.security.scram.ScramLoginModule"
	digestModule   = "org.apache.zookeeper.server.auth.DigestLoginModule"
	kerberosModule = "com.sun.security.auth.module.Krb5LoginModule"
	oauthModule    = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
)

// login is a JAAS login module and the place that configures it.
type login struct {
	jaas.Module
	p     *props.Props
	where string // a key, or a section of a file
}

func (l login) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", l.where, fmt.Errorf(format, args...))
}

func jaasFile(p *props.Props) setting {
	return keyOrProperty(p, "bridge.jaas.file", "java.security.auth.login.config")
}

// findLogin returns the first module of one of the classes, from the inline
// setting if that is set, or else from the first of the JAAS file's sections that exists.
func findLogin(inline setting, sections []string, classes ...string) (login, error) {
	if inline.value() == "" {
		found, ok, err := fileLogin(inline.p, sections, classes...)
		if err == nil && !ok {
			err = inline.errorf("not set, and no JAAS file has a section %s: set this key, or name such a file in "+
				"bridge.jaas.file or with -Djava.security.auth.login.config in %w", strings.Join(sections, " or "), ErrEnvironment)
		}
		return found, err
	}
	modules, err := jaas.ParseModules(inline.value())
	if err != nil {
		return login{}, inline.errorf("%w", err)
	}
	return pickModule(login{p: inline.p, where: inline.p.Where(inline.key) + ": " + inline.key}, modules, classes)
}

// fileLogin reports false if there is no JAAS file or it has none of the sections.
func fileLogin(p *props.Props, sections []string, classes ...string) (login, bool, error) {
	file := jaasFile(p)
	// Java takes a URL too, and a second '=' to mean "only this file".
	path := strings.TrimPrefix(strings.TrimPrefix(file.value(), "="), "file:")
	if path == "" {
		return login{}, false, nil
	}
	text, err := readFile(path)
	if err != nil {
		return login{}, false, file.errorf("%w", err)
	}
	parsed, err := jaas.ParseFile(string(text))
	if err != nil {
		return login{}, false, file.errorf("%s: %w", path, err)
	}
	for _, section := range sections {
		if modules := parsed[section]; len(modules) > 0 {
			found, err := pickModule(login{p: p, where: path + ": section " + section}, modules, classes)
			if err == nil {
				err = found.expandProperties()
			}
			return found, true, err
		}
	}
	return login{}, false, nil
}

// pickModule lets one section serve several mechanisms, but no foreign module, which might be a guard.
func pickModule(l login, modules []jaas.Module, classes []string) (login, error) {
	for _, module := range modules {
		if !slices.Contains([]string{plainModule, scramModule, digestModule, kerberosModule, oauthModule}, module.Class) {
			return l, l.errorf("login module %.200q is Java code that the bridge cannot run: use %s", module.Class, classes[0])
		}
	}
	for _, class := range classes {
		if i := slices.IndexFunc(modules, func(m jaas.Module) bool { return m.Class == class }); i >= 0 {
			l.Module = modules[i]
			l.takePassword(modules)
			return l, nil
		}
	}
	return l, l.errorf("the SASL mechanism needs login module %s", classes[0])
}

// takePassword gives a PLAIN or SCRAM login the user and password of the first such module that has them. In Kafka
// all modules of a section fill one subject, and a client logs in with its first credentials.
func (l login) takePassword(modules []jaas.Module) {
	shares := func(m jaas.Module) bool { return m.Class == plainModule || m.Class == scramModule }
	for _, option := range []string{"username", "password"} {
		i := slices.IndexFunc(modules, func(m jaas.Module) bool { return shares(m) && m.Options[option] != "" })
		if i >= 0 && shares(l.Module) {
			l.Options[option] = modules[i].Options[option]
		}
	}
}

var propertyReference = regexp.MustCompile(`\$\{[^{}]+\}`)

// expandProperties replaces ${name} by a Java system property, as Java does in a JAAS file.
func (l login) expandProperties() (err error) {
	java := javaProperties()
	known := map[string]string{"/": "/", "user.home": os.Getenv("HOME"), "user.name": os.Getenv("USER")}
	for option, value := range l.Options {
		l.Options[option] = propertyReference.ReplaceAllStringFunc(value, func(reference string) string {
			name := reference[2 : len(reference)-1]
			if !java.Has(name) && known[name] == "" {
				err = l.errorf("an option refers to a ${property} that no -D in %w sets", ErrEnvironment)
			}
			return java.String(name, known[name])
		})
	}
	return err
}

func (l login) password() (name, password string, err error) {
	if name, password = l.Options["username"], l.Options["password"]; name == "" || password == "" {
		err = l.errorf("set the options username and password, with which this side logs in")
	}
	return name, password, err
}

func (l login) kerberosConfig() (*kerberos.Config, error) {
	file := keyOrProperty(l.p, "bridge.krb5.file", "java.security.krb5.conf")
	fallback := "/etc/krb5.conf"
	if paths := os.Getenv("KRB5_CONFIG"); paths != "" {
		fallback, _, _ = strings.Cut(paths, ":")
	}
	config, err := kerberos.LoadConfig(file.or(fallback))
	if err != nil {
		return nil, file.errorf("%w", err)
	}
	return config, nil
}

// keytab returns the options principal and keyTab, if the module uses them.
func (l login) keytab() (principal, path string, ok bool) {
	principal, path = l.Options["principal"], strings.TrimPrefix(strings.TrimPrefix(l.Options["keyTab"], "FILE:"), "file:")
	return principal, path, l.Flag("useKeyTab") && principal != "" && path != ""
}

func (l login) kerberosClient() (*kerberos.Client, error) {
	config, err := l.kerberosConfig()
	if err != nil {
		return nil, err
	}
	var client *kerberos.Client
	if principal, path, ok := l.keytab(); ok {
		client, err = kerberos.FromKeytab(config, principal, path)
	} else if l.Flag("useTicketCache") {
		path := cmp.Or(l.Options["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
		client, err = kerberos.FromCache(config, strings.TrimPrefix(path, "FILE:"))
	} else {
		err = errors.New("set useKeyTab=true with keyTab and principal, or useTicketCache=true")
	}
	if err != nil {
		return nil, l.errorf("%w", err)
	}
	return client, nil
}
