package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/ops/run"
)

const docs = "../../docs/"

func readDoc(t *testing.T, name string) string {
	return strings.ReplaceAll(fileText(t, name), "\r\n", "\n")
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated from internal/cli by: " + updateCommand + " -->\n")
	for _, command := range publicCommands() {
		about := command.Long
		if about == "" {
			about = command.Short
		}
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n\n%s\n", command.CommandPath(), strings.Replace(command.UseLine(), " [flags]", "", 1), about)
		if flags := command.LocalFlags().FlagUsagesWrapped(120); flags != "" {
			page.WriteString("\n" + flags)
		}
		page.WriteString("```\n")
	}
	if *update {
		require.NoError(t, os.WriteFile(docs+"reference/commands.md", []byte(page.String()), 0o644))
	}
	require.Equal(t, page.String(), readDoc(t, docs+"reference/commands.md"), "run: "+updateCommand)
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	for page, keys := range map[string][]string{"reference/configuration.md": nodeconfig.BridgeKeys, "how-to/run.md": run.FileKeys} {
		text := readDoc(t, docs+page)
		for _, key := range keys {
			assert.True(t, strings.Contains(text, "`"+key+"`"), "%s lacks %s", page, key)
		}
	}
}

var (
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
	commandLine = regexp.MustCompile(`(?m)(?:^\s*|/)migrator ([a-z][^|;&>#\n]*)`)
	link        = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
)

func TestTheManualsCommandsParseAndItsLinksLead(t *testing.T) {
	pages, _ := filepath.Glob(docs + "*/*.md")
	parsed := 0
	for _, page := range append(pages, "../../README.md") {
		text := readDoc(t, page)
		for _, target := range link.FindAllStringSubmatch(text, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), target[1]))
			assert.NoError(t, err, page)
		}
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
				root, _ := newRoot(&env{})
				root.InitDefaultCompletionCmd()
				// A variable stands for an address, the only kind of value that is checked this early.
				args := strings.Fields(os.Expand(strings.ReplaceAll(line[1], `"`, ""), func(string) string { return "host:1" }))
				command, rest, err := root.Find(args)
				if err == nil {
					err = command.ParseFlags(rest)
				}
				if err == nil && !slices.Contains(command.Flags().Args(), "host:1") { // a variable on its own holds flags
					err = command.ValidateRequiredFlags()
				}
				assert.NoError(t, err, "%s: %s", page, line[0])
				parsed++
			}
		}
	}
	assert.NotZero(t, parsed)
}
