package props

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

const providerPackage = "org.apache.kafka.common.config.provider."

// ErrJavaProvider marks a reference that only Kafka can resolve, on any host.
var ErrJavaProvider = errors.New("cannot run here: use Kafka's FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider")

// reference matches ${provider:key} and ${provider:path:key}.
var reference = regexp.MustCompile(`\$\{([^}]*?):(?:([^}]*?):)?([^}]*?)\}`)

// HasReference reports whether a value asks a config provider for something.
func HasReference(value string) bool { return reference.MatchString(value) }

// Resolve returns the settings with references to the file, directory and
// environment providers replaced. Like Kafka, it leaves alone a reference to a
// name that config.providers does not list. Unlike Kafka, it fails on one that
// finds nothing, since the reference itself would then serve as a password.
func (d *Document) Resolve() (*Props, error) {
	resolved, err := d.ResolveSome()
	if err != nil {
		return nil, err
	}
	return resolved, nil
}

// ResolveSome is [Document.Resolve], but also returns the settings when it
// fails, with the references that failed left as written.
func (d *Document) ResolveSome() (*Props, error) {
	written := d.Unresolved()
	resolved := &Props{source: d.source, values: maps.Clone(written.values), lines: written.lines, provided: map[string]bool{}, unresolved: map[string]bool{}}
	names := written.List("config.providers")
	var problems []error
	for _, key := range written.Keys() {
		resolved.values[key] = reference.ReplaceAllStringFunc(written.values[key], func(text string) string {
			parts := reference.FindStringSubmatch(text)
			if !slices.Contains(names, parts[1]) {
				return text
			}
			value, err := provider{written, "config.providers." + parts[1]}.get(parts[2], parts[3])
			if err != nil {
				problems = append(problems, written.Errorf(key, "config provider %q: %w", parts[1], err))
				resolved.unresolved[key] = true
				return text
			}
			resolved.provided[key] = true
			return value
		})
	}
	return resolved, errors.Join(problems...)
}

// Settings resolves what it can. It suits a file whose secrets may be out of reach here.
func (d *Document) Settings() *Props {
	p, _ := d.ResolveSome()
	return p
}

// provider is the one whose keys start with prefix.
type provider struct {
	settings *Props
	prefix   string
}

func (p provider) get(path, key string) (string, error) {
	switch class := p.settings.String(p.prefix+".class", ""); class {
	case providerPackage + "FileConfigProvider":
		return p.fromFile(path, key)
	case providerPackage + "DirectoryConfigProvider":
		return p.fromDirectory(path, key)
	case providerPackage + "EnvVarConfigProvider":
		return p.fromEnvironment(path, key)
	case "":
		return "", fmt.Errorf("it has no class: set %s.class", p.prefix)
	default:
		return "", fmt.Errorf("the Java class %.120q %w", class, ErrJavaProvider)
	}
}

// fromFile reads UTF-8, unlike the main file.
func (p provider) fromFile(path, key string) (string, error) {
	data, err := p.read(path)
	if err != nil {
		return "", err
	}
	document, err := parse(path, string(data), fromUTF8)
	if err != nil {
		return "", err
	}
	value, ok := document.Unresolved().values[key]
	if !ok {
		return "", fmt.Errorf("%s has no key %q: add it, or correct the reference", path, key)
	}
	return value, nil
}

func (p provider) fromDirectory(dir, name string) (string, error) {
	if dir == "" || name != filepath.Base(name) {
		return "", errors.New("want ${PROVIDER:DIRECTORY:FILE_NAME}")
	}
	data, err := p.read(filepath.Join(dir, name))
	return string(data), err
}

func (p provider) read(path string) ([]byte, error) {
	if path == "" {
		return nil, errors.New("want ${PROVIDER:PATH:KEY}")
	}
	key := p.prefix + ".param.allowed.paths"
	allowed := p.settings.List(key)
	within := func(root string) bool {
		relative, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(relative)
	}
	if len(allowed) > 0 && !slices.ContainsFunc(allowed, within) {
		return nil, fmt.Errorf("%s is outside %s: move the file, or allow its path", path, key)
	}
	return ReadBounded(path)
}

func (p provider) fromEnvironment(path, name string) (string, error) {
	if path != "" {
		return "", errors.New("want ${PROVIDER:VARIABLE}, with no path")
	}
	key := p.prefix + ".param.allowlist.pattern"
	allowed, err := regexp.Compile("^(?:" + p.settings.String(key, ".*") + ")$")
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	if !allowed.MatchString(name) {
		return "", fmt.Errorf("%s does not match %s: rename the variable, or widen the pattern", name, key)
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the environment variable %s is not set: set it, or correct the reference", name)
	}
	return value, nil
}
