package simulation

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const siteMarker = "// guards: "

// site is the outermost statement or expression that begins on a marked line.
type site struct {
	ast.Node
	function *ast.FuncDecl
	file     *token.File
	source   []byte
}

func (s site) text(n ast.Node) string {
	return string(s.source[s.file.Offset(n.Pos()):s.file.Offset(n.End())])
}

// findSites reads the whole module, so a site may move to any file.
func findSites(t *testing.T) map[string]site {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	found := map[string]site{}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(source, []byte(siteMarker)) {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, parser.ParseComments|parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, group := range file.Comments {
			if name, marks := strings.CutPrefix(group.List[0].Text, siteMarker); marks {
				require.NotContains(t, found, name, "%s repeats the marker", path)
				found[name] = siteBefore(group.Pos(), file, site{file: files.File(file.Pos()), source: source})
			}
		}
		return nil
	}))
	return found
}

func siteBefore(marker token.Pos, file *ast.File, s site) site {
	for n := range ast.Preorder(file) {
		if function, ok := n.(*ast.FuncDecl); ok {
			s.function = function
		}
		if s.file.Line(n.Pos()) == s.file.Line(marker) {
			s.Node = n
			break
		}
	}
	return s
}

// A mutation gives the part of a site to replace, and its new text. The part is nil if the site has another shape.
// The old code mostly stays in the new, so that nothing becomes unused.
type mutation func(site) (part ast.Node, text string)

var (
	always = condition("true || (%s)")
	never  = condition("false && (%s)")
)

// condition rewrites that of an if or a case.
func condition(format string) mutation {
	return func(s site) (ast.Node, string) {
		switch n := s.Node.(type) {
		case *ast.IfStmt:
			return n.Cond, fmt.Sprintf(format, s.text(n.Cond))
		case *ast.CaseClause:
			if len(n.List) == 1 {
				return n.List[0], fmt.Sprintf(format, s.text(n.List[0]))
			}
		}
		return nil, ""
	}
}

// ignoreLeftOf leaves the first && or || to its right operand.
func ignoreLeftOf(operator token.Token) mutation {
	neutral := map[token.Token]string{token.LAND: "(true || %s)", token.LOR: "(false && (%s))"}[operator]
	return func(s site) (ast.Node, string) {
		for n := range ast.Preorder(s.Node) {
			if binary, ok := n.(*ast.BinaryExpr); ok && binary.Op == operator {
				return binary.X, fmt.Sprintf(neutral, s.text(binary.X))
			}
		}
		return nil, ""
	}
}

// lastValue rewrites the site's last argument, or the last field of its literal.
func lastValue(format string) mutation {
	return func(s site) (part ast.Node, text string) {
		for n := range ast.Preorder(s.Node) {
			if call, ok := n.(*ast.CallExpr); ok && len(call.Args) > 0 {
				part = call.Args[len(call.Args)-1]
			} else if field, ok := n.(*ast.KeyValueExpr); ok {
				part = field.Value
			}
		}
		if part == nil {
			return nil, ""
		}
		return part, fmt.Sprintf(format, s.text(part))
	}
}

func skip(s site) (ast.Node, string) { return s.Node, "if false { " + s.text(s.Node) + " }" }

// returnNil comes before a statement, or first in the body of an if.
func returnNil(s site) (ast.Node, string) {
	part := s.Node
	if branch, ok := part.(*ast.IfStmt); ok {
		part = branch.Body.List[0]
	}
	return part, "return nil; " + s.text(part)
}

func returnAsAtTheEnd(s site) (ast.Node, string) {
	body := s.function.Body.List
	return s.Node, s.text(body[len(body)-1])
}

// plant returns the files that have the bug, by path.
func (b plantedBug) plant(t *testing.T, marked map[string]site) map[string][]byte {
	type edit struct {
		site
		from, to int
		text     string
	}
	var edits []edit
	for name, mutate := range b.sites {
		s := marked[name]
		require.NotNil(t, s.Node, "%s: no line of code ends in %q", b.name, siteMarker+name)
		part, text := mutate(s)
		require.NotNil(t, part, "%s: the code at %q has another shape; plant the bug anew", b.name, siteMarker+name)
		edits = append(edits, edit{s, s.file.Offset(part.Pos()), s.file.Offset(part.End()), text})
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.from, a.from) }) // so that offsets stay true
	planted := map[string][]byte{}
	for _, e := range edits {
		path := e.file.Name()
		if planted[path] == nil {
			planted[path] = slices.Clone(e.source)
		}
		planted[path] = slices.Replace(planted[path], e.from, e.to, []byte(e.text)...)
		_, err := parser.ParseFile(token.NewFileSet(), path, planted[path], parser.SkipObjectResolution)
		require.NoError(t, err, b.name)
	}
	return planted
}
