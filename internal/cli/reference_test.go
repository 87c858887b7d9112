package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
)

const (
	docs      = "../../docs/"
	flagWidth = 130
)

func readDoc(t *testing.T, name string) string {
	return strings.ReplaceAll(fileText(t, name), "\r\n", "\n")
}

// flagText is all that the reference says of a flag.
type flagText struct{ name, usage, value string }

func textOf(f *pflag.Flag) flagText { return flagText{f.Name, f.Usage, f.DefValue} }

func subcommands(command *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(command.Commands()), func(c *cobra.Command) bool { return c.Hidden })
}

func flagsFrom(command *cobra.Command) (flags []*pflag.Flag) {
	command.LocalFlags().VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	for _, child := range subcommands(command) {
		flags = append(flags, flagsFrom(child)...)
	}
	return flags
}

// sharedFlags gives, by name, the flags that several of a command's subcommands describe alike. Of several such
// descriptions the commonest counts.
func sharedFlags(command *cobra.Command) map[string]*pflag.Flag {
	shared, users := map[string]*pflag.Flag{}, map[flagText]int{}
	for _, child := range subcommands(command) {
		counted := map[flagText]bool{}
		for _, f := range flagsFrom(child) {
			text := textOf(f)
			if f.Hidden || counted[text] {
				continue
			}
			counted[text] = true
			users[text]++
			if best := shared[f.Name]; users[text] > 1 && (best == nil || users[text] > users[textOf(best)]) {
				shared[f.Name] = f
			}
		}
	}
	return shared
}

// describe gives a command's help. It only names the flags that are described above, and returns those that are
// described once it has been read.
func describe(command *cobra.Command, above map[string]*pflag.Flag) (string, map[string]*pflag.Flag) {
	isAbove := func(f *pflag.Flag) bool { return above[f.Name] != nil && textOf(above[f.Name]) == textOf(f) }
	own, shared, described := pflag.NewFlagSet("", 0), pflag.NewFlagSet("", 0), maps.Clone(above)
	var named []string
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if isAbove(f) {
			named = append(named, "--"+f.Name)
		} else {
			own.AddFlag(f)
		}
	})
	for name, f := range sharedFlags(command) {
		if !isAbove(f) {
			shared.AddFlag(f)
			described[name] = f
		}
	}
	help := strings.Replace(command.UseLine(), " [flags]", "", 1) + "\n" + cmp.Or(command.Long, command.Short) + "\n" + own.FlagUsagesWrapped(flagWidth)
	if len(named) > 0 {
		help += "      Also: " + strings.Join(named, " ") + "\n"
	}
	if shared.HasFlags() {
		help += "\nShared flags:\n" + shared.FlagUsagesWrapped(flagWidth)
	}
	return help, described
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	root, _ := newRoot(&env{})
	help, general := describe(root, map[string]*pflag.Flag{})
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated from internal/cli by: " + updateCommand + " -->\n\n" +
		"A flag after `Also:` is described under `Shared flags`: in its own section, or else here at the top.\n\n" +
		"```text\n" + help + "```\n")
	for _, command := range subcommands(root) {
		help, described := describe(command, general)
		for _, step := range subcommands(command) {
			more, _ := describe(step, described)
			help += "\n" + more
		}
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s```\n", command.Name(), help)
	}
	if *update {
		require.NoError(t, os.WriteFile(docs+"reference/commands.md", []byte(page.String()), 0o644))
	}
	require.Equal(t, page.String(), readDoc(t, docs+"reference/commands.md"), "run: "+updateCommand)
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	text := readDoc(t, docs+"reference/configuration.md")
	for _, key := range nodeconfig.BridgeKeys {
		assert.Contains(t, text, "`"+key+"`")
	}
	text = readDoc(t, docs+"reference/commands.md")
	for _, key := range fileKeys() {
		assert.Contains(t, text, "\n  "+key+" ")
	}
}

var (
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
	commandLine = regexp.MustCompile(`(?m)(?:^\s*|/)migrator ([a-z][^|;&>#\n]*)`)
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors gives those that GitHub makes of a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsCommandsParseAndItsLinksLead(t *testing.T) {
	pages, _ := filepath.Glob(docs + "*/*.md")
	parsed := 0
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		text := readDoc(t, page)
		for _, target := range link.FindAllStringSubmatch(text, -1) {
			path := page
			if target[1] != "" {
				path = filepath.Join(filepath.Dir(page), target[1])
			}
			if _, err := os.Stat(path); assert.NoError(t, err, page) && target[2] != "" {
				assert.Contains(t, anchors(readDoc(t, path)), target[2], "%s links to %s", page, path)
			}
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
				if err == nil && !slices.Contains(command.Flags().Args(), "host:1") && !command.Flags().Changed("cluster") { // those hold flags
					err = command.ValidateRequiredFlags()
				}
				assert.NoError(t, err, "%s: %s", page, line[0])
				parsed++
			}
		}
	}
	assert.NotZero(t, parsed)
}
