package driver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
)

// kubernetes changes the brokers' pod template, and replaces their pods itself. Its state is in the cluster.
type kubernetes struct {
	job
	clusterfile.KubernetesKeys

	mu sync.Mutex
	// state is as it was first read, with what has been captured since. saved means that it was in the cluster.
	state *kubeState
	saved bool
	// helpers has the pod in which the agent runs for each broker.
	helpers map[int32]string
}

// kubeState is in a Secret from the start of the nodes on.
type kubeState struct {
	Version int `json:"version"`
	Brokers map[int32]*original
	// Container and Strategy are the StatefulSet's own.
	Container podContainer
	Strategy  named
	// Touched has every variable that a step has changed, and Step is the template's.
	Touched []string
	Step    string
	Nodes   chartValues
}

// The keys of the state's Secret.
const (
	stateKey = "state.json"
	gateKey  = "gate.json"
)

const revisionLabel = "controller-revision-hash"

func (k *kubernetes) stateName() string { return k.StatefulSet + "-kraftbridge" }

// readState returns nil if there is none.
func (k *kubernetes) readState(ctx context.Context) (*kubeState, error) {
	data, err := k.secretData(ctx, k.stateName())
	if data[stateKey] == nil {
		return nil, err
	}
	return statefile.Decode[kubeState](data[stateKey])
}

func (k *kubernetes) open(ctx context.Context) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.state != nil {
		return nil
	}
	if k.state, err = k.readState(ctx); k.state != nil || err != nil {
		k.saved = err == nil
		return err
	}
	set, own, err := k.brokerSet(ctx)
	if err == nil {
		k.state = &kubeState{Version: statefile.Version, Brokers: map[int32]*original{}, Container: set.Spec.Template.Spec.Containers[own], Strategy: asNamed(set.Spec.UpdateStrategy)}
	}
	return err
}

// brokerSet also returns the index of the broker's container.
func (k *kubernetes) brokerSet(ctx context.Context) (*statefulSet, int, error) {
	set, err := must[statefulSet](ctx, k, "statefulset", k.StatefulSet)
	if err != nil {
		return nil, 0, err
	}
	own := indexOf(set.Spec.Template.Spec.Containers, k.Container)
	if own < 0 {
		return nil, 0, fmt.Errorf("StatefulSet %s has no container %s: correct kubernetes.container", k.StatefulSet, k.Container)
	}
	return set, own, checkOwner(set.Metadata, "StatefulSet", "")
}

func indexOf(containers []podContainer, name string) int {
	return slices.IndexFunc(containers, func(c podContainer) bool { return c.Name == name })
}

// checkOwner refuses an object that is kept in shape by anything but the one kind of owner that is expected.
func checkOwner(m objectMeta, kind, expected string) error {
	operator := ""
	for _, o := range m.OwnerReferences {
		if o.Kind != expected {
			operator = fmt.Sprintf("the operator of %s %s (%s)", o.Kind, o.Name, o.APIVersion)
		}
	}
	switch {
	case strings.Contains(operator, "strimzi.io") || m.Labels["strimzi.io/cluster"] != "":
		operator = "Strimzi"
	case strings.Contains(operator, "platform.confluent.io") || m.Labels["confluent-platform"] != "":
		operator = "Confluent for Kubernetes"
	case operator == "":
		return nil
	}
	return fmt.Errorf("%s owns %s %s. It would put the brokers back in ZooKeeper mode under the new controllers: use that operator's own migration", operator, kind, m.Name)
}

