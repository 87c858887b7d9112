package agent

import (
	"errors"
	"slices"
	"strings"
)

// Process is a running program, as /proc shows it.
type Process struct {
	Args []string
	Env  map[string]string
}

// mainClasses start a broker or a controller. The second is Confluent's, up to its release 5.
var mainClasses = []string{"kafka.Kafka", "io.confluent.support.metrics.SupportedKafka"}

// ParseProcess reads the files cmdline and environ.
func ParseProcess(cmdline, environ string) Process {
	return Process{strings.Split(strings.TrimSuffix(cmdline, "\x00"), "\x00"), ParseEnv(strings.Split(environ, "\x00"))}
}

// ErrNotKafka is the error of [Process.File] for any other program.
var ErrNotKafka = errors.New("no Kafka server runs there")

// File is the properties file that a Kafka server was started on.
func (p Process) File() (string, error) {
	switch i := slices.IndexFunc(p.Args, func(arg string) bool { return slices.Contains(mainClasses, arg) }); {
	case i < 0 || i == len(p.Args)-1:
		return "", ErrNotKafka
	case i < len(p.Args)-2:
		return p.Args[i+1], errors.New("the broker has settings on its command line (--override), which no step can change: move them into its file or its variables")
	default:
		return p.Args[i+1], nil
	}
}
