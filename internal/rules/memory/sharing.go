package memory

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// FalseSharing is the rule for goroutines that write to different variables in one cache line.
var FalseSharing = &engine.Rule{
	Name:    "false-sharing",
	Message: "goroutines write to neighbours in one cache line",
	Advice:  "pad what each goroutine writes, or count in a local variable and store it once",
	Manual: engine.Manual{
		Mechanism: "Cores own memory in lines of 64 bytes, or 128 on some processors. A write takes the whole line away from every other core, " +
			"so two goroutines that each have their own counter slow each other as if they had the same one. No profile shows that as waiting. " +
			"whet looks for hot writes to neighbouring elements or fields, builds a copy of the code with padding between them, and times both. " +
			"If goroutines write to the very same variable, padding gains nothing, and there is no finding.",
		Before:        "type shard struct {\n\tmu sync.Mutex\n\tn  int\n}",
		After:         "type shard struct {\n\tmu sync.Mutex\n\tn  int\n\t_  [128]byte\n}",
		RewrittenWhen: "never: padding changes the size and the layout of a type.",
		WithheldWhen:  []string{},
	},
}

const cacheLine = 64

// HotLine is a line on which goroutines beside the main one spend time.
type HotLine struct {
	Func *source.Func
	Line int
}

// Neighbours is data in one cache line, of which different goroutines may write different parts.
type Neighbours struct {
	Func          *source.Func // with the first write
	Line          int
	Cause, Advice string
	Hot           []int // the lines that bear its cost, as indexes
	// Distinct is set if the source shows that each goroutine has a part of its own.
	Distinct bool
	// Growth is how many times larger padding makes the data.
	Growth int64
	// Padded returns the files with padding between the parts, or nil if whet cannot write them.
	Padded func() gotool.Files
}

// access is a read or a write near a hot line.
type access struct {
	f      *query.Function
	at     query.Cursor
	hot    int
	write  bool
	synced bool // it is atomic, or takes a lock
}

// part is an element or a field that an access reaches.
type part struct {
	access
	in    *query.Function // where it is chosen, which may be a caller of the access
	where query.Cursor
	// started is set if it is chosen for a goroutine, in the go statement.
	started bool

	whole *types.Struct // of a field
	field *types.Var
	list  ast.Expr // of an element; nil for objects that a loop allocates one after another
	index ast.Expr
	item  types.Type
}

// FindNeighbours returns what may be falsely shared on some lines. Only timing can confirm it.
func FindNeighbours(hot []HotLine) []Neighbours {
	var parts []part
	for i, h := range hot {
		f := query.NewFunction(h.Func)
		for _, a := range accessesIn(f, linesNear(f, h.Line), 0) {
			a.hot = i
			parts = append(parts, partsOf(a, a.f, a.at, false, 0)...)
		}
	}
	return append(neighbouringElements(parts), neighbouringFields(parts)...)
}

// linesNear chooses the lines whose cost a sample on one line may be. A sample lands on an instruction after the
// one that waited, which after the end of a loop's body is the loop's head.
func linesNear(f *query.Function, line int) func(int) bool {
	const reach = 3
	end := line
	for c := range f.Cursor.Preorder((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		if f.File.Line(c.Node().Pos()) == line {
			end = f.File.Line(c.Node().End())
		}
	}
	return func(l int) bool { return (line-reach <= l && l <= line) || (end-reach <= l && l <= end) || l == line+1 }
}

func accessesIn(f *query.Function, near func(int) bool, depth int) (all []access) {
	const deepest = 2
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.SelectorExpr)(nil), (*ast.IndexExpr)(nil), (*ast.StarExpr)(nil)) {
		if !near(f.File.Line(c.Node().Pos())) {
			continue
		}
		call, isCall := c.Node().(*ast.CallExpr)
		if !isCall {
			if kind := c.ParentEdgeKind(); kind != edge.CallExpr_Fun && kind != edge.UnaryExpr_X && !f.Info.Types[c.Node().(ast.Expr)].IsType() {
				all = append(all, access{f: f, at: c, write: query.IsWrite(c)})
			}
			continue
		}
		name := f.Callee(call)
		writes := !strings.HasPrefix(query.LastName(name), "Load")
		switch {
		case query.StartsWithAny(name, "(*sync/atomic.", "(*sync.Mutex).", "(*sync.RWMutex).") && query.MethodOperand(call) != nil:
			all = append(all, access{f: f, at: f.CursorOf(query.MethodOperand(call)), write: writes, synced: true})
		case strings.HasPrefix(name, "sync/atomic.") && len(call.Args) > 0:
			all = append(all, access{f: f, at: f.CursorOf(call.Args[0]), write: writes, synced: true})
		case depth < deepest:
			if callee := calledBy(f, call); callee != nil && mayBeInlined(callee) {
				all = append(all, accessesIn(callee, func(int) bool { return true }, depth+1)...)
			}
		}
	}
	return all
}

