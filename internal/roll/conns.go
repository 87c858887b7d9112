package roll

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/transport"
	"kraftbridge/internal/wire"
)

// conns keeps a connection to each address. A roll needs one named broker's own answer, or its silence, which a
// client that routes and retries would hide; and a broker's API versions change with each restart.
type conns struct {
	dialer *transport.Dialer
	mu     sync.Mutex
	idle   map[string]*conn
}

type conn struct {
	*wire.Client
	newest map[int16]int16
}

// ask sends a request in its own version, or the broker's newest if that is older.
func (c *conns) ask(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error) {
	version := request.GetVersion()
	for {
		link, reused, err := c.take(ctx, address)
		if err != nil {
			return nil, err
		}
		request.SetVersion(min(version, link.newest[request.Key()]))
		response, err := link.Do(ctx, request)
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

func (c *conns) take(ctx context.Context, address string) (link *conn, reused bool, err error) {
	c.mu.Lock()
	link = c.idle[address]
	delete(c.idle, address)
	c.mu.Unlock()
	if link != nil {
		return link, true, nil
	}
	client, err := c.dialer.Dial(ctx, address)
	if err != nil {
		return nil, false, err
	}
	response, err := client.Do(ctx, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		client.Close()
		return nil, false, fmt.Errorf("%s: %w", address, err)
	}
	link = &conn{client, map[int16]int16{}}
	for _, api := range response.(*kmsg.ApiVersionsResponse).ApiKeys {
		link.newest[api.ApiKey] = api.MaxVersion
	}
	if _, isBroker := link.newest[int16(kmsg.ListOffsets)]; !isBroker {
		client.Close()
		return nil, false, fmt.Errorf("%s: a controller answers there, not a broker", address)
	}
	return link, false, nil
}

func (c *conns) put(address string, link *conn) {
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
