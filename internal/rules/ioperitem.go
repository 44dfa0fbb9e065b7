package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/source"
)

var ioPerItem = &Rule{
	Name:    "io-per-item",
	Message: "a loop makes a query, a request or a file access for each element",
	Advice:  "fetch or store all the elements in one batch",
	Manual: Manual{
		Mechanism: "A query or a request costs a round trip, parsing and bookkeeping, and a file an open, a stat and a close, however " +
			"little it carries. A loop that makes one for each element pays that every time, and waits for each before it starts the next. " +
			"whet follows the element into the call, also through your own functions. Retries, pages, batches, workers on a channel, " +
			"and loops over the files that a program was asked to process are not reported.",
		Gain:          "20 times faster on 20 requests to loopback, made as one",
		Before:        "for _, id := range ids {\n\trow := db.QueryRow(\"SELECT name FROM users WHERE id = $1\", id)\n\tnames[id] = scanName(row)\n}",
		After:         "rows, err := db.Query(\"SELECT id, name FROM users WHERE id = ANY($1)\", ids)\nif err != nil {\n\treturn err\n}\nscanNames(rows, names)",
		RewrittenWhen: "never: a batch needs another query or endpoint, and fails as a whole.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    func(f *function) []*site { return append(findRoundTrips(f), findFileAccesses(f)...) },
}

// roundTrip is a kind of call to another process.
type roundTrip struct {
	mechanism    mechanism
	noun, advice string // the advice has a %s for the collection
}

func sqlCalls(verb string) mechanism {
	return through("database/sql.(*DB)."+verb, "database/sql.(*Tx)."+verb, "database/sql.(*Stmt)."+verb, "database/sql.(*Conn)."+verb)
}

var roundTrips = []roundTrip{
	{sqlCalls("Query"), "a database query", "fetch the rows for all of %s before the loop, with IN or a join, and look them up in a map"},
	{sqlCalls("Exec"), "a database statement", "store all of %s with statements of many rows each, in one transaction"},
	{through("net/http.(*Client).do", "net/http.(*Client).Do", "net/rpc.(*Client).Call"), "a request",
		"send all of %s in one request if the server can take that, or else a few requests at a time"},
	{through("os/exec.(*Cmd)."), "a new process", "pass all of %s to one run of the command"},
}

// itemLoop is a loop over the elements of a collection.
type itemLoop struct {
	*function
	loop       cursor
	collection ast.Expr
}

// itemLoopAround returns the innermost loop around c, if it is over elements. A loop that
// only counts may be retrying or paging.
func (f *function) itemLoopAround(c cursor) *itemLoop {
	loops := f.workLoops(c)
	if len(loops) == 0 {
		return nil
	}
	l := &itemLoop{function: f, loop: loops[0]}
	switch loop := loops[0].Node().(type) {
	case *ast.RangeStmt:
		l.collection = loop.X
		if length := f.callTo(loop.X, "len"); length != nil {
			l.collection = length.Args[0]
		}
	case *ast.ForStmt:
		if next := f.callTo(loop.Cond, "(*database/sql.Rows).Next"); next != nil && methodOperand(next) != nil {
			l.collection = methodOperand(next)
			return l
		}
		if cond, ok := loop.Cond.(*ast.BinaryExpr); ok && is[*ast.IncDecStmt](loop.Post) && f.callTo(cond.Y, "len") != nil {
			l.collection = f.callTo(cond.Y, "len").Args[0]
		}
	}
	var element types.Type
	switch t := f.typeOf(l.collection).Underlying().(type) {
	case *types.Slice:
		element = t.Elem()
	case *types.Map:
		element = t.Key()
	}
	if element == nil || is[*ast.CompositeLit](l.collection) || (is[*types.Slice](element.Underlying()) && !isBytes(element)) {
		return nil
	}
	return l
}

// varies reports whether e is worked out from the loop's element.
func (l *itemLoop) varies(e ast.Node, depth int) bool {
	return has(e, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		if !ok || l.info.Uses[id] == nil || !declaredIn(l.info.Uses[id], l.loop.Node()) {
			return false
		}
		v := l.variable(id)
		if v == nil {
			return false
		}
		if v.def.Parent() == l.loop || v.def.Parent().Parent() == l.loop || slices.ContainsFunc(v.uses, func(use cursor) bool { return is[*ast.UnaryExpr](use.Parent().Node()) && l.isAddressed(use) }) {
			return true
		}
		return depth < deepestHelper && declaredWith(v) != nil && l.varies(declaredWith(v), depth+1)
	})
}

