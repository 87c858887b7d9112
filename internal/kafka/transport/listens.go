package transport

import (
	"context"
	"time"

	"kraftbridge/internal/base/hosts"
)

const listensTimeout = 3 * time.Second

// Listens returns nil if anything accepts a connection at address. It sends nothing, so it needs no credentials.
func Listens(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, listensTimeout)
	defer cancel()
	conn, err := hosts.Dial(ctx, address)
	if err != nil {
		return err
	}
	return conn.Close()
}
