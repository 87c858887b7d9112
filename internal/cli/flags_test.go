package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddressList(t *testing.T) {
	var list addressList
	require.NoError(t, list.Set(" a:1, SSL://b:2,3000@[::1]:3,"))
	require.Equal(t, addressList{"a:1", "b:2", "[::1]:3"}, list)
	for _, bad := range []string{"", ",", "a", ":1", "a:0", "a:65536", "a:1/kafka"} {
		require.ErrorContains(t, new(addressList).Set(bad), "HOST:PORT", bad)
	}
}
