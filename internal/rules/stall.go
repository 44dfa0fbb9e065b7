package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

// Stall says why goroutines that are stuck on a line of fn cannot go on, and what to do about it.
// They were started on startLine of starter, which may be nil. Both results are empty unless the source shows it.
func Stall(fn *source.Func, line int, starter *source.Func, startLine int) (cause, advice string) {
	if fn == nil {
		return "", ""
	}
	s := &stall{function: newFunction(fn)}
	if starter != nil && starter.Package == fn.Package {
		for c := range starter.Cursor.Preorder((*ast.GoStmt)(nil)) {
			if starter.File.Covers(c.Node(), startLine) {
				s.start = channelOp{newFunction(starter), c}
			}
		}
	}
	for c := range s.Cursor.Preorder() {
		if s.File.Line(c.Node().Pos()) == line && cause == "" {
			cause, advice = s.explain(c)
		}
	}
	return cause, advice
}

// stall is a function in which goroutines are stuck.
type stall struct {
	*function
	start channelOp // their go statement, if it is known
}

// channelOp is a node, and the function that it is in.
type channelOp struct {
	in *function
	cursor
}

func (op channelOp) place() string { return op.in.placeOf(op.Node()) }

// channel is all that a package does with one channel.
type channel struct {
	name                    string
	made                    *ast.CallExpr // if it is a local
	unbuffered              bool
	sends, receives, closes []channelOp
	returned                bool
	lost                    bool // it goes where whet cannot follow
	seen                    map[*types.Var]bool
}

func (s *stall) explain(c cursor) (cause, advice string) {
	switch n := c.Node().(type) {
	case *ast.SendStmt:
		return s.stuckSending(c, s.follow(n.Chan))
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			return s.stuckReceiving(c, n.X)
		}
	case *ast.RangeStmt:
		if is[*types.Chan](s.typeOf(n.X).Underlying()) {
			return s.stuckReceiving(c, n.X)
		}
	case *ast.SelectStmt:
		return s.stuckSelecting(c)
	case *ast.CallExpr:
		if client := s.unboundedClient(n); client != "" {
			return fmt.Sprintf("the request through %s has no timeout, so it waits for as long as the server does", client), timeoutAdvice(client)
		}
	}
	return "", ""
}

// follow finds the uses of the channel that e names. A parameter is followed back to the go statement.
func (s *stall) follow(e ast.Expr) *channel {
	f, ch := s.function, &channel{seen: map[*types.Var]bool{}}
	if v := f.variable(e); v != nil && v.Kind() == types.ParamVar && s.start.Valid() {
		call := s.start.Node().(*ast.GoStmt).Call
		if i := slices.Index(s.start.in.parametersOf(call), v.Var); i >= 0 {
			f, e = s.start.in, call.Args[i]
		}
	}
	ch.name = types.ExprString(e)
	switch v, local := f.namedBy(e), f.variable(e); {
	case local != nil:
		if ch.made = f.callTo(f.initialValue(e), "make"); ch.made != nil {
			size, known := f.constInt(ch.made.Args[len(ch.made.Args)-1])
			ch.unbuffered = len(ch.made.Args) == 1 || (known && size == 0)
		}
		ch.lost = ch.made == nil
		ch.note(f, local.Var, local.uses)
	case v != nil && !v.Exported() && v.Pkg() == f.Package.Types:
		ch.note(f, v, f.packageUses(v))
	default:
		ch.lost = true
	}
	return ch
}

// parametersOf returns those of the package's function or the closure that is called, one for each argument.
func (f *function) parametersOf(call *ast.CallExpr) []*types.Var {
	signature, _ := f.typeOf(call.Fun).(*types.Signature)
	if callee := typeutil.StaticCallee(f.info, call); f.Package.Func(callee) != nil {
		signature = callee.Origin().Signature()
	} else if !is[*ast.FuncLit](ast.Unparen(call.Fun)) {
		return nil
	}
	if signature.Variadic() || signature.Params().Len() != len(call.Args) {
		return nil
	}
	return slices.Collect(signature.Params().Variables())
}

