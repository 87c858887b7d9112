package driver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	gotemplate "text/template"
	"time"

	"kraftbridge/deploy"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/driver/shell"
)

// chartValues are those of the nodes' Helm chart.
type chartValues struct {
	Name               string          `json:"name"`
	Replicas           int             `json:"replicas"`
	Port               int             `json:"port"`
	Image              string          `json:"image"`
	Stock              bool            `json:"stock"`
	Apache             bool            `json:"apache"`
	Start              string          `json:"start"`
	Storage            string          `json:"storage"`
	StorageClassName   string          `json:"storageClassName"`
	UpdateStrategy     string          `json:"updateStrategy"`
	Env                []envVar        `json:"env,omitempty"`
	Volumes            []named         `json:"volumes,omitempty"`
	VolumeMounts       []volumeMount   `json:"volumeMounts,omitempty"`
	Resources          named           `json:"resources,omitempty"`
	PodSecurityContext named           `json:"podSecurityContext,omitempty"`
	SecurityContext    json.RawMessage `json:"securityContext,omitempty"`
	ImagePullSecrets   json.RawMessage `json:"imagePullSecrets,omitempty"`
	NodeSelector       json.RawMessage `json:"nodeSelector,omitempty"`
	Tolerations        json.RawMessage `json:"tolerations,omitempty"`
	HostAliases        json.RawMessage `json:"hostAliases,omitempty"`
}

var chart = gotemplate.Must(gotemplate.New("nodes").Funcs(gotemplate.FuncMap{"toJson": func(value any) string { return string(raw(value)) }}).Parse(deploy.NodeChart))

func (v chartValues) render() ([]byte, error) {
	var values map[string]any
	var out bytes.Buffer
	err := errors.Join(json.Unmarshal(raw(v), &values), chart.Execute(&out, map[string]any{"Values": values}))
	return out.Bytes(), err
}

const nodeContainer = "controller"

// nodeSet reads the nodes' name and port from the voters, which must be those of one StatefulSet.
func (k *kubernetes) nodeSet() (name string, port int, pods []string, err error) {
	for i, voter := range k.file.Nodes.Voters {
		host, number, _ := net.SplitHostPort(voter.Address)
		labels := append(strings.Split(host, "."), "", "")
		if i == 0 {
			name = labels[1]
			port, _ = strconv.Atoi(number)
		}
		if pods = append(pods, labels[0]); labels[0] != fmt.Sprintf("%s-%d", name, i) || labels[1] != name || labels[2] != k.Namespace || number != strconv.Itoa(port) {
			return "", 0, nil, fmt.Errorf("controller.quorum.voters: want NAME-%d.NAME.%s.svc.cluster.local, with one name and one port for all, in place of %s", i, k.Namespace, voter.Address)
		}
	}
	return name, port, pods, nil
}

func nodeObjects(name string, pods []string) []string {
	objects := []string{"statefulset/" + name, "service/" + name, "poddisruptionbudget/" + name, "secret/" + name}
	for _, pod := range pods {
		objects = append(objects, "persistentvolumeclaim/metadata-"+pod)
	}
	return objects
}

// vacant refuses to take over objects that no migration under way has made.
func (k *kubernetes) vacant(ctx context.Context) error {
	name, _, pods, err := k.nodeSet()
	if err != nil || k.saved {
		return err
	}
	out, err := shell.Read(ctx, nil, k.kubectl(append([]string{"get", "--ignore-not-found", "--output=name", "secret/" + k.settingsName()}, nodeObjects(name, pods)...)...)...)
	if taken := strings.Fields(string(out)); len(taken) > 0 {
		return fmt.Errorf("%s exists, and is not this migration's: remove it, or give the voters another name", taken[0])
	}
	return err
}

func (k *kubernetes) nodeFile(ctx context.Context) ([]byte, error) {
	name, _, pods, err := k.nodeSet()
	if err = errors.Join(err, k.open(ctx)); err != nil || !k.saved {
		return nil, err
	}
	files, err := k.secretData(ctx, name)
	return files[pods[0]+".properties"], err
}

func (k *kubernetes) startNodes(ctx context.Context, nodes []node) error {
	for _, id := range k.file.Brokers() {
		if _, err := k.broker(ctx, id); err != nil {
			return err
		}
	}
	if err := k.vacant(ctx); err != nil {
		return err
	}
	name, _, pods, _ := k.nodeSet()
	values, files, err := k.nodeValues(ctx, nodes[0])
	if err != nil {
		return err
	}
	// The state comes first, and so says whose the rest is.
	if !k.saved {
		k.state.Nodes = values
		if err := k.putSecret(ctx, k.stateName(), map[string][]byte{stateKey: raw(k.state)}); err != nil {
			return err
		}
		k.saved = !k.shell.DryRun
	}
	if known, err := k.secretData(ctx, name); err != nil {
		return err
	} else if len(known) == 0 {
		for i, n := range nodes {
			files[pods[i]+".properties"] = n.file
		}
		if err := k.putSecret(ctx, name, files); err != nil {
			return err
		}
	}
	if err := k.applyNodes(ctx, k.state.Nodes); err != nil || k.shell.DryRun {
		return err
	}
	for _, pod := range pods {
		err = cmp.Or(err, k.awaitRunning(ctx, pod, nodeContainer))
	}
	for i, n := range nodes {
		if k.file.Apache && err == nil {
			err = k.inNode(ctx, pods[i], "rm -f "+stoppedFile+"; "+formatNode, k.file.ClusterID, strconv.Itoa(int(n.ID)))
		}
	}
	return err
}

