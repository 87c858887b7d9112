package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/driver/agent"
)

// The gate is an init container of this name, with two volumes whose names begin with it.
const (
	gateName   = "kraftbridge-gate"
	gateDir    = "/etc/kraftbridge"
	passedDir  = "/run/kraftbridge"
	onDelete   = `{"type": "OnDelete"}`
	podSpecKey = "/spec/template/spec"
)

// template is the brokers' container at a step.
type template struct {
	podContainer
	touched []string
	// secrets are the values that its variables take from the Secret of settings.
	secrets map[string][]byte
	shown   []string
}

// settingsName is the Secret that has the secret ones of the brokers' new variables. It stays.
func (k *kubernetes) settingsName() string { return k.StatefulSet + "-kraft" }

// templateFor makes a step's container out of the present one.
func (k *kubernetes) templateFor(ctx context.Context, state *kubeState, now podContainer, o *original, step agent.Step, change props.Change) (t template, err error) {
	edit, err := o.edit(o.Env, step, change, true)
	if err != nil {
		return t, err
	}
	t = template{podContainer: restored(state, now), secrets: map[string][]byte{}, shown: o.shown(edit), touched: slices.Collect(maps.Keys(edit))}
	if slices.ContainsFunc(t.touched, func(name string) bool { return edit[name] == nil }) {
		if err := k.spellOut(ctx, &t, edit); err != nil {
			return t, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edit)) {
		at := slices.IndexFunc(t.Env, func(e envVar) bool { return e.Name == name })
		if edit[name] == nil {
			if at < 0 {
				return t, fmt.Errorf("%s has to go, but the pod template does not set it: move it there from the image", name)
			}
			t.Env = slices.Delete(t.Env, at, at+1)
			continue
		}
		// Kubernetes reads $(NAME) in a value. The key has the step, since a pod of the step before may start again.
		next, key := envVar{Name: name, Value: strings.ReplaceAll(*edit[name], "$", "$$")}, name+"."+fromOriginal[step.Last().Name][0]
		if o.secret(name, *edit[name]) {
			next, t.secrets[key] = fromKey(name, "secretKeyRef", reference{Name: k.settingsName(), Key: key}), []byte(*edit[name])
		}
		if at < 0 {
			t.Env = append(t.Env, next)
		} else {
			t.Env[at] = next
		}
	}
	if step.Last().EntersKRaft {
		t.Image, t.shown = k.Image, append(t.shown, "image   "+k.Image)
	}
	return t, nil
}

// restored undoes every step, and keeps what the operator has changed besides.
func restored(state *kubeState, now podContainer) podContainer {
	own := slices.DeleteFunc(slices.Clone(now.Env), func(e envVar) bool { return slices.Contains(state.Touched, e.Name) })
	now.Image, now.EnvFrom, now.Env = state.Container.Image, state.Container.EnvFrom, nil
	for _, e := range state.Container.Env { // in their order, since one may refer to another
		if at := slices.IndexFunc(own, func(o envVar) bool { return o.Name == e.Name }); at >= 0 {
			now.Env, own = append(now.Env, own[at]), slices.Delete(own, at, at+1)
		} else if slices.Contains(state.Touched, e.Name) {
			now.Env = append(now.Env, e)
		}
	}
	now.Env = append(now.Env, own...)
	return now
}

// spellOut replaces envFrom with a reference to each of its keys, if one of those has to go.
func (k *kubernetes) spellOut(ctx context.Context, t *template, edit image.Edit) error {
	refs := map[string]envVar{}
	for _, source := range t.EnvFrom {
		kind, ref, from := "configmap", "configMapKeyRef", source.ConfigMapRef
		if from == nil {
			kind, ref, from = "secret", "secretKeyRef", source.SecretRef
		}
		object, err := get[struct{ Data named }](ctx, k, kind, from.Name)
		if err != nil {
			return err
		} else if object == nil {
			continue
		}
		for key := range object.Data {
			refs[source.Prefix+key] = fromKey(source.Prefix+key, ref, reference{Name: from.Name, Key: key})
		}
	}
	if !slices.ContainsFunc(t.touched, func(name string) bool { return edit[name] == nil && refs[name].Name != "" }) {
		return nil
	}
	var first []envVar
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if !slices.ContainsFunc(t.Env, func(e envVar) bool { return e.Name == name }) {
			first, t.touched = append(first, refs[name]), append(t.touched, name)
		}
	}
	t.Env, t.EnvFrom = append(first, t.Env...), nil
	return nil
}

