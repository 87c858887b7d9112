package cli

import (
	"cmp"
	"context"
	"encoding"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/monitor"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/cutover"
	"kraftbridge/internal/ops/run"
	"kraftbridge/internal/rehearsal"
)

const (
	promisesFile  = "testdata/promises.txt"
	updateCommand = "go test ./internal/cli -run 'Promises|Reference' -update"
)

var update = flag.Bool("update", false, "add what is new to "+promisesFile+", and rewrite the reference")

// printed gives what each command prints as JSON.
var printed = map[string][]result{
	"check-config": {configVerdict{}}, "clean": {cleanResult{}},
	"check-dirs": {dirsResult{}}, "config": {configResult{}}, "cutover": {&cutover.Result{}}, "decommission": {transitionResult{}},
	"drain": {drainResult{}}, "dump": {dumpResult{}}, "gate": {gateResult{}}, "handover": {transitionResult{}}, "plan": {planResult{}},
	"rehearse": {&rehearsal.Result{}, &rehearsal.Series{}}, "repair": {transitionResult{}}, "restore": {restoreResult{}},
	"roll": {rollResult{}}, "rollback": {transitionResult{}}, "run": {&run.Report{}}, "serve": {handedOver{}},
	"init": {initResult{}}, "restart-broker": nil, "monitor": nil, "status": {statusResult{}, statusList{}}, "takeover": {transitionResult{}}, "verify": {&compare.Report{}}, "version": {versionResult{}},
}

// The file lists what the manual shows to users and their programs. A line of it is changed or removed only together
// with an entry under Breaks in CHANGELOG.md.
func TestPromisesAreKept(t *testing.T) {
	offered := slices.Concat(commandPromises(t), routePromises(t))
	offered = append(offered, fmt.Sprintf("exit fine=%d failed=%d usage=%d found=%d", exitOK, exitFailed, exitUsage, exitFound))
	for _, key := range nodeconfig.BridgeKeys {
		offered = append(offered, "key serve "+key)
	}
	for _, key := range fileKeys() {
		offered = append(offered, "key run "+key)
	}
	for _, metric := range monitor.Metrics {
		offered = append(offered, fmt.Sprintf("metric %s{%s} %s", metric.Name, metric.Label, metric.Kind))
	}
	text, err := os.ReadFile(promisesFile)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if *update {
		promised = slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
		require.NoError(t, os.WriteFile(promisesFile, []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
	assert.Empty(t, without(promised, offered), "these were promised and are gone")
	assert.Empty(t, without(offered, promised), "these are new; to promise them, run: "+updateCommand)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// publicCommands lists the root and every command under it that is not hidden, parents first.
func publicCommands() []*cobra.Command {
	root, _ := newRoot(&env{})
	var below func(*cobra.Command) []*cobra.Command
	below = func(command *cobra.Command) []*cobra.Command {
		all := []*cobra.Command{command}
		for _, child := range command.Commands() {
			if !child.Hidden {
				all = append(all, below(child)...)
			}
		}
		return all
	}
	return below(root)
}

func commandPromises(t *testing.T) (lines []string) {
	for _, command := range publicCommands() {
		lines = append(lines, "command "+command.CommandPath())
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				lines = append(lines, strings.TrimSuffix(fmt.Sprintf("flag %s --%s %s -%s", command.CommandPath(), f.Name, f.Value.Type(), f.Shorthand), " -"))
			}
		})
		if command.Parent() != command.Root() {
			continue
		}
		require.Contains(t, printed, command.Name(), "say what it prints")
		for _, r := range printed[command.Name()] {
			lines = append(lines, jsonFields("json "+command.Name()+" ", reflect.TypeOf(r))...)
		}
	}
	return lines
}

// jsonFields lists the path and the JSON type of every value under one of type t.
func jsonFields(path string, t reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return jsonFields(path, t.Elem())
	case kind == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case kind == reflect.Bool:
		return []string{path + " boolean"}
	case kind == reflect.Slice, kind == reflect.Array:
		return jsonFields(path+"[]", t.Elem())
	case kind == reflect.Map:
		return jsonFields(path+".*", t.Elem())
	case kind != reflect.Struct:
		return []string{path + " number"}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			lines = append(lines, jsonFields(path, field.Type)...)
		case field.IsExported() && name != "-":
			lines = append(lines, jsonFields(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return lines
}

// routePromises lists the routes in the manual's tables that a node serves. It posts, so that no handler runs.
func routePromises(t *testing.T) (lines []string) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- monitor.New(monitor.Config{}, core.Vitals{}).Serve(ctx, socket) }()
	pages, _ := filepath.Glob(docs + "*/*.md")
	for _, page := range pages {
		for _, row := range routeRow.FindAllStringSubmatch(readDoc(t, page), -1) {
			response, err := http.Post("http://"+socket.Addr().String()+row[1], "", nil)
			require.NoError(t, err)
			response.Body.Close()
			if strings.Contains(response.Header.Get("Allow"), http.MethodGet) {
				lines = append(lines, "route GET "+row[1])
			}
		}
	}
	stop()
	require.NoError(t, <-served)
	return lines
}

var routeRow = regexp.MustCompile("(?m)^\\| `(/[a-z.]*)` \\|")

func TestJSONFieldsAreSnakeCase(t *testing.T) {
	for _, line := range commandPromises(t) {
		if strings.HasPrefix(line, "json ") {
			assert.Regexp(t, `^json \S+ [a-z0-9_.*\[\]]+ \w+$`, line)
		}
	}
}

func fileKeys() (names []string) {
	for _, key := range clusterfile.Keys {
		names = append(names, key.Name)
	}
	return names
}