// partsOf returns the elements and fields that hold the memory at c, or that c points to.
func partsOf(a access, f *query.Function, c query.Cursor, started bool, depth int) (parts []part) {
	const deepest = 8
	if depth > deepest {
		return nil
	}
	here := part{access: a, in: f, where: c, started: started}
	inner := func(e ast.Expr) []part { return partsOf(a, f, f.CursorOf(e), started, depth+1) }
	isPointer := query.Is[*types.Pointer](f.TypeOf(c.Node().(ast.Expr)).Underlying())
	switch e := c.Node().(type) {
	case *ast.ParenExpr:
		return inner(e.X)
	case *ast.StarExpr:
		return inner(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return inner(e.X)
		}
	case *ast.SelectorExpr:
		selection := f.Info.Selections[e]
		if selection == nil || selection.Kind() != types.FieldVal || (isPointer && depth > 0) {
			return nil
		}
		if whole, ok := pointee(selection.Recv()).Underlying().(*types.Struct); ok {
			here.whole, here.field = whole, whole.Field(selection.Index()[0])
			return append(inner(e.X), here)
		}
	case *ast.IndexExpr:
		list := pointee(f.TypeOf(e.X)).Underlying()
		if query.Is[*types.Array](list) && !isPointer {
			parts = inner(e.X)
		}
		if query.Is[*types.Array](list) || query.Is[*types.Slice](list) {
			here.list, here.index, here.item = e.X, e.Index, pointee(f.TypeOf(e))
			return append(parts, here)
		}
	case *ast.CompositeLit, *ast.CallExpr:
		call, _ := e.(*ast.CallExpr)
		if call == nil || f.CallTo(call, "new") != nil {
			if here.item = pointee(f.TypeOf(e.(ast.Expr))); started && len(query.LoopsAround(c)) > 0 {
				return []part{here}
			}
		} else if callee := calledBy(f, call); callee != nil && isPointer && callee.LastResult() != nil {
			return partsOf(a, callee, callee.CursorOf(callee.LastResult()), started, depth+1)
		}
	case *ast.Ident:
		v := f.Variable(e)
		if v == nil || !isPointer {
			return nil
		}
		if _, value, _ := query.Declaration(v.Def); value != nil {
			return partsOf(a, f, f.CursorOf(value), started || v.Captured(c), depth+1)
		}
		for _, arg := range argumentsFor(f, v) {
			parts = append(parts, partsOf(a, arg.f, arg.at, started || arg.started, depth+1)...)
		}
	}
	return parts
}

// argument is what one call passes for a parameter or a receiver.
type argument struct {
	f       *query.Function
	at      query.Cursor
	started bool // the call is a go statement's
}

func argumentsFor(f *query.Function, v *query.Variable) (args []argument) {
	if v.Kind() != types.ParamVar && v.Kind() != types.RecvVar {
		return nil
	}
	body := query.BodyOf(v.Def)
	signature := f.OwnSignature()
	if literal, ok := body.Node().(*ast.FuncLit); ok {
		signature, _ = f.TypeOf(literal).(*types.Signature)
	}
	if signature == nil {
		return nil
	}
	place := slices.Index(slices.Collect(signature.Params().Variables()), v.Var)
	add := func(caller *query.Function, c query.Cursor) {
		call := c.Node().(*ast.CallExpr)
		e := query.MethodOperand(call)
		if place >= 0 && place < len(call.Args) {
			e = call.Args[place]
		} else if place >= 0 || e == nil {
			return
		}
		args = append(args, argument{caller, caller.CursorOf(e), c.ParentEdgeKind() == edge.GoStmt_Call})
	}
	if body == f.Cursor {
		for caller, c := range callersOf(f) {
			add(caller, c)
		}
	} else if body.ParentEdgeKind() == edge.CallExpr_Fun {
		add(f, body.Parent())
	}
	return args
}

