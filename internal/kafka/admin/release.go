package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// unstableFeatures has a broker offer the metadata versions of the next release.
const unstableFeatures = "unstable.feature.versions.enable"

// ReleaseKeys are the settings that [Client.Release] reads.
var ReleaseKeys = []string{config.ProtocolVersion, unstableFeatures}

// Flagged reports whether a broker runs with the migration flag.
func (d Described) Flagged() bool {
	return strings.EqualFold(d.Config(config.MigrationFlag).Value, "true")
}

// Binaries tells the release of a broker before Kafka 4: its default protocol version is the newest that it knows.
func (d Described) Binaries() (binaries release.Release, told bool) {
	newest, told := d.Config(config.ProtocolVersion).In(kmsg.ConfigSourceDefaultConfig)
	binaries, _ = release.Parse(newest.Value)
	return binaries, told
}

// Release tells a broker's release from its own description, and on Kafka 4 from the highest metadata version that it
// offers. It is zero for a release that this program does not know, or one with unstable features on.
func (c Client) Release(ctx context.Context, self Described) (release.Release, error) {
	binaries, told := self.Binaries()
	if unstable := self.Config(unstableFeatures); told || unstable.Name != "" && !strings.EqualFold(unstable.Value, "false") {
		return binaries, nil
	}
	versions, err := c.Versions(ctx)
	if err != nil {
		return 0, fmt.Errorf("ask for the broker's features: %w", err)
	}
	for _, feature := range versions.SupportedFeatures {
		if feature.Name == metadata.FeatureMetadataVersion {
			binaries, _ = release.Parse(metadata.Level(feature.MaxVersion).String())
		}
	}
	return binaries, nil
}

// Versions asks which requests and features the peer offers.
func (c Client) Versions(ctx context.Context) (*kmsg.ApiVersionsResponse, error) {
	request := &kmsg.ApiVersionsRequest{Version: 3, NodeID: -1, ClientSoftwareName: "kraftbridge", ClientSoftwareVersion: "1"}
	versions, err := Ask[*kmsg.ApiVersionsResponse](ctx, c, request)
	if err != nil {
		return nil, err
	}
	return versions, Refusal(versions.ErrorCode, nil)
}

// InKRaftMode tells a broker's mode by a request that only ZooKeeper's controller sends. That takes no right.
func InKRaftMode(versions *kmsg.ApiVersionsResponse) bool {
	return !slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == kmsg.LeaderAndISR.Int16() })
}
