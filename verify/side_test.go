package verify

import (
	"math/bits"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryAspectHasAName(t *testing.T) {
	require.Len(t, aspectNames, bits.OnesCount32(allAspects))
	require.Equal(t, []string{"password configs", "producer ids"}, (Passwords | ProducerIDs).Names())
}
