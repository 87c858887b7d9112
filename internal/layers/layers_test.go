// Package layers tests the module's structure: who may import what, and what is promised to other programs.
package layers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "kraftbridge/"

// layers lists every package, less its "internal/". One may import its own layer and those before it.
var layers = [][]string{
	{"metadata", "zktree"},
	{"kraftwriter", "verify", "phases", "znode", "quorum", "props", "privatefile", "plain", "sleep", "serverconfig", "topicconfig", "wire", "transport", "authz", "metadatatest", "browsertest"},
	{"zkreader", "dualwrite", "controller", "brokerlink", "zkconn", "zkclients", "archive", "store", "raftloop", "nodeconfig", "stepconfig", "effective", "logclient", "bridgeapi", "bridgeclient", "logdirs"},
	{"core", "trial", "salvage", "zkwork", "kafkaapi", "monitor", "lease"},
	{"node", "simulation", "operator", "migration", "drain", "cutover", "leftovers", "roll", "views", "preflight", "survey", "report", "rehearsal", "scenarios", "bench", "cli"},
	{"cmd", "deploy"},
}

// confined maps a library to the only packages that may import it.
var confined = map[string][]string{
	"github.com/go-zookeeper/zk": {"zkconn"},
	"go.etcd.io/bbolt":           {"store"},
	"go.etcd.io/raft/v3":         {"quorum", "store", "raftloop"},
	"crypto/tls":                 {"transport", "testenv", "rehearsal"},
}

// pure packages decide without I/O or randomness of their own.
var pure = []string{"metadata", "verify", "phases", "controller", "authz", "core"}

// sources returns the files of every package, tests aside, by directory.
func sources(t *testing.T) map[string][]*ast.File {
	files := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir("../..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		dir := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(name)), "../../")
		files[dir] = append(files[dir], file)
		return err
	}))
	require.Contains(t, files, "internal/core")
	return files
}

func short(dir string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(dir, "internal/"), "/")
	return name
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, short(dir)) })
}

func imports(file *ast.File) (paths []string) {
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		paths = append(paths, imported)
	}
	return paths
}

func TestImportsFollowTheLayers(t *testing.T) {
	for dir, files := range sources(t) {
		apart := short(dir) == "testenv"
		assert.True(t, apart || layerOf(dir) >= 0, "%s has no layer", dir)
		for _, file := range files {
			for _, imported := range imports(file) {
				for library, allowed := range confined {
					if strings.HasPrefix(imported, library) {
						assert.Contains(t, allowed, short(dir), "%s imports %s", dir, imported)
					}
				}
				if slices.Contains(pure, short(dir)) {
					assert.NotContains(t, []string{"os", "net", "crypto/rand", "math/rand"}, imported, dir)
				}
				switch other, ours := strings.CutPrefix(imported, module); {
				case !ours:
				case apart:
					assert.Equal(t, "testenv", short(other), "testenv judges the product, so it may share no code with it")
				case short(other) == "testenv":
					assert.Contains(t, []string{"rehearsal", "scenarios", "bench", "cli", "deploy"}, short(dir))
				default:
					assert.LessOrEqual(t, layerOf(other), layerOf(dir), "%s imports %s", dir, other)
				}
			}
		}
	}
}

func TestPublicPackagesExportNoInternalType(t *testing.T) {
	for dir, files := range sources(t) {
		if strings.Contains(dir, "internal") {
			continue
		}
		for _, file := range files {
			var hidden []string
			for _, imported := range imports(file) {
				if strings.HasPrefix(imported, module+"internal/") {
					hidden = append(hidden, path.Base(imported))
				}
			}
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					node.Body = nil
					return node.Recv == nil || ast.IsExported(receiver(node))
				case *ast.ValueSpec:
					node.Values = nil
				case *ast.SelectorExpr:
					if name, is := node.X.(*ast.Ident); is {
						assert.NotContains(t, hidden, name.Name, "%s exports %s.%s", dir, name.Name, node.Sel.Name)
					}
				}
				return true
			})
		}
	}
}

func receiver(method *ast.FuncDecl) (name string) {
	ast.Inspect(method.Recv.List[0].Type, func(node ast.Node) bool {
		if ident, is := node.(*ast.Ident); is && name == "" {
			name = ident.Name
		}
		return true
	})
	return name
}
