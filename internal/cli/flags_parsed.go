package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// parsedFlag is a flag whose text stands for a T.
type parsedFlag[T any] struct {
	value *T
	kind  string
	parse func(string) (T, error)
	show  func(T) string
}

func (f parsedFlag[T]) Type() string   { return f.kind }
func (f parsedFlag[T]) String() string { return f.show(*f.value) }

func (f parsedFlag[T]) Set(text string) (err error) {
	*f.value, err = f.parse(text)
	return err
}

// versionFlag shows no default while its value is zero.
func versionFlag[T release.Release | metadata.Level](value *T, kind string, parse func(string) (T, error)) parsedFlag[T] {
	return parsedFlag[T]{value, kind, parse, func(version T) string {
		if version == 0 {
			return ""
		}
		return fmt.Sprint(version)
	}}
}

// eitherFlag takes one of two words, and is true for the second.
func eitherFlag(value *bool, kind, first, second string, tidy func(string) string) parsedFlag[bool] {
	parse := func(text string) (bool, error) {
		if text = tidy(text); text != first && text != second {
			return false, fmt.Errorf("want %s or %s", first, second)
		}
		return text == second, nil
	}
	return parsedFlag[bool]{value, kind, parse, func(is bool) string { return map[bool]string{false: first, true: second}[is] }}
}

func addRoute(command *cobra.Command, cutover *bool) {
	asTyped := func(text string) string { return text }
	command.Flags().Var(eitherFlag(cutover, "route", "live", "cutover", asTyped), "route", "`ROUTE` to KRaft: live, in rolls, or cutover, in one stop")
}

func addApache(command *cobra.Command, apache *bool) {
	anyCase := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	command.Flags().Var(eitherFlag(apache, "controller", "bridge", api.Apache, anyCase), "controller", "the `CONTROLLER` that migrates: bridge, or apache for Kafka's own")
}

func addLevel(command *cobra.Command, level *metadata.Level, usage string) {
	command.Flags().Var(versionFlag(level, "version", metadata.ParseLevel), "metadata-version", usage)
}

var targetUsage = "Kafka `RELEASE` to end on: " + release.Targets

func addTarget(command *cobra.Command, to *release.Release) {
	*to = release.DefaultTarget
	command.Flags().Var(versionFlag(to, "release", release.ParseTarget), "to", targetUsage)
}

// addOptionalTarget adds a --to that is zero unless given, for a command that can find the target.
func addOptionalTarget(command *cobra.Command, to *release.Release, found string) {
	command.Flags().Var(versionFlag(to, "release", release.ParseTarget), "to", fmt.Sprintf("%s (default %s, or else %s)", targetUsage, found, release.DefaultTarget))
}
