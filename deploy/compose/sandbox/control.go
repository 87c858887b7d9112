package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const headerTimeout = 10 * time.Second

// serve answers requests until ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// answer makes a handler that replies with a result as JSON, or with an error as text.
func answer[T any](do func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := do(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(result) // fails only if the caller has gone
	}
}

// The containers reach each other directly, whatever proxy Docker puts in their environment.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// ask is the other end of [answer].
func ask[T any](ctx context.Context, method, addr, path string) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+addr+path, nil)
	if err != nil {
		return result, err
	}
	response, err := client.Do(request)
	if err != nil {
		return result, fmt.Errorf("%w; see whether its container is up with 'docker compose ps --all'", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return result, fmt.Errorf("%s: %w", addr, err)
	case response.StatusCode != http.StatusOK:
		return result, fmt.Errorf("%s: %s", addr, strings.TrimSpace(string(body)))
	}
	err = json.Unmarshal(body, &result)
	return result, err
}
