package driver

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/deploy"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/driver/shell"
)

// A node's files are in its volume, so that the override has none of their secrets.
const (
	nodeFile  = nodeVolume + "/migration.properties"
	stockFile = nodeVolume + "/controller.properties"

	putNode    = `set -e; [ ! -e ` + nodeFile + ` ] || exit 0; umask 077; cd ` + nodeVolume + `; cat >new; mkdir -p data logs; chown -R "$1" .; sync; mv new ` + nodeFile
	settleNode = `set -e; umask 077; cp ` + handedFile + ` ` + stockFile + `; sync`
)

func (c *compose) repository() string { return c.Project + "-kraftbridge" }

// nodeImage builds it if need be. Its tag is that of this very migrator on this target.
func (c *compose) nodeImage(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.image != "" {
		return c.image, nil
	}
	program, sum, err := c.program()
	if err != nil {
		return "", err
	}
	tag := fmt.Sprintf("%s:%.6x", c.repository(), sha256.Sum256([]byte(sum+c.Image)))
	if _, err := inspect(ctx, tag); err != nil {
		var context bytes.Buffer
		archive := tar.NewWriter(&context)
		for name, data := range map[string][]byte{"Dockerfile": []byte(deploy.NodeImage), "migrator": program} {
			_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}) // a buffer takes all
			_, _ = archive.Write(data)
		}
		_ = archive.Close()
		if _, err := shell.Read(ctx, &context, "docker", "build", "--quiet", "--tag", tag, "--build-arg", "KAFKA_IMAGE="+c.Image, "-"); err != nil {
			return "", fmt.Errorf("build the nodes' image on compose.image: %w", err)
		}
		c.built = true
	}
	c.image = tag
	return tag, nil
}

func (c *compose) nodeNames() (names []string) {
	for _, voter := range c.file.Nodes.Voters {
		names = append(names, hostOf(voter.Address))
	}
	return names
}

// vacant refuses names that are another's, and a volume that no migration under way has made.
func (c *compose) vacant(ctx context.Context) error {
	if _, err := c.readOverride(); err != nil {
		return err
	}
	for _, name := range c.nodeNames() {
		_, service := c.project.Services[name]
		_, unknown := shell.Read(ctx, nil, "docker", "volume", "inspect", c.Project+"_"+name)
		if _, volume := c.project.Volumes[name]; service || volume || unknown == nil && c.state.Node == nil {
			return fmt.Errorf("the project has a service or a volume named %s: give the voters other host names", name)
		}
	}
	return nil
}

func (c *compose) startNodes(ctx context.Context, nodes []node) error {
	for _, id := range c.file.Brokers() {
		if _, _, err := c.broker(ctx, id); err != nil {
			return err
		}
	}
	tag, err := c.nodeImage(ctx)
	if err = errors.Join(err, c.vacant(ctx)); err != nil {
		return err
	}
	if c.state.Node == nil && !c.shell.DryRun {
		c.state.Node = nodes[0].file
	}
	if err := c.shell.Change("write "+c.statePath(), func() error { return statefile.Save(c.statePath(), c.state) }); err != nil {
		return err
	}
	names := c.nodeNames()
	if err := c.editOverride(ctx, strings.Join(names, ", "), func(o *override) {
		for i, n := range nodes {
			if o.Volumes[names[i]] = struct{}{}; o.Services[names[i]] == nil {
				o.Services[names[i]] = c.nodeService(n, names[i], tag)
			}
		}
	}); err != nil {
		return err
	}
	for i, n := range nodes {
		if err := c.do(ctx, n.file, "run", "--rm", "--no-deps", "--no-TTY", "--user=0", "--entrypoint=sh", names[i], "-c", putNode, "sh", c.state.Brokers[n.model].User); err != nil {
			return err
		}
		if c.file.Apache {
			if err := c.beside(ctx, names[i], nil, formatNode, c.file.ClusterID, strconv.Itoa(int(n.ID))); err != nil {
				return err
			}
		}
	}
	return c.up(ctx, append([]string{"--no-recreate"}, names...)...)
}

func (c *compose) nodeService(n node, name, tag string) *overrideService {
	o, model := c.state.Brokers[n.model], c.project.Services[c.Brokers[n.model]]
	env := image.Edit{"LOG_DIR": new(nodeLogDir)}
	for variable, value := range n.env {
		env[variable] = &value
	}
	s := &overrideService{
		Image: tag, Entrypoint: []string{migrator, "serve", "--config", nodeFile, "--", o.Layout.Start}, User: o.User,
		Restart: "unless-stopped", StopGrace: "2m", Environment: escaped(env), Networks: slices.Sorted(maps.Keys(model.Networks)),
		Volumes:    []composeMount{{Type: "volume", Source: name, Target: nodeVolume}},
		ExtraHosts: asYAML(model.ExtraHosts), DNS: asYAML(model.DNS), DNSSearch: asYAML(model.DNSSearch),
	}
	if c.file.Apache {
		s.Image, s.Entrypoint = c.ApacheImage, []string{o.Layout.Start, nodeFile}
	}
	var mounts []composeMount
	targets := []string{"/run/secrets"}
	for _, m := range model.Volumes {
		if m.ReadOnly = true; m.Source != "" && !slices.ContainsFunc(o.logDirs(), func(dir string) bool { return strings.HasPrefix(dir+"/", m.Target+"/") }) {
			mounts, targets = append(mounts, m), append(targets, m.Target)
		}
	}
	for _, file := range slices.Concat(model.Secrets, model.Configs) {
		targets = append(targets, cmp.Or(file.Target, "/"+file.Source))
	}
	if n.uses(targets) {
		s.Volumes, s.Secrets, s.Configs = append(s.Volumes, mounts...), model.Secrets, model.Configs
	}
	return s
}

