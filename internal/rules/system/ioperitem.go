package system

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var IoPerItem = &engine.Rule{
	Name:    "io-per-item",
	Message: "a loop makes a query, a request or a file access for each element",
	Advice:  "fetch or store all the elements in one batch",
	Manual: engine.Manual{
		Mechanism: "A query or a request costs a round trip, parsing and bookkeeping, and a file an open, a stat and a close, however " +
			"little it carries. A loop that makes one for each element pays that every time, and waits for each before it starts the next. " +
			"Under `whet run`, whet counts queries and requests, and so sees them through helpers, interfaces, an ORM, goroutines and recursion: " +
			"a request that sends one statement five times or more from one place is a finding. " +
			"Elsewhere it follows the element into the call in the source. Retries, pages, batches, workers that wait for jobs, " +
			"and loops over the files that a program was asked to process are not reported.",
		Gain:          "20 times faster on 20 requests to loopback, made as one",
		Before:        "for _, id := range ids {\n\trow := db.QueryRow(\"SELECT name FROM users WHERE id = $1\", id)\n\tnames[id] = scanName(row)\n}",
		After:         "rows, err := db.Query(\"SELECT id, name FROM users WHERE id = ANY($1)\", ids)\nif err != nil {\n\treturn err\n}\nscanNames(rows, names)",
		RewrittenWhen: "never: a batch needs another query or endpoint, and fails as a whole.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    func(f *query.Function) []*engine.Site { return append(findRoundTrips(f), findFileAccesses(f)...) },
}

// roundTrip is a kind of call to another process.
type roundTrip struct {
	mechanism    engine.Mechanism
	noun, advice string // the advice has a %s for the collection
}

func sqlCalls(verb string) engine.Mechanism {
	return engine.Through("database/sql.(*DB)."+verb, "database/sql.(*Tx)."+verb, "database/sql.(*Stmt)."+verb, "database/sql.(*Conn)."+verb)
}

var roundTrips = []roundTrip{
	{sqlCalls("Query"), "a database query", "fetch the rows for all of %s before the loop, with IN or a join, and look them up in a map"},
	{sqlCalls("Exec"), "a database statement", "store all of %s with statements of many rows each, in one transaction"},
	{engine.Through("net/http.(*Client).do", "net/http.(*Client).Do", "net/rpc.(*Client).Call"), "a request",
		"send all of %s in one request if the server can take that, or else a few requests at a time"},
	{engine.Through("os/exec.(*Cmd)."), "a new process", "pass all of %s to one run of the command"},
}

// itemLoop is a loop over the elements of a collection.
type itemLoop struct {
	*query.Function
	loop       query.Cursor
	collection ast.Expr
}

// itemLoopAround returns the innermost loop around c, if it is over elements. A loop that
// only counts may be retrying or paging.
func itemLoopAround(f *query.Function, c query.Cursor) *itemLoop {
	loops := f.WorkLoops(c)
	if len(loops) == 0 {
		return nil
	}
	l := &itemLoop{Function: f, loop: loops[0]}
	switch loop := loops[0].Node().(type) {
	case *ast.RangeStmt:
		l.collection = loop.X
		if length := f.CallTo(loop.X, "len"); length != nil {
			l.collection = length.Args[0]
		}
	case *ast.ForStmt:
		if next := f.CallTo(loop.Cond, "(*database/sql.Rows).Next"); next != nil && query.MethodOperand(next) != nil {
			l.collection = query.MethodOperand(next)
			return l
		}
		if cond, ok := loop.Cond.(*ast.BinaryExpr); ok && query.Is[*ast.IncDecStmt](loop.Post) && f.CallTo(cond.Y, "len") != nil {
			l.collection = f.CallTo(cond.Y, "len").Args[0]
		}
	}
	var element types.Type
	switch t := f.TypeOf(l.collection).Underlying().(type) {
	case *types.Slice:
		element = t.Elem()
	case *types.Map:
		element = t.Key()
	}
	if element == nil || query.Is[*ast.CompositeLit](l.collection) ||
		(query.Is[*types.Slice](element.Underlying()) && !query.IsBytes(element)) {
		return nil
	}
	return l
}

// varies reports whether e is worked out from the loop's element.
func (l *itemLoop) varies(e ast.Node, depth int) bool {
	return query.Has(e, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		if !ok || l.Info.Uses[id] == nil || !query.DeclaredIn(l.Info.Uses[id], l.loop.Node()) {
			return false
		}
		v := l.Variable(id)
		if v == nil {
			return false
		}
		if v.Def.Parent() == l.loop || v.Def.Parent().Parent() == l.loop || slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
			return query.Is[*ast.UnaryExpr](use.Parent().Node()) && l.IsAddressed(use)
		}) {
			return true
		}
		return depth < query.DeepestHelper && query.DeclaredWith(v) != nil && l.varies(query.DeclaredWith(v), depth+1)
	})
}