func (ch *channel) note(f *function, v *types.Var, uses []cursor) {
	if ch.seen[v] {
		return
	}
	ch.seen[v] = true
	for _, use := range uses {
		op := channelOp{f.functionAround(use), use.Parent()}
		if op.in != nil && op.in.File != f.File && strings.HasSuffix(op.in.File.Path, "_test.go") {
			continue
		}
		switch kind := use.ParentEdgeKind(); {
		case op.in == nil:
			ch.lost = ch.lost || kind != edge.KeyValueExpr_Key
		case kind == edge.SendStmt_Chan:
			ch.sends = append(ch.sends, op)
		case kind == edge.RangeStmt_X, isReceive(op.Node()):
			ch.receives = append(ch.receives, op)
		case f.callTo(op.Node(), "close") != nil:
			ch.closes = append(ch.closes, op)
		case f.callTo(op.Node(), "len", "cap") != nil, is[*ast.BinaryExpr](op.Node()):
		case kind == edge.KeyValueExpr_Key:
			ch.lost = ch.lost || f.callTo(op.Node().(*ast.KeyValueExpr).Value, "make") == nil
		case kind == edge.AssignStmt_Lhs:
			_, value, _ := single(op.Node())
			ch.lost = ch.lost || f.callTo(value, "make") == nil
		case kind == edge.ReturnStmt_Results:
			ch.returned = true
		case kind == edge.CallExpr_Args && f.parametersOf(op.Node().(*ast.CallExpr)) != nil:
			param := f.parametersOf(op.Node().(*ast.CallExpr))[use.ParentEdgeIndex()]
			ch.note(f, param, f.packageUses(param))
		default:
			ch.lost = true
		}
	}
}

// functionAround returns the declared function that a node of the package is in, or nil.
func (f *function) functionAround(c cursor) *function {
	for decl := range c.Enclosing((*ast.FuncDecl)(nil)) {
		if fn := f.Package.Func(f.info.Defs[decl.Node().(*ast.FuncDecl).Name]); fn != nil {
			return newFunction(fn)
		}
	}
	return nil
}

func (s *stall) stuckSending(send cursor, ch *channel) (cause, advice string) {
	never := fmt.Sprintf("the send on %s can never complete", ch.name)
	wayOut := fmt.Sprintf("send on %s in a select, beside a context or a channel that is cancelled when the receiver leaves", ch.name)
	repeats, many := len(loopsAround(send)) > 0, s.start.Valid() && ch.made != nil &&
		slices.ContainsFunc(loopsAround(s.start.cursor), func(loop cursor) bool { return !inside(ch.made, loop.Node()) })
	if ch.made != nil && !repeats && len(ch.sends) == 1 {
		size := map[bool]string{false: "1", true: "n"}[many]
		wayOut = fmt.Sprintf("give %s room for every send, as in make(%s, %s), so that a sender needs no receiver", ch.name, types.ExprString(ch.made.Args[0]), size)
	}
	switch {
	case ch.lost:
		return "", ""
	case ch.returned:
		return fmt.Sprintf("%s once the caller to which %s was returned stops receiving", never, ch.name), wayOut
	case len(ch.receives) == 0:
		return never + ", because nothing receives from it", wayOut
	case len(ch.receives) > 1:
		return "", ""
	}
	receive := ch.receives[0]
	loops := slices.DeleteFunc(loopsAround(receive.cursor), func(loop cursor) bool { return ch.made != nil && inside(ch.made, loop.Node()) })
	if is[*ast.RangeStmt](receive.Node()) {
		loops = []cursor{receive.cursor}
	}
	if len(loops) > 0 {
		if exit := receive.in.exitFrom(loops[0]); exit != nil {
			return fmt.Sprintf("%s once the loop that receives from it has been left early (%s)", never, receive.in.placeOf(exit)), wayOut
		}
		return "", ""
	}
	if ch.made == nil {
		return "", ""
	}
	if many || repeats {
		return fmt.Sprintf("%s after the first, because only one value is received (%s)", never, receive.place()), wayOut
	}
	if choice := selectAround(receive.cursor); choice != nil && ch.unbuffered {
		var others []string
		for _, clause := range choice.Body.List {
			if comm := clause.(*ast.CommClause).Comm; comm == nil {
				others = append(others, "its default")
			} else if !inside(receive.Node(), comm) {
				others = append(others, receive.in.text(comm))
			}
		}
		if len(others) > 0 {
			return fmt.Sprintf("%s once the select at %s has taken %s: it is the only receiver, and there is no buffer", never, receive.in.placeOf(choice), strings.Join(others, " or ")), wayOut
		}
	}
	if skip := s.returnBefore(receive); skip != nil && ch.unbuffered {
		return fmt.Sprintf("%s after the return at %s, which skips the only receive", never, receive.in.placeOf(skip)), wayOut
	}
	return "", ""
}

