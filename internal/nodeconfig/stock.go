package nodeconfig

import "kraftbridge/internal/props"

// InspectQuorum reads only what a broker must know of a controller's file: the
// voters and their listener. The file may be a stock controller's.
func InspectQuorum(document *props.Document) (*Config, []error) {
	p, _ := document.ResolveSome()
	r := &reader{Props: p}
	c := &Config{Props: p, Path: p.Source(), document: document}
	r.role()
	c.NodeID = r.nodeID()
	c.Voters = r.voters(c.NodeID)
	c.Dir = r.dir()
	c.ListenerName, c.ListenAddress = r.listener()
	return c, r.problems
}