// findRoundTrips leaves it to the stack to say what a call does, since a store is often behind an interface.
func findRoundTrips(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, l := c.Node().(*ast.CallExpr), itemLoopAround(f, c)
		callee, _ := typeutil.Callee(f.Info, call).(*types.Func)
		if l == nil || callee == nil || callee.Pkg() == nil || query.Is[*ast.GoStmt](c.Parent().Node()) {
			continue
		}
		path, operands := callee.Pkg().Path(), call.Args
		if path == "os/exec" {
			operands = []ast.Expr{call.Fun}
		}
		standard := callee.Pkg() != f.Package.Types && stack.IsStandard(stack.Frame{Function: path + ".F"})
		if (standard && !slices.Contains([]string{"database/sql", "net/http", "net/rpc", "os/exec"}, path)) ||
			!slices.ContainsFunc(operands, func(e ast.Expr) bool { return l.varies(e, 0) }) ||
			(!call.Ellipsis.IsValid() && slices.ContainsFunc(call.Args, func(e ast.Expr) bool { return l.isBatch(e) })) {
			continue
		}
		for _, trip := range roundTrips {
			collection := types.ExprString(l.collection)
			sites = append(sites, &engine.Site{
				Nodes: []ast.Node{call}, Waits: true, Lifts: true,
				Mechanism: func(beneath []stack.Frame) bool {
					return trip.mechanism(beneath) && strings.HasSuffix(stack.Plain(beneath[0].Function), "."+callee.Name())
				},
				// Counts know how often the call is made. And if a helper loops itself, that loop is the one to mend.
				Confirm: func(costs []evidence.Cost) bool {
					isCounted := slices.ContainsFunc(costs, func(c evidence.Cost) bool { return c.Counted })
					return !isCounted && !helperLoopsOverItems(f, callee)
				},
				Message: fmt.Sprintf("%s makes %s for each element of %s", types.ExprString(call.Fun), trip.noun, collection),
				Advice:  fmt.Sprintf(trip.advice, collection),
			})
		}
	}
	return sites
}

func (l *itemLoop) isBatch(e ast.Expr) bool {
	return query.Is[*types.Slice](l.TypeOf(e).Underlying()) && !query.IsBytes(l.TypeOf(e)) && l.varies(e, 0)
}

func helperLoopsOverItems(f *query.Function, callee *types.Func) bool {
	helper := f.Package.Func(callee)
	return helper != nil && len(findRoundTrips(query.NewFunction(helper))) > 0
}

var (
	fileAccesses = strings.Fields("os.ReadFile io/ioutil.ReadFile os.Open os.OpenFile os.WriteFile io/ioutil.WriteFile os.Stat os.Lstat")
	accessedFile = engine.Through("os.ReadFile", "os.OpenFile", "os.WriteFile", "os.Stat", "os.Lstat", "os.(*File).Close")
)

