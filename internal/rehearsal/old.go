package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/testenv"
)

// LastZooKeeperRelease is the usual [Options.Via].
const LastZooKeeperRelease = "3.9.2"

// oldestRehearsed is the oldest release that the lab's brokers have run on.
const oldestRehearsed release.Release = 205

// oldProtocol reports whether the brokers start on a protocol version that the roll with the flag must raise.
func (o Options) oldProtocol() bool {
	protocol, _ := release.Parse(cmp.Or(o.Protocol, o.From.Version))
	return protocol < release.Kafka36
}

// NeedsUpgrade reports whether the brokers must be rolled onto later binaries before they can take the migration flag.
func (o Options) NeedsUpgrade() bool { return o.oldProtocol() && !o.From.AtLeast(3, 9) }

// CheckOld says why a lab cannot start from an old release or protocol as described, or nil.
func (o Options) CheckOld(withModel bool) error {
	if o.Protocol != "" {
		from, _ := release.Parse(o.From.Version)
		protocol, err := release.ParseOrigin(o.Protocol)
		if err != nil || protocol < oldestRehearsed || protocol > from || protocol.String() != o.Protocol {
			return fmt.Errorf("cannot pin Kafka %s to protocol %.40q: want MAJOR.MINOR, from %s to %s", o.From.Version, o.Protocol, oldestRehearsed, from)
		}
	}
	switch {
	case o.NeedsUpgrade() && (!o.Via.AtLeast(3, 9) || o.Via.AtLeast(4, 0)):
		return fmt.Errorf("cannot go via Kafka %s: old brokers are rolled onto 3.9", o.Via.Version)
	case o.Apache && !o.From.AtLeast(3, 9) && (!o.Via.AtLeast(3, 9) || o.Via.AtLeast(4, 0)):
		return fmt.Errorf("cannot run Apache's controller on Kafka %s: it takes 3.9", o.Via.Version)
	case o.Apache && (!o.From.AtLeast(2, 8) || o.Protocol != "" && o.Protocol < "2.8"):
		return errors.New("a migration with Apache's controller needs topic ids, which come with protocol 2.8")
	case withModel && o.oldProtocol():
		return errors.New("a dump is planted in the formats of protocol 3.6 and later: rehearse it from such a release, and the old route without it")
	case o.Security != "" && !o.From.AtLeast(2, 7):
		return fmt.Errorf("a secured rehearsal starts from 2.7 or later: Kafka %s has no admin API for its users", o.From.Version)
	}
	return nil
}

// firstPhase is where a new bridge waits for the roll with the flag.
func (l *Lab) firstPhase() string {
	if l.opts.oldProtocol() {
		return "starting"
	}
	return PhaseMirror
}

// flaggedRelease is what ZooKeeper-mode brokers run once they have left their first file.
func (o Options) flaggedRelease() (*testenv.Release, error) {
	switch {
	case !o.NeedsUpgrade():
		return o.From, nil
	case o.Via == nil:
		return nil, fmt.Errorf("brokers on Kafka %s need later binaries first: set Options.Via", o.From.Version)
	}
	return o.Via, nil
}

// eraProperties are the keys of a first file that depend on its release.
func (l *Lab) eraProperties() testenv.Properties {
	p := testenv.Properties{"delegation.token.secret.key": l.tokenSecret}
	if !l.opts.From.AtLeast(2, 8) {
		p = testenv.Properties{"delegation.token.master.key": l.tokenSecret}
	}
	if l.opts.Protocol != "" {
		p[config.ProtocolVersion] = l.opts.Protocol
	}
	return p
}

// usersNeedZooKeeper reports whether some broker is too old to take credentials and quotas through the admin API.
func (l *Lab) usersNeedZooKeeper() bool {
	return slices.ContainsFunc(l.Brokers, func(b *Broker) bool { return !b.Release.AtLeast(2, 7) })
}

// configureUser runs "kafka-configs --zookeeper" of the first release on the seeded user.
func (l *Lab) configureUser(ctx context.Context, args ...string) (string, error) {
	return l.Env.Tool(ctx, l.opts.From, "configs",
		append([]string{"--zookeeper", l.Connect(), "--entity-type", "users", "--entity-name", seedUser}, args...)...)
}

func (s *Seeds) makeUserInZooKeeper(ctx context.Context) error {
	_, err := s.lab.configureUser(ctx, "--alter", "--add-config",
		fmt.Sprintf("SCRAM-SHA-256=[iterations=%d,password=%s],%s=%d", scramIterations, s.password, quotaKey, quotaRate))
	return doing("create a SCRAM credential and a quota", err)
}

func (s *Seeds) quotaIsInZooKeeper(ctx context.Context) error {
	out, err := s.lab.configureUser(ctx, "--describe")
	return cmp.Or(err, unless(strings.Contains(out, fmt.Sprintf("%s=%d", quotaKey, quotaRate)), "%w", errNoQuota))
}
