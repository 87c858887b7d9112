package stepconfig

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/serverconfig"
)

const (
	jmxReporter = "org.apache.kafka.common.metrics.JmxReporter"
	// includeJMX stays in the file when it is false, although Kafka 4 ignores it:
	// it tells a second run that JMX is off on purpose.
	includeJMX = "auto.include.jmx.reporter"
)

// upgrade makes a file fit KRaft mode on release to, keeping its meaning where
// that release allows.
func upgrade(r *Result, edit editor, to serverconfig.Release) {
	p, written := settings(r.File), r.File.Unresolved()
	if serverconfig.ZooKeeperAuthorizer(p.String(serverconfig.Authorizer, "")) {
		edit.Set(serverconfig.Authorizer, serverconfig.StandardAuthorizer)
	}
	jmx, _ := p.Bool(includeJMX, true)
	if to >= serverconfig.Kafka40 {
		keepJMX(r, edit, jmx)
	}
	for _, key := range r.File.Keys() {
		if removal, removed := serverconfig.Removed(key, to); removed && (key != includeJMX || jmx) {
			edit.Remove(key)
			for _, successor := range removal.Successors {
				if !p.Has(successor) {
					edit.Set(successor, written.String(key, ""))
				}
			}
		}
		least, bounded := serverconfig.Minimum(key, to)
		switch value, err := p.Int(key, least, math.MinInt64, math.MaxInt64); {
		case !bounded || err != nil || value >= least:
		case value == -1: // "the default" in Kafka 3
			edit.Remove(key)
		default:
			edit.Set(key, strconv.FormatInt(least, 10))
			r.notef("%s is raised from %d to %d, the least that Kafka %s accepts.", key, value, least, to)
		}
	}
}

// keepJMX keeps JMX metrics as they were. Kafka 3 adds its JMX reporter to
// metric.reporters; in Kafka 4 the reporter is only that key's default.
func keepJMX(r *Result, edit editor, wanted bool) {
	const key = "metric.reporters"
	p := settings(r.File)
	switch {
	case !wanted && !p.Has(key):
		edit.Set(key, "")
	case wanted && p.Has(key) && !slices.Contains(p.List(key), jmxReporter):
		edit.Set(key, strings.Join(append(r.File.Unresolved().List(key), jmxReporter), ","))
	}
}
