package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"kraftbridge/internal/ops/driver/shell"
)

// Of Kubernetes' objects these have the fields that are read. What is only passed on stays raw.
type (
	objectMeta struct {
		Name              string                     `json:"name,omitempty"`
		GenerateName      string                     `json:"generateName,omitempty"`
		Namespace         string                     `json:"namespace,omitempty"`
		Generation        int64                      `json:"generation,omitempty"`
		Labels            map[string]string          `json:"labels,omitempty"`
		Annotations       map[string]string          `json:"annotations,omitempty"`
		DeletionTimestamp string                     `json:"deletionTimestamp,omitempty"`
		OwnerReferences   []owner                    `json:"ownerReferences,omitempty"`
		ManagedFields     []struct{ Manager string } `json:"managedFields,omitempty"`
	}
	owner struct{ APIVersion, Kind, Name string }

	statefulSet struct {
		Metadata objectMeta
		Spec     struct {
			UpdateStrategy json.RawMessage
			Template       struct {
				Spec struct {
					Containers              []podContainer
					InitContainers, Volumes []named
				}
			}
			VolumeClaimTemplates []struct {
				Spec struct{ StorageClassName string }
			}
		}
		Status struct {
			ObservedGeneration int64
			UpdateRevision     string
		}
	}

	pod struct {
		APIVersion string     `json:"apiVersion"`
		Kind       string     `json:"kind"`
		Metadata   objectMeta `json:"metadata"`
		Spec       podSpec    `json:"spec"`
		Status     struct {
			PodIP                                    string
			InitContainerStatuses, ContainerStatuses []containerStatus
		} `json:"status,omitzero"`
	}
	podSpec struct {
		Containers            []podContainer  `json:"containers"`
		InitContainers        []podContainer  `json:"initContainers,omitempty"`
		Volumes               []named         `json:"volumes,omitempty"`
		NodeName              string          `json:"nodeName,omitempty"`
		ServiceAccountName    string          `json:"serviceAccountName,omitempty"`
		RestartPolicy         string          `json:"restartPolicy,omitempty"`
		ActiveDeadlineSeconds int             `json:"activeDeadlineSeconds,omitempty"`
		SecurityContext       named           `json:"securityContext,omitempty"`
		ImagePullSecrets      json.RawMessage `json:"imagePullSecrets,omitempty"`
		NodeSelector          json.RawMessage `json:"nodeSelector,omitempty"`
		Tolerations           json.RawMessage `json:"tolerations,omitempty"`
		HostAliases           json.RawMessage `json:"hostAliases,omitempty"`
	}
	podContainer struct {
		Name            string          `json:"name"`
		Image           string          `json:"image"`
		Command         []string        `json:"command,omitempty"`
		Env             []envVar        `json:"env,omitempty"`
		EnvFrom         []envSource     `json:"envFrom,omitempty"`
		VolumeMounts    []volumeMount   `json:"volumeMounts,omitempty"`
		Resources       json.RawMessage `json:"resources,omitempty"`
		SecurityContext json.RawMessage `json:"securityContext,omitempty"`
	}
	containerStatus struct {
		Name         string
		RestartCount int
		State        struct {
			Running json.RawMessage
			Waiting struct{ Reason, Message string }
		}
	}
	volumeMount struct {
		Name        string `json:"name"`
		MountPath   string `json:"mountPath"`
		SubPath     string `json:"subPath,omitempty"`
		SubPathExpr string `json:"subPathExpr,omitempty"`
		ReadOnly    bool   `json:"readOnly,omitempty"`
	}
	envVar struct {
		Name      string          `json:"name"`
		Value     string          `json:"value,omitempty"`
		ValueFrom json.RawMessage `json:"valueFrom,omitempty"`
	}
	envSource struct {
		Prefix       string     `json:"prefix,omitempty"`
		ConfigMapRef *reference `json:"configMapRef,omitempty"`
		SecretRef    *reference `json:"secretRef,omitempty"`
	}
	reference struct {
		Name     string `json:"name"`
		Key      string `json:"key,omitempty"`
		Optional bool   `json:"optional,omitempty"`
	}
	secret struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   objectMeta        `json:"metadata"`
		Data       map[string][]byte `json:"data"`
	}
	// named is any object, whole.
	named map[string]json.RawMessage
)

func (n named) name() (name string) {
	_ = json.Unmarshal(n["name"], &name) // the server has checked it
	return name
}

func (n named) has(fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool { return n[field] != nil })
}

func raw[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // only the types above are given
	return data
}

func asNamed[T any](value T) (n named) {
	_ = json.Unmarshal(raw(value), &n) // only objects are given
	return n
}

func fromKey(variable, kind string, from reference) envVar {
	return envVar{Name: variable, ValueFrom: raw(map[string]reference{kind: from})}
}