// exitFrom returns the first return or break that leaves a loop.
func (f *function) exitFrom(loop cursor) ast.Node {
	for _, c := range own[ast.Stmt](loop) {
		branch, ok := c.Node().(*ast.BranchStmt)
		if is[*ast.ReturnStmt](c.Node()) || (ok && branch.Tok != token.FALLTHROUGH &&
			(!inside(f.target(c), loop.Node()) || (branch.Tok == token.BREAK && f.target(c) == loop.Node()))) {
			return c.Node()
		}
	}
	return nil
}

// returnBefore returns a return that can come after the goroutine has started, and before op.
func (s *stall) returnBefore(op channelOp) ast.Node {
	if !s.start.Valid() {
		return nil
	}
	for _, c := range own[*ast.ReturnStmt](bodyOf(op.cursor)) {
		if c.Node().End() < op.Node().Pos() && (bodyOf(op.cursor) != bodyOf(s.start.cursor) || c.Node().Pos() > s.start.Node().End()) {
			return c.Node()
		}
	}
	return nil
}

func (s *stall) stuckReceiving(op cursor, from ast.Expr) (cause, advice string) {
	ranges := is[*ast.RangeStmt](op.Node())
	if ticks := s.typeOf(from).String() == "<-chan time.Time"; ticks && ranges && s.exitFrom(op) == nil {
		return fmt.Sprintf("the range over %s never ends: a ticker's channel is not closed, even by Stop", types.ExprString(from)),
			"select on the ticker and on a context or a channel that is closed to stop the loop"
	}
	if done := s.callTo(from, "(context.Context).Done"); done != nil {
		name := types.ExprString(methodOperand(done))
		return fmt.Sprintf("they wait for %s to be cancelled", name), fmt.Sprintf("call the cancel function of %s on every path, or use context.AfterFunc, which needs no goroutine", name)
	}
	ch := s.follow(from)
	never := fmt.Sprintf("the receive from %s can never complete", ch.name)
	if ranges {
		never = fmt.Sprintf("the range over %s never ends", ch.name)
	}
	closeIt := fmt.Sprintf("close %s when nothing more will be sent, with a defer so that no path misses it", ch.name)
	wakers := ch.closes
	if !ranges && (len(loopsAround(op)) == 0 || selectAround(op) != nil) {
		wakers = slices.Concat(ch.closes, ch.sends)
	}
	switch {
	case ch.lost || ch.returned:
	case len(wakers) == 0 && len(ch.sends) == 0 && !ranges:
		return never + ", because nothing sends on it or closes it", closeIt
	case len(wakers) == 0 && !ranges:
		return fmt.Sprintf("the loop goes on receiving from %s after the last send, and nothing closes it", ch.name), closeIt
	case len(wakers) == 0:
		return never + ", because nothing closes it", closeIt
	case len(wakers) > 1:
	case ch.made == nil && len(ch.closes) == 1:
		closer := wakers[0].in.Decl.Name.Name
		return fmt.Sprintf("%s is closed only by %s (%s)", ch.name, closer, wakers[0].place()), fmt.Sprintf("call %s on every path, once these goroutines are no longer needed", closer)
	case s.returnBefore(wakers[0]) != nil:
		return fmt.Sprintf("%s after the return at %s, which skips %s", never, wakers[0].in.placeOf(s.returnBefore(wakers[0])), wakers[0].in.text(wakers[0].Node())), closeIt
	}
	return "", ""
}

func (s *stall) stuckSelecting(choice cursor) (cause, advice string) {
	var exits []ast.Stmt
	loops := loopsAround(choice)
	for _, clause := range choice.Node().(*ast.SelectStmt).Body.List {
		if len(loops) == 0 || has(clause, func(n ast.Node) bool {
			branch, ok := n.(*ast.BranchStmt)
			return is[*ast.ReturnStmt](n) || (ok && branch.Label != nil)
		}) {
			exits = append(exits, clause.(*ast.CommClause).Comm)
		}
	}
	if len(loops) > 0 {
		loop, ok := loops[0].Node().(*ast.ForStmt)
		if !ok || loop.Cond != nil {
			return "", ""
		}
		if s.exitFrom(loops[0]) == nil {
			return "the loop around the select has no way out", "add a case that returns when a context is cancelled; a plain break leaves only the select"
		}
	}
	if len(exits) == 1 && exits[0] != nil {
		for _, c := range own[*ast.UnaryExpr](s.cursorOf(exits[0])) {
			if isReceive(c.Node()) {
				return s.stuckReceiving(c, c.Node().(*ast.UnaryExpr).X)
			}
		}
	}
	return "", ""
}
