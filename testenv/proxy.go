package testenv

import (
	"net"
	"sync"
)

const proxyBuffer = 32 << 10

// Tap sees what crosses one connection before the other end does, and holds it up by not returning. It is called from
// two goroutines, one for each direction. Empty data is the end of that direction.
type Tap func(data []byte, reply bool)

// Proxy relays connections from addr to target until the environment is closed. open is given the first bytes that
// each client sends, and returns the connection's tap, or nil for none.
func (e *Env) Proxy(addr, target string, open func(first []byte) Tap) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return errClosed
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	e.ports = append(e.ports, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target, open)
		}
	}()
	return nil
}

// relay dials only once the first bytes may pass, so that a connection that is held up does not reach the server.
func relay(client net.Conn, target string, open func([]byte) Tap) {
	defer client.Close()
	buffer := make([]byte, proxyBuffer)
	n, err := client.Read(buffer)
	if err != nil {
		return
	}
	tap := open(buffer[:n])
	if tap == nil {
		tap = func([]byte, bool) {}
	}
	tap(buffer[:n], false)
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	if _, err := server.Write(buffer[:n]); err != nil {
		return
	}
	var replies sync.WaitGroup
	replies.Go(func() { pump(client, server, make([]byte, proxyBuffer), tap, true) })
	pump(server, client, buffer, tap, false)
	replies.Wait()
}

func pump(to, from net.Conn, buffer []byte, tap Tap, reply bool) {
	defer to.Close()
	for {
		n, _ := from.Read(buffer) // a socket gives bytes or an error, never both
		if tap(buffer[:n], reply); n == 0 {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
