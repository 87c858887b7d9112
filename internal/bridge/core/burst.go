package core

import "time"

// When many resources change at once, as when a broker shuts down, reading them back and comparing them would take
// ZooKeeper and the machine from writing and announcing them. So both wait for the burst to pass.

const (
	burstKeys = 256
	// burstPause follows a burst that is seen in ZooKeeper, since more is likely on its way.
	burstPause = time.Second
	// ownBurstPause is for each key of the leader's own, whose size is known beforehand.
	ownBurstPause = 50 * time.Microsecond
	// burstPatience bounds the verifier's wait, so that a busy cluster is still compared.
	burstPatience = 5 * time.Second
)

// Lull has the tail read nothing for a while, unless it is asked to or a broker comes or goes.
type Lull time.Duration

func (Lull) effect() {}

// burst began at since, and is taken to last until until.
type burst struct{ since, until time.Time }

func (c *Core) noteBurst(keys int, pause time.Duration) {
	b := &c.leader.burst
	if keys < burstKeys || c.now.Add(pause).Before(b.until) {
		return
	}
	if c.now.Sub(b.until) > burstPause {
		b.since = c.now
	}
	b.until = c.now.Add(pause)
	c.emit(Lull(pause))
}

// bursting lasts beyond the lull, for the reading back that follows it.
func (c *Core) bursting() bool {
	b := c.leader.burst
	return c.now.Sub(b.until) < burstPause && c.now.Sub(b.since) < burstPatience
}
