package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHTTPListener(t *testing.T) {
	for value, want := range map[string]string{"": "", "127.0.0.1:9480 ": "127.0.0.1:9480", ":9480": ":9480", "[::1]:9480": "[::1]:9480"} {
		c, err := load(t, minimal+HTTPKey+"="+value+"\n")
		require.NoError(t, err, value)
		require.Equal(t, want, c.HTTPAddress)
		require.NotContains(t, string(c.StockProperties()), HTTPKey)
	}
	for _, value := range []string{"9480", "host", "host:", "host:0", "host:65536", "host:http", "http://host:9480", "a:1,b:2", "a b:1"} {
		_, err := load(t, minimal+HTTPKey+"="+value+"\n")
		require.ErrorContains(t, err, "want one HOST:PORT", value)
	}
	_, err := load(t, minimal+HTTPKey+"=127.0.0.1:9093\n")
	require.ErrorContains(t, err, "the controller listener's")
}