func findFileAccesses(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, l := c.Node().(*ast.CallExpr), itemLoopAround(f, c)
		if l == nil || strings.Contains(f.TypeOf(l.collection).String(), "fs.") ||
			strings.Contains(f.TypeOf(l.collection).String(), "os.") {
			continue // a folder's listing is the work itself
		}
		access, kind := fileAccess(f, call, func(e ast.Expr) bool { return l.varies(e, 0) })
		if kind == otherPath {
			continue
		}
		name, collection := types.ExprString(call.Fun), types.ExprString(l.collection)
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: accessedFile, Lifts: true}
		switch writes := strings.HasSuffix(access, "WriteFile") || access == "os.OpenFile"; {
		case kind == samePath && !strings.HasSuffix(access, "tat"):
			s.Message = fmt.Sprintf("%s opens the same file again for each element of %s", name, collection)
			s.Advice = "read the file once, before {loop}"
			if writes {
				s.Advice = "open the file once before the loop, or write it once afterwards"
			}
		case kind == samePath, writes:
			continue
		case strings.HasSuffix(access, "tat"):
			s.Message = fmt.Sprintf("%s asks the file system about a name for each element of %s", name, collection)
			s.Advice = "list the folder once with os.ReadDir, and look the names up in a map"
		default:
			s.Message = fmt.Sprintf("%s opens a file for each element of %s", name, collection)
			s.Advice = fmt.Sprintf("keep what was read if elements of %s recur, or store the records together in one file", collection)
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
func fileAccess(f *query.Function, call *ast.CallExpr, varies func(ast.Expr) bool) (string, pathKind) {
	if f.CallTo(call, fileAccesses...) != nil {
		return f.Callee(call), kindOfPath(f, call.Args[0], varies)
	}
	callee := typeutil.StaticCallee(f.Info, call)
	helper := f.Package.Func(callee)
	if helper == nil || callee.Signature().Variadic() || callee.Signature().Params().Len() != len(call.Args) {
		return "", otherPath
	}
	inner := query.NewFunction(helper)
	accesses := inner.Calls(fileAccesses...)
	if len(accesses) != 1 || len(query.LoopsAround(accesses[0])) > 0 || (callee.Signature().Recv() != nil && varies(call.Fun)) {
		return "", otherPath
	}
	access := accesses[0].Node().(*ast.CallExpr)
	var fromElement func(ast.Expr) bool
	fromElement = func(e ast.Expr) bool {
		return query.Has(e, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			if !ok || inner.Variable(id) == nil {
				return false
			}
			if v := inner.Variable(id); v.Kind() != types.LocalVar {
				i := slices.Index(slices.Collect(callee.Origin().Signature().Params().Variables()), v.Var)
				return i >= 0 && varies(call.Args[i])
			}
			return inner.InitialValue(id) == nil || fromElement(inner.InitialValue(id))
		})
	}
	kind := kindOfPath(inner, access.Args[0], fromElement)
	if kind == samePath && slices.ContainsFunc(call.Args, func(e ast.Expr) bool {
		return query.HasInfo(f.TypeOf(e), types.IsString) && !varies(e) && kindOfPath(f, e, varies) != samePath
	}) {
		kind = otherPath
	}
	return inner.Callee(access), kind
}

func kindOfPath(f *query.Function, path ast.Expr, varies func(ast.Expr) bool) pathKind {
	if value := f.InitialValue(path); value != nil && varies(path) {
		path = value
	}
	if !varies(path) {
		changes := query.Has(path, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			return (ok && f.Variable(id) != nil && (slices.ContainsFunc(f.Variable(id).Uses, query.IsWrite) || len(query.LoopsAround(f.Variable(id).Def)) > 0)) ||
				(f.IsCallOrReceive(n) && f.CallTo(n, "path/filepath.Join") == nil)
		})
		if changes {
			return otherPath
		}
		return samePath
	}
	if join := f.CallTo(path, "path/filepath.Join", "path.Join"); join != nil && len(join.Args) > 1 &&
		!slices.ContainsFunc(join.Args[:len(join.Args)-1], varies) {
		path = join.Args[len(join.Args)-1]
	}
	if parts := f.Operands(path); f.CallTo(path, "fmt.Sprintf", "strconv.Itoa") != nil ||
		(len(parts) > 1 && f.IsConst(parts[len(parts)-1]) && !strings.Contains(f.Text(parts[len(parts)-1]), "/")) {
		return keyedPath
	}
	return otherPath
}
