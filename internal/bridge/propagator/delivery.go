package propagator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
)

const (
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = time.Second
	dialTimeout  = 10 * time.Second
	// The wait for an answer doubles whenever it runs out, since a broker may
	// need minutes for its full state, and a repeat only queues behind it.
	firstPatience = 30 * time.Second
	maxPatience   = 16 * time.Minute
)

// delivery is one round on its way to one registration of a broker.
type delivery struct {
	*sender
	envelope
	image  *metadata.Image
	broker *metadata.RegisterBrokerRecord
}

func (d delivery) sendAll(ctx context.Context, lists []topicList, wrap func(topicList) *request) error {
	for _, list := range lists {
		if err := d.send(ctx, wrap(list), nil); err != nil {
			return err
		}
	}
	return nil
}

// send repeats a request until the broker takes it, answers with final, or ctx ends.
func (d delivery) send(ctx context.Context, r *request, final error) error {
	patience := firstPatience
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		reused := d.client != nil
		response, err := d.exchange(ctx, r, patience)
		if err == nil {
			err = d.judge(response)
		}
		switch {
		case err == nil || errors.Is(err, final):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, context.DeadlineExceeded):
			patience = min(2*patience, maxPatience)
		case reused && response == nil:
			continue // brokers close idle connections
		}
		d.report(d.progress.Offset, err)
		if wait.For(ctx, backoff) != nil {
			return ctx.Err()
		}
	}
}

func (d delivery) exchange(ctx context.Context, r *request, patience time.Duration) (kmsg.Response, error) {
	if d.client == nil {
		if err := d.dial(ctx); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	response, err := d.client.DoEncoded(ctx, r.kind, r.head, r.topics, r.tail)
	if err != nil {
		d.hangUp()
	}
	return response, err
}

func (d delivery) dial(ctx context.Context) error {
	i := slices.IndexFunc(d.broker.Endpoints, func(e metadata.Endpoint) bool { return strings.EqualFold(e.Name, d.config.Listener) })
	if i < 0 {
		return fmt.Errorf("it has no listener %s; set inter.broker.listener.name or control.plane.listener.name on the controllers as on the brokers",
			d.config.Listener)
	}
	endpoint := d.broker.Endpoints[i]
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	client, err := d.config.Dial(ctx, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))))
	if err == nil {
		d.client = client
	}
	return err
}

func (s *sender) hangUp() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

// judge returns the error of a request as a whole, and otherwise notes those of its partitions.
func (d delivery) judge(response kmsg.Response) error {
	var code int16
	switch response := response.(type) {
	case *kmsg.UpdateMetadataResponse:
		code = response.ErrorCode
	case *kmsg.StopReplicaResponse:
		if code = response.ErrorCode; code == 0 {
			for _, p := range response.Partitions {
				d.problems.note(metadata.PartitionKey{Topic: p.Topic, Index: p.Partition}, p.ErrorCode)
			}
		}
	case *kmsg.LeaderAndISRResponse:
		if code = response.ErrorCode; code == 0 {
			d.noteReplicas(response)
		}
	}
	if code == 0 {
		return nil
	}
	return refusal{request: wire.KeyName(response.Key()), cause: kerr.TypedErrorForCode(code)}
}

func (d delivery) noteReplicas(response *kmsg.LeaderAndISRResponse) {
	// Before 3.6.2 a broker answers so to a leader epoch that it already has.
	mayBeOld := d.image.Level() <= metadata.LevelTokens
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 || p.ErrorCode == kerr.StaleControllerEpoch.Code && mayBeOld {
				continue
			}
			if topic := d.image.TopicByID(t.TopicID); topic != nil {
				d.problems.note(metadata.PartitionKey{Topic: topic.Name, Index: p.Partition}, p.ErrorCode)
			}
		}
	}
}
