package driver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/driver/systemd"
	"kraftbridge/internal/ops/plan"
)

// ssh reaches hosts that run systemd. ssh hands its command to a remote shell, so the commands are fixed and every
// value travels on stdin.
type ssh struct {
	job
	clusterfile.SSHKeys

	mu    sync.Mutex
	hosts map[string]*sshHost
}

// sshHost is one to which migrator has been copied.
type sshHost struct {
	once sync.Once
	path string
	err  error
	// lent means that the copy was made only for looking, and is to go again.
	lent bool
}

func (s *ssh) remote(ctx context.Context, host string, stdin io.Reader, command string) ([]byte, error) {
	if s.Sudo {
		command = "sudo -n " + command
	}
	argv := slices.Concat([]string{"ssh", "-T"}, s.Options, []string{"-o", "BatchMode=yes", "-o", "ServerAliveInterval=15", "-o", "ConnectTimeout=30", "--", host, command})
	return shell.Read(ctx, stdin, argv...)
}

// prepare copies migrator to a host, under a name of that very build.
func (s *ssh) prepare(ctx context.Context, name string) (*sshHost, error) {
	s.mu.Lock()
	h := cmp.Or(s.hosts[name], &sshHost{})
	s.hosts[name] = h
	s.mu.Unlock()
	h.once.Do(func() {
		var program, out []byte
		var sum string
		if program, sum, h.err = s.program(); h.err != nil {
			return
		}
		h.path = systemd.Dir + "/.migrator-" + sum
		if out, h.err = s.remote(ctx, name, nil, "sh -c 'test -e "+h.path+" && echo present; true'"); h.err != nil || bytes.HasSuffix(out, []byte("present\n")) {
			return
		}
		// A copy that was cut short must not take the name.
		h.lent = true
		_, h.err = s.remote(ctx, name, bytes.NewReader(program), fmt.Sprintf(
			`sh -c 'set -e; umask 022; mkdir -p %s; t=%s.$$; trap "rm -f $t" EXIT; cat >$t; sha256sum $t | grep -q ^%s; chmod 755 $t; `+
				`$t version || { echo "migrator does not run here: name a static build for this host in migrator.path" >&2; exit 1; }; mv $t %[2]s'`,
			systemd.Dir, h.path, sum))
	})
	return h, h.err
}

// call runs outside the ssh session, which on some hosts takes its processes with it.
func (s *ssh) call(ctx context.Context, host string, r systemd.Request, hold io.Reader) (a systemd.Answer, err error) {
	h, err := s.prepare(ctx, host)
	if err == nil {
		// The work goes on there whatever becomes of this process, and needs its program.
		if r.DryRun, r.Agent.ClusterID = s.shell.DryRun, s.file.ClusterID; r.Op.Changes() && !r.DryRun {
			h.lent = false
		}
		a, err = agent.Call[systemd.Answer](ctx, func(ctx context.Context, stdin io.Reader) ([]byte, error) {
			return s.remote(ctx, host, stdin, "systemd-run --quiet --scope "+h.path+" agent systemd")
		}, r, hold)
	}
	for _, line := range a.Changes {
		s.shell.Say(host + ": " + line)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", host, err)
	}
	return a, err
}

func (s *ssh) onBroker(ctx context.Context, id int32, op systemd.Op, r agent.Request) (systemd.Answer, error) {
	request := systemd.Request{Op: op, Unit: s.Brokers[id].Name, Agent: r}
	switch {
	case r.Step == nil:
	case r.Step.Last().EntersKRaft:
		request.Home, request.Java = s.Home, s.JavaHome
	case r.Step.Last().Name == "upgrade":
		if request.Home, request.Java = s.UpgradeHome, s.JavaHome; s.UpgradeHome == "" {
			return systemd.Answer{}, errNoUpgradeHome
		}
	}
	return s.call(ctx, s.Brokers[id].Host, request, nil)
}

var errNoUpgradeHome = errors.New("these brokers must first run Kafka 3.9: unpack it on their hosts, and name the place in ssh.upgrade.home")

func (s *ssh) nodeHost(voter config.Voter) string {
	return cmp.Or(s.Nodes[voter.ID], hostOf(voter.Address))
}

func (s *ssh) onNode(ctx context.Context, n node, op systemd.Op, r agent.Request, hold io.Reader) (systemd.Answer, error) {
	return s.onNodeFrom(ctx, s.Home, n, op, r, hold)
}

func (s *ssh) onNodeFrom(ctx context.Context, home string, n node, op systemd.Op, r agent.Request, hold io.Reader) (systemd.Answer, error) {
	return s.call(ctx, s.nodeHost(n.Voter), systemd.Request{Op: op, Agent: r, Home: home, Java: s.JavaHome, Node: systemd.Node{
		ID: n.ID, Voters: config.FormatVoters(s.file.Nodes.Voters), Address: n.Address, User: s.NodeUser, Dir: s.NodeDir, File: n.file, Env: n.env, Apache: s.file.Apache,
	}}, hold)
}

