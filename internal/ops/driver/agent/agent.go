package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

// Request is what to do beside a server. Of Step, Node, Probe and Forget it has at most one.
type Request struct {
	// Env is laid over the agent's environment.
	Env map[string]string
	// File is the broker's properties, and Source names it in errors. A probe does without.
	File   []byte
	Source string
	// ClusterID is the one that the broker's directories must have, where they can be read.
	ClusterID string

	Step  *Step
	Node  *Node
	Probe *Probe
	// Forget removes the metadata log of a broker that is back under ZooKeeper. It holds secrets, and a later quorum would refuse it.
	Forget bool
	// Process is the id of one whose environment is wanted. Only its own user can be sure to read that.
	Process string
}

// Answer has what the request made.
type Answer struct {
	// File is the broker's next file, or the node's.
	File []byte
	// Change is from the request's file to this one. Shown is the same without secrets.
	Change props.Change
	Shown  []string
	// Own has the keys of Change that follow from this one broker's dynamic settings.
	Own   []string
	Notes []string
	// Env is what a node needs of the broker's environment.
	Env      map[string]string
	Problems []problem.Problem

	// A request that asks nothing gets the whole of Env, that of its Process, and the broker's meta.properties, if any.
	Running map[string]string
	Meta    *logdirs.Meta
}

// Ask is [Call] for a [Request].
func (p Place) Ask(ctx context.Context, r Request) (Answer, error) {
	return Call[Answer](ctx, p, r, nil)
}

// Handle does a request in this process.
func Handle(ctx context.Context, r Request) (Answer, error) {
	for name, value := range r.Env {
		if err := os.Setenv(name, value); err != nil {
			return Answer{}, err
		}
	}
	file, err := props.Parse(r.Source, r.File)
	if err == nil {
		err = checkCluster(file.Settings(), r.ClusterID)
	}
	switch {
	case err != nil:
		return Answer{}, err
	case r.Step != nil:
		return r.Step.take(ctx, file)
	case r.Node != nil:
		return r.Node.make(file)
	case r.Probe != nil:
		return Answer{Problems: r.Probe.run(ctx)}, nil
	case r.Forget:
		return Answer{}, forget(file.Settings())
	}
	a := Answer{Env: ParseEnv(os.Environ())}
	for _, dir := range config.LogDirs(file.Settings()) {
		meta, _ := logdirs.ReadMeta(dir) // another directory may tell
		a.Meta = cmp.Or(a.Meta, meta)
	}
	if r.Process != "" {
		environ, err := os.ReadFile("/proc/" + r.Process + "/environ")
		if a.Running = ParseProcess("", string(environ)).Env; !errors.Is(err, fs.ErrNotExist) { // it may just have ended
			return a, err
		}
	}
	return a, nil
}

func checkCluster(p *props.Props, want string) error {
	for _, dir := range config.LogDirs(p) {
		if meta, _ := logdirs.ReadMeta(dir); meta != nil && want != "" && meta.ClusterID != want {
			return fmt.Errorf("%s belongs to cluster %.40q, and cluster.id is %s: correct the cluster file", dir, meta.ClusterID, want)
		}
	}
	return nil
}

func forget(p *props.Props) (err error) {
	if p.Has("process.roles") || p.Has(config.MigrationFlag) && p.String(config.MigrationFlag, "") != "false" {
		return p.Errorf(config.MigrationFlag, "this broker still uses its metadata log: take it to the step zookeeper first")
	}
	for _, dir := range append(config.LogDirs(p), p.List("metadata.log.dir")...) {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, logdirs.MetadataLog)))
	}
	return err
}

// ParseEnv reads NAME=VALUE pairs.
func ParseEnv(pairs []string) map[string]string {
	env := map[string]string{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}