// restart changes the template for every pod, since an evicted one can only come back on that. Each step allows it: the
// flag can go on or off in any order, and the gate stands before a start in KRaft mode.
func (k *kubernetes) restart(ctx context.Context, step agent.Step) error {
	if err := k.prepare(ctx, step); err != nil {
		return err
	}
	return k.replace(ctx, k.StatefulSet, k.Brokers[step.Broker], k.Container)
}

func (k *kubernetes) prepare(ctx context.Context, step agent.Step) error {
	a, err := k.ask(ctx, step.Broker, agent.Request{Step: &step})
	if k.close(ctx); err != nil { // its helper must not keep the volume on that node
		return err
	}
	defer k.show(a.Notes)
	return k.alone(ctx, func() error { return k.retemplate(ctx, step, a) })
}

// align brings the template to the step at which every broker runs. A restart that ended before its pod was deleted
// leaves it at another, which no roll would notice.
func (k *kubernetes) align(ctx context.Context, step agent.Step) error {
	set, own, err := k.brokerSet(ctx)
	if err != nil {
		return err
	}
	env := set.Spec.Template.Spec.Containers[own].Env
	has := func(key string) bool {
		return slices.ContainsFunc(env, func(e envVar) bool { return strings.HasSuffix(e.Name, key) })
	}
	if kraft := step.Last().EntersKRaft; has("PROCESS_ROLES") == kraft && (kraft || has("MIGRATION_ENABLE") == (step.Last().Name != "zookeeper")) {
		return nil
	}
	return k.prepare(ctx, step)
}

func (k *kubernetes) retemplate(ctx context.Context, step agent.Step, a agent.Answer) error {
	state, err := k.readState(ctx)
	set, own, setErr := k.brokerSet(ctx)
	if state = cmp.Or(state, k.state); err != nil || setErr != nil {
		return errors.Join(err, setErr)
	}
	o := k.state.Brokers[step.Broker]
	t, err := k.templateFor(ctx, state, set.Spec.Template.Spec.Containers[own], o, step, a.Change)
	if err != nil {
		return err
	}
	if len(t.secrets) > 0 {
		known, err := k.secretData(ctx, k.settingsName())
		if maps.Copy(known, t.secrets); err != nil {
			return err
		}
		if err := k.putSecret(ctx, k.settingsName(), known); err != nil {
			return err
		}
	}
	state.Touched, state.Step = slices.Compact(slices.Sorted(slices.Values(slices.Concat(state.Touched, t.touched)))), step.Last().Name
	// A pod of the step kraft may still be on its way up after the template has gone back, and then finds no gate's file.
	data := map[string][]byte{stateKey: raw(state)}
	if step.Trial = ""; step.Last().EntersKRaft {
		gate := agent.Gate{Version: statefile.Version, Step: step, Options: o.Options, Files: map[string][]byte{}, Change: a.Change}
		for id, o := range state.Brokers {
			gate.Files[k.Brokers[id]] = o.File
		}
		data[gateKey] = raw(gate)
	}
	if err := k.putSecret(ctx, k.stateName(), data); err != nil {
		return err
	}
	defer k.show(t.shown)
	return k.patch(ctx, set, own, t.podContainer, step.Last().EntersKRaft, json.RawMessage(onDelete))
}

