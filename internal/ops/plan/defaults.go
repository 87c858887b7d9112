package plan

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
)

const keptRemedy = "None. To have the new default, delete the key from the brokers' files after the handover."

var (
	defaultChanged = info("default-changed", "A default differs on the target, and the new one will apply.",
		"None. To keep the old value, set the key in the brokers' files.")
	defaultKept = info("default-kept", "A new default could lose data or refuse clients, so `config` writes the [old one](settings.md#defaults).",
		keptRemedy)
	futureTimestamps = info("kafka4-timestamps", "Kafka 4 refuses records stamped over an hour ahead by default, so `config` writes the old default.",
		keptRemedy)
	modeChanged     = info("kraft-differs", "A key that is set does something else in KRaft mode.", "None.")
	fileValueFitted = info("file-value-fitted", "A list has an empty or repeated item, or a class of Kafka's has a successor.",
		"None: config makes the change, and the way back undoes it.")
)

// checkChangedDefaults names what the brokers' files will do otherwise on the target, and what config keeps as it is.
func (a *assessment) checkChangedDefaults() {
	from := a.origin()
	if from < release.Oldest {
		a.skip("The defaults that changed between Kafka %s and %s: read Kafka's upgrade notes.", from, release.Oldest)
	}
	for _, c := range release.DefaultChanges(from, a.To) {
		switch {
		case !a.relevant(c.Key):
		case c.Treatment == release.Listed:
			a.add(defaultChanged, c.Key, "From Kafka %s to %s the default goes from %s to %s: %s.", from, a.To, c.Old, c.New, c.Effect)
		case c.Key == config.TimestampAfter:
			a.add(futureTimestamps, "--to", "By default on Kafka %s %s, so config writes the old %s into the brokers' files.", a.To, c.Effect, c.Key)
		case c.Treatment == release.Kept:
			a.add(defaultKept, c.Key, "By default on Kafka %s %s, so config writes the old value into the brokers' files.", a.To, c.Effect)
		}
	}
	differs, fitted := places{}, places{}
	for _, b := range a.static() {
		for _, key := range b.Keys() {
			_, removed := a.To.Removed(key)
			_, bounded := a.To.Minimum(key)
			switch value, keep := config.Fit(key, b.String(key, ""), a.To); {
			case removed || bounded || key == config.Authorizer: // these have findings of their own
			case !keep || value != b.String(key, ""):
				fitted.note(b.Props, key)
			case config.ModeChanges[key] != "":
				differs.note(b.Props, key)
			}
		}
	}
	fitted.each(func(key, where string) {
		a.add(fileValueFitted, key, "The value in %s has an empty or repeated item, which goes, or a class that has a successor in Kafka %s.", where, a.To)
	})
	differs.each(func(key, where string) {
		a.add(modeChanged, key, "This is set in %s. In KRaft mode %s.", where, config.ModeChanges[key])
	})
}

// origin is the oldest release that the brokers may be running.
func (a *assessment) origin() release.Release {
	switch v := a.versions; {
	case len(v.binaries) > 0:
		return v.binaries[0]
	case len(v.protocols) > 0:
		return v.protocols[0]
	case v.below != 0:
		return release.Oldest
	}
	return release.Kafka36 // as the route assumes
}

// relevant reports whether some broker may depend on a key's default.
func (a *assessment) relevant(key string) bool {
	issuer := key == config.AllowUnverified+"issuer"
	if len(a.Brokers) == 0 {
		return !issuer
	}
	return slices.ContainsFunc(a.static(), func(b BrokerSettings) bool {
		switch tiered, _ := b.Bool("remote.log.storage.system.enable", false); {
		case issuer:
			return len(config.Unverified(b.Props, "issuer", a.To)) > 0
		case strings.HasPrefix(key, "remote.") && !tiered, key == config.TimestampAfter && b.Has(config.TimestampDifference):
			return false
		}
		return !b.Has(key)
	})
}
