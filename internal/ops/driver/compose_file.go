package driver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
)

// composeProject is what "docker compose config" prints. Each $ in it is doubled, as in a file.
type composeProject struct {
	Services map[string]composeService
	Volumes  map[string]struct{ Name string }
}

type composeService struct {
	Image, User      string
	NetworkMode      string `json:"network_mode"`
	Build            json.RawMessage
	Environment      map[string]*string
	Networks         map[string]json.RawMessage
	Volumes          []composeMount
	Secrets, Configs []composeFile
	ExtraHosts       json.RawMessage `json:"extra_hosts"`
	DNS              json.RawMessage
	DNSSearch        json.RawMessage `json:"dns_search"`
}

type composeMount struct {
	Type     string `yaml:"type"`
	Source   string `yaml:"source,omitempty"`
	Target   string `yaml:"target"`
	ReadOnly bool   `yaml:"read_only,omitempty" json:"read_only"`
}

type composeFile struct {
	Source string `yaml:"source"`
	Target string `yaml:"target,omitempty"`
}

func (s composeService) env() image.Env {
	env := image.Env{}
	for name, value := range s.Environment {
		if value != nil {
			env[name] = strings.ReplaceAll(*value, "$$", "$")
		}
	}
	return env
}

// escaped keeps Compose from reading a value. A variable without one is taken out of the container.
func escaped(edit image.Edit) map[string]*string {
	env := map[string]*string{}
	for name, value := range edit {
		if env[name] = nil; value != nil {
			env[name] = new(strings.ReplaceAll(*value, "$", "$$"))
		}
	}
	return env
}

// resolve reads the operator's files, under an override unless that is nil.
func (c *compose) resolve(ctx context.Context, over []byte) (*composeProject, error) {
	var more []string
	if over != nil {
		more = []string{"-"}
	}
	out, err := shell.Read(ctx, bytes.NewReader(over), c.command(more, "--profile", "*", "config", "--format", "json")...)
	if err != nil {
		return nil, err
	}
	project := &composeProject{}
	return project, json.Unmarshal(out, project)
}

// override is the one file that is written.
type override struct {
	Services map[string]*overrideService `yaml:"services"`
	Volumes  map[string]struct{}         `yaml:"volumes,omitempty"`
}

type overrideService struct {
	Image       string             `yaml:"image,omitempty"`
	Entrypoint  []string           `yaml:"entrypoint,omitempty,flow"`
	User        string             `yaml:"user,omitempty"`
	Restart     string             `yaml:"restart,omitempty"`
	StopGrace   string             `yaml:"stop_grace_period,omitempty"`
	Environment map[string]*string `yaml:"environment,omitempty"`
	Networks    []string           `yaml:"networks,omitempty,flow"`
	Volumes     []composeMount     `yaml:"volumes,omitempty"`
	Secrets     []composeFile      `yaml:"secrets,omitempty"`
	Configs     []composeFile      `yaml:"configs,omitempty"`
	ExtraHosts  yaml.Node          `yaml:"extra_hosts,omitempty"`
	DNS         yaml.Node          `yaml:"dns,omitempty"`
	DNSSearch   yaml.Node          `yaml:"dns_search,omitempty"`
}

const overrideHeader = "# Kafka in KRaft mode, written by migrator. Do not edit it or start the project without it until the migration is over.\n"

func isOverride(path string) bool {
	data, _ := statefile.Read(path, maxStateBytes) // one that cannot be read is not ours
	return bytes.HasPrefix(data, []byte(overrideHeader))
}

// defaultOverride is the file that a plain "docker compose" reads after the only one of a project. It is empty if there
// is no such name, or the operator has taken it.
func defaultOverride(dir string, files []string) string {
	for _, name := range []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"} {
		path := filepath.Join(dir, strings.Replace(name, ".", ".override.", 1))
		if _, err := os.Stat(path); slices.Equal(files, []string{filepath.Join(dir, name)}) && (err != nil || isOverride(path)) {
			return path
		}
	}
	return ""
}

func (c *compose) readOverride() (*override, error) {
	o := &override{Services: map[string]*overrideService{}, Volumes: map[string]struct{}{}}
	data, err := statefile.Read(c.Override, maxStateBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return o, nil
	} else if err != nil {
		return nil, err
	}
	if !isOverride(c.Override) {
		return nil, fmt.Errorf("%s is not migrator's, and would be overwritten: name a new file in compose.override", c.Override)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(o); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s has been edited: move that into your own file: %w", c.Override, err)
	}
	return o, nil
}

// editOverride removes the file once nothing is left in it.
func (c *compose) editOverride(ctx context.Context, what string, edit func(*override)) error {
	return c.alone(ctx, func() error {
		o, err := c.readOverride()
		if err != nil {
			return err
		}
		edit(o)
		maps.DeleteFunc(o.Services, func(_ string, s *overrideService) bool { return s.Image == "" && len(s.Environment) == 0 })
		return c.shell.Change(fmt.Sprintf("write %s, for %s", c.Override, what), func() error {
			if len(o.Services) == 0 {
				return os.RemoveAll(c.Override)
			}
			return statefile.Write(c.Override, append([]byte(overrideHeader), toYAML(o)...))
		})
	})
}

// checkOverride asks Compose itself what the service would get.
func (c *compose) checkOverride(ctx context.Context, name string, s *overrideService, want image.Env) error {
	project, err := c.resolve(ctx, toYAML(override{Services: map[string]*overrideService{name: s}}))
	if err != nil {
		return err
	}
	got := project.Services[name].env()
	for _, variable := range slices.Sorted(maps.Keys(merged(got, want))) {
		if value, set := want[variable]; got[variable] != value || !set {
			return fmt.Errorf("no override can change %s of service %s, since your shell or .env has a variable of that name: rename it there", variable, name)
		}
	}
	return nil
}

func toYAML[T any](value T) []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(value) // only strings, lists and maps are given
	return out.Bytes()
}

// asYAML is zero for no value.
func asYAML(value json.RawMessage) yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal(value, &document) != nil || len(document.Content) == 0 {
		return yaml.Node{}
	}
	return *document.Content[0]
}

// checkCurrent refuses a container that Compose would replace with more changed than the override says. The files may
// have been edited, or this shell may lack a variable that they use: the broker could then start on an empty directory.
func (p *composeProject) checkCurrent(own *container, service composeService, over *overrideService) error {
	const remedy = "bring it up on them first, or export what it was started with"
	for _, m := range own.Mounts {
		for _, v := range service.Volumes {
			want, have := filepath.Clean(strings.ReplaceAll(v.Source, "$$", "$")), filepath.Clean(m.Source)
			if v.Type == "volume" {
				want, have = p.Volumes[v.Source].Name, m.Name
			}
			if filepath.Clean(v.Target) == m.Destination && v.Source != "" && want != have {
				return fmt.Errorf("it has %s at %s, and the files now give %s: %s", have, m.Destination, want, remedy)
			}
		}
	}
	if !own.State.Running { // a step may have been cut short after it had written the override
		return nil
	}
	if image := cmp.Or(over.Image, service.Image); own.Config.Image != image {
		return fmt.Errorf("it runs %s, and the files now give %s: %s", own.Config.Image, image, remedy)
	}
	env := agent.ParseEnv(own.Config.Env)
	for _, name := range slices.Sorted(maps.Keys(service.env())) {
		if _, changed := over.Environment[name]; !changed && env[name] != service.env()[name] {
			return fmt.Errorf("it runs with another %s than the files now give: %s", name, remedy)
		}
	}
	return nil
}