func (k *kubernetes) kubectl(args ...string) []string {
	argv := []string{"kubectl"}
	if k.Context != "" {
		argv = append(argv, "--context="+k.Context)
	}
	if k.Namespace != "" {
		argv = append(argv, "--namespace="+k.Namespace)
	}
	return append(argv, args...)
}

// get returns nil if there is no such object.
func get[T any](ctx context.Context, k *kubernetes, what ...string) (object *T, _ error) {
	out, err := shell.Read(ctx, nil, k.kubectl(append([]string{"get", "--ignore-not-found", "--show-managed-fields", "--output=json"}, what...)...)...)
	if err != nil || len(bytes.TrimSpace(out)) == 0 {
		return nil, err
	}
	return object, json.Unmarshal(out, &object)
}

// must is get for an object that the cluster file names.
func must[T any](ctx context.Context, k *kubernetes, kind, name string) (*T, error) {
	object, err := get[T](ctx, k, kind, name)
	if object == nil && err == nil {
		err = fmt.Errorf("namespace %s has no %s %s", k.Namespace, kind, name)
	}
	return object, err
}

func (k *kubernetes) inside(pod, container string) inside {
	return func(ctx context.Context, argv ...string) ([]byte, error) {
		return shell.Read(ctx, nil, k.kubectl(append([]string{"exec", pod, "--container=" + container, "--"}, argv...)...)...)
	}
}

// apply is on the server's side, so that no annotation gets a copy of a secret.
func (k *kubernetes) apply(ctx context.Context, what string, manifest []byte) error {
	return k.shell.DoAs(ctx, "kubectl apply: "+what, manifest, k.kubectl("apply", "--server-side", "--field-manager=kraftbridge", "--force-conflicts", "--filename=-")...)
}

func (k *kubernetes) putSecret(ctx context.Context, name string, data map[string][]byte) error {
	return k.apply(ctx, "secret "+name, raw(secret{"v1", "Secret", objectMeta{Name: name}, data}))
}

// secretData is empty if there is no such secret.
func (k *kubernetes) secretData(ctx context.Context, name string) (map[string][]byte, error) {
	s, err := get[secret](ctx, k, "secret", name)
	if s == nil || s.Data == nil {
		return map[string][]byte{}, err
	}
	return s.Data, err
}

func (k *kubernetes) delete(ctx context.Context, objects ...string) error {
	return k.shell.Do(ctx, k.kubectl(append([]string{"delete", "--ignore-not-found"}, objects...)...)...)
}

// hopeless are the reasons for which a container will not start by itself.
var hopeless = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CrashLoopBackOff"}

// awaitRunning returns once a container of the pod runs, or with what one that keeps failing has printed.
func (k *kubernetes) awaitRunning(ctx context.Context, name, container string) error {
	return k.until(ctx, func() (string, error) {
		p, err := get[pod](ctx, k, "pod", name)
		if p == nil || p.Metadata.DeletionTimestamp != "" {
			return fmt.Sprintf("pod %s is not there: %v", name, err), nil
		}
		for _, s := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			if s.Name == container && s.State.Running != nil {
				return "", nil
			}
			// A first crash may be a name that DNS does not know yet.
			if reason := s.State.Waiting.Reason; slices.Contains(hopeless, reason) && (reason != "CrashLoopBackOff" || s.RestartCount > 1) {
				log, _ := shell.Read(ctx, nil, k.kubectl("logs", "--tail=20", name, "--container="+s.Name)...) // there may be none
				return "", fmt.Errorf("container %s of pod %s: %s: %s\n%s", s.Name, name, reason, s.State.Waiting.Message, log)
			}
		}
		return "pod " + name + " has not started; see kubectl describe", nil
	})
}

// settled waits until the StatefulSet's controller has seen its last change, so that new pods have it.
func (k *kubernetes) settled(ctx context.Context, name string) (set *statefulSet, err error) {
	err = k.until(ctx, func() (_ string, err error) {
		if set, err = must[statefulSet](ctx, k, "statefulset", name); err == nil && set.Status.ObservedGeneration < set.Metadata.Generation {
			return "the controller of StatefulSet " + name + " has not seen its change", nil
		}
		return "", err
	})
	return set, err
}

// replace deletes a pod, and waits for the next.
func (k *kubernetes) replace(ctx context.Context, set, name, container string) error {
	return k.shell.Change(shell.Line(k.kubectl("delete", "pod", name)...), func() error {
		if _, err := k.settled(ctx, set); err != nil {
			return err
		}
		if _, err := shell.Read(ctx, nil, k.kubectl("delete", "--ignore-not-found", "pod", name)...); err != nil {
			return err
		}
		return k.awaitRunning(ctx, name, container)
	})
}
