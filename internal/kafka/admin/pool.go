package admin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

// Network sends a request to the broker at an address.
type Network func(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error)

// At asks one broker, which counts as silent after the timeout.
func (n Network) At(address string, timeout time.Duration) Client {
	return Client(func(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		response, err := n(ctx, address, request)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("%s was silent for %s", address, timeout)
		}
		return response, err
	}).Within(timeout)
}

// Pool keeps a connection to each address. It outlasts a broker's restart, with which its API versions change.
func Pool(dialer *transport.Dialer) (n Network, hangUp func()) {
	p := &pool{dialer: dialer}
	return p.send, p.close
}

type pool struct {
	dialer *transport.Dialer
	idle   sync.Map // by address, a *wire.Client
}

func (p *pool) send(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error) {
	if idle, has := p.idle.LoadAndDelete(address); has {
		version := request.GetVersion()
		if response, err := p.sendOn(ctx, idle.(*wire.Client), address, request); err == nil || ctx.Err() != nil {
			return response, err
		}
		request.SetVersion(version) // the connection may have been to the broker's last run
	}
	conn, err := p.dialer.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return p.sendOn(ctx, conn, address, request)
}

func (p *pool) sendOn(ctx context.Context, conn *wire.Client, address string, request kmsg.Request) (kmsg.Response, error) {
	response, err := conn.Negotiate(ctx, request)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	if other, has := p.idle.Swap(address, conn); has {
		other.(*wire.Client).Close()
	}
	return response, nil
}

func (p *pool) close() {
	for _, conn := range p.idle.Range {
		conn.(*wire.Client).Close()
	}
}