// firstHome is the release that a node is installed with.
func (s *ssh) firstHome() string {
	if s.file.Apache {
		return s.UpgradeHome
	}
	return s.Home
}

func (s *ssh) control(ctx context.Context, action apache.Action, voter config.Voter) error {
	home, op := s.firstHome(), map[apache.Action]systemd.Op{
		apache.Start: systemd.StartNode, apache.Stop: systemd.StopNode, apache.Remove: systemd.EmptyNode,
		apache.Finalize: systemd.FinalizeNode, apache.Upgrade: systemd.FinalizeNode,
	}[action]
	if action == apache.Upgrade || action == apache.Finalize && s.file.To < release.Kafka40 {
		home = s.Home
	}
	_, err := s.onNodeFrom(ctx, home, node{Voter: voter}, op, agent.Request{}, nil)
	return err
}

func (s *ssh) onEveryNode(ctx context.Context, op systemd.Op) error {
	if !s.file.OwnsNodes() {
		return nil
	}
	for _, voter := range s.file.Nodes.Voters {
		if _, err := s.onNode(ctx, node{Voter: voter}, op, agent.Request{}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *ssh) look(ctx context.Context, id int32) (*props.Document, error) {
	a, err := s.onBroker(ctx, id, systemd.Beside, agent.Request{})
	if err != nil {
		return nil, err
	}
	if a.Release != 0 && a.Release < release.Kafka36 && s.UpgradeHome == "" {
		return nil, errNoUpgradeHome
	}
	return props.Parse(s.Brokers[id].Host+":"+a.Path, a.Given)
}

func (s *ssh) ask(ctx context.Context, id int32, r agent.Request) (agent.Answer, error) {
	a, err := s.onBroker(ctx, id, systemd.Beside, r)
	return a.Answer, err
}

// site prefers a broker on the node's own host, whose certificate has that host's name.
func (s *ssh) site(voter config.Voter) (dir string, model int32) {
	ids := s.file.Brokers()
	return s.NodeDir, ids[max(0, slices.IndexFunc(ids, func(id int32) bool { return s.Brokers[id].Host == s.nodeHost(voter) }))]
}

func (s *ssh) nodeFile(ctx context.Context) (_ []byte, errs error) {
	for _, voter := range s.file.Nodes.Voters {
		a, err := s.onNode(ctx, node{Voter: voter}, systemd.ReadNode, agent.Request{}, nil)
		if errs = errors.Join(errs, err); a.File != nil {
			return a.File, nil
		}
	}
	return nil, errs
}

// check listens at the address of each node that is not installed, so that who can reach it is seen and not guessed.
func (s *ssh) check(ctx context.Context, nodes []node, reach []string) []problem.Problem {
	var found findings
	var listening sync.WaitGroup
	var voters []string
	hold, letGo := io.Pipe()
	for _, n := range nodes {
		voters = append(voters, n.Address)
		if a, err := s.onNode(ctx, n, systemd.ReadNode, agent.Request{}, nil); a.File == nil && err == nil {
			listening.Go(func() {
				_, err := s.onNode(ctx, n, systemd.Listen, agent.Request{}, hold)
				found.add(nodeName(n.ID), plan.HostUnfit, nil, err)
			})
		}
	}
	each(nodes, func(_ int, n node) {
		probe := &agent.Probe{Start: onTrial, To: s.file.To, Dir: s.NodeDir, Dial: slices.Concat(voters, reach), Node: n.file}
		a, err := s.onNode(ctx, n, systemd.BesideNode, agent.Request{Env: n.env, Probe: probe}, nil)
		if found.add(nodeName(n.ID), plan.HostUnfit, a.Problems, err); s.file.Apache && err == nil {
			a, err = s.onNodeFrom(ctx, s.UpgradeHome, n, systemd.BesideNode, agent.Request{Env: n.env, Probe: &agent.Probe{Start: onTrial, To: release.Kafka39}}, nil)
			found.add(nodeName(n.ID), plan.HostUnfit, a.Problems, err)
		}
	})
	each(s.file.Brokers(), func(_ int, id int32) {
		a, err := s.ask(ctx, id, agent.Request{Probe: &agent.Probe{Dial: voters}})
		found.add(brokerName(id), plan.Unreachable, a.Problems, err)
	})
	for _, err := range agent.Unreached(ctx, s.file.Controllers) {
		found.add("this host", plan.Unreachable, nil, err)
	}
	letGo.Close()
	listening.Wait()
	return found.list
}

func (s *ssh) startNodes(ctx context.Context, nodes []node) error {
	for _, id := range s.file.Brokers() {
		if s.file.Apache && slices.ContainsFunc(nodes, func(n node) bool { return s.nodeHost(n.Voter) == s.Brokers[id].Host }) {
			if _, err := s.onBroker(ctx, id, systemd.SpareNode, agent.Request{}); err != nil {
				return err
			}
		}
	}
	for _, n := range nodes {
		if _, err := s.onNodeFrom(ctx, s.firstHome(), n, systemd.InstallNode, agent.Request{}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *ssh) restart(ctx context.Context, step agent.Step) error {
	a, err := s.onBroker(ctx, step.Broker, systemd.Restart, agent.Request{Step: &step})
	s.show(a.Notes)
	return err
}

func (s *ssh) finish(ctx context.Context, whole func(context.Context) error) error {
	if err := whole(ctx); err != nil {
		return err
	}
	if err := s.onEveryNode(ctx, systemd.SettleNode); err != nil {
		return err
	}
	return s.leave(ctx, systemd.CleanBroker)
}

func (s *ssh) withdraw(ctx context.Context) error {
	if err := s.onEveryNode(ctx, systemd.RemoveNode); err != nil {
		return err
	}
	return s.leave(ctx, systemd.ForgetNodes)
}

// leave does a last op on every broker, and takes migrator off every host.
func (s *ssh) leave(ctx context.Context, op systemd.Op) error {
	for _, id := range s.file.Brokers() {
		if _, err := s.onBroker(ctx, id, op, agent.Request{}); err != nil {
			return err
		}
	}
	for _, host := range slices.Sorted(maps.Keys(s.hosts)) {
		if err := s.shell.Change(host+": remove migrator from "+systemd.Dir, func() error {
			delete(s.hosts, host)
			_, err := s.remote(ctx, host, nil, "sh -c 'cd "+systemd.Dir+" && rm -f .migrator* .lock && { rmdir $PWD || true; }'")
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *ssh) close(ctx context.Context) {
	each(slices.Collect(maps.Keys(s.hosts)), func(_ int, name string) {
		if h := s.hosts[name]; h.lent && h.err == nil { // what stays, the end of the migration removes
			_, _ = s.remote(ctx, name, nil, fmt.Sprintf("sh -c 'rm -f %s; rmdir %s'", h.path, systemd.Dir))
		}
	})
}

func (s *ssh) discover(ctx context.Context, p *proposal) error {
	destinations := map[int32]string{}
	for id, host := range p.hosts {
		destinations[id] = cmp.Or(s.Brokers[id].Host, host)
	}
	hosts := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(destinations)), p.controllers))))
	answers, errs := make([]systemd.Answer, len(hosts)), make([]error, len(hosts))
	each(hosts, func(i int, host string) {
		answers[i], errs[i] = s.call(ctx, host, systemd.Request{Op: systemd.Find}, nil)
	})
	for _, id := range sortedIDs(destinations) {
		key, at := fmt.Sprintf("ssh.broker.%d", id), slices.Index(hosts, destinations[id])
		here := answers[at].Brokers
		switch i := slices.IndexFunc(here, func(b systemd.Broker) bool { return b.ID == id && b.ClusterID == s.file.ClusterID }); {
		case errs[at] != nil:
			p.lacks(key, errs[at].Error())
		case i < 0:
			p.lacks(key, strings.Join(append([]string{fmt.Sprintf("no systemd unit on %s was found to run broker %d", hosts[at], id)}, answers[at].Unknown...), "; "))
		default:
			p.set(key, hosts[at]+" "+here[i].Unit)
			if user := cmp.Or(here[i].User, "root"); user != "kafka" {
				p.set("ssh.controller.user", user)
			}
		}
	}
	if err := cmp.Or(errs...); err != nil {
		p.lacks("ssh.kafka.home", err.Error())
		return nil
	}
	p.proposeHome("ssh.kafka.home", s.file.To, hosts, answers)
	if p.oldest < release.Kafka36 || s.file.Apache && s.file.OwnsNodes() {
		p.proposeHome("ssh.upgrade.home", release.Kafka39, hosts, answers)
	}
	p.ports = slices.DeleteFunc(p.ports, func(port int) bool {
		return slices.ContainsFunc(p.controllers, func(host string) bool { return !slices.Contains(answers[slices.Index(hosts, host)].FreePorts, port) })
	})
	return nil
}

// proposeHome takes the last place by name at which every host has the release.
func (p *proposal) proposeHome(key string, want release.Release, hosts []string, answers []systemd.Answer) {
	homes := slices.Sorted(maps.Keys(answers[0].Releases))
	for i, a := range answers {
		if homes = slices.DeleteFunc(homes, func(home string) bool { return a.Releases[home] != want }); len(homes) == 0 {
			p.lacks(key, fmt.Sprintf("Kafka %s was not found on %s, at a path that the other hosts have too: unpack it there", want, hosts[i]))
			return
		}
	}
	p.set(key, homes[len(homes)-1])
}