// beside runs a script on a node's volume, as its user.
func (c *compose) beside(ctx context.Context, name string, stdin []byte, script string, args ...string) error {
	return c.do(ctx, stdin, append([]string{"run", "--rm", "--no-deps", "--no-TTY", "--entrypoint=sh", name, "-c", script, "sh"}, args...)...)
}

func (c *compose) control(ctx context.Context, action apache.Action, voter config.Voter) error {
	name := hostOf(voter.Address)
	if err := c.open(ctx); err != nil || c.state.Node == nil && !c.shell.DryRun && (action == apache.Stop || action == apache.Remove) {
		return err
	}
	switch action {
	case apache.Start:
		return c.up(ctx, name)
	case apache.Stop:
		return c.do(ctx, nil, "stop", name)
	case apache.Remove:
		return c.beside(ctx, name, nil, emptyNode)
	}
	var stock []byte
	if !c.shell.DryRun {
		file, err := shell.Read(ctx, nil, c.command([]string{c.Override}, "run", "--rm", "--no-deps", "--no-TTY", "--entrypoint=sh", name, "-c", "cat "+stockFile+" || cat "+nodeFile)...)
		if err == nil {
			stock, err = stockOf(file)
		}
		if err != nil {
			return err
		}
	}
	if err := c.beside(ctx, name, stock, "set -e; umask 077; cd "+nodeVolume+"; cat >new; sync; mv new "+stockFile); err != nil {
		return err
	}
	if err := c.editOverride(ctx, name, func(o *override) {
		if s := o.Services[name]; s != nil {
			if s.Entrypoint[1] = stockFile; action == apache.Upgrade || c.file.To < release.Kafka40 {
				s.Image = c.Image
			}
		}
	}); err != nil {
		return err
	}
	return c.up(ctx, "--force-recreate", name)
}

// finish restarts each controller on the stock image, one at a time.
func (c *compose) finish(ctx context.Context, whole func(context.Context) error) error {
	for _, name := range c.nodeNames() {
		o, err := c.readOverride()
		if err = errors.Join(err, whole(ctx)); err != nil {
			return err
		}
		if s := o.Services[name]; !c.file.Apache && (c.shell.DryRun || s != nil && s.Image != c.Image) {
			if err := c.do(ctx, nil, "exec", "--no-TTY", name, "sh", "-c", settleNode); err != nil {
				return err
			}
		}
		if err := c.editOverride(ctx, name, func(o *override) {
			if s := o.Services[name]; s != nil && s.Image != c.Image {
				s.Image, s.Entrypoint = c.Image, []string{s.Entrypoint[len(s.Entrypoint)-1], stockFile}
			}
		}); err != nil {
			return err
		}
		if err := c.up(ctx, name); err != nil {
			return err
		}
		if err := c.do(ctx, nil, "exec", "--no-TTY", name, "sh", "-c", sweepNode+" "+nodeFile); err != nil {
			return err
		}
	}
	if err := whole(ctx); err != nil {
		return err
	}
	c.shell.Say("The brokers and the controllers are now defined with " + c.Override + ": keep it, or merge it into your own file, and take ZooKeeper's service out.")
	c.shell.Say(c.overrideAdvice() + ".")
	return c.leave(ctx)
}

func (c *compose) withdraw(ctx context.Context) error {
	if err := c.open(ctx); err != nil || c.state.Node == nil && !c.shell.DryRun {
		return err
	}
	all, err := containers(ctx, c.Project)
	if err != nil {
		return err
	}
	for _, x := range slices.DeleteFunc(all, func(x *container) bool { return !slices.Contains(c.nodeNames(), x.label("service")) }) {
		err = errors.Join(err, c.shell.Do(ctx, "docker", "rm", "--force", "--volumes", x.names()[0]))
	}
	for _, name := range c.nodeNames() {
		err = errors.Join(err, c.shell.Do(ctx, "docker", "volume", "rm", "--force", c.Project+"_"+name))
	}
	if err != nil {
		return err
	}
	for _, id := range c.file.Brokers() {
		o, _, err := c.broker(ctx, id)
		own, ownErr := c.containerOf(ctx, c.Brokers[id])
		if err = cmp.Or(err, ownErr); err == nil {
			err = c.shell.Do(ctx, append([]string{"docker", "exec", own.names()[0]}, o.forget()...)...)
		}
		if err != nil {
			return err
		}
	}
	if err := c.editOverride(ctx, "the nodes' removal", func(o *override) {
		for _, name := range c.nodeNames() {
			delete(o.Services, name)
			delete(o.Volumes, name)
		}
	}); err != nil {
		return err
	}
	return c.leave(ctx)
}

// leave removes the nodes' images and the state.
func (c *compose) leave(ctx context.Context) error {
	out, err := shell.Read(ctx, nil, "docker", "image", "ls", "--format={{.Repository}}:{{.Tag}}", c.repository())
	for _, tag := range strings.Fields(string(out)) {
		err = errors.Join(err, c.shell.Do(ctx, "docker", "image", "rm", tag))
	}
	return errors.Join(err, c.shell.Change("remove "+c.statePath(), func() error { return os.RemoveAll(c.statePath()) }))
}
