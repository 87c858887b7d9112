package admin

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

// restarting is a broker that hangs up after each Metadata request, and comes back knowing one version more.
func restarting(t *testing.T) (*transport.Dialer, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	serve := func(conn io.ReadWriteCloser, newest int16) {
		defer conn.Close()
		for {
			header, _, err := wire.ReadRequest(conn, func(int16) int { return 1 << 10 })
			var response kmsg.Response = &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.Metadata), MaxVersion: newest}}}
			last := header.Key == int16(kmsg.Metadata)
			if last {
				response = &kmsg.MetadataResponse{Version: header.Version}
			}
			if err != nil || wire.WriteFrame(conn, wire.AppendResponse(nil, header.CorrelationID, response)) != nil || last {
				return
			}
		}
	}
	go func() {
		for newest := int16(6); ; newest++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serve(conn, newest)
		}
	}()
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	return dialer, listener.Addr().String()
}

func TestAPoolOutlastsARestartAndLearnsTheNewVersions(t *testing.T) {
	dialer, address := restarting(t)
	network, hangUp := Pool(dialer)
	defer hangUp()
	for _, upgraded := range []bool{false, true} {
		m, err := network.At(address, time.Minute).Metadata(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, upgraded, m.HasLeaderEpochs)
	}
}

func TestADialledClientHearsOnlyOneRun(t *testing.T) {
	dialer, address := restarting(t)
	client, hangUp, err := Dial(t.Context(), dialer, address, time.Minute)
	require.NoError(t, err)
	defer hangUp()
	_, err = client.Metadata(t.Context(), nil)
	require.NoError(t, err)
	_, err = client.Metadata(t.Context(), nil)
	require.Error(t, err)
}

func TestASilentBrokerIsNamed(t *testing.T) {
	silent := Network(func(ctx context.Context, _ string, _ kmsg.Request) (kmsg.Response, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	_, err := silent.At("b1:9092", time.Millisecond).Versions(t.Context())
	require.EqualError(t, err, "b1:9092 was silent for 1ms")
}

func TestDescribeBatchesSkipsWhatIsGoneAndPassesOnARefusal(t *testing.T) {
	codes := map[string]int16{"gone": kerr.UnknownTopicOrPartition.Code, "secret": kerr.TopicAuthorizationFailed.Code}
	requests := 0
	client := Client(func(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
		requests++
		response := &kmsg.DescribeConfigsResponse{}
		for _, r := range request.(*kmsg.DescribeConfigsRequest).Resources {
			response.Resources = append(response.Resources,
				kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: codes[r.ResourceName]})
		}
		return response, nil
	})
	topics, seen := append(make([]string, describeBatch), "gone", "secret"), 0
	err := client.Describe(t.Context(), Resources(topics, TopicResource), nil, func(d Described) error {
		seen++
		return d.Err
	})
	require.ErrorContains(t, err, "describe topic secret")
	require.True(t, Denied(err))
	require.Equal(t, describeBatch+1, seen)
	require.Equal(t, 2, requests)
}
