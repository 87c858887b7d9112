package bench

import (
	"context"
	"errors"
	"regexp"
	"strconv"

	"kraftbridge/testenv"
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

func (r *run) startApache(ctx context.Context) error {
	for _, n := range r.nodes {
		if err := n.Format(ctx, clusterID, "--release-version", "3.9"); err != nil {
			return err
		}
	}
	return testenv.StartServers(ctx, r.nodes...)
}

// Each line of a log begins with the JVM's age in milliseconds.
var apacheCopy = regexp.MustCompile(`(?s)\[(\d+)\][^\n]*Starting ZK migration.*?\[(\d+)\][^\n]*Completed migration of metadata`)

// apacheTakeover needs no command: the controller claims ZooKeeper once every broker has registered.
func (r *run) apacheTakeover(ctx context.Context) error {
	churned := r.startChurn(ctx)
	r.startBrokers(ctx, true)
	if err := r.measureTakeover(ctx, churned); err != nil {
		return err
	}
	for _, n := range r.nodes {
		log, err := n.Log()
		if err != nil {
			return err
		}
		if m := apacheCopy.FindStringSubmatch(log); m != nil {
			start, _ := strconv.Atoi(m[1])
			end, _ := strconv.Atoi(m[2])
			r.record(copyTime, float64(end-start)/1000)
			return nil
		}
	}
	return errors.New("no controller logged its copy")
}
