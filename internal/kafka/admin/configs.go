package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeBatch bounds a reply, which may list every default of every topic.
const describeBatch = 500

// Resource is a broker or a topic, as the owner of configs.
type Resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

func (r Resource) String() string { return strings.ToLower(r.Type.String()) + " " + r.Name }

// ClusterDefaults holds the dynamic defaults of all brokers. Any broker describes it.
var ClusterDefaults = Resource{Type: kmsg.ConfigResourceTypeBroker}

// BrokerResource is described only by that broker.
func BrokerResource(id int32) Resource {
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id))}
}

// TopicResource is described by any broker, with that broker's defaults.
func TopicResource(name string) Resource { return Resource{kmsg.ConfigResourceTypeTopic, name} }

// Resources makes one of each name.
func Resources[T string | int32](names []T, resource func(T) Resource) (all []Resource) {
	for _, name := range names {
		all = append(all, resource(name))
	}
	return all
}

// Described is a resource's configs, or in Err the refusal to tell them.
type Described struct {
	Resource
	Configs []Config
	Err     error
}

// Config is a key's value in force, or in one source.
type Config struct {
	Name, Value string
	// Null is true of a key that has no value, and of one whose value Kafka does not tell.
	Null, Sensitive bool
	Source          kmsg.ConfigSource
	// Synonyms are the values in each source, strongest first, as they were written and under the name that was used.
	Synonyms []Config
}

// In returns the key's value in one source, even where another overrides it.
func (c Config) In(source kmsg.ConfigSource) (Config, bool) {
	for _, synonym := range c.Synonyms {
		if synonym.Name == c.Name && synonym.Source == source {
			return synonym, true
		}
	}
	return Config{}, false
}

// Config returns the zero Config for a key that is not listed.
func (d Described) Config(key string) Config {
	if i := slices.IndexFunc(d.Configs, func(c Config) bool { return c.Name == key }); i >= 0 {
		return d.Configs[i]
	}
	return Config{}
}

// Describe calls each with the resources' configs, or only with those of keys unless that is nil. It skips a topic that
// has just been deleted.
func (c Client) Describe(ctx context.Context, resources []Resource, keys []string, each func(Described) error) error {
	for batch := range slices.Chunk(resources, describeBatch) {
		request := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true}
		for _, r := range batch {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: r.Type, ResourceName: r.Name, ConfigNames: keys})
		}
		response, err := Ask[*kmsg.DescribeConfigsResponse](ctx, c, request)
		if err != nil {
			return err
		}
		if len(response.Resources) != len(batch) {
			return fmt.Errorf("asked for the settings of %d resources, and got those of %d", len(batch), len(response.Resources))
		}
		for _, r := range response.Resources {
			if r.ErrorCode == kerr.UnknownTopicOrPartition.Code {
				continue
			}
			if err := each(described(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

// DescribeOne is Describe for one resource, whose refusal is the error.
func (c Client) DescribeOne(ctx context.Context, resource Resource, keys ...string) (one Described, err error) {
	err = c.Describe(ctx, []Resource{resource}, keys, func(d Described) error {
		one = d
		return d.Err
	})
	return one, err
}

func described(r kmsg.DescribeConfigsResponseResource) Described {
	d := Described{Resource: Resource{r.ResourceType, r.ResourceName}}
	if err := Refusal(r.ErrorCode, r.ErrorMessage); err != nil {
		d.Err = fmt.Errorf("describe %s: %w", d.Resource, err)
	}
	for _, c := range r.Configs {
		config := Config{Name: c.Name, Value: text(c.Value), Null: c.Value == nil, Sensitive: c.IsSensitive, Source: c.Source}
		for _, s := range c.ConfigSynonyms {
			config.Synonyms = append(config.Synonyms, Config{Name: s.Name, Value: text(s.Value), Null: s.Value == nil, Source: s.Source})
		}
		d.Configs = append(d.Configs, config)
	}
	return d
}
