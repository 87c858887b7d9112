package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABurstHoldsWorkBackButNotForEver(t *testing.T) {
	start := time.Unix(1000, 0)
	c := &Core{now: start, leader: newLeader(1)}
	c.noteBurst(burstKeys-1, burstPause)
	require.False(t, c.bursting())
	require.Empty(t, c.effects)
	for elapsed := time.Duration(0); elapsed <= burstPatience; elapsed += burstPause {
		c.now, c.effects = start.Add(elapsed), nil
		c.noteBurst(burstKeys, burstPause)
		require.Equal(t, []Effect{Lull(burstPause)}, c.effects)
		require.Equal(t, elapsed < burstPatience, c.bursting(), elapsed)
	}
	c.now = c.now.Add(time.Minute)
	c.noteBurst(burstKeys, burstPause)
	require.True(t, c.bursting(), "a new burst")
}
