package admin

import "strings"

// ConfluentKey returns a setting that only Confluent's commercial broker defines, if this broker does. Any other
// broker hides the value of such a key in its file, as it does with every key that it does not know.
func (d Described) ConfluentKey() string {
	for _, setting := range d.Configs {
		if strings.HasPrefix(setting.Name, "confluent.") && !strings.HasPrefix(setting.Name, "confluent.support.") && !setting.Sensitive && setting.Value != "" {
			return setting.Name
		}
	}
	return ""
}
