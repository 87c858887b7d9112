package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"kraftbridge/internal/base/hosts"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver/shell"
)

const composeLabel = "com.docker.compose."

// container is one as "docker inspect" shows it, or an image.
type container struct {
	ID     string
	Name   string
	State  struct{ Running, Restarting bool }
	Config struct {
		Image, Hostname string
		Labels          map[string]string
		Env             []string
		Volumes         map[string]struct{}
	}
	Mounts          []struct{ Type, Name, Source, Destination string }
	NetworkSettings struct {
		Networks map[string]struct {
			IPAddress string
			Aliases   []string
		}
	}
}

func (x *container) label(name string) string { return x.Config.Labels[composeLabel+name] }

// names has its own first.
func (x *container) names() []string {
	names := []string{strings.TrimPrefix(x.Name, "/"), x.label("service"), x.Config.Hostname}
	for _, network := range x.NetworkSettings.Networks {
		names = append(names, network.Aliases...)
	}
	return names
}

func (x *container) inside(ctx context.Context, argv ...string) ([]byte, error) {
	return shell.Read(ctx, nil, append([]string{"docker", "exec", x.ID}, argv...)...)
}

func inspect(ctx context.Context, names ...string) (found []*container, err error) {
	out, err := shell.Read(ctx, nil, append([]string{"docker", "inspect"}, names...)...)
	if json.Unmarshal(out, &found) != nil || len(found) == 0 { // some of several may just have gone
		return nil, err
	}
	return found, nil
}

// containers lists those of a project's services, running or not, or with no name those of every project.
func containers(ctx context.Context, project string) ([]*container, error) {
	filter := strings.TrimSuffix("label="+composeLabel+"project="+project, "=")
	out, err := shell.Read(ctx, nil, "docker", "ps", "--all", "--quiet", "--filter", filter, "--filter", "label="+composeLabel+"oneoff=False")
	if ids := strings.Fields(string(out)); len(ids) > 0 {
		return inspect(ctx, ids...)
	}
	return nil, err
}

func (c *compose) containerOf(ctx context.Context, service string) (*container, error) {
	all, err := containers(ctx, c.Project)
	if all = slices.DeleteFunc(all, func(x *container) bool { return x.label("service") != service }); err == nil && len(all) != 1 {
		err = fmt.Errorf("service %s has %d containers, and must have one: bring it up with docker compose", service, len(all))
	}
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// namesLast is how long the engine's answer is used. A container that is replaced may get another address.
const namesLast = 2 * time.Second

// Resolve lets this process reach a cluster's servers under the names that only their container engine knows.
func Resolve(file *clusterfile.File) {
	if file.Driver != clusterfile.Compose {
		hosts.Use(nil)
		return
	}
	c := &compose{job: job{file: file}}
	var known []*container
	var asked time.Time
	var mu sync.Mutex
	hosts.Use(func(ctx context.Context, name string) (_ string, err error) {
		if name == "localhost" {
			return name, nil
		}
		mu.Lock()
		defer mu.Unlock()
		if time.Since(asked) > namesLast {
			// One caller's deadline must not cost the others the answer.
			if known, err = containers(context.WithoutCancel(ctx), file.Compose.Project); err != nil {
				return "", err
			}
			asked = time.Now()
		}
		return addressOf(name, known, slices.Contains(c.nodeNames(), name))
	})
}

// addressOf never leaves to DNS a name that is the project's, where it could be another cluster's.
func addressOf(name string, known []*container, ours bool) (address string, _ error) {
	for _, x := range known {
		if !slices.Contains(x.names(), name) {
			continue
		}
		ours = true
		for _, network := range slices.Sorted(maps.Keys(x.NetworkSettings.Networks)) {
			if ip := x.NetworkSettings.Networks[network].IPAddress; ip != "" && address != "" {
				return "", fmt.Errorf("several containers are named %s: set compose.project", name)
			} else if ip != "" {
				address = ip
				break
			}
		}
	}
	if ours && address == "" {
		return "", fmt.Errorf("the container %s is not running", name)
	}
	return cmp.Or(address, name), nil
}
