package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/metadata"
)

// brokerLists holds the defaults of the dynamic broker configs whose values are lists.
var brokerLists = map[string]string{
	"kafka.metrics.reporters":                "",
	"log.cleanup.policy":                     "delete",
	"metric.reporters":                       "",
	"sasl.enabled.mechanisms":                "GSSAPI",
	"sasl.kerberos.principal.to.local.rules": "DEFAULT",
	"sasl.oauthbearer.expected.audience":     "",
	"ssl.cipher.suites":                      "",
	"ssl.enabled.protocols":                  "TLSv1.2,TLSv1.3",
}

func configResource(kind kmsg.ConfigResourceType, name string) metadata.ConfigResource {
	return metadata.ConfigResource{Type: metadata.ConfigType(kind), Name: name}
}

func configResult(resource metadata.ConfigResource, f *fault) kmsg.AlterConfigsResponseResource {
	return kmsg.AlterConfigsResponseResource{
		ResourceType: kmsg.ConfigResourceType(resource.Type), ResourceName: resource.Name,
		ErrorCode: f.code(), ErrorMessage: f.text(),
	}
}

func refuseAlterConfigs(request *kmsg.AlterConfigsRequest, f *fault) *kmsg.AlterConfigsResponse {
	response := &kmsg.AlterConfigsResponse{}
	for _, r := range request.Resources {
		response.Resources = append(response.Resources, configResult(configResource(r.ResourceType, r.ResourceName), f))
	}
	return response
}

// alterConfigs replaces all configs of each resource.
func (c *call) alterConfigs(request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	var edits []configEdit
	for _, r := range request.Resources {
		edits = append(edits, configEdit{configResource(r.ResourceType, r.ResourceName), func(current map[string]string) (map[string]*string, *fault) {
			changes := map[string]*string{}
			for _, config := range r.Configs {
				changes[config.Name] = config.Value
			}
			return replacing(current, changes), nil
		}})
	}
	return c.editConfigs(edits, request.ValidateOnly)
}

func refuseIncrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest, f *fault) *kmsg.IncrementalAlterConfigsResponse {
	response := &kmsg.IncrementalAlterConfigsResponse{}
	for _, r := range request.Resources {
		result := configResult(configResource(r.ResourceType, r.ResourceName), f)
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource(result))
	}
	return response
}

func (c *call) incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	var edits []configEdit
	for _, r := range request.Resources {
		resource := configResource(r.ResourceType, r.ResourceName)
		edits = append(edits, configEdit{resource, func(current map[string]string) (map[string]*string, *fault) {
			changes := map[string]*string{}
			for _, config := range r.Configs {
				var f *fault
				if changes[config.Name], f = editedValue(resource.Type, current, config); f != nil {
					return nil, f
				}
			}
			return changes, nil
		}})
	}
	response := &kmsg.IncrementalAlterConfigsResponse{}
	for _, result := range c.editConfigs(edits, request.ValidateOnly).Resources {
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource(result))
	}
	return response
}

func editedValue(kind metadata.ConfigType, current map[string]string, config kmsg.IncrementalAlterConfigsRequestResourceConfig) (*string, *fault) {
	switch config.Op {
	case kmsg.IncrementalAlterConfigOpSet:
		return config.Value, nil
	case kmsg.IncrementalAlterConfigOpDelete:
		return nil, nil
	case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
	default:
		return nil, fail(kerr.InvalidRequest, "Unknown operation %d on config %.100s.", int8(config.Op), config.Name)
	}
	list, isList := brokerLists[config.Name]
	if kind == metadata.ConfigTopic {
		list, isList = topicconfig.ListDefault(config.Name)
	}
	if !isList {
		return nil, fail(kerr.InvalidConfig, "Config %.100s is not a list, so nothing can be appended or subtracted.", config.Name)
	}
	if config.Value == nil {
		return nil, fail(kerr.InvalidRequest, "The change of config %s has no value.", config.Name)
	}
	if f := checkLengths(kerr.InvalidConfig, "The change of config "+config.Name, *config.Value); f != nil {
		return nil, f
	}
	if value, ok := current[config.Name]; ok {
		list = value
	}
	return new(editList(list, *config.Value, config.Op == kmsg.IncrementalAlterConfigOpAppend)), nil
}

// editList compares items as they are written, spaces included, as Kafka does.
func editList(list, operand string, add bool) string {
	items := without(strings.Split(list, ","), "")
	for item := range strings.SplitSeq(strings.TrimRight(operand, ","), ",") {
		if i := slices.Index(items, item); add && i < 0 {
			items = append(items, item)
		} else if !add && i >= 0 {
			items = slices.Delete(items, i, i+1)
		}
	}
	return strings.Join(items, ",")
}
