package cutover

import (
	"math"
	"path/filepath"
	"slices"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// Node is what the steps need of a server's properties file.
type Node struct {
	File       string
	Controller bool
	// ID is -1 for a broker whose id only meta.properties knows.
	ID      int32
	LogDirs []string
	// MetadataDir is metadata.log.dir, or the first of LogDirs.
	MetadataDir string
	Voters      []int32  // of a controller
	Secrets     []string // password.encoder.secret, of a ZooKeeper-mode broker

	document *props.Document
}

func brokersOf(nodes []Node) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Controller })
}

func controllersOf(nodes []Node) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !n.Controller })
}

// ReadNode reads the file of a controller, or of a broker in either mode.
func ReadNode(path string) (Node, error) {
	document, err := props.Read(path)
	if err != nil {
		return Node{}, err
	}
	p := document.Settings() // only secrets that are needed must be found
	roles := p.List("process.roles")
	n := Node{File: path, Controller: slices.Contains(roles, "controller"), Secrets: nodeconfig.EncoderSecrets(p), document: document}
	if len(roles) > 1 {
		return n, p.Errorf("process.roles", "a server with both roles cannot be prepared: run the controllers as processes of their own")
	}
	id, err := p.Int("broker.id", -1, -1, math.MaxInt32)
	if err == nil {
		id, err = p.Int("node.id", id, -1, math.MaxInt32)
	}
	if n.ID = int32(id); err != nil {
		return n, err
	}
	if err := n.readDirs(p); err != nil || !n.Controller {
		return n, err
	}
	return n, n.readVoters(p)
}

func (n *Node) readDirs(p *props.Props) error {
	if n.LogDirs = config.LogDirs(p); len(n.LogDirs) == 0 {
		return p.Errorf("log.dirs", "not set: give the server's whole file")
	}
	n.MetadataDir = filepath.Clean(p.String("metadata.log.dir", n.LogDirs[0]))
	for i, dir := range n.LogDirs {
		if n.LogDirs[i] = filepath.Clean(dir); !filepath.IsAbs(dir) {
			return p.Errorf("log.dirs", "%q depends on the directory that Kafka starts in: write the whole path", dir)
		}
	}
	switch {
	case !filepath.IsAbs(n.MetadataDir):
		return p.Errorf("metadata.log.dir", "%q depends on the directory that Kafka starts in: write the whole path", n.MetadataDir)
	case n.Controller && !slices.Equal(n.LogDirs, []string{n.MetadataDir}):
		return p.Errorf("log.dirs", "a controller needs one directory: name only that, here and in metadata.log.dir")
	}
	return nil
}

func (n *Node) readVoters(p *props.Props) error {
	voters, err := config.ParseVoters(p.List(config.QuorumVoters))
	if err != nil {
		return p.Errorf(config.QuorumVoters, "%v", err)
	}
	for _, voter := range voters {
		n.Voters = append(n.Voters, voter.ID)
	}
	if !slices.Contains(n.Voters, n.ID) {
		return p.Errorf(config.QuorumVoters, "does not list this controller's node.id: list every controller")
	}
	return nil
}
