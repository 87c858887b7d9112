// Package apiclient calls a node under the bridge's private API keys. The
// same address later holds a stock controller, which it recognises and spares.
package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
)

// ErrStock is wrapped by the error for an address at which a stock controller answers.
var ErrStock = errors.New("a stock controller answers there, not the bridge")

// Client is one connection to a node.
type Client struct {
	*wire.Client
}

// Dial connects to a node.
func Dial(ctx context.Context, dialer *transport.Dialer, address string) (*Client, error) {
	conn, err := dialer.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := identify(ctx, conn); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return &Client{conn}, nil
}

func identify(ctx context.Context, conn *wire.Client) error {
	response, err := conn.Do(ctx, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return err
	}
	serves := func(key int16) bool {
		return slices.ContainsFunc(response.(*kmsg.ApiVersionsResponse).ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key })
	}
	switch {
	case serves(wire.KeyOperator):
		return nil
	case serves(int16(kmsg.FetchSnapshot)):
		return ErrStock
	}
	return errors.New("a broker answers there; give the addresses in controller.quorum.voters")
}

// Raw sends body under a private key. A refusal is a *api.Error and leaves the connection usable.
func (c *Client) Raw(ctx context.Context, key int16, body []byte) ([]byte, error) {
	response, err := c.Do(ctx, &wire.RawRequest{APIKey: key, Body: body})
	if err != nil {
		return nil, err
	}
	raw := response.(*wire.RawResponse)
	if raw.ErrorCode != 0 {
		return nil, &api.Error{Code: kerr.TypedErrorForCode(raw.ErrorCode), Message: string(raw.Body)}
	}
	return raw.Body, nil
}

// Call makes one operator's call on a connection of its own.
func Call(ctx context.Context, dialer *transport.Dialer, address string, request api.Request) (api.Response, error) {
	var response api.Response
	client, err := Dial(ctx, dialer, address)
	if err != nil {
		return response, err
	}
	defer client.Close()
	body, err := json.Marshal(request)
	if err == nil {
		body, err = client.Raw(ctx, wire.KeyOperator, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &response)
	}
	if err != nil {
		return response, fmt.Errorf("%s: %w", address, err)
	}
	if response.Status != nil {
		response.Status.Upgrade()
	}
	return response, nil
}
