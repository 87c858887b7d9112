package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/plan"
)

// waiverFlags is --waivers and --waive.
type waiverFlags struct {
	file  string
	lines []string
}

func (f *waiverFlags) add(command *cobra.Command) {
	command.Flags().StringVar(&f.file, "waivers", "", "`FILE` of accepted findings, one to a line: CODE [PATH] [# REASON]")
	command.Flags().StringArrayVar(&f.lines, "waive", nil, "accept one finding: `CODE`, or 'CODE PATH'; may be repeated")
}

func (f *waiverFlags) read() ([]plan.Waiver, error) {
	named, namedErr := plan.ParseWaivers("--waive", strings.Join(f.lines, "\n"))
	if namedErr != nil {
		return nil, usageError{namedErr}
	}
	inherited, err := plan.ParseWaivers(plan.WaiversVariable, os.Getenv(plan.WaiversVariable))
	if f.file == "" || err != nil {
		return append(named, inherited...), err
	}
	data, readErr := props.ReadBounded(f.file)
	filed, err := plan.ParseWaivers(f.file, string(data))
	return append(append(filed, named...), inherited...), errors.Join(readErr, err)
}
