package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"kraftbridge/testenv"
)

// The releases in the image.
const (
	zooKeeperRelease = "3.9"
	kraftRelease     = "4.2"
)

var steps = []string{"mirror", "kraft", "rollback", "zookeeper"}

// broker restarts Kafka inside its container, so that a roll needs no access to the Docker engine.
type broker struct {
	dir    string // holds server.properties, a node's controller.properties, and logs
	quorum string
	died   chan error // Kafka ended unasked; it has room, since the first such end also ends run

	mu     sync.Mutex
	stop   func() // ends Kafka cleanly and waits for it; it can be repeated
	closed bool
}

func newBroker(dir, quorum string) *broker {
	return &broker{dir: dir, quorum: quorum, died: make(chan error, 1)}
}

func (b *broker) file() string { return filepath.Join(b.dir, "server.properties") }

// run ends with an error if Kafka dies, so that the container's state shows it.
func (b *broker) run(ctx context.Context, listener net.Listener) error {
	if err := b.start(); err != nil {
		return err
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.closed = true
		b.stop()
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	routes := http.NewServeMux()
	routes.Handle("GET /strays", answer(b.strays))
	routes.Handle("POST /step", answer(func(r *http.Request) (string, error) {
		return b.step(ctx, r.FormValue("name"), r.FormValue("to")) // a step outlives a hook that is interrupted
	}))
	served := make(chan error, 1)
	go func() { served <- serve(ctx, listener, routes) }()
	select {
	case err := <-served:
		return err
	case err := <-b.died:
		return err
	}
}

// start takes the release from the file, so that a container that is started again stays at its step.
func (b *broker) start() error {
	properties, err := testenv.ReadProperties(b.file())
	if err != nil {
		return err
	}
	release := zooKeeperRelease
	if properties["process.roles"] != "" {
		release = kraftRelease
	}
	log.Printf("starting Kafka %s", release)
	kafka := exec.Command("kafka-run-class", release, "kafka.Kafka", b.file())
	kafka.Stdout, kafka.Stderr = os.Stdout, os.Stderr
	if err := kafka.Start(); err != nil {
		return err
	}
	asked, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		_ = kafka.Wait() // ProcessState tells
		select {
		case <-asked:
		default:
			b.died <- fmt.Errorf("the broker ended by itself: %s", kafka.ProcessState)
		}
	}()
	b.stop = sync.OnceFunc(func() {
		close(asked)
		_ = kafka.Process.Signal(syscall.SIGTERM) // it may have ended
		<-ended
	})
	return nil
}

// step returns what migrator printed. The new file takes the old one's place only after every check, so no start of
// the container can skip one.
func (b *broker) step(ctx context.Context, name, to string) (string, error) {
	switch {
	case !slices.Contains(steps, name):
		return "", fmt.Errorf("step %q: want one of %s", name, strings.Join(steps, ", "))
	case name == "kraft" && to != "" && to != kraftRelease:
		return "", fmt.Errorf("the image runs KRaft brokers on Kafka %s only, not on %s: use --to %[1]s", kraftRelease, to)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return "", errors.New("the container is stopping")
	}
	var out bytes.Buffer
	next := b.file() + ".next"
	err := migrator(ctx, &out, "config", name, "--file", b.file(), "--write", next,
		"--controller-config", filepath.Join(b.dir, "controller.properties"), "--to", kraftRelease)
	if err != nil {
		return "", err
	}
	log.Printf("stopping Kafka for step %s", name)
	b.stop()
	if name == "kraft" {
		if err := migrator(ctx, &out, "check-dirs", "--file", next, "--bootstrap-controller", b.quorum); err != nil {
			return "", fmt.Errorf("the broker stays stopped, with its file unchanged: %w", err)
		}
	}
	if err := os.Rename(next, b.file()); err != nil {
		return "", err
	}
	return out.String(), b.start()
}

func migrator(ctx context.Context, out *bytes.Buffer, args ...string) error {
	printed, err := exec.CommandContext(ctx, "migrator", args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("migrator %s: %w\n%s", args[0], err, printed)
	}
	out.Write(printed)
	return nil
}

// strays names the log directories that Kafka has set aside.
func (b *broker) strays(*http.Request) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(b.dir, "logs"))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), "-stray") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func askStep(ctx context.Context, addr, name, to string, out io.Writer) error {
	printed, err := ask[string](ctx, http.MethodPost, addr, "/step?"+url.Values{"name": {name}, "to": {to}}.Encode())
	fmt.Fprint(out, printed)
	return err
}
