package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// stampedVersion is set by the linker in "make dist".
var stampedVersion string

func newVersion(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show this binary's version",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return e.print(thisBuild()) },
	}
}

// addVersionFlag makes --version print what the command does, and leaves -v free.
func addVersionFlag(root *cobra.Command) {
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "show this binary's version")
}

type versionResult struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() versionResult {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return versionResult{chooseVersion(stampedVersion, recorded), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

// chooseVersion falls back on what Go recorded, which in a git checkout is the tag or the commit.
func chooseVersion(stamped, recorded string) string {
	if recorded == "(devel)" {
		recorded = ""
	}
	return cmp.Or(stamped, recorded, "devel")
}

func (v versionResult) String() string {
	return fmt.Sprintf("migrator %s (%s, %s)", v.Version, v.Go, v.Platform)
}

func (v versionResult) WriteText(w io.Writer) { fmt.Fprintln(w, v) }
