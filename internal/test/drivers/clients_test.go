//go:build drivers

package drivers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/test/realtest"
)

// startOtherClients has librdkafka produce numbers to one topic, and Kafka Streams copy them to another with
// exactly-once. The audit reads both with librdkafka, and wants each number once in each.
func (s *suite) startOtherClients() (audit func()) {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.servers...))
	require.NoError(s, err)
	defer client.Close()
	for _, topic := range []string{"in", "out"} {
		s.await("the topic "+topic, func() error {
			_, err := kadm.NewClient(client).CreateTopic(s.Context(), 3, 3, nil, topic)
			return err
		})
	}
	servers, libs := strings.Join(s.servers, ","), realtest.Release(s, oldRelease).Libs()
	streams := exec.CommandContext(s.Context(), "java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-cp", libs+"/*:"+filepath.Join(libs, "../../streams")+"/*", "testdata/Copy.java", servers, s.TempDir())
	// It is to wait for a broker that restarts, and not to end.
	producer := exec.CommandContext(s.Context(), "kcat", "-P", "-E", "-b", servers, "-t", "in", "-X", "enable.idempotence=true")
	numbers, err := producer.StdinPipe()
	require.NoError(s, err)
	streams.Stderr, producer.Stderr = os.Stderr, os.Stderr
	require.NoError(s, streams.Start(), "run `make driver-setup` first")
	require.NoError(s, producer.Start(), "run `make driver-setup` first")
	s.Cleanup(func() { _, _ = streams.Wait(), producer.Wait() }) // the test's context has ended them
	stop, sent := make(chan struct{}), make(chan []string, 1)
	go func() {
		var all []string
		for tick := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-tick:
				all = append(all, fmt.Sprintf("%0200d", len(all))) // long, since kcat reads in blocks
				fmt.Fprintln(numbers, all[len(all)-1])
			case <-stop:
				sent <- all
				return
			case <-s.Context().Done():
				return
			}
		}
	}()
	return func() {
		close(stop)
		want := <-sent
		require.NoError(s, numbers.Close())
		require.NoError(s, producer.Wait())
		for _, topic := range []string{"in", "out"} {
			var got []string
			s.await("every number in "+topic, func() error {
				out, err := exec.Command("kcat", "-C", "-e", "-q", "-b", servers, "-t", topic, "-X", "isolation.level=read_committed").Output()
				if got = strings.Fields(string(out)); err == nil && len(got) < len(want) {
					err = fmt.Errorf("it has %d of %d", len(got), len(want))
				}
				return err
			})
			slices.Sort(got)
			require.True(s, slices.Equal(want, got), "%s has %d numbers of %d", topic, len(got), len(want))
		}
		s.Logf("librdkafka and Streams carried %d records, each once", len(want))
	}
}
