package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
)

// compose changes a project through an override file alone.
type compose struct {
	job
	clusterfile.ComposeKeys

	mu sync.Mutex
	// project is the operator's own, without the override. state has what was captured, saved or not.
	project *composeProject
	state   *composeState
	// image is the nodes', once it is known to exist. built means that it was made only for looking.
	image     string
	built     bool
	introduce sync.Once
}

// composeState outlives a process from the start of the nodes on. It holds secrets.
type composeState struct {
	Version int `json:"version"`
	Brokers map[int32]*original
	Node    []byte
}

const maxStateBytes = 16 << 20

func (c *compose) statePath() string { return filepath.Join(c.file.StateDir, "compose.json") }

// command is docker compose on the operator's files, and more.
func (c *compose) command(more []string, args ...string) []string {
	argv := []string{"docker", "compose", "--project-name", c.Project, "--project-directory", c.Directory}
	for _, file := range slices.Concat(c.Files, more) {
		argv = append(argv, "--file", file)
	}
	for _, file := range c.EnvFiles {
		argv = append(argv, "--env-file", file)
	}
	return append(argv, args...)
}

// do shows the project's files only once, since they are the same for every command.
func (c *compose) do(ctx context.Context, stdin []byte, args ...string) error {
	c.introduce.Do(func() { c.shell.Say("COMPOSE is " + shell.Line(c.command([]string{c.Override})...)) })
	return c.shell.DoAs(ctx, "COMPOSE "+shell.Line(args...), stdin, c.command([]string{c.Override}, args...)...)
}

// open reads the project and the state, once.
func (c *compose) open(ctx context.Context) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state != nil {
		return nil
	}
	if c.project, err = c.resolve(ctx, nil); err != nil {
		return err
	}
	if c.state, err = statefile.Load[composeState](c.statePath(), maxStateBytes); errors.Is(err, fs.ErrNotExist) {
		c.state, err = &composeState{Version: statefile.Version, Brokers: map[int32]*original{}}, nil
	}
	return err
}

// broker returns a broker's original and its variables as the operator's files have them now.
func (c *compose) broker(ctx context.Context, id int32) (*original, image.Env, error) {
	if err := c.open(ctx); err != nil {
		return nil, nil, err
	}
	name := c.Brokers[id]
	service, defined := c.project.Services[name]
	if !defined {
		return nil, nil, fmt.Errorf("the project has no service %s: correct compose.broker.%d", name, id)
	}
	c.mu.Lock()
	o := c.state.Brokers[id]
	c.mu.Unlock()
	if o == nil {
		var err error
		if o, err = c.capture(ctx, id, service); err != nil {
			return nil, nil, fmt.Errorf("service %s: %w", name, err)
		}
		c.mu.Lock()
		c.state.Brokers[id] = o
		c.mu.Unlock()
	}
	return o, service.env(), nil
}

func (c *compose) capture(ctx context.Context, id int32, service composeService) (*original, error) {
	own, err := c.containerOf(ctx, c.Brokers[id])
	if err != nil {
		return nil, err
	}
	o, err := capture(ctx, own.inside)
	switch {
	case err != nil:
		return nil, err
	case o.ID != id || o.ClusterID != c.file.ClusterID:
		return nil, fmt.Errorf("it runs broker %d of cluster %.40q: correct compose.broker.%d", o.ID, o.ClusterID, id)
	case service.NetworkMode != "":
		return nil, errors.New("it has a network_mode, so nodes cannot join its networks: use a hook")
	case service.Build != nil:
		return nil, errors.New("it has a build, which would replace the target's image: build that under a name, and give the service only that image")
	}
	// A variable of the image's own is not the operator's, so its absence from the files is no change.
	o.Env = service.env()
	return o, c.checkContainer(ctx, c.Brokers[id], o)
}

// checkContainer comes before every stop.
func (c *compose) checkContainer(ctx context.Context, name string, o *original) error {
	own, err := c.containerOf(ctx, name)
	if err != nil {
		return err
	}
	over, err := c.readOverride()
	if err != nil {
		return err
	}
	service := c.project.Services[name]
	lasting, err := c.lasting(ctx, own, service)
	if err != nil {
		return err
	}
	return cmp.Or(c.project.checkCurrent(own, service, cmp.Or(over.Services[name], &overrideService{})), o.checkMounts(lasting))
}