// isPerGoroutine reports whether an index stays the same through one goroutine's work, as a worker's number does.
func isPerGoroutine(f *query.Function, index ast.Expr, depth int) bool {
	const deepest = 6
	if depth > deepest {
		return false
	}
	switch e := ast.Unparen(index).(type) {
	case *ast.BinaryExpr:
		// A multiple of the worker's number is a way to pad.
		keepsNeighbours := e.Op == token.REM || e.Op == token.AND || ((e.Op == token.ADD || e.Op == token.SUB) && f.IsConst(e.Y))
		return keepsNeighbours && isPerGoroutine(f, e.X, depth+1)
	case *ast.CallExpr:
		return f.Conversion(e) != nil && isPerGoroutine(f, e.Args[0], depth+1)
	case *ast.SelectorExpr:
		return isPerGoroutine(f, e.X, depth+1)
	case *ast.Ident:
		v := f.Variable(e)
		if v == nil {
			return false
		}
		if v.Captured(f.CursorOf(e)) {
			isLoopVariable := query.Is[*ast.RangeStmt](v.Def.Parent().Node()) || v.Def.Parent().ParentEdgeKind() == edge.ForStmt_Init
			return isLoopVariable || len(query.LoopsAround(v.Def)) > 0
		}
		if args := argumentsFor(f, v); len(args) > 0 {
			return slices.ContainsFunc(args, func(arg argument) bool {
				return arg.started || isPerGoroutine(arg.f, arg.at.Node().(ast.Expr), depth+1)
			})
		}
		// A local that is set once, before the loop that does the work.
		return v.Kind() == types.LocalVar && len(query.LoopsAround(v.Def)) == 0 && !slices.ContainsFunc(v.Uses, query.IsWrite) && len(query.LoopsAround(f.CursorOf(e))) > 0
	}
	return false
}

// isApart reports whether two parts are touched by code that different goroutines could be running: different
// functions, or different branches of one.
func isApart(a, b part) bool {
	if query.BodyOf(a.where) != query.BodyOf(b.where) || (a.started && b.started) {
		return true
	}
	block := func(c query.Cursor) ast.Node {
		for around := range c.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil)) {
			return around.Node()
		}
		return c.Node()
	}
	return !query.Inside(a.where.Node(), block(b.where)) && !query.Inside(b.where.Node(), block(a.where))
}

func neighbouringElements(parts []part) (found []Neighbours) {
	known := map[string]int{}
	for _, p := range parts {
		if p.item == nil || !p.write {
			continue
		}
		size := p.in.BytesOf(p.item)
		if size <= 0 || size >= cacheLine {
			continue
		}
		distinct := p.started || isPerGoroutine(p.in, p.index, 0)
		if p.list != nil && p.in.IsConst(p.index) {
			distinct = slices.ContainsFunc(parts, func(q part) bool {
				return q.list != nil && q.in.NamedBy(q.list) == p.in.NamedBy(p.list) && q.in.IsConst(q.index) && q.in.Text(q.index) != p.in.Text(p.index) && isApart(p, q)
			})
		}
		// Without a lock or an atomic operation, only an element that is a goroutine's own can be written by many.
		if !distinct && (!p.synced || p.in.IsConst(p.index)) {
			continue
		}
		item := p.in.TypeLabel(p.item)
		what := "the " + item + " values that are allocated one after another"
		if p.list != nil {
			if v := p.in.Variable(p.list); v != nil && v.Kind() == types.LocalVar && !v.Captured(p.where) && !p.started {
				continue // it is the goroutine's own
			}
			what = "the elements of " + types.ExprString(p.list)
		}
		i, ok := known[what]
		if !ok {
			i, known[what] = len(found), len(found)
			advice := fmt.Sprintf("add a field _ [%d]byte to %s", padding, item)
			if structOf(p.in, p.item) == nil {
				advice = fmt.Sprintf("make each element a struct of the %s and a field _ [%d]byte, or work on a local variable and store it once", item, padding)
			}
			found = append(found, Neighbours{
				Func: p.f.Func, Line: p.f.File.Line(p.at.Node().Pos()), Advice: advice, Growth: (size + padding) / size,
				Cause:  fmt.Sprintf("%s are %s each, so goroutines that write to different ones share a cache line", what, unit.Bytes(float64(size))),
				Padded: func() gotool.Files { return padElements(p) },
			})
		}
		found[i].Distinct = found[i].Distinct || distinct
		if !slices.Contains(found[i].Hot, p.hot) {
			found[i].Hot = append(found[i].Hot, p.hot)
		}
	}
	return found
}

