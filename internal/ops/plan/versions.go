package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

var (
	lowProtocol = warning("low-protocol-version", "The protocol version is below 3.6-IV2.",
		"Follow the route: config mirror raises the version, on binaries that know it. After that there is no way back to older binaries.")
	mixedProtocol = blocker("mixed-protocol-versions", "The brokers would register with different versions.",
		"Finish the upgrade that is under way, or set "+nodeconfig.LevelKey+" in the controller's file so that config mirror aligns them.")
	versionUnfit = blocker("version-unfit",
		"For a cutover, `--to` is below 4.0; or `bridge.metadata.version` is below 3.6-IV2 or does not suit the brokers.",
		"Correct "+nodeconfig.LevelKey+", or for a cutover choose a later --to.")
	jbodTooOld = blocker("log-dirs-too-old", "A broker with several log directories migrates only at 3.7 or later.",
		"Upgrade the brokers to Kafka 3.7 or later, protocol version included.")
	jbodHalts = info("several-log-dirs", "With the migration flag on, a broker halts when one log directory fails.",
		"Keep the time with the migration flag on short, and replace failing disks first.")
	throttleBug = info("throttle-defect", "With the flag on and before the takeover, Kafka 3.6 cannot set a throttle on several brokers at once.",
		"Set throttles before the roll that turns the flag on, or after the takeover.")
)

// versions is what is known of the brokers' releases. ZooKeeper gives only bounds.
type versions struct {
	protocols []release.Release   // sorted
	written   map[string][]string // each protocol version as it is spelt, and where
	binaries  []release.Release   // of running brokers, sorted and distinct
	// below is a bound on the protocol version, from the formats in ZooKeeper; zero if there is none.
	below release.Release
}

func readVersions(f *Facts) versions {
	v := versions{written: map[string][]string{}}
	for _, b := range f.Brokers {
		text := b.String(config.ProtocolVersion, "")
		if protocol, err := release.Parse(text); err == nil {
			v.protocols, v.written[text] = append(v.protocols, protocol), append(v.written[text], b.Where(config.ProtocolVersion))
		}
		if b.Release != 0 {
			v.binaries = append(v.binaries, b.Release)
		}
	}
	slices.Sort(v.protocols)
	slices.Sort(v.binaries)
	v.binaries = slices.Compact(v.binaries)
	switch {
	case f.Znodes.FeatureVersion == 0:
		v.below = release.Kafka27
	case slices.ContainsFunc(f.View.Findings, func(f problem.Problem) bool { return f.Code == zkreader.CodeMissingTopicID }):
		v.below = release.Kafka28
	case f.Znodes.FeatureVersion == 1:
		v.below = release.Kafka33
	}
	return v
}

// levels returns the brokers' metadata versions, sorted and distinct; 0 stands for any before 3.0.
func (v versions) levels() (levels []metadata.Level) {
	for text := range v.written {
		level, _ := metadata.ParseLevel(text)
		levels = append(levels, level)
	}
	slices.Sort(levels)
	return slices.Compact(levels)
}

// names returns the protocol versions, each by its release if it is that release's last.
func (v versions) names() (names []string) {
	for text := range v.written {
		protocol, _ := release.Parse(text)
		if level, _ := metadata.ParseLevel(text); level == protocol.Level() {
			text = protocol.String()
		}
		names = append(names, text)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// low reports whether the protocol version must be raised. What the brokers
// say counts for more than ZooKeeper's formats, which only a controller renews.
func (v versions) low() bool {
	if len(v.protocols) > 0 {
		return v.protocols[0] < release.Kafka36
	}
	return v.below != 0
}

// needsBinaries reports whether brokers must first be rolled onto a later Kafka 3.
func (v versions) needsBinaries() bool {
	return v.low() && (len(v.binaries) == 0 || v.binaries[0] < release.Kafka39)
}

func (v versions) describe() string {
	switch {
	case len(v.binaries) > 0:
		return fmt.Sprintf("Kafka %s at protocol version %s", some(v.binaries), some(v.names()))
	case len(v.protocols) > 0:
		return "Kafka at protocol version " + some(v.names())
	case v.below != 0:
		return fmt.Sprintf("Kafka below protocol version %s", v.below)
	}
	return fmt.Sprintf("Kafka %s or later", release.Kafka33)
}

// level is the metadata version at which the cluster will migrate, as config
// mirror chooses it. For a cutover, or if the brokers' is unknown, it is the highest that the target allows.
func (a *assessment) level() metadata.Level {
	switch {
	case a.Cutover:
	case a.Controller != nil && a.Controller.Level != 0:
		return a.Controller.Level
	case len(a.versions.protocols) > 0 && !a.versions.low():
		return a.versions.levels()[0]
	}
	return a.To.Level()
}

func (a *assessment) checkVersions() {
	const key = config.ProtocolVersion
	if a.Cutover {
		return // no broker runs on the way, so their versions do not matter
	}
	v, level := a.versions, a.level()
	pinned := a.Controller != nil && a.Controller.Level != 0
	switch {
	case v.low():
		a.add(lowProtocol, key, "This is %s, and a migration needs protocol version 3.6 (in full: 3.6-IV2) or later.", v.describe())
	case len(v.protocols) == 0:
		a.skip("Whether the brokers run 3.6 or later and agree on the protocol version, as the route assumes: give %s.", a.Terms.Or().Servers)
	}
	// config mirror raises every version below 3.6 to the same one.
	after := map[metadata.Level]bool{}
	var spread []string
	for _, text := range slices.Sorted(maps.Keys(v.written)) {
		spread = append(spread, fmt.Sprintf("%s in %s", text, some(v.written[text])))
		own, _ := metadata.ParseLevel(text)
		if own < metadata.LevelTokens {
			own = a.To.Level()
		}
		after[own] = true
	}
	if len(after) > 1 && !pinned {
		a.add(mixedProtocol, key, "All brokers must have the same version, and it is %s.", strings.Join(spread, "; "))
	}
	if pinned {
		a.checkLevel(level)
	}
	a.checkLogDirs(level)
	faulty := func(r release.Release) bool { return r.Has(release.ThrottleDefect) }
	if slices.ContainsFunc(v.binaries, faulty) && !v.needsBinaries() {
		a.add(throttleBug, key, "With the migration flag on and before the takeover, Kafka 3.6 fails to set a throttle on several brokers at once.")
	}
}

func (a *assessment) checkLevel(level metadata.Level) {
	v := a.versions
	unfit := func(why string, args ...any) {
		a.add(versionUnfit, nodeconfig.LevelKey, "The version is pinned to %s, but %s.", level, fmt.Sprintf(why, args...))
	}
	switch {
	case level < metadata.LevelTokens:
		unfit("a migration needs %s or later", metadata.LevelTokens)
	case len(v.written) > 0 && slices.Max(v.levels()) > level:
		unfit("brokers are already at %s", slices.Max(v.levels()))
	case len(v.binaries) > 0 && !v.needsBinaries() && v.binaries[0].Level() < level:
		unfit("some brokers run Kafka %s", v.binaries[0])
	}
}

func (a *assessment) checkLogDirs(level metadata.Level) {
	several := places{}
	for _, b := range a.static() {
		if len(config.LogDirs(b.Props)) > 1 {
			several.note(b.Props, "log.dirs")
		}
	}
	several.each(func(key, where string) {
		if level < metadata.LevelDirectories {
			a.add(jbodTooOld, key, "There are several log directories in %s, and such a broker cannot migrate at version %s.", where, level)
			return
		}
		a.add(jbodHalts, key, "There are several log directories in %s. With the migration flag on, a broker halts when one of them fails.", where)
	})
}
