// Package agent is the part of a driver that runs beside a server: as its user, with its environment, and in sight of
// its files. A driver starts "migrator agent" there, and they exchange one request and one answer as JSON.
package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// protocol changes with any request or answer, since a node's image may hold another build.
const protocol = 1

// Place starts an agent with this on its stdin, and returns what it printed.
type Place func(ctx context.Context, stdin io.Reader) ([]byte, error)

type envelope[T any] struct {
	Protocol int
	Value    T
	Error    string
}

// Call returns the answer also with the agent's own error. The agent's stdin stays open until hold ends; hold may be nil.
func Call[A, Q any](ctx context.Context, place Place, request Q, hold io.Reader) (answer A, err error) {
	data, err := json.Marshal(envelope[Q]{Protocol: protocol, Value: request})
	if err != nil {
		return answer, err
	}
	var stdin io.Reader = bytes.NewReader(data)
	if hold != nil {
		stdin = io.MultiReader(stdin, hold)
	}
	if data, err = place(ctx, stdin); err != nil {
		return answer, err
	}
	// A login script may have printed before it.
	last := data[bytes.LastIndexByte(bytes.TrimSpace(data), '\n')+1:]
	var reply envelope[A]
	if err := json.Unmarshal(last, &reply); err != nil {
		return answer, fmt.Errorf("migrator gave no answer there: %w", err)
	}
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply.Value, err
}

// Serve answers one call. It writes only at the end, so that a cut connection does not end the work half-way.
func Serve[A, Q any](ctx context.Context, in io.Reader, out io.Writer, handle func(context.Context, Q) (A, error)) error {
	var call envelope[Q]
	err := json.NewDecoder(in).Decode(&call)
	reply := envelope[A]{Protocol: protocol}
	if call.Protocol != protocol {
		err = errors.New("the migrator there is of another release than this one: build its image again, or correct migrator.path")
	} else if err == nil {
		reply.Value, err = handle(ctx, call.Value)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	return json.NewEncoder(out).Encode(reply)
}
