// Package image knows how Kafka's container images turn environment variables into a broker's settings.
package image

import (
	"fmt"
	"maps"
	"strings"
)

// Convention is one family of images.
type Convention string

// The conventions.
const (
	Apache    Convention = "apache"
	Confluent Convention = "confluent"
	Bitnami   Convention = "bitnami"
)

// Parse reads a convention's name.
func Parse(name string) (Convention, error) {
	switch c := Convention(strings.ToLower(strings.TrimSpace(name))); c {
	case Apache, Confluent, Bitnami:
		return c, nil
	}
	return "", fmt.Errorf("%q is not a known image: use apache, confluent or bitnami", name)
}

// Env is a container's environment.
type Env map[string]string

// Detect tells the convention from the variables' names. Apache's are Confluent's, and its own start script has no
// ZooKeeper mode, so it is never the answer.
func Detect(env Env) Convention {
	for variable := range env {
		if strings.HasPrefix(variable, Bitnami.prefix()) {
			return Bitnami
		}
	}
	return Confluent
}

// Edit is what happens to an environment, by variable. Nil removes the variable.
type Edit map[string]*string

// Apply returns a copy of env with the edit made.
func (e Edit) Apply(env Env) Env {
	after := Env{}
	maps.Copy(after, env)
	for variable, value := range e {
		if delete(after, variable); value != nil {
			after[variable] = *value
		}
	}
	return after
}

// Layout is where an image keeps things.
type Layout struct {
	Convention Convention
	Marker     string // a path that only this image has
	Start      string // its kafka-server-start script
	File       string // the properties file that the broker is started on
}

// Layouts has one entry for each convention.
var Layouts = []Layout{
	{Apache, "/etc/kafka/docker/run", "/opt/kafka/bin/kafka-server-start.sh", "/opt/kafka/config/server.properties"},
	{Confluent, "/etc/confluent/docker/run", "/usr/bin/kafka-server-start", "/etc/kafka/kafka.properties"},
	{Bitnami, "/opt/bitnami/scripts/libkafka.sh", "/opt/bitnami/kafka/bin/kafka-server-start.sh", "/opt/bitnami/kafka/config/server.properties"},
}
