package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/plan"
)

var update = flag.Bool("update", false, "rewrite docs/reference/findings.md")

// referenceHead has ~ for each backtick.
const referenceHead = `# Findings

<!-- Generated from the rules in internal/ops/plan and zkreader by: go generate ./internal/ops/plan -->

[~migrator plan~](../how-to/plan.md) reports each problem under a code that never changes, and prints its remedy.
Its ~path~ is a znode, a key of a properties file, a client's address, or ~--to~. A
[waiver](../how-to/plan.md#waivers) names a code and, optionally, a path.

Findings about the brokers' files need ~--broker-config~ or ~--bootstrap-server~. Without ~--controller-config~, those
about the controller judge the file that ~config controller~ would make. ~--route cutover~ leaves out those about the
bridge and about rolling restarts, such as ~custom-policy~, ~low-protocol-version~ and ~restart-interrupts-topic~.
`

func TestTheReferencePageIsCurrent(t *testing.T) {
	const path = "../../../docs/reference/findings.md"
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceHead, "~", "`"))
	rules := plan.Rules()
	for _, section := range []struct {
		severity       problem.Severity
		title, meaning string
	}{
		{problem.Blocker, "Blockers", "The migration would fail, stall or lose something. `plan` exits 3."},
		{problem.Warning, "Warnings", "It can go ahead, but something changes or needs your attention."},
		{problem.Info, "Info", "Worth knowing."},
	} {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Code | Cause |\n|---|---|\n", section.title, section.meaning)
		for _, code := range slices.Sorted(maps.Keys(rules)) {
			if rule := rules[code]; rule.Severity == section.severity {
				require.NotEmpty(t, rule.Cause, code)
				fmt.Fprintf(&page, "| `%s` | %s |\n", code, rule.Cause)
			}
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	current, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(current), "run: go generate ./internal/ops/plan")
}
