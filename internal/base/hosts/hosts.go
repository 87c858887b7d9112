// Package hosts is this process's own hosts file: names that DNS does not know, such as those of a container engine.
package hosts

import (
	"context"
	"net"
	"sync/atomic"
)

// Lookup returns a name's address, or the name itself if it is left to DNS.
type Lookup func(ctx context.Context, name string) (string, error)

var lookup atomic.Pointer[Lookup]

// Use replaces the lookup. nil leaves every name to DNS.
func Use(l Lookup) { lookup.Store(&l) }

// Host returns what to dial, or to ask DNS for, in place of name.
func Host(ctx context.Context, name string) (string, error) {
	if l := lookup.Load(); l != nil && *l != nil && net.ParseIP(name) == nil {
		return (*l)(ctx, name)
	}
	return name, nil
}

// Dial connects to HOST:PORT over TCP.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		host, err = Host(ctx, host)
	}
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}
