package bench

import (
	"net"
	"slices"
	"time"
)

const (
	relayChunk = 256 << 10
	// relayDepth is the chunks in flight, enough that the delay never limits the throughput.
	relayDepth = 4096
)

// startRelay passes connections on to target, and holds back each of its replies for delay.
func startRelay(target string, delay time.Duration) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go forward(server, client, 0)
			go forward(client, server, delay)
		}
	}()
	return listener, nil
}

func forward(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, relayDepth)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, relayChunk); ; {
			n, err := from.Read(buffer)
			if chunks <- (chunk{slices.Clone(buffer[:n]), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // the other direction notices a closed connection
	}
}
