// Package jaas parses Java's login configuration: a JAAS file, or the value of
// sasl.jaas.config. Any token may be a password, so errors give only lines.
package jaas

import (
	"fmt"
	"slices"
	"strings"
)

// Module is one login module with its options.
type Module struct {
	Class   string
	Options map[string]string
}

// Flag reports whether an option is "true", in any case.
func (m Module) Flag(option string) bool { return strings.EqualFold(m.Options[option], "true") }

// ParseModules reads the value of sasl.jaas.config.
func ParseModules(text string) ([]Module, error) {
	s := newScanner(text)
	modules, err := s.modules()
	if err == nil && s.kind != end {
		err = s.want("a login module's class")
	}
	return modules, err
}

// ParseFile reads the sections of a JAAS file, by name.
func ParseFile(text string) (map[string][]Module, error) {
	s := newScanner(text)
	sections := map[string][]Module{}
	for s.kind != end {
		line := s.line
		name, ok := s.text()
		if !ok || !s.take('{') {
			return nil, s.want("a section's name and '{'")
		}
		if _, repeated := sections[name]; repeated {
			return nil, fmt.Errorf("line %d: a second section of the same name", line)
		}
		modules, err := s.modules()
		if err != nil {
			return nil, err
		}
		if !s.take('}') || !s.take(';') {
			return nil, s.want("'};' to end the section")
		}
		sections[name] = modules
	}
	return sections, nil
}

var controlFlags = []string{"required", "requisite", "sufficient", "optional"}

func (s *scanner) modules() ([]Module, error) {
	var modules []Module
	for s.kind == word {
		class, _ := s.text()
		if flag, _ := s.text(); !slices.Contains(controlFlags, strings.ToLower(flag)) {
			return nil, s.want("required, requisite, sufficient or optional after the login module's class")
		}
		module := Module{Class: class, Options: map[string]string{}}
		for !s.take(';') {
			option, ok := s.text()
			if !ok || !s.take('=') {
				return nil, s.want(`OPTION="VALUE", or ';' to end the login module`)
			}
			if module.Options[option], ok = s.text(); !ok {
				return nil, s.want("a value in double quotes, on one line")
			}
		}
		modules = append(modules, module)
	}
	return modules, nil
}
