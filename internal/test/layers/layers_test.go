// Package layers tests the module's structure: who may import what.
package layers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "kraftbridge/"

// groups lists the folders of internal, and the top-level packages, in an order in which imports only point up.
var groups = []string{
	"base", "metadata", "zktree", "phases", "kraftwriter", "kafka", "zk", "verify", "zkreader", "dualwrite",
	"bridge", "ops", "rehearsal", "cli", "test", "cmd", "deploy",
}

// opsOfBridge is all that ops may know of a node.
var opsOfBridge = []string{"internal/bridge/api", "internal/bridge/api/apiclient", "internal/bridge/config"}

// confined maps a library to the only folders that may import it.
var confined = map[string][]string{
	"github.com/go-zookeeper/zk": {"internal/zk/client"},
	"go.etcd.io/bbolt":           {"internal/bridge/raft/store"},
	"go.etcd.io/raft/v3":         {"internal/bridge/raft"},
	"testing":                    {"internal/test"},
	"crypto/tls":                 {"internal/kafka/transport", "testenv", "internal/rehearsal"},
}

// pure packages decide without I/O or randomness of their own.
var pure = []string{"metadata", "verify", "phases", "internal/bridge/controller", "internal/kafka/authz", "internal/bridge/core"}

// sources returns the files of every package, tests aside, by directory.
func sources(t *testing.T) map[string][]*ast.File {
	files := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir("../../..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		dir := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(name)), "../../../")
		files[dir] = append(files[dir], file)
		return err
	}))
	require.Contains(t, files, "internal/bridge/core")
	return files
}

func groupOf(dir string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(dir, "internal/"), "/")
	return name
}

func within(dir string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") })
}

func imports(file *ast.File) (paths []string) {
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		paths = append(paths, imported)
	}
	return paths
}

func TestImportsPointUp(t *testing.T) {
	for dir, files := range sources(t) {
		group := groupOf(dir)
		assert.True(t, group == "testenv" || slices.Contains(groups, group), "%s is in no group", dir)
		for _, file := range files {
			for _, imported := range imports(file) {
				for library, allowed := range confined {
					assert.False(t, strings.HasPrefix(imported, library) && !within(dir, allowed), "%s imports %s", dir, imported)
				}
				if slices.Contains(pure, dir) {
					assert.NotContains(t, []string{"os", "net", "crypto/rand", "math/rand"}, imported, dir)
				}
				switch other, ours := strings.CutPrefix(imported, module); {
				case !ours, other == "deploy": // that one has only files
				case group == "testenv":
					assert.Equal(t, "testenv", groupOf(other), "testenv judges the product, so it may share no code with it")
				case groupOf(other) == "testenv":
					assert.GreaterOrEqual(t, slices.Index(groups, group), slices.Index(groups, "rehearsal"), "%s imports %s", dir, other)
				case group == "ops" && groupOf(other) == "bridge":
					assert.Contains(t, opsOfBridge, other, dir)
				default:
					assert.LessOrEqual(t, slices.Index(groups, groupOf(other)), slices.Index(groups, group), "%s imports %s", dir, other)
					assert.False(t, group == "cmd" && groupOf(other) == "test", "the binary imports %s", other)
				}
			}
		}
	}
}
