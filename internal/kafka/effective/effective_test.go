package effective

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// described maps a key to "VALUE [SOURCE [LISTED]]": what the broker applies, where it says that is from, and the value
// that it lists there. A key of topics begins with "topic ", "-" is null, and "*" is a value that Kafka hides.
type described map[string]string

func (d described) ask(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	configs, ok := request.(*kmsg.DescribeConfigsRequest)
	if !ok {
		return request.ResponseKind(), nil
	}
	response := &kmsg.DescribeConfigsResponse{}
	for _, asked := range configs.Resources {
		r := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType}
		if asked.ResourceName == "gone" {
			r.ErrorCode = kerr.UnknownTopicOrPartition.Code
		}
		for key, line := range d {
			name, ofTopic := strings.CutPrefix(key, "topic ")
			if f := append(strings.Fields(line), ""); ofTopic == (asked.ResourceType == kmsg.ConfigResourceTypeTopic) && r.ErrorCode == 0 {
				c := kmsg.DescribeConfigsResponseResourceConfig{Name: name, IsSensitive: f[0] == "*", Value: new(strings.TrimSuffix(f[0], "-"))}
				c.Source = map[string]kmsg.ConfigSource{"topic": 1, "broker": 2, "cluster": 3, "file": 4, "": 5}[f[1]]
				if len(f) > 3 {
					c.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: name, Source: c.Source, Value: &f[2]}}
				}
				r.Configs = append(r.Configs, c)
			}
		}
		response.Resources = append(response.Resources, r)
	}
	return response, nil
}

func (d described) read(t *testing.T) *Settings {
	s, err := Read(t.Context(), d.ask, 1, []string{"gone", "t"})
	require.NoError(t, err)
	return s
}

func (d described) stored(t *testing.T) (s *Settings) {
	data, err := json.Marshal(d.read(t))
	require.NoError(t, err)
	require.NotContains(t, string(data), "hunter2")
	require.NoError(t, json.Unmarshal(data, &s))
	return s
}

func TestCompare(t *testing.T) {
	const (
		ms, hours, threads = "log.retention.ms", "log.retention.hours", "num.io.threads"
		after, difference  = "log.message.timestamp.after.max.ms", "log.message.timestamp.difference.max.ms"
		unbounded          = "9223372036854775807"
		store              = "listener.name.tls.ssl.keystore.location"
	)
	type d = described
	none := map[string]string{}
	for name, c := range map[string]struct {
		before, after d
		defaults      map[string]string
		want          string
	}{
		"a dropped set":         {d{ms: "-1 cluster"}, d{ms: "- cluster -1", hours: "168"}, nil, ms + " is 604800000, and the cluster's dynamic setting is -1"},
		"on an outdated file":   {d{threads: "8 cluster"}, d{threads: "8 cluster 32"}, nil, threads + " is 8, and the cluster's dynamic setting is 32"},
		"known only to a peer":  {d{threads: "8"}, d{threads: "8"}, map[string]string{threads: "9"}, threads + " is 8, and the cluster's dynamic setting is 9"},
		"mended":                {d{threads: "8 cluster 32"}, d{threads: "32 cluster"}, nil, ""},
		"changed meanwhile":     {d{ms: "5 cluster", "topic retention.ms": "5 cluster"}, d{ms: "6 cluster", "topic retention.ms": "6 cluster"}, nil, ""},
		"deleted meanwhile":     {d{threads: "9 cluster"}, d{threads: "8"}, none, ""},
		"deleted, and in file":  {d{threads: "9 cluster"}, d{threads: "9 file"}, none, threads + " is 9, and the cluster's dynamic setting is not set"},
		"gone, with no peer":    {d{threads: "9 cluster"}, d{threads: "8"}, nil, threads + " is 8, and was 9"},
		"the broker's own lost": {d{threads: "9 broker"}, d{threads: "7 cluster"}, none, threads + " is 7, and was 9"},
		"a throttle lifted":     {d{"leader.replication.throttled.rate": "* broker"}, d{}, none, ""},
		"kept for later":        {d{}, d{"producer.id.expiration.ms": "* file"}, nil, ""},
		"as it was typed":       {d{}, d{"a": "0.5 cluster .50", "b": "true cluster TRUE", "c": "x,y cluster x,y,x", "d": "v broker ${file:/f:k}"}, nil, ""},
		"another synonym":       {d{ms: "-", hours: "1 file"}, d{ms: "3600000 file", hours: "168"}, nil, ""},
		"hours forgotten":       {d{ms: "-", hours: "-1 file"}, d{ms: "-", hours: "168"}, nil, ms + " is 604800000, and was -1"},
		"only topics show it":   {d{ms: "5 file", "topic retention.ms": "5"}, d{ms: "5 file", "topic retention.ms": "6"}, nil, "the retention.ms that topics inherit is 6, and was 5"},
		"a raised protocol":     {d{"topic message.format.version": "2.8-IV1"}, d{"topic message.format.version": "3.0-IV1"}, nil, ""},
		"a topic's own":         {d{"topic retention.ms": "5"}, d{"topic retention.ms": "6 topic"}, nil, ""},
		"of one release":        {d{"old": "1 file", "new": "* file"}, d{"newer": "1", "new": "1 file"}, nil, ""},
		"a listed default":      {d{"num.recovery.threads.per.data.dir": "1"}, d{"num.recovery.threads.per.data.dir": "2"}, nil, ""},
		"a default to keep":     {d{difference: unbounded}, d{after: "3600000"}, nil, after + " is 3600000, and was " + unbounded},
		"that default undone":   {d{after: "3600000"}, d{difference: unbounded}, nil, ""},
		"a renamed bound":       {d{difference: "5 file", after: unbounded}, d{after: "5 file"}, nil, ""},
		"a key store lost":      {d{store: "/k broker"}, d{}, none, store + " is not set, and was /k"},
		"super users lost":      {d{"super.users": "* file"}, d{}, nil, "super.users is not set, and was [hidden]"},
		"a password lost":       {d{"ssl.key.password": "hunter2 file"}, d{"ssl.key.password": "*"}, nil, "ssl.key.password is not set, and was [hidden]"},
		"the authorizer lost":   {d{"authorizer.class.name": "my.Own file"}, d{"authorizer.class.name": "-"}, nil, "authorizer.class.name is not set, and was my.Own"},
		"the step's own edits": {
			d{"process.roles": "-", "password.encoder.secret": "* file", "controller.listener.names": "-"},
			d{"process.roles": "broker file", "controller.listener.names": "CTL file", "listener.name.ctl.plain.sasl.jaas.config": "* file"}, nil, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "["+c.want+"]", fmt.Sprint(Compare(c.before.stored(t), c.after.read(t), Dynamic{ClusterWide: c.defaults})))
		})
	}
}

func TestWithoutABaselineADroppedSetIsFoundAndRetentionComesFirst(t *testing.T) {
	found := Compare(nil, described{"background.threads": "10 cluster 40", "log.retention.bytes": "5 cluster -1", "num.io.threads": "9 file"}.read(t), Dynamic{})
	require.Len(t, found, 2)
	assert.Equal(t, []bool{true, false}, []bool{found[0].Deletes(), found[1].Deletes()})
}

func TestFewTopicsAreDescribedHoweverManyThereAre(t *testing.T) {
	topics := make([]string, 200_000)
	_, err := Read(t.Context(), func(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		if configs, ok := request.(*kmsg.DescribeConfigsRequest); ok {
			assert.Len(t, configs.Resources, 1+sampledTopics)
		}
		return described{}.ask(ctx, request)
	}, 1, topics)
	require.NoError(t, err)
}
