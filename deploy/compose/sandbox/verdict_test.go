package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"kraftbridge/testenv/traffic"
)

func TestEveryKindOfTroubleFailsTheAudit(t *testing.T) {
	audit := func(v verdict) (string, error) {
		server := httptest.NewServer(answer(func(*http.Request) (verdict, error) { return v, nil }))
		defer server.Close()
		var out strings.Builder
		err := askAudit(t.Context(), server.Listener.Addr().String(), &out)
		return out.String(), err
	}
	clean := []roundReport{{Report: traffic.Report{Load: traffic.Load{Acknowledged: 600}}}}
	lost := roundReport{Report: traffic.Report{Violations: []traffic.Violation{{Kind: traffic.Lost, Count: 2, Examples: []string{"a-0"}}}}}

	out, err := audit(verdict{Rounds: clean})
	assert.NoError(t, err)
	assert.Contains(t, out, "600 acknowledged")
	assert.Contains(t, out, "\nPASS")

	for want, v := range map[string]verdict{
		"2 lost: a-0":            {Rounds: []roundReport{lost, clean[0]}},
		"broker-1: a-0.1f-stray": {Rounds: clean, Strays: []string{"broker-1: a-0.1f-stray"}},
		"no leader":              {Rounds: clean, Halted: "no leader"},
		"\nFAIL\n":               {},
	} {
		out, err := audit(v)
		assert.ErrorIs(t, err, errAuditFailed, want)
		assert.Contains(t, out, want)
		assert.NotContains(t, out, "PASS")
	}
}