// findRoundTrips leaves it to the stack to say what a call does, since a store is often behind an interface.
func findRoundTrips(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, l := c.Node().(*ast.CallExpr), f.itemLoopAround(c)
		callee, _ := typeutil.Callee(f.info, call).(*types.Func)
		if l == nil || callee == nil || callee.Pkg() == nil || is[*ast.GoStmt](c.Parent().Node()) {
			continue
		}
		path, operands := callee.Pkg().Path(), call.Args
		if path == "os/exec" {
			operands = []ast.Expr{call.Fun}
		}
		standard := callee.Pkg() != f.Package.Types && source.IsStandard(stack.Frame{Function: path + ".F"})
		if (standard && !slices.Contains([]string{"database/sql", "net/http", "net/rpc", "os/exec"}, path)) ||
			!slices.ContainsFunc(operands, func(e ast.Expr) bool { return l.varies(e, 0) }) ||
			(!call.Ellipsis.IsValid() && slices.ContainsFunc(call.Args, func(e ast.Expr) bool { return l.isBatch(e) })) {
			continue
		}
		for _, trip := range roundTrips {
			collection := types.ExprString(l.collection)
			sites = append(sites, &site{
				nodes: []ast.Node{call}, waits: true, lifts: true,
				mechanism: func(beneath []stack.Frame) bool {
					return trip.mechanism(beneath) && strings.HasSuffix(stack.Plain(beneath[0].Function), "."+callee.Name())
				},
				// If a helper loops itself, that loop is the one to mend.
				confirm: func([]evidence.Cost) bool { return !f.helperLoopsOverItems(callee) },
				message: fmt.Sprintf("%s makes %s for each element of %s", types.ExprString(call.Fun), trip.noun, collection),
				advice:  fmt.Sprintf(trip.advice, collection),
			})
		}
	}
	return sites
}

func (l *itemLoop) isBatch(e ast.Expr) bool {
	return is[*types.Slice](l.typeOf(e).Underlying()) && !isBytes(l.typeOf(e)) && l.varies(e, 0)
}

func (f *function) helperLoopsOverItems(callee *types.Func) bool {
	helper := f.Package.Func(callee)
	return helper != nil && len(findRoundTrips(newFunction(helper))) > 0
}

var (
	fileAccesses = strings.Fields("os.ReadFile io/ioutil.ReadFile os.Open os.OpenFile os.WriteFile io/ioutil.WriteFile os.Stat os.Lstat")
	accessedFile = through("os.ReadFile", "os.OpenFile", "os.WriteFile", "os.Stat", "os.Lstat", "os.(*File).Close")
)

