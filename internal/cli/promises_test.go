package cli

import (
	"cmp"
	"encoding"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/monitor"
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
	"status": {statusResult{}}, "takeover": {transitionResult{}}, "verify": {&compare.Report{}}, "version": {versionResult{}},
}

// A line of the file is never changed or removed: programs have been written against it.
func TestPromisesAreKept(t *testing.T) {
	offered := slices.Concat(commandPromises(t), goPromises(t))
	offered = append(offered, fmt.Sprintf("exit fine=%d failed=%d usage=%d found=%d", exitOK, exitFailed, exitUsage, exitFound))
	for _, key := range nodeconfig.BridgeKeys {
		offered = append(offered, "key serve "+key)
	}
	for _, key := range run.FileKeys {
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

// goPromises lists what the packages outside internal export.
func goPromises(t *testing.T) (lines []string) {
	top, _ := filepath.Glob("../../*/*.go")
	nested, _ := filepath.Glob("../../testenv/*/*.go")
	for _, name := range slices.Concat(top, nested) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.FileExports(file)
		for _, declaration := range file.Decls {
			for _, export := range exportsOf(declaration) {
				lines = append(lines, "go "+file.Name.Name+"."+export)
			}
		}
	}
	return lines
}

func exportsOf(declaration ast.Decl) (exports []string) {
	if f, isFunc := declaration.(*ast.FuncDecl); isFunc {
		name := f.Name.Name
		if f.Recv != nil {
			name = strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*") + "." + name
		}
		if !ast.IsExported(name) {
			return nil
		}
		return []string{name + "(" + typesOf(f.Type.Params) + ") (" + typesOf(f.Type.Results) + ")"}
	}
	for _, spec := range declaration.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				exports = append(exports, name.Name)
			}
		case *ast.TypeSpec:
			exports = append(exports, spec.Name.Name)
			var members []*ast.Field
			switch kind := spec.Type.(type) {
			case *ast.StructType:
				members = kind.Fields.List
			case *ast.InterfaceType:
				members = kind.Methods.List
			}
			for _, member := range members {
				for _, name := range member.Names {
					exports = append(exports, spec.Name.Name+"."+name.Name+" "+types.ExprString(member.Type))
				}
			}
		}
	}
	return exports
}

// typesOf leaves out the names of parameters, which no caller depends on.
func typesOf(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var list []string
	for _, field := range fields.List {
		list = append(list, slices.Repeat([]string{types.ExprString(field.Type)}, max(len(field.Names), 1))...)
	}
	return strings.Join(list, ", ")
}
