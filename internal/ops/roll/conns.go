package roll

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

// conns keeps a connection to each address. A roll needs one named broker's own answer, or its silence, which a
// client that routes and retries would hide; and a broker's API versions change with each restart.
type conns struct {
	dialer *transport.Dialer
	mu     sync.Mutex
	idle   map[string]*wire.Client
}

// ask sends a request in its own version, or the broker's newest if that is older.
func (c *conns) ask(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error) {
	version := request.GetVersion()
	for {
		link, reused, err := c.take(ctx, address)
		if err != nil {
			return nil, err
		}
		request.SetVersion(version)
		response, err := link.Negotiate(ctx, request)
		if err == nil {
			c.put(address, link)
			return response, nil
		}
		link.Close()
		if !reused || ctx.Err() != nil { // an idle connection may be to the broker's last run
			return nil, fmt.Errorf("%s: %w", address, err)
		}
	}
}

func (c *conns) take(ctx context.Context, address string) (link *wire.Client, reused bool, err error) {
	c.mu.Lock()
	link = c.idle[address]
	delete(c.idle, address)
	c.mu.Unlock()
	if link != nil {
		return link, true, nil
	}
	link, err = c.dialer.Dial(ctx, address)
	return link, false, err
}

func (c *conns) put(address string, link *wire.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.idle[address]; other != nil {
		other.Close()
	}
	c.idle[address] = link
}

func (c *conns) close() {
	for _, link := range c.idle {
		link.Close()
	}
}