// stoppedFile keeps the chart's pod from starting Apache's controller, since a StatefulSet can stop only its last.
const stoppedFile = nodeVolume + "/stopped"

func (k *kubernetes) inNode(ctx context.Context, pod, script string, args ...string) error {
	return k.shell.Do(ctx, k.kubectl(append([]string{"exec", pod, "--", "sh", "-c", script, "sh"}, args...)...)...)
}

func (k *kubernetes) control(ctx context.Context, action apache.Action, voter config.Voter) error {
	name, _, pods, err := k.nodeSet()
	if err = errors.Join(err, k.open(ctx)); err != nil || !k.saved && !k.shell.DryRun && (action == apache.Stop || action == apache.Remove) {
		return err
	}
	pod := pods[slices.Index(k.file.Nodes.Voters, voter)]
	switch action {
	case apache.Start:
		return k.inNode(ctx, pod, "rm -f "+stoppedFile)
	case apache.Remove:
		return k.inNode(ctx, pod, emptyNode)
	case apache.Stop:
		err = k.stopNode(ctx, pod)
	default:
		err = k.finalizeNodes(ctx, name, pods, action == apache.Upgrade)
	}
	if err != nil {
		return err
	}
	return k.replace(ctx, name, pod, nodeContainer)
}

// stopNode keeps trying, since a controller that fails at each start is up only now and then.
func (k *kubernetes) stopNode(ctx context.Context, pod string) error {
	return wait.Retry(ctx, wait.Options{Patience: k.file.Timeout, Every: time.Second}, func() (bool, error) {
		err := k.inNode(ctx, pod, "touch "+stoppedFile)
		return err != nil, err
	})
}

// finalizeNodes prepares every pod, since an evicted one comes back on what they share.
func (k *kubernetes) finalizeNodes(ctx context.Context, name string, pods []string, upgrade bool) error {
	files, err := k.secretData(ctx, name)
	for _, pod := range pods {
		if key := pod + ".properties"; err == nil && !k.shell.DryRun {
			files[key], err = stockOf(files[key])
		}
	}
	if err == nil {
		err = k.putSecret(ctx, name, files)
	}
	if err != nil || !upgrade {
		return err
	}
	return k.applyNodes(ctx, k.stockValues())
}

func (k *kubernetes) stockValues() chartValues {
	values := k.state.Nodes
	values.Image, values.Stock, values.Apache = k.Image, true, false
	return values
}

// nodeValues places the nodes as the brokers are placed. It also returns the variables that go in their Secret.
func (k *kubernetes) nodeValues(ctx context.Context, n node) (v chartValues, secrets map[string][]byte, err error) {
	set, _, err := k.brokerSet(ctx)
	model, podErr := must[pod](ctx, k, "pod", k.Brokers[n.model])
	if err = errors.Join(err, podErr); err != nil {
		return v, nil, err
	}
	spec, own := model.Spec, k.state.Container
	v = chartValues{
		Replicas: len(k.file.Nodes.Voters), Image: k.NodeImage, Start: k.state.Brokers[n.model].Layout.Start, Storage: k.Storage, UpdateStrategy: "OnDelete",
		Resources:          named{"requests": raw(map[string]string{"cpu": "100m", "memory": strings.ToUpper(k.file.Nodes.Heap) + "i"})},
		PodSecurityContext: named{"fsGroup": raw(1000)}, SecurityContext: own.SecurityContext,
		ImagePullSecrets: spec.ImagePullSecrets, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, HostAliases: spec.HostAliases,
	}
	if v.Name, v.Port, _, _ = k.nodeSet(); k.file.Apache {
		v.Image, v.Apache = k.ApacheImage, true
	}
	maps.Copy(v.PodSecurityContext, spec.SecurityContext)
	for _, claim := range set.Spec.VolumeClaimTemplates {
		v.StorageClassName = cmp.Or(v.StorageClassName, claim.Spec.StorageClassName)
	}
	secrets = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(n.env)) {
		switch at := slices.IndexFunc(own.Env, func(e envVar) bool { return e.Name == name && e.ValueFrom != nil }); {
		case name == "KAFKA_HEAP_OPTS":
			v.Env = append(v.Env, envVar{Name: name, Value: n.env[name]})
		case at >= 0 && name != "KAFKA_OPTS":
			v.Env = append(v.Env, own.Env[at])
		default:
			v.Env, secrets[name] = append(v.Env, fromKey(name, "secretKeyRef", reference{Name: v.Name, Key: name})), []byte(n.env[name])
		}
	}
	var targets []string
	for _, volume := range set.Spec.Template.Spec.Volumes {
		for _, m := range own.VolumeMounts {
			if m.Name == volume.name() && volume.has("secret", "configMap", "projected", "csi") {
				v.VolumeMounts, targets = append(v.VolumeMounts, m), append(targets, m.MountPath)
			}
		}
		if slices.ContainsFunc(v.VolumeMounts, func(m volumeMount) bool { return m.Name == volume.name() }) {
			v.Volumes = append(v.Volumes, volume)
		}
	}
	if !n.uses(targets) {
		v.Volumes, v.VolumeMounts = nil, nil
	}
	return v, secrets, nil
}

