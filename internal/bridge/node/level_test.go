package node

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

func TestTheLevelOfANewLog(t *testing.T) {
	old, upgraded := brokerVersion{protocol: "2.5-IV0", binaries: 205}, brokerVersion{protocol: "2.5", binaries: 309}
	raised, flagged := brokerVersion{protocol: "3.9-IV0", binaries: 309}, brokerVersion{protocol: "3.9", binaries: 309, flagged: true}
	for name, c := range map[string]struct {
		brokers []brokerVersion
		level   metadata.Level
		awaited string
	}{
		"all agree":                         {brokers: []brokerVersion{{protocol: "3.6-IV2"}, {protocol: "3.6"}}, level: 14},
		"the first flagged broker decides":  {brokers: []brokerVersion{upgraded, flagged, upgraded}, level: 21},
		"an unflagged broker does not":      {brokers: []brokerVersion{raised, upgraded}, awaited: "broker 2 is at protocol 2.5"},
		"a flag on the old protocol either": {brokers: []brokerVersion{{protocol: "3.4-IV0", flagged: true}}, awaited: "`migrator roll mirror`"},
		"old binaries come first":           {brokers: []brokerVersion{upgraded, old, old}, awaited: "broker 2 (and 1 more) runs Kafka 2.5 at protocol 2.5-IV0; first move"},
		"two that could migrate differ":     {brokers: []brokerVersion{flagged, {protocol: "3.6-IV2"}}, awaited: "broker 1 has 3.9, broker 2 has 3.6-IV2"},
		"no broker":                         {awaited: "no broker is running"},
	} {
		versions := map[int32]brokerVersion{}
		for i, v := range c.brokers {
			versions[int32(i+1)] = v
		}
		level, err := agreedLevel(versions)
		assert.Equal(t, c.level, level, name)
		if c.awaited == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.awaited, name)
		}
	}
}

func TestADenialOfDescribeConfigsNamesTheRemedy(t *testing.T) {
	_, err := readVersion(t.Context(), func(context.Context, kmsg.Request) (kmsg.Response, error) {
		return &kmsg.DescribeConfigsResponse{Resources: []kmsg.DescribeConfigsResponseResource{{ErrorCode: kerr.ClusterAuthorizationFailed.Code}}}, nil
	}, 1)
	assert.ErrorContains(t, err, "DescribeConfigs on the cluster; allow that to the nodes' principal")
}
