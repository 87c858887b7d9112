package clean

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/stepconfig"
)

// isEnvFile reports whether a file has the images' variables where a server's would have its mode.
func isEnvFile(document *props.Document) bool {
	p := document.Unresolved()
	return !p.Has("process.roles") && !p.Has("zookeeper.connect") && slices.ContainsFunc(p.Keys(), func(key string) bool {
		return strings.HasPrefix(key, "KAFKA_") || key == "export"
	})
}

func inEnvFile(ctx context.Context, path string, finished Finished) (*Item, error) {
	f, err := stepconfig.ReadEnvFile(path, "", "")
	if err != nil { // a file that mixes the two syntaxes can only be docker run's
		var again error
		if f, again = stepconfig.ReadEnvFile(path, "", image.Docker); again != nil {
			return nil, err
		}
	}
	p, item := f.Document.Settings(), &Item{Path: path, ofBroker: true}
	if !slices.Contains(p.List("process.roles"), "broker") {
		item.Refused = "this is not the env file of a broker in KRaft mode, so all of it is needed"
		return item, nil
	}
	broker, err := p.Int("node.id", -1, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	env := f.File.Env()
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		key, _ := f.Image.Key(variable)
		// Bitnami's ZooKeeper passwords are no settings, so the steps leave them.
		if variable == stepconfig.UndoVariable || strings.HasPrefix(key, "password.encoder.") ||
			strings.HasPrefix(variable, "KAFKA_ZOOKEEPER_") && strings.HasSuffix(variable, "_PASSWORD") {
			f.File.Remove(variable)
			item.Keys = append(item.Keys, variable)
		}
	}
	if item.edited = f.File.Bytes(); !item.Empty() {
		item.refuse(finished(ctx, p, f.Image.ClusterID(env), int32(broker)))
	}
	return item, nil
}
