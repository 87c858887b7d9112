package roll

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// simulated is three simulated brokers and their quorum. Its hook is a real process, which appends "stop ID" and
// "STEP ID" to a file that the brokers obey.
type simulated struct {
	sync.Mutex
	dir        string
	obeyed     int
	brokers    map[int32]*simulatedBroker
	topics     map[string]*simulatedTopic // of one partition each
	controller int32
	status     *api.Status
	dynamic    string // the cluster's log.retention.ms, if it has one
	tiered     string // a topic that is tiered and limited by size
	onStart    func(id int32)
	onEvent    func(Event)
	adjust     func(*gates) // may be nil
}

type simulatedBroker struct {
	mode                          phases.Mode
	release, protocol             string
	rack                          string
	kraft                         string // its release in KRaft mode
	retention                     string // the log.retention.ms that it applies
	down, frozen, fenced, lagging bool
}

type simulatedTopic struct {
	id       byte
	replicas []int32
	leader   int32
	minISR   int
	end      int64
	denied   bool
	last     int32 // if not 0, the last of its ISR: while that one is down, no other can lead
}

const restartScript = `echo "stop $2" >>"$0/acts"; echo "$1 $2" >>"$0/acts"`

func simulate(t *testing.T, phase phases.Phase, mode phases.Mode) *simulated {
	c := &simulated{
		dir: t.TempDir(), brokers: map[int32]*simulatedBroker{}, topics: map[string]*simulatedTopic{}, controller: 1,
		status: api.NewStatus(phase, "cluster"), onStart: func(int32) {}, onEvent: func(Event) {},
	}
	c.status.NodeID, c.status.LeaderID, c.status.Rollback.Open = 9, 9, true
	for id := int32(1); id <= 3; id++ {
		c.brokers[id] = &simulatedBroker{mode: mode, release: "3.9-IV0", kraft: "4.2", retention: "-1"}
		c.topics[fmt.Sprint("t", id)] = &simulatedTopic{id: 1, replicas: []int32{id, id%3 + 1, (id+1)%3 + 1}, leader: id, minISR: 2, end: 10}
	}
	return c
}

func (c *simulated) options(step Step) Options {
	return Options{Step: step, Hook: []string{"sh", "-c", restartScript, c.dir}, StateDir: c.dir, Timeout: 20 * time.Second}
}

func (c *simulated) run(ctx context.Context, t *testing.T, o Options) (*Result, error) {
	g, err := newGates(o, []string{"host1:1", "host2:2"}, func(e Event) {
		c.Lock()
		defer c.Unlock()
		c.onEvent(e)
	})
	require.NoError(t, err)
	g.kafka, g.status = c.ask, c.quorum
	if c.adjust != nil {
		c.adjust(g)
	}
	return g.roll(ctx, []string{"c1:9093", "c2:9093"})
}

// brief is the timeout of a test that expects a gate to stay shut.
const brief = time.Second

func (c *simulated) ends(t *testing.T, o Options, outcome Outcome, says string) *Result {
	t.Helper()
	result, err := c.run(t.Context(), t, o)
	if says == "" {
		require.NoError(t, err)
	} else {
		require.ErrorContains(t, err, says)
	}
	require.Equal(t, outcome, result.Outcome)
	if outcome == Refused {
		require.Empty(t, result.Restarts)
	}
	return result
}

func restarted(r *Result) (brokers []int32) {
	for _, restart := range r.Restarts {
		brokers = append(brokers, restart.Broker)
	}
	return brokers
}

func (c *simulated) acts() []string {
	data, _ := os.ReadFile(filepath.Join(c.dir, "acts"))
	lines := strings.Split(string(data), "\n")
	return lines[:len(lines)-1]
}

func (c *simulated) obey() {
	for _, act := range c.acts()[c.obeyed:] {
		c.obeyed++
		what, number, _ := strings.Cut(act, " ")
		n, _ := strconv.Atoi(number)
		id := int32(n)
		b := c.brokers[id]
		if b.down = what == "stop"; !b.down {
			b.mode, b.release = stepRules[Step(what)].mode, "3.9-IV0"
			if Step(what) == Upgrade {
				b.mode = phases.Unflagged
			}
			c.onStart(id)
		}
		for _, topic := range c.topics {
			switch isr := c.isr(topic); {
			case c.offline(topic):
				topic.leader = -1
			case topic.last != 0 && topic.leader < 0:
				topic.leader = topic.last
			case !slices.Contains(isr, topic.leader):
				topic.leader = append(isr, -1)[0]
			}
		}
	}
}

func (c *simulated) offline(topic *simulatedTopic) bool {
	return topic.last != 0 && c.brokers[topic.last].down
}

