package bench

import (
	"errors"
	"regexp"
	"strconv"

	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
)

const apacheRelease = "3.9.2"

func (r *run) apacheStages() []stage {
	return []stage{
		{"start", r.startApache},
		{"takeover", r.apacheTakeover},
		{"small changes", r.measureSmallChange},
		{"failover", r.measureFailover},
		{"shutdown", r.measureShutdown},
		{"count", r.countUpsets},
	}
}

func (r *run) startApache() {
	if r.ok(each.Do(r.nodes, func(n *testenv.Server) error { return n.Format(r.ctx, clusterID, "--release-version", "3.9") })) {
		r.ok(testenv.StartServers(r.ctx, r.nodes...))
	}
}

// Each line of a log begins with the JVM's age in milliseconds.
var apacheCopy = regexp.MustCompile(`(?s)\[(\d+)\][^\n]*Starting ZK migration.*?\[(\d+)\][^\n]*Completed migration of metadata`)

// apacheTakeover needs no command: the controller claims ZooKeeper once every broker has registered.
func (r *run) apacheTakeover() {
	r.measureTakeover(func() {})
	for _, n := range r.nodes {
		log, err := n.Log()
		if m := apacheCopy.FindStringSubmatch(log); r.ok(err) && m != nil {
			start, _ := strconv.Atoi(m[1])
			end, _ := strconv.Atoi(m[2])
			r.record(copyTime, float64(end-start)/1000)
			return
		}
	}
	r.ok(errors.New("no controller logged its copy"))
}
