// Package image knows how Kafka's container images turn environment variables into a broker's settings.
package image

import (
	"errors"
	"fmt"
	"strings"

	"kraftbridge/internal/kafka/props"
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

// Edit is what happens to an environment, by variable. Nil removes the variable.
type Edit map[string]*string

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

func (c Convention) prefix() string {
	if c == Bitnami {
		return "KAFKA_CFG_"
	}
	return "KAFKA_"
}

// Variable returns the variable that sets a key.
func (c Convention) Variable(key string) (string, error) {
	return c.prefix() + strings.ToUpper(strings.ReplaceAll(key, ".", "_")), nil
}

// Key returns the key that a variable sets.
func (c Convention) Key(variable string) (key string, ok bool) {
	rest, ok := strings.CutPrefix(variable, c.prefix())
	return strings.ToLower(strings.ReplaceAll(rest, "_", ".")), ok
}

// Settings returns what the variables alone set.
func (c Convention) Settings(env Env) map[string]string {
	settings := map[string]string{}
	for variable, value := range env {
		if key, ok := c.Key(variable); ok {
			settings[key] = value
		}
	}
	return settings
}

// Edit turns a step's change into variables.
func (c Convention) Edit(env Env, change props.Change, clusterID string) (Edit, error) {
	edit := Edit{"CLUSTER_ID": &clusterID}
	var errs []error
	for _, e := range change {
		variable, err := c.Variable(e.Key)
		edit[variable], errs = e.Now, append(errs, err)
	}
	return edit, errors.Join(errs...)
}