func (k *kubernetes) applyNodes(ctx context.Context, v chartValues) error {
	manifest, err := v.render()
	if err != nil {
		return err
	}
	return k.apply(ctx, fmt.Sprintf("StatefulSet, Service and PodDisruptionBudget %s, on %s, updateStrategy %s", v.Name, v.Image, v.UpdateStrategy), manifest)
}

// finish restarts each controller on the stock image, one at a time.
func (k *kubernetes) finish(ctx context.Context, whole func(context.Context) error) error {
	name, _, pods, err := k.nodeSet()
	if err = errors.Join(err, k.open(ctx), whole(ctx)); err != nil || !k.saved && !k.shell.DryRun {
		return err
	}
	files, err := k.secretData(ctx, name)
	if err != nil {
		return err
	}
	var left []string
	for _, name := range pods {
		switch p, err := get[pod](ctx, k, "pod", name); {
		case err != nil:
			return err
		case p != nil && p.Spec.Containers[indexOf(p.Spec.Containers, nodeContainer)].Command[0] == k.state.Nodes.Start:
		case k.shell.DryRun, k.file.Apache:
			left = append(left, name)
		default:
			if files[name+".properties"], err = k.inside(name, nodeContainer)(ctx, "cat", handedFile); err != nil {
				return err
			}
			left = append(left, name)
		}
	}
	values := k.stockValues()
	if err := k.putSecret(ctx, name, files); err != nil {
		return err
	}
	if err := k.applyNodes(ctx, values); err != nil {
		return err
	}
	for _, pod := range pods {
		if slices.Contains(left, pod) {
			if err := cmp.Or(k.replace(ctx, name, pod, nodeContainer), whole(ctx)); err != nil {
				return err
			}
		}
		if err := k.shell.Do(ctx, k.kubectl("exec", pod, "--", "sh", "-c", sweepNode)...); err != nil {
			return err
		}
	}
	values.UpdateStrategy = "RollingUpdate"
	if err := k.applyNodes(ctx, values); err != nil {
		return err
	}
	return k.finishBrokers(ctx, values)
}

func (k *kubernetes) finishBrokers(ctx context.Context, nodes chartValues) error {
	c, err := k.handBack(ctx, false)
	if err != nil {
		return err
	}
	settings, err := k.secretData(ctx, k.settingsName())
	if maps.DeleteFunc(settings, func(key string, _ []byte) bool { return !strings.HasSuffix(key, ".kraft") }); err == nil && len(settings) > 0 {
		err = k.putSecret(ctx, k.settingsName(), settings)
	}
	set, _, setErr := k.brokerSet(ctx)
	if err = errors.Join(err, setErr); err == nil && !k.shell.DryRun {
		err = k.tellValues(set.Metadata, c, nodes)
	}
	if err != nil {
		return err
	}
	return k.leave(ctx)
}

func (k *kubernetes) withdraw(ctx context.Context) error {
	name, _, pods, err := k.nodeSet()
	if err = errors.Join(err, k.open(ctx)); err != nil || !k.saved && !k.shell.DryRun {
		return err
	}
	// The step zookeeper keeps a raised protocol version. On any other template no broker runs.
	if _, err := k.handBack(ctx, k.state.Step != "zookeeper"); err != nil {
		return err
	}
	if err := k.delete(ctx, append(nodeObjects(name, pods), "secret/"+k.settingsName())...); err != nil {
		return err
	}
	for _, id := range k.file.Brokers() {
		o, err := k.broker(ctx, id)
		if err == nil {
			err = k.shell.Do(ctx, k.kubectl(append([]string{"exec", k.Brokers[id], "--container=" + k.Container, "--"}, o.forget()...)...)...)
		}
		if err != nil {
			return err
		}
	}
	return k.leave(ctx)
}

func (k *kubernetes) leave(ctx context.Context) error {
	if err := k.delete(ctx, "pod", "--grace-period=1", "--selector="+helperLabel+"="+k.StatefulSet); err != nil {
		return err
	}
	return k.delete(ctx, "secret/"+k.stateName())
}