func (c *simulated) isr(topic *simulatedTopic) []int32 {
	if c.offline(topic) {
		return []int32{topic.last}
	}
	return slices.DeleteFunc(slices.Clone(topic.replicas), func(id int32) bool { return c.brokers[id].down || c.brokers[id].lagging })
}

func (c *simulated) quorum(context.Context) (*api.Status, error) {
	c.Lock()
	defer c.Unlock()
	if c.status.ClusterID != "cluster" {
		return nil, cluster.OtherCluster("different clusters")
	}
	status := *c.status
	for id, b := range c.brokers {
		status.Brokers = append(status.Brokers, api.Broker{ID: id, Mode: b.mode, Fenced: b.down || b.fenced})
	}
	return &status, nil
}

func (c *simulated) ask(_ context.Context, address string, request kmsg.Request) (kmsg.Response, error) {
	c.Lock()
	defer c.Unlock()
	c.obey()
	_, port, _ := net.SplitHostPort(address)
	id, _ := strconv.Atoi(port)
	b := c.brokers[int32(id)]
	if b.down || b.frozen {
		return nil, errors.New("no answer")
	}
	switch request := request.(type) {
	case *kmsg.MetadataRequest:
		return c.metadata(), nil
	case *kmsg.DescribeConfigsRequest:
		return c.configs(b, request), nil
	case *kmsg.ApiVersionsRequest:
		level, err := metadata.ParseLevel(b.kraft)
		return &kmsg.ApiVersionsResponse{SupportedFeatures: []kmsg.ApiVersionsResponseSupportedFeature{{Name: metadata.FeatureMetadataVersion, MaxVersion: int16(level)}}}, err
	case *kmsg.ElectLeadersRequest:
		for _, t := range request.Topics {
			c.topics[t.Topic].leader = c.topics[t.Topic].replicas[0]
		}
	case *kmsg.ListOffsetsRequest:
		response := &kmsg.ListOffsetsResponse{}
		for _, t := range request.Topics {
			response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{
				Topic: t.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: c.topics[t.Topic].end}},
			})
		}
		return response, nil
	}
	return request.ResponseKind(), nil
}

func (c *simulated) metadata() *kmsg.MetadataResponse {
	response := &kmsg.MetadataResponse{ClusterID: new("cluster"), ControllerID: c.controller}
	for id, b := range c.brokers {
		if !b.down {
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: id, Host: fmt.Sprint("host", id), Port: id, Rack: &b.rack})
		}
	}
	for name, t := range c.topics {
		response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{
			Topic: &name, TopicID: [16]byte{t.id},
			Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: t.leader, Replicas: t.replicas, ISR: c.isr(t)}},
		})
	}
	return response
}

func (c *simulated) configs(b *simulatedBroker, request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	type described = kmsg.DescribeConfigsResponseResourceConfig
	response := &kmsg.DescribeConfigsResponse{}
	for _, asked := range request.Resources {
		r := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		retention := described{Name: "log.retention.ms", Value: new(b.retention)}
		if c.dynamic != "" {
			retention.Source = kmsg.ConfigSourceDynamicDefaultBrokerConfig
			retention.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Source: retention.Source, Value: new(c.dynamic)}}
		}
		switch topic := c.topics[asked.ResourceName]; {
		case asked.ResourceName == "":
			if c.dynamic != "" {
				r.Configs = []described{{Name: retention.Name, Value: new(c.dynamic)}}
			}
		case topic == nil:
			r.Configs = []described{
				retention,
				{Name: tieringKey, Value: new(strconv.FormatBool(c.tiered != ""))},
				{Name: rolesKey, Value: new(map[phases.Mode]string{phases.KRaft: "broker"}[b.mode])},
				{Name: config.MigrationFlag, Value: new(strconv.FormatBool(b.mode == phases.ZooKeeper))},
				{Name: config.ProtocolVersion, Value: new(b.protocol), ConfigSynonyms: []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
					{Name: config.ProtocolVersion, Source: kmsg.ConfigSourceDefaultConfig, Value: new(b.release)},
				}},
			}
			if b.mode == phases.KRaft {
				r.Configs = r.Configs[:len(r.Configs)-1] // Kafka 4 has no protocol version
			}
		case asked.ResourceName == c.tiered:
			r.Configs = []described{
				{Name: "remote.storage.enable", Value: new("true"), Source: kmsg.ConfigSourceDynamicTopicConfig},
				{Name: "retention.bytes", Value: new("5"), Source: kmsg.ConfigSourceDynamicTopicConfig},
			}
		case topic.denied:
			r.ErrorCode = kerr.TopicAuthorizationFailed.Code
		default:
			r.Configs = []described{{Name: minISRKey, Value: new(strconv.Itoa(topic.minISR))}}
		}
		response.Resources = append(response.Resources, r)
	}
	return response
}