func (k *kubernetes) broker(ctx context.Context, id int32) (*original, error) {
	if err := k.open(ctx); err != nil {
		return nil, err
	}
	k.mu.Lock()
	o := k.state.Brokers[id]
	k.mu.Unlock()
	if o != nil {
		return o, nil
	}
	o, err := k.capture(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("pod %s: %w", k.Brokers[id], err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.state.Brokers[id] = o
	return o, nil
}

func (k *kubernetes) capture(ctx context.Context, id int32) (*original, error) {
	set, _, err := k.brokerSet(ctx)
	if err != nil {
		return nil, err
	}
	p, err := must[pod](ctx, k, "pod", k.Brokers[id])
	if err != nil {
		return nil, err
	}
	if p.Metadata.Labels[revisionLabel] != set.Status.UpdateRevision {
		return nil, fmt.Errorf("it does not run the present template of StatefulSet %s: finish that rollout first", k.StatefulSet)
	}
	o, err := capture(ctx, k.inside(p.Metadata.Name, k.Container))
	switch {
	case err != nil:
		return nil, err
	case o.ID != id || o.ClusterID != k.file.ClusterID:
		return nil, fmt.Errorf("it runs broker %d of cluster %.40q: correct kubernetes.broker.%d", o.ID, o.ClusterID, id)
	case o.settings().String("broker.id", "-1") == "-1":
		return nil, errors.New("its id is generated, which KRaft mode cannot do, and one template serves every pod: derive the id from the pod's name first")
	}
	lasting := map[string]bool{}
	for _, m := range p.Spec.Containers[indexOf(p.Spec.Containers, k.Container)].VolumeMounts {
		lasting[path.Clean(m.MountPath)] = slices.ContainsFunc(p.Spec.Volumes, func(v named) bool { return v.name() == m.Name && v.has("persistentVolumeClaim") }) // the next pod may be on another node
	}
	// The rest is of no use to a step, and a Secret is small.
	maps.DeleteFunc(o.Env, func(name, _ string) bool { return !strings.Contains(name, "KAFKA") && !strings.Contains(name, "_ID") })
	return o, o.checkMounts(lasting)
}

func (k *kubernetes) look(ctx context.Context, id int32) (*props.Document, error) {
	o, err := k.broker(ctx, id)
	if err != nil {
		return nil, err
	}
	return o.document("pod "+k.Brokers[id], o.Env), nil
}

func (k *kubernetes) ask(ctx context.Context, id int32, r agent.Request) (a agent.Answer, err error) {
	o, err := k.broker(ctx, id)
	if err != nil {
		return a, err
	}
	if r, err = o.request(r, "pod "+k.Brokers[id], o.Env); err != nil {
		return a, err
	}
	place, err := k.place(ctx, id)
	if err != nil {
		return a, err
	}
	if a, err = place.Ask(ctx, r); err != nil || r.Step == nil {
		return a, err
	}
	if len(a.Own) > 0 && !r.Step.Last().Back {
		return a, fmt.Errorf("it has dynamic settings of its own (%s), which one pod template cannot hold: make them the whole cluster's, or delete them", strings.Join(a.Own, ", "))
	}
	_, err = k.templateFor(ctx, k.state, k.state.Container, o, *r.Step, a.Change)
	return a, err
}

// helperLife ends a helper that a killed process has left.
const helperLife = 1800

// place starts a pod of the nodes' image beside the broker's, with its variables and, to read, its volumes. It has none
// of its labels, so that no Service sends clients to it.
func (k *kubernetes) place(ctx context.Context, id int32) (agent.Place, error) {
	k.mu.Lock()
	name := k.helpers[id]
	k.mu.Unlock()
	if name == "" {
		var own *pod
		if err := k.until(ctx, func() (_ string, err error) {
			if own, err = get[pod](ctx, k, "pod", k.Brokers[id]); own == nil {
				return "pod " + k.Brokers[id] + " is not there", err
			}
			return "", nil
		}); err != nil {
			return nil, err
		}
		// It fails without SELinux, and for a broker that is down.
		label, _ := k.inside(own.Metadata.Name, k.Container)(ctx, "cat", "/proc/self/attr/current")
		out, err := shell.Read(ctx, bytes.NewReader(raw(k.helper(own, string(label)))), k.kubectl("create", "--output=jsonpath={.metadata.name}", "--filename=-")...)
		if err != nil {
			return nil, err
		}
		name = string(out)
		k.mu.Lock()
		k.helpers[id] = name
		k.mu.Unlock()
		if err := k.awaitRunning(ctx, name, "agent"); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, stdin io.Reader) ([]byte, error) {
		return shell.Read(ctx, stdin, k.kubectl("exec", "--stdin", name, "--container=agent", "--", migrator, "agent")...)
	}, nil
}

// helperResources has room for the trial's JVM.
var helperResources = json.RawMessage(`{"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}`)

var securityLevel = regexp.MustCompile(`:(s\d+:c[c\d,.]+)`)

func (k *kubernetes) helper(own *pod, label string) pod {
	spec, c := own.Spec, own.Spec.Containers[indexOf(own.Spec.Containers, k.Container)]
	c.Name, c.Image, c.Command, c.Resources = "agent", k.NodeImage, []string{"sleep", fmt.Sprint(helperLife)}, helperResources
	c.VolumeMounts = slices.Clone(c.VolumeMounts)
	for i, m := range c.VolumeMounts {
		c.VolumeMounts[i].ReadOnly = m.ReadOnly || !slices.ContainsFunc(spec.Volumes, func(v named) bool { return v.name() == m.Name && v.has("emptyDir") })
	}
	c.Env = slices.Clone(c.Env)
	for i, e := range c.Env { // a path may have the broker's name in it
		if bytes.Contains(e.ValueFrom, []byte(`"metadata.name"`)) {
			c.Env[i] = envVar{Name: e.Name, Value: own.Metadata.Name}
		}
	}
	// The first container shows that the target's own image can be had. The broker has already given its volumes their group.
	target := podContainer{Name: "target", Image: k.Image, Command: []string{"true"}, Resources: c.Resources, SecurityContext: c.SecurityContext}
	spec.Containers, spec.InitContainers, spec.RestartPolicy, spec.ActiveDeadlineSeconds = []podContainer{c}, []podContainer{target}, "Never", helperLife
	if k.ApacheImage != "" {
		target.Name, target.Image = "apache", k.ApacheImage
		spec.InitContainers = append(spec.InitContainers, target)
	}
	spec.SecurityContext = named{}
	maps.Copy(spec.SecurityContext, own.Spec.SecurityContext)
	if spec.SecurityContext.has("fsGroup") {
		spec.SecurityContext["fsGroupChangePolicy"] = raw("OnRootMismatch")
	}
	// Under another level, SELinux would label the volume anew, and take it from the running broker.
	if level := securityLevel.FindStringSubmatch(label); level != nil {
		options := map[string]string{}
		_ = json.Unmarshal(spec.SecurityContext["seLinuxOptions"], &options) // there may be none
		options["level"] = level[1]
		spec.SecurityContext["seLinuxOptions"] = raw(options)
	}
	return pod{APIVersion: "v1", Kind: "Pod", Metadata: objectMeta{GenerateName: k.stateName() + "-", Labels: map[string]string{helperLabel: k.StatefulSet}}, Spec: spec}
}

const helperLabel = "kraftbridge-helper"

func (k *kubernetes) close(ctx context.Context) {
	if names := slices.Collect(maps.Values(k.helpers)); len(names) > 0 { // what stays ends by itself, and the end of the migration removes it
		_, _ = shell.Read(ctx, nil, k.kubectl(append([]string{"delete", "pod", "--ignore-not-found", "--grace-period=1", "--wait=false"}, names...)...)...)
	}
	clear(k.helpers)
}

func (k *kubernetes) site(config.Voter) (dir string, model int32) {
	return nodeDataDir, k.file.Brokers()[0]
}

// reconcilers mark what Argo CD and Flux manage.
var reconcilers = []string{
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd-controller", "argocd-application-controller",
	"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
}

var rights = []string{
	"patch statefulsets", "create statefulsets", "delete statefulsets", "delete pods", "patch pods", "create secrets", "patch secrets", "delete secrets",
	"create services", "create poddisruptionbudgets", "delete persistentvolumeclaims",
}

func (k *kubernetes) check(ctx context.Context, nodes []node, reach []string) []problem.Problem {
	var found findings
	place := "StatefulSet " + k.StatefulSet
	set, _, err := k.brokerSet(ctx)
	if found.add(place, plan.LayoutUnknown, nil, errors.Join(err, k.vacant(ctx))); err != nil {
		return found.list
	}
	marks := merged(set.Metadata.Labels, set.Metadata.Annotations)
	for _, fields := range set.Metadata.ManagedFields {
		marks[fields.Manager] = "manager"
	}
	if i := slices.IndexFunc(reconcilers, func(mark string) bool { return marks[mark] != "" }); i >= 0 {
		found.add(place, plan.Reconciled, nil, fmt.Errorf("It is marked %s", reconcilers[i])) //nolint:staticcheck // a finding is a sentence
	}
	found.add(place, plan.RedeployUndoes, nil, fmt.Errorf("It comes from %s, which this driver does not change", origin(set.Metadata))) //nolint:staticcheck // likewise
	each(rights, func(_ int, right string) {
		if _, err := shell.Read(ctx, nil, k.kubectl(append([]string{"auth", "can-i", "--quiet"}, strings.Fields(right)...)...)...); err != nil {
			found.add("namespace "+k.Namespace, plan.HostUnfit, nil, fmt.Errorf("kubectl may not %s", right))
		}
	})
	each(nodes, func(_ int, n node) {
		a, err := k.ask(ctx, n.model, k.state.Brokers[n.model].probe(n, k.file.To, reach))
		found.add(nodeName(n.ID), plan.HostUnfit, a.Problems, err)
	})
	return found.list
}

func origin(m objectMeta) string {
	if release := m.Annotations["meta.helm.sh/release-name"]; release != "" {
		return "the Helm release " + release
	}
	return "your manifests"
}

var searchDomain = regexp.MustCompile(`(?m)^search .*?\bsvc\.(\S+)`)

func (k *kubernetes) discover(ctx context.Context, p *proposal) error {
	for _, host := range p.hosts { // POD.SERVICE.NAMESPACE.svc
		if labels := strings.Split(host, "."); k.Namespace == "" && slices.Index(labels, "svc") > 1 {
			k.Namespace = labels[slices.Index(labels, "svc")-1]
		}
	}
	list, err := get[struct{ Items []pod }](ctx, k, "pods")
	if list == nil {
		return cmp.Or(err, errors.New("there are no pods: name the brokers' namespace with --set kubernetes.namespace=NAME"))
	}
	if context, err := shell.Read(ctx, nil, "kubectl", "config", "current-context"); err == nil { // within a pod there is none
		p.set("kubernetes.context", strings.TrimSpace(string(context)))
	}
	for _, id := range sortedIDs(p.hosts) {
		p.lacks(fmt.Sprintf("kubernetes.broker.%d", id), fmt.Sprintf("no pod of this namespace runs broker %d; name another with --set kubernetes.namespace=NAME", id))
	}
	errs := make([]error, len(list.Items))
	each(list.Items, func(i int, x pod) {
		for _, c := range x.Spec.Containers {
			if p.mayBeBroker(c.Image, x.Metadata.Name, x.Status.PodIP) && errs[i] == nil {
				errs[i] = k.propose(ctx, p, x, c)
			}
		}
	})
	return cmp.Or(errs...)
}

// propose adds what one container tells, if it runs a broker of this cluster.
func (k *kubernetes) propose(ctx context.Context, p *proposal, x pod, c podContainer) error {
	m, in := x.Metadata, k.inside(x.Metadata.Name, c.Name)
	o, unfit := capture(ctx, in)
	if o == nil || o.ClusterID != k.file.ClusterID {
		return nil
	}
	if err := checkOwner(m, "pod", "StatefulSet"); err != nil || len(m.OwnerReferences) == 0 {
		return cmp.Or(err, fmt.Errorf("pod %s belongs to no StatefulSet: use a hook", m.Name))
	}
	set, err := must[statefulSet](ctx, k, "statefulset", m.OwnerReferences[0].Name)
	if err == nil {
		err = checkOwner(set.Metadata, "StatefulSet", "")
	}
	if err = cmp.Or(err, unfit); err != nil {
		return fmt.Errorf("pod %s: %w", m.Name, err)
	}
	if other := p.set("kubernetes.statefulset", set.Metadata.Name); other != set.Metadata.Name {
		return fmt.Errorf("the brokers are in the StatefulSets %s and %s, and this driver takes one: use a hook", other, set.Metadata.Name)
	}
	p.set(fmt.Sprintf("kubernetes.broker.%d", o.ID), m.Name)
	p.set("kubernetes.namespace", m.Namespace)
	p.set("kubernetes.container", c.Name)
	p.proposeApacheImage(k.file, c.Image)
	p.lacks("kubernetes.image", fmt.Sprintf("the brokers run %s; give its Kafka %s tag with --image", c.Image, k.file.To))
	p.lacks("kubernetes.node.image", "build deploy/image/Dockerfile on the target's image, push it, and give it with --node-image")
	domain := "cluster.local"
	if resolver, _ := in(ctx, "cat", "/etc/resolv.conf"); searchDomain.Match(resolver) {
		domain = string(searchDomain.FindSubmatch(resolver)[1])
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if name := set.Metadata.Name + "-controller"; !p.hostsGiven {
		p.controllers = nil
		for i := range 3 {
			p.controllers = append(p.controllers, fmt.Sprintf("%s-%d.%[1]s.%[3]s.svc.%s", name, i, m.Namespace, domain))
		}
	}
	return nil
}