type patchOp struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// patch fails if anyone has changed the StatefulSet since it was read.
func (k *kubernetes) patch(ctx context.Context, set *statefulSet, own int, c podContainer, gated bool, strategy json.RawMessage) error {
	others := func(list []named) []named {
		return slices.DeleteFunc(append([]named{}, list...), func(n named) bool { return strings.HasPrefix(n.name(), gateName) })
	}
	inits, volumes := others(set.Spec.Template.Spec.InitContainers), others(set.Spec.Template.Spec.Volumes)
	what := "the image and the variables"
	if gated {
		gate := c
		gate.Name, gate.Image, gate.Command = gateName, k.NodeImage, []string{migrator, "agent", "gate", gateDir + "/" + gateKey, "$(KRAFTBRIDGE_POD)", passedDir + "/passed"}
		gate.Env = append(slices.Clip(c.Env), envVar{Name: "KRAFTBRIDGE_POD", ValueFrom: json.RawMessage(`{"fieldRef": {"fieldPath": "metadata.name"}}`)})
		gate.VolumeMounts = append(slices.Clip(c.VolumeMounts), volumeMount{Name: gateName, MountPath: gateDir, ReadOnly: true}, volumeMount{Name: gateName + "-passed", MountPath: passedDir})
		inits, what = append(inits, asNamed(gate)), what+", and the init container "+gateName
		volumes = append(volumes,
			named{"name": raw(gateName), "secret": raw(named{"secretName": raw(k.stateName()), "optional": raw(true)})},
			named{"name": raw(gateName + "-passed"), "emptyDir": raw(named{})})
	}
	at := fmt.Sprintf("%s/containers/%d/", podSpecKey, own)
	ops := []patchOp{
		{"test", "/metadata/generation", raw(set.Metadata.Generation)}, {"add", "/spec/updateStrategy", strategy},
		{"add", at + "image", raw(c.Image)}, {"add", at + "env", raw(append([]envVar{}, c.Env...))}, {"add", at + "envFrom", raw(append([]envSource{}, c.EnvFrom...))},
		{"add", podSpecKey + "/initContainers", raw(inits)}, {"add", podSpecKey + "/volumes", raw(volumes)},
	}
	what = fmt.Sprintf("kubectl patch statefulset %s: %s; updateStrategy %s", k.StatefulSet, what, raw(strategy))
	return k.shell.DoAs(ctx, what, raw(ops), k.kubectl("patch", "statefulset", k.StatefulSet, "--type=json", "--patch-file=/dev/stdin")...)
}

// handBack gives the StatefulSet its own strategy again, and no gate. With restore it also undoes every step. The pods
// already run that container, so they are labelled as of its revision: Kubernetes would otherwise restart them all, past no gate.
func (k *kubernetes) handBack(ctx context.Context, restore bool) (c podContainer, err error) {
	for _, strategy := range []json.RawMessage{json.RawMessage(onDelete), raw(k.state.Strategy)} {
		set, own, err := k.brokerSet(ctx)
		if err != nil {
			return c, err
		}
		if c = set.Spec.Template.Spec.Containers[own]; restore {
			c = restored(k.state, c)
		}
		if err := k.patch(ctx, set, own, c, false, strategy); err != nil {
			return c, err
		}
		if set, err = k.settled(ctx, k.StatefulSet); err != nil {
			return c, err
		}
		pods := slices.Sorted(maps.Values(k.Brokers))
		if err := k.shell.Do(ctx, k.kubectl(slices.Concat([]string{"label", "--overwrite", "pod"}, pods, []string{revisionLabel + "=" + set.Status.UpdateRevision})...)...); err != nil {
			return c, err
		}
	}
	return c, nil
}

// tellValues prints and saves what the operator's own files must say from now on.
func (k *kubernetes) tellValues(set objectMeta, c podContainer, nodes chartValues) error {
	env := []named{}
	for _, name := range k.state.Touched {
		if at := slices.IndexFunc(c.Env, func(e envVar) bool { return e.Name == name }); at >= 0 {
			env = append(env, asNamed(c.Env[at]))
		} else {
			env = append(env, named{"name": raw(name), "$patch": raw("delete")})
		}
	}
	container := named{"name": raw(c.Name), "image": raw(c.Image), "env": raw(env)}
	if len(c.EnvFrom) != len(k.state.Container.EnvFrom) {
		container["envFrom"] = raw([]named{})
	}
	patch := named{"apiVersion": raw("apps/v1"), "kind": raw("StatefulSet"), "metadata": raw(objectMeta{Name: k.StatefulSet}),
		"spec": raw(named{"template": raw(named{"spec": raw(named{"containers": raw([]named{container})})})})}
	for _, file := range []struct {
		name, advice string
		content      json.RawMessage
	}{
		{"brokers.patch.yaml", "Give " + origin(set) + " this image and these variables before the next deployment; as it is, it is a patch for Kustomize", raw(patch)},
		{"controllers.values.yaml", "To manage the controllers with the chart deploy/helm/kraftbridge-nodes, install it with --take-ownership and these values", raw(nodes)},
	} {
		var tree any
		_ = json.Unmarshal(file.content, &tree) // it is JSON
		path, text := filepath.Join(k.file.StateDir, file.name), toYAML(tree)
		if err := k.shell.Change(fmt.Sprintf("%s (%s):", file.advice, path), func() error { return statefile.Write(path, text) }); err != nil {
			return err
		}
		k.show(strings.Split(strings.TrimSpace(string(text)), "\n"))
	}
	return nil
}