// lasting tells of each mount whether the next container gets it too. An anonymous volume is passed on only where the
// service or the next image declares one.
func (c *compose) lasting(ctx context.Context, own *container, service composeService) (map[string]bool, error) {
	tag, err := c.nodeImage(ctx)
	if err != nil {
		return nil, err
	}
	target, err := inspect(ctx, tag)
	if err != nil {
		return nil, err
	}
	lasting := map[string]bool{}
	for _, m := range own.Mounts {
		_, declared := target[0].Config.Volumes[m.Destination]
		lasting[m.Destination] = m.Type != "tmpfs" && (declared || slices.ContainsFunc(service.Volumes, func(v composeMount) bool { return filepath.Clean(v.Target) == m.Destination }))
	}
	return lasting, nil
}

func (c *compose) look(ctx context.Context, id int32) (*props.Document, error) {
	o, env, err := c.broker(ctx, id)
	if err != nil {
		return nil, err
	}
	return o.document("service "+c.Brokers[id], env), nil
}

func (c *compose) ask(ctx context.Context, id int32, r agent.Request) (agent.Answer, error) {
	a, _, err := c.propose(ctx, id, r)
	return a, err
}

// propose runs the agent in the nodes' image, with the broker's volumes and in its network. Of a step it also returns
// the service's override.
func (c *compose) propose(ctx context.Context, id int32, r agent.Request) (a agent.Answer, s *overrideService, err error) {
	o, env, err := c.broker(ctx, id)
	if err != nil {
		return a, nil, err
	}
	name := c.Brokers[id]
	if r, err = o.request(r, "service "+name, env); err != nil {
		return a, nil, err
	}
	r.Env = merged(env, r.Env)
	place, err := c.place(ctx, name)
	if err != nil {
		return a, nil, err
	}
	if a, err = place.Ask(ctx, r); err != nil || r.Step == nil {
		return a, nil, err
	}
	edit, err := o.edit(env, *r.Step, a.Change, false)
	if err != nil {
		return a, nil, err
	}
	if a.Shown, s = o.shown(edit), (&overrideService{Environment: escaped(edit)}); r.Step.Last().EntersKRaft {
		s.Image = c.Image
	}
	return a, s, c.checkOverride(ctx, name, s, edit.Apply(env))
}

// place borrows another server's network while the broker's own is down.
func (c *compose) place(ctx context.Context, service string) (agent.Place, error) {
	tag, err := c.nodeImage(ctx)
	if err != nil {
		return nil, err
	}
	own, err := c.containerOf(ctx, service)
	if err != nil {
		return nil, err
	}
	network := own
	for _, name := range slices.Concat(c.nodeNames(), slices.Sorted(maps.Values(c.Brokers))) {
		if !network.State.Running || network.State.Restarting {
			if other, err := c.containerOf(ctx, name); err == nil {
				network = other
			}
		}
	}
	argv := []string{"docker", "run", "--rm", "--interactive", "--network=container:" + network.ID, "--volumes-from=" + own.ID + ":ro", "--entrypoint=" + migrator}
	if user := c.project.Services[service].User; user != "" {
		argv = append(argv, "--user="+user)
	}
	return func(ctx context.Context, stdin io.Reader) ([]byte, error) {
		return shell.Read(ctx, stdin, append(slices.Clip(argv), tag, "agent")...)
	}, nil
}

func (c *compose) site(config.Voter) (dir string, model int32) {
	return nodeDataDir, c.file.Brokers()[0]
}

func (c *compose) nodeFile(ctx context.Context) ([]byte, error) {
	if err := c.open(ctx); err != nil {
		return nil, err
	}
	return c.state.Node, nil
}

func (c *compose) check(ctx context.Context, nodes []node, reach []string) []problem.Problem {
	var found findings
	found.add(c.Override, plan.LayoutUnknown, nil, c.vacant(ctx))
	found.add(c.Override, plan.RedeployUndoes, nil, errors.New(c.overrideAdvice()))
	if c.file.Apache {
		start := c.state.Brokers[nodes[0].model].Layout.Start
		out, err := shell.Read(ctx, nil, "docker", "run", "--rm", "--network=none", "--env=LOG_DIR=/tmp", "--entrypoint="+start, c.ApacheImage, "--version")
		found.add(c.ApacheImage, plan.TargetUnfit, nil, agent.CheckVersion(start, out, err, release.Kafka39))
	}
	each(nodes, func(_ int, n node) {
		a, err := c.ask(ctx, n.model, c.state.Brokers[n.model].probe(n, c.file.To, reach))
		found.add(nodeName(n.ID), plan.HostUnfit, a.Problems, err)
	})
	return found.list
}