func neighbouringFields(parts []part) (found []Neighbours) {
	var done []*types.Struct
	for _, p := range parts {
		if p.field == nil || !p.write || slices.Contains(done, p.whole) || structOf(p.in, p.whole) == nil {
			continue
		}
		same := slices.DeleteFunc(slices.Clone(parts), func(q part) bool { return q.whole != p.whole })
		// The other field's user must leave alone all that is written here, such as a lock. Otherwise the line is truly shared.
		isWrittenHere := func(field *types.Var) bool {
			return slices.ContainsFunc(same, func(r part) bool { return r.field == field && r.write && (r.where == p.where || !isApart(r, p)) })
		}
		others := slices.DeleteFunc(slices.Clone(same), func(q part) bool {
			return !shareLine(p.in, p.whole, p.field, q.field) ||
				slices.ContainsFunc(same, func(r part) bool { return isWrittenHere(r.field) && (r.where == q.where || !isApart(r, q)) })
		})
		if len(others) == 0 {
			continue
		}
		q := others[max(0, slices.IndexFunc(others, func(q part) bool { return q.write }))]
		done = append(done, p.whole)
		written, hot := map[*types.Var]bool{}, map[int]bool{}
		for _, r := range same {
			written[r.field], hot[r.hot] = written[r.field] || r.write, true
		}
		verb := "read"
		if q.write {
			verb = "written"
		}
		size := p.in.BytesOf(p.whole)
		found = append(found, Neighbours{
			Func: p.f.Func, Line: p.f.File.Line(p.at.Node().Pos()), Hot: slices.Sorted(maps.Keys(hot)), Distinct: q.write && areStartedApart(p, q),
			Cause: fmt.Sprintf("the field %s is written here, and shares a cache line with %s, which is %s at %s",
				p.field.Name(), q.field.Name(), verb, q.in.PlaceOf(q.where.Node())),
			Advice: fmt.Sprintf("put a field _ [%d]byte between %s and %s", padding, p.field.Name(), q.field.Name()),
			Growth: 1 + 2*padding*int64(len(written))/max(size, 1),
			Padded: func() gotool.Files { return padFields(p.in, p.whole, written) },
		})
	}
	return found
}

// areStartedApart reports whether two parts are reached from different go statements, and from none in common.
func areStartedApart(a, b part) bool {
	first, second := startsOf(a.in, a.where, 0), startsOf(b.in, b.where, 0)
	return len(first) > 0 && len(second) > 0 && !slices.ContainsFunc(first, func(n ast.Node) bool { return slices.Contains(second, n) })
}

// startsOf returns the calls that start the goroutines which run the code at c, as far as a few static calls show.
func startsOf(f *query.Function, c query.Cursor, depth int) (starts []ast.Node) {
	const deepest = 3
	for around := range c.Enclosing((*ast.CallExpr)(nil)) {
		call := around.Node().(*ast.CallExpr)
		if around.ParentEdgeKind() == edge.GoStmt_Call || query.LastName(f.Callee(call)) == "Go" {
			return []ast.Node{call}
		}
	}
	if depth < deepest {
		for caller, call := range callersOf(f) {
			starts = append(starts, startsOf(caller, call, depth+1)...)
		}
	}
	return starts
}

// shareLine reports whether two different fields of a struct can have bytes in one cache line.
func shareLine(f *query.Function, whole *types.Struct, a, b *types.Var) bool {
	if a == b || f.BytesOf(whole) <= 0 {
		return false
	}
	fields := slices.Collect(whole.Fields())
	offsets := f.Package.Sizes.Offsetsof(fields)
	pair := []int{slices.Index(fields, a), slices.Index(fields, b)}
	slices.SortFunc(pair, cmp.Compare)
	// The usual padding fills a word up to a whole line, which is enough for two words.
	const word = 8
	gap := offsets[pair[1]] - offsets[pair[0]] - f.BytesOf(fields[pair[0]].Type())
	return gap < cacheLine-word && offsets[pair[1]]-offsets[pair[0]] < cacheLine
}
