package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"kraftbridge/testenv/traffic"
)

const (
	startTimeout = 5 * time.Minute
	auditTimeout = 3 * time.Minute
	// maxRound bounds the memory and disk that a forgotten stack takes.
	maxRound = 4 * time.Hour

	topicPrefix = "traffic-"
)

// round is the traffic between two audits: an audit needs clients that have finished.
type round struct {
	*traffic.Traffic
	prefix       string
	begun, ended time.Time
}

// load keeps every round, so that each audit reads back all that was ever acknowledged.
type load struct {
	brokers []string

	mu     sync.Mutex
	rounds []*round
}

func runTraffic(ctx context.Context, brokers []string) error {
	l := &load{brokers: brokers}
	if err := l.begin(ctx); err != nil {
		return err
	}
	listener, err := listen()
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("POST /audit", answer(func(*http.Request) (verdict, error) { return l.audit(ctx) }))
	return serve(ctx, listener, routes)
}

func (l *load) begin(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// The cluster may hold the topics of an earlier run of this container.
	r := &round{prefix: fmt.Sprint(topicPrefix, time.Now().Unix())}
	if r.Traffic, err = traffic.Start(ctx, traffic.Config{Brokers: l.brokers, Prefix: r.prefix}); err != nil {
		return fmt.Errorf("start the traffic: %w", err)
	}
	r.begun, l.rounds = time.Now(), append(l.rounds, r)
	log.Printf("traffic flows on the topics %s-*", r.prefix)
	time.AfterFunc(maxRound, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		r.end(context.Background())
	})
	return nil
}

func (r *round) end(ctx context.Context) {
	if r.ended.IsZero() {
		r.Stop(ctx)
		r.ended = time.Now()
		log.Printf("traffic on the topics %s-* has stopped until the next audit ends", r.prefix)
	}
}

// audit returns once traffic flows again, so that whatever is done next happens under load.
func (l *load) audit(ctx context.Context) (verdict, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	v, err := l.judge(ctx)
	if err != nil {
		return v, fmt.Errorf("%w; start what is stopped, and audit again", err)
	}
	if err := l.begin(ctx); err != nil {
		v.Halted = err.Error()
	}
	return v, nil
}

func (l *load) judge(ctx context.Context) (v verdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	// First, so that a broker that is down costs neither the round nor a long wait.
	if v.Strays, err = l.strays(ctx); err != nil {
		return v, err
	}
	if last := l.rounds[len(l.rounds)-1]; last.ended.IsZero() {
		waiting, cancel := context.WithTimeout(ctx, auditTimeout/3)
		_ = last.AwaitLoad(waiting) // the report says so if there was too little
		cancel()
		last.end(ctx)
	}
	for _, r := range l.rounds {
		report, err := r.Audit(ctx)
		if err != nil {
			return v, err
		}
		v.Rounds = append(v.Rounds, roundReport{Begun: r.begun, Ended: r.ended, Report: report})
	}
	return v, nil
}

// strays lists the replicas that brokers have set aside. Replication refills them, so nothing else shows the loss.
func (l *load) strays(ctx context.Context) (found []string, err error) {
	for _, broker := range l.brokers {
		host, _, errAddr := net.SplitHostPort(broker)
		names, errAsk := ask[[]string](ctx, http.MethodGet, controlAddr(host), "/strays")
		if err := errors.Join(errAddr, errAsk); err != nil {
			return nil, err
		}
		for _, name := range names {
			if !l.excused(straySuffix.ReplaceAllString(name, "")) {
				found = append(found, host+": "+name)
			}
		}
	}
	return found, nil
}

// Kafka renames a log that its metadata lacks to TOPIC-PARTITION.RANDOM-stray.
var straySuffix = regexp.MustCompile(`-\d+\.[0-9a-f]+-stray$`)

// excused is true of a topic that the traffic deleted, since a broker that missed the deletion sets its replicas
// aside, and of the topics of an earlier run of this container, whose history is gone.
func (l *load) excused(topic string) bool {
	for _, r := range l.rounds {
		if strings.HasPrefix(topic, r.prefix+"-") {
			return r.Deleted(topic)
		}
	}
	return strings.HasPrefix(topic, topicPrefix)
}
