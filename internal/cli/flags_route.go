package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"kraftbridge/internal/kafka/release"
)

// cutoverFlag is --route, which is true for the cutover.
type cutoverFlag bool

func (f *cutoverFlag) add(command *cobra.Command) {
	command.Flags().Var(f, "route", "`ROUTE` to KRaft: live, in rolls, or cutover, in one stop")
}

func (f *cutoverFlag) Type() string { return "route" }

func (f *cutoverFlag) String() string {
	if *f {
		return "cutover"
	}
	return "live"
}

func (f *cutoverFlag) Set(text string) error {
	if text != "live" && text != "cutover" {
		return errors.New("want live or cutover")
	}
	*f = text == "cutover"
	return nil
}

// originFlag is --from. It is zero unless given.
type originFlag struct{ release *release.Release }

func (f originFlag) Type() string { return "release" }

func (f originFlag) String() string {
	if *f.release == 0 {
		return ""
	}
	return f.release.String()
}

func (f originFlag) Set(text string) (err error) {
	*f.release, err = release.ParseOrigin(text)
	return err
}

// targetFlag is --to.
type targetFlag struct{ release release.Release }

func (t *targetFlag) add(command *cobra.Command) {
	t.release = release.DefaultTarget
	command.Flags().Var(t, "to", "Kafka `RELEASE` to end on: "+release.Targets)
}

func (t *targetFlag) String() string { return t.release.String() }
func (t *targetFlag) Type() string   { return "release" }

func (t *targetFlag) Set(text string) (err error) {
	t.release, err = release.ParseTarget(text)
	return err
}
