package sample

import (
	"fmt"
	"go/ast"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// A benchmark makes each call thousands of times, and outside whet. So a call that changes a file, starts a
// process or sends a request is left out of it. The analysis of effects cannot tell these from reading a file or
// a variable, nor which calls take such a path, so each call is tried in a build that stops it there.

// actions are the standard functions by which code begins to do such things.
var actions = map[string][]string{
	"os": {
		"Chmod", "Chown", "Chtimes", "CopyFS", "Create", "Lchown", "Link", "Mkdir", "MkdirAll", "OpenFile", "OpenRoot",
		"Remove", "RemoveAll", "Rename", "StartProcess", "FindProcess", "Symlink", "Truncate", "WriteFile",
	},
	"io/ioutil":    {"WriteFile"},
	"os/exec":      {"Command", "CommandContext", "Cmd"},
	"net":          {"Dial", "DialTimeout", "DialTCP", "DialUDP", "DialUnix", "Dialer", "Listen", "ListenPacket"},
	"crypto/tls":   {"Dial", "DialWithDialer", "Dialer"},
	"net/http":     {"Get", "Head", "Post", "PostForm", "NewRequest", "NewRequestWithContext"},
	"net/smtp":     {"Dial", "SendMail"},
	"net/rpc":      {"Dial", "DialHTTP"},
	"database/sql": {"Open", "OpenDB"},
	"syscall":      {"Exec", "Kill", "Unlink"},
}

// transportCode stops the requests that dependencies send too, unless they have a transport of their own.
const transportCode = `package %s

import (whet_ %q; whet_http "net/http")

type whet_transport struct{ next whet_http.RoundTripper }

func (t whet_transport) RoundTrip(r *whet_http.Request) (*whet_http.Response, error) {
	whet_.Refuse("the network")
	return t.next.RoundTrip(r)
}

func init() { whet_.BeforeCheck = func() { whet_http.DefaultTransport = whet_transport{whet_http.DefaultTransport} } }
`

// Refusals returns the files of the user's that a package builds on, changed to stop a replayed call before any action.
func Refusals(pkg *source.Package) (gotool.Files, error) {
	graph, files := pkg.Program.Graph, gotool.Files{}
	importPath, _ := recorder(graph, pkg.Package)
	for _, p := range graph.Packages {
		if p.Module == nil || !p.Module.Main || p.ForTest != "" || !graph.Imports([]string{pkg.Path()}, p.Path()) {
			continue
		}
		for _, name := range p.Files(p.GoFiles, p.CgoFiles) {
			file, err := pkg.Program.Parse(name)
			if err != nil {
				return nil, err
			}
			if edits := refusalsIn(file); len(edits) > 0 {
				if files[name], err = edit.Apply(file.Content, append(edits, importEdit(file, importPath))); err != nil {
					return nil, err
				}
			}
		}
	}
	if graph.Imports([]string{pkg.Path()}, "net/http") {
		files[filepath.Join(pkg.Dir, "whet_transport_test.go")] = fmt.Appendf(nil, transportCode, pkg.Name, importPath)
	}
	return files, nil
}

func refusalsIn(file *source.File) (edits []edit.Edit) {
	imported := map[string][]string{}
	for _, spec := range file.Syntax.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // the file has compiled
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imported[name] = actions[importPath]
	}
	for n := range ast.Preorder(file.Syntax) {
		selector, ok := n.(*ast.SelectorExpr)
		if !ok || !slices.Contains(imported[file.Text(selector.X)], selector.Sel.Name) {
			continue
		}
		around, _ := astutil.PathEnclosingInterval(file.Syntax, n.Pos(), n.End())
		if call, ok := around[1].(*ast.CallExpr); ok && selector.Sel.Name == "OpenFile" && len(call.Args) > 1 && strings.HasSuffix(file.Text(call.Args[1]), ".O_RDONLY") {
			continue
		}
		if stmt := listedStatement(around); stmt != nil {
			at := file.Offset(stmt.Pos())
			what := fmt.Sprintf("%s at %s:%d", file.Text(n), filepath.Base(file.Path), file.Line(n.Pos()))
			edits = append(edits, edit.Edit{Start: at, End: at, New: fmt.Sprintf("whet_.Refuse(%q); ", what)})
		}
	}
	return edits
}

// listedStatement returns the innermost of some nested nodes that another statement can be put before, or nil.
func listedStatement(around []ast.Node) ast.Stmt {
	for i, n := range around[:len(around)-1] {
		var list []ast.Stmt
		switch outer := around[i+1].(type) {
		case *ast.BlockStmt:
			list = outer.List
		case *ast.CaseClause:
			list = outer.Body
		case *ast.CommClause:
			list = outer.Body
		}
		switch stmt := n.(type) {
		case *ast.CaseClause, *ast.CommClause:
		case ast.Stmt:
			if slices.Contains(list, stmt) {
				return stmt
			}
		}
	}
	return nil
}
