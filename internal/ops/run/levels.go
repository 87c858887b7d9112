package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/route"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

const levelsTimeout = 2 * time.Minute

// Levels maps each feature to its level. Under ZooKeeper there is only the brokers' protocol version.
type Levels map[string]string

func protocolLevels(versions []route.Version) Levels {
	var protocols []string
	for _, v := range slices.SortedFunc(slices.Values(versions), func(a, b route.Version) int { return cmp.Compare(a.Protocol, b.Protocol) }) {
		protocols = append(protocols, v.Protocol.String())
	}
	return Levels{config.ProtocolVersion: strings.Join(slices.Compact(protocols), ", ")}
}

// recordLevels notes the features that the log has finalized, if there is a log yet.
func (r *run) recordLevels(ctx context.Context) error {
	if r.facts.Phase == phases.Starting {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, levelsTimeout)
	defer cancel()
	log, err := logclient.Read(ctx, r.quorum.Dialer, r.quorum.Addresses)
	if err != nil {
		return fmt.Errorf("read the feature levels: %w", err)
	}
	levels := Levels{}
	for name, level := range log.Image.Features() {
		levels[name] = strconv.Itoa(int(level))
	}
	levels[metadata.FeatureMetadataVersion] = log.Image.Level().String()
	return r.record(Entry{Levels: levels})
}

// featureUpgrade is the command that raises the features to the target release, or nothing if they are there.
func featureUpgrade(levels Levels, file *clusterfile.File) string {
	if at, err := release.Parse(levels[metadata.FeatureMetadataVersion]); err == nil && at >= file.To {
		return ""
	}
	command, flag := "kafka-features.sh --bootstrap-server "+plan.Quote(file.Servers[0]), "--release-version"
	if file.CommandConfig != "" {
		command += " --command-config " + plan.Quote(file.CommandConfig)
	}
	if file.To < release.Kafka40 {
		flag = "--metadata"
	}
	return text.Line(fmt.Sprintf("%s upgrade %s %s", command, flag, file.To))
}