func findFileAccesses(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, l := c.Node().(*ast.CallExpr), f.itemLoopAround(c)
		if l == nil || strings.Contains(f.typeOf(l.collection).String(), "fs.") || strings.Contains(f.typeOf(l.collection).String(), "os.") {
			continue // a folder's listing is the work itself
		}
		access, kind := f.fileAccess(call, func(e ast.Expr) bool { return l.varies(e, 0) })
		if kind == otherPath {
			continue
		}
		name, collection := types.ExprString(call.Fun), types.ExprString(l.collection)
		s := &site{nodes: []ast.Node{call}, mechanism: accessedFile, lifts: true}
		switch writes := strings.HasSuffix(access, "WriteFile") || access == "os.OpenFile"; {
		case kind == samePath && !strings.HasSuffix(access, "tat"):
			s.message = fmt.Sprintf("%s opens the same file again for each element of %s", name, collection)
			if s.advice = "read the file once, before the loop"; writes {
				s.advice = "open the file once before the loop, or write it once afterwards"
			}
		case kind == samePath, writes:
			continue
		case strings.HasSuffix(access, "tat"):
			s.message = fmt.Sprintf("%s asks the file system about a name for each element of %s", name, collection)
			s.advice = "list the folder once with os.ReadDir, and look the names up in a map"
		default:
			s.message = fmt.Sprintf("%s opens a file for each element of %s", name, collection)
			s.advice = fmt.Sprintf("keep what was read if elements of %s recur, or store the records together in one file", collection)
		}
		sites = append(sites, s)
	}
	return sites
}

// pathKind is how a path depends on a loop's element.
type pathKind int

const (
	otherPath pathKind = iota // as when the element is a path
	samePath
	keyedPath // the element is a key, from which a name is made
)

// fileAccess returns the access that a call is, or that its helper makes in any case.
func (f *function) fileAccess(call *ast.CallExpr, varies func(ast.Expr) bool) (string, pathKind) {
	if f.callTo(call, fileAccesses...) != nil {
		return f.callee(call), f.kindOfPath(call.Args[0], varies)
	}
	callee := typeutil.StaticCallee(f.info, call)
	helper := f.Package.Func(callee)
	if helper == nil || callee.Signature().Variadic() || callee.Signature().Params().Len() != len(call.Args) {
		return "", otherPath
	}
	inner := newFunction(helper)
	accesses := inner.calls(fileAccesses...)
	if len(accesses) != 1 || len(loopsAround(accesses[0])) > 0 || (callee.Signature().Recv() != nil && varies(call.Fun)) {
		return "", otherPath
	}
	access := accesses[0].Node().(*ast.CallExpr)
	var fromElement func(ast.Expr) bool
	fromElement = func(e ast.Expr) bool {
		return has(e, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			if !ok || inner.variable(id) == nil {
				return false
			}
			if v := inner.variable(id); v.Kind() != types.LocalVar {
				i := slices.Index(slices.Collect(callee.Origin().Signature().Params().Variables()), v.Var)
				return i >= 0 && varies(call.Args[i])
			}
			return inner.initialValue(id) == nil || fromElement(inner.initialValue(id))
		})
	}
	kind := inner.kindOfPath(access.Args[0], fromElement)
	if kind == samePath && slices.ContainsFunc(call.Args, func(e ast.Expr) bool {
		return hasInfo(f.typeOf(e), types.IsString) && !varies(e) && f.kindOfPath(e, varies) != samePath
	}) {
		kind = otherPath
	}
	return inner.callee(access), kind
}

func (f *function) kindOfPath(path ast.Expr, varies func(ast.Expr) bool) pathKind {
	if value := f.initialValue(path); value != nil && varies(path) {
		path = value
	}
	if !varies(path) {
		changes := has(path, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			return (ok && f.variable(id) != nil && (slices.ContainsFunc(f.variable(id).uses, isWrite) || len(loopsAround(f.variable(id).def)) > 0)) ||
				(f.isCallOrReceive(n) && f.callTo(n, "path/filepath.Join") == nil)
		})
		if changes {
			return otherPath
		}
		return samePath
	}
	if join := f.callTo(path, "path/filepath.Join", "path.Join"); join != nil && len(join.Args) > 1 && !slices.ContainsFunc(join.Args[:len(join.Args)-1], varies) {
		path = join.Args[len(join.Args)-1]
	}
	if parts := f.operands(path); f.callTo(path, "fmt.Sprintf", "strconv.Itoa") != nil || (len(parts) > 1 && f.isConst(parts[len(parts)-1]) && !strings.Contains(f.text(parts[len(parts)-1]), "/")) {
		return keyedPath
	}
	return otherPath
}
