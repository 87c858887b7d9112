package effective

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// unstableFeatures has a broker offer the metadata versions of the next release.
const unstableFeatures = "unstable.feature.versions.enable"

// ReleaseKeys are the settings that [Release] reads.
var ReleaseKeys = []string{config.ProtocolVersion, unstableFeatures}

// Release tells a broker's release from its description with synonyms, and on Kafka 4 from the highest metadata
// version that it offers. It is zero for a release that this program does not know, or one with unstable features on.
func Release(ctx context.Context, ask Ask, configs []kmsg.DescribeConfigsResponseResourceConfig) (release.Release, error) {
	unstable := false
	for _, c := range configs {
		unstable = unstable || c.Name == unstableFeatures && !same(text(c.Value), "false")
		for _, synonym := range c.ConfigSynonyms {
			// The key's default is the newest version that the binaries know.
			if c.Name == config.ProtocolVersion && synonym.Source == kmsg.ConfigSourceDefaultConfig {
				return parseRelease(text(synonym.Value)), nil
			}
		}
	}
	if unstable {
		return 0, nil
	}
	response, err := ask(ctx, &kmsg.ApiVersionsRequest{Version: 3, NodeID: -1, ClientSoftwareName: "kraftbridge", ClientSoftwareVersion: "1"})
	if err != nil {
		return 0, err
	}
	versions := response.(*kmsg.ApiVersionsResponse)
	if err := kerr.ErrorForCode(versions.ErrorCode); err != nil {
		return 0, fmt.Errorf("ask for the broker's features: %w", err)
	}
	for _, feature := range versions.SupportedFeatures {
		if feature.Name == metadata.FeatureMetadataVersion {
			return parseRelease(metadata.Level(feature.MaxVersion).String()), nil
		}
	}
	return 0, nil
}

func parseRelease(version string) release.Release {
	found, _ := release.Parse(version)
	return found
}