func (c *compose) overrideAdvice() string {
	if c.Override == defaultOverride(c.Directory, c.Files) {
		return "Compose reads this file by itself, unless a command, a unit or COMPOSE_FILE names the files: add it there"
	}
	return "Compose reads this file only if it is named: add it to every --file list, or to COMPOSE_FILE"
}

func (c *compose) restart(ctx context.Context, step agent.Step) error {
	name := c.Brokers[step.Broker]
	a, service, err := c.propose(ctx, step.Broker, agent.Request{Step: &step})
	if err != nil {
		return err
	}
	if err := c.checkContainer(ctx, name, c.state.Brokers[step.Broker]); err != nil {
		return fmt.Errorf("service %s: %w", name, err)
	}
	// Compose's own ten seconds are too few for a controlled shutdown.
	if err := c.do(ctx, nil, "stop", "--timeout=300", name); err != nil {
		return err
	}
	if !c.shell.DryRun {
		step.Trial, step.Stopped = "", true
		if a, service, err = c.propose(ctx, step.Broker, agent.Request{Step: &step}); err != nil {
			return fmt.Errorf("%w\n%s is stopped", err, name)
		}
	}
	if err := c.editOverride(ctx, name, func(o *override) { o.Services[name] = service }); err != nil {
		return err
	}
	if service.Image != "" {
		a.Shown = append(a.Shown, "image   "+service.Image)
	}
	c.show(slices.Concat(a.Shown, a.Notes))
	return c.up(ctx, "--force-recreate", name)
}

func (c *compose) up(ctx context.Context, args ...string) error {
	return c.do(ctx, nil, append([]string{"up", "--detach", "--no-deps"}, args...)...)
}

func (c *compose) close(ctx context.Context) {
	if c.built && (c.state == nil || c.state.Node == nil || c.shell.DryRun) {
		_, _ = shell.Read(ctx, nil, "docker", "image", "rm", c.image) // what stays, the end of the migration removes
	}
}

func (c *compose) discover(ctx context.Context, p *proposal) error {
	all, err := containers(ctx, c.Project)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(x *container) bool { return !x.State.Running || !p.mayBeBroker(x.Config.Image, x.names()...) })
	originals, errs := make([]*original, len(all)), make([]error, len(all))
	each(all, func(i int, x *container) { originals[i], errs[i] = capture(ctx, x.inside) })
	for _, id := range sortedIDs(p.hosts) {
		key := fmt.Sprintf("compose.broker.%d", id)
		i := slices.IndexFunc(originals, func(o *original) bool { return o != nil && o.ID == id && o.ClusterID == c.file.ClusterID })
		if i < 0 {
			p.lacks(key, fmt.Sprintf("no container of a Compose project runs broker %d", id))
			continue
		}
		if errs[i] != nil {
			return fmt.Errorf("service %s: %w", all[i].label("service"), errs[i])
		}
		dir, files := all[i].label("project.working_dir"), strings.Split(all[i].label("project.config_files"), ",")
		p.set(key, all[i].label("service"))
		p.set("compose.project", all[i].label("project"))
		p.set("compose.directory", dir)
		p.set("compose.files", strings.Join(slices.DeleteFunc(files, isOverride), ","))
		p.set("compose.env.files", all[i].label("project.environment_file"))
		p.set("compose.override", cmp.Or(defaultOverride(dir, slices.DeleteFunc(files, isOverride)), filepath.Join(dir, "compose.kraft.yaml")))
		p.proposeApacheImage(c.file, all[i].Config.Image)
		p.lacks("compose.image", fmt.Sprintf("the brokers run %s; give its Kafka %s tag with --image", all[i].Config.Image, c.file.To))
	}
	if !p.hostsGiven {
		p.controllers = []string{"controller-1", "controller-2", "controller-3"}
	}
	return nil
}
