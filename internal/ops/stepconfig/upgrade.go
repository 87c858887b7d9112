package stepconfig

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// includeJMX stays in the file when it is false, although Kafka 4 ignores it:
// it tells a second run that JMX is off on purpose.
const includeJMX = "auto.include.jmx.reporter"

// upgrade makes a file fit KRaft mode on release to, keeping its meaning where
// that release allows.
func upgrade(r *Result, edit editor, to release.Release) {
	p := r.File.Settings()
	if config.ZooKeeperAuthorizer(p.String(config.Authorizer, "")) {
		edit.Set(config.Authorizer, config.StandardAuthorizer)
	}
	jmx, _ := p.Bool(includeJMX, true)
	if to >= release.Kafka40 {
		keepJMX(r, edit, jmx)
		keepTimestampBounds(r, edit)
		keepRemoteThreads(r, edit)
	}
	written := r.File.Unresolved()
	for _, key := range r.File.Keys() {
		if removal, removed := to.Removed(key); removed && (key != includeJMX || jmx) {
			edit.Remove(key)
			for _, successor := range removal.Successors {
				if !written.Has(successor) {
					edit.Set(successor, written.String(key, ""))
				}
			}
		}
	}
	fitValues(r, edit, to)
	for _, prefix := range config.Unverified(r.File.Settings(), "issuer", to) {
		edit.Set(prefix+config.AllowUnverified+"issuer", "true")
		r.notef("%s%sissuer lets Kafka %s take tokens of any issuer, as this broker does now. Better set sasl.oauthbearer.expected.issuer.",
			prefix, config.AllowUnverified, to)
	}
}

// fitValues changes each value that release to would refuse into the one that it has for it.
func fitValues(r *Result, edit editor, to release.Release) {
	p, written := r.File.Settings(), r.File.Unresolved()
	for _, key := range written.Keys() {
		value := written.String(key, "")
		fitted, keep := config.Fit(key, value, to)
		if keep && fitted == value && props.HasReference(value) && !props.IsSecret(key) && config.Refuses(key, p.String(key, ""), to) != nil {
			value = p.String(key, "") // the fault is in what the config provider gives
			fitted, keep = config.Fit(key, value, to)
		}
		switch _, bounded := to.Minimum(key); {
		case !keep:
			edit.Remove(key)
		case fitted == value:
		case bounded:
			edit.Set(key, fitted)
			r.notef("%s is raised from %s to %s, the least that Kafka %s accepts.", key, value, fitted, to)
		default:
			edit.Set(key, fitted)
		}
	}
}

// keepTimestampBounds keeps the bounds that Kafka 3 applies. Kafka 4's default would fail a producer that works today.
func keepTimestampBounds(r *Result, edit editor) {
	p, written := r.File.Settings(), r.File.Unresolved()
	if difference, set := written.Get(config.TimestampDifference); set {
		for _, key := range []string{config.TimestampBefore, config.TimestampAfter} {
			if p.String(key, config.Unbounded) == config.Unbounded {
				edit.Set(key, difference)
			}
		}
	} else if !written.Has(config.TimestampAfter) {
		edit.Set(config.TimestampAfter, config.Unbounded)
		r.notef("%s keeps its old default. Without it Kafka 4 refuses records stamped over an hour ahead.", config.TimestampAfter)
	}
}

// keepRemoteThreads writes out the sizes of the pools that follow one key in Kafka 3.
func keepRemoteThreads(r *Result, edit editor) {
	size, set := r.File.Unresolved().Get(config.RemoteThreads)
	for _, key := range []string{config.CopierThreads, config.ExpirationThreads} {
		if set && r.File.Settings().String(key, "-1") == "-1" {
			edit.Set(key, size)
		}
	}
}

// keepJMX keeps JMX metrics as they were.
func keepJMX(r *Result, edit editor, wanted bool) {
	const key = "metric.reporters"
	p := r.File.Settings()
	switch {
	case !wanted && !p.Has(key):
		edit.Set(key, "")
	case wanted && p.Has(key) && !slices.Contains(p.List(key), config.JMXReporter):
		edit.Set(key, strings.Join(append(r.File.Unresolved().List(key), config.JMXReporter), ","))
	}
}
