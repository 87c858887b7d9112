package transport

import (
	"context"
	"net"
	"time"
)

const listensTimeout = 3 * time.Second

// Listens returns nil if anything accepts a connection at address. It sends nothing, so it needs no credentials.
func Listens(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: listensTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
