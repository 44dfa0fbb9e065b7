package system

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Stall says why goroutines that are stuck on a line of fn cannot go on, and what to do about it.
// They were started on startLine of starter, which may be nil. Both results are empty unless the source shows it.
func Stall(fn *source.Func, line int, starter *source.Func, startLine int) (cause, advice string) {
	if fn == nil {
		return "", ""
	}
	s := &stall{Function: query.NewFunction(fn)}
	if starter != nil && starter.Package == fn.Package {
		for c := range starter.Cursor.Preorder((*ast.GoStmt)(nil)) {
			if starter.File.Covers(c.Node(), startLine) {
				s.start = channelOp{query.NewFunction(starter), c}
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
	*query.Function
	start channelOp // their go statement, if it is known
}

// channelOp is a node, and the function that it is in.
type channelOp struct {
	in *query.Function
	query.Cursor
}

func (op channelOp) place() string { return op.in.PlaceOf(op.Node()) }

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

func (s *stall) explain(c query.Cursor) (cause, advice string) {
	switch n := c.Node().(type) {
	case *ast.SendStmt:
		return s.stuckSending(c, s.follow(n.Chan))
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			return s.stuckReceiving(c, n.X)
		}
	case *ast.RangeStmt:
		if query.Is[*types.Chan](s.TypeOf(n.X).Underlying()) {
			return s.stuckReceiving(c, n.X)
		}
	case *ast.SelectStmt:
		return s.stuckSelecting(c)
	case *ast.CallExpr:
		if client := unboundedClient(s.Function, n); client != "" {
			return fmt.Sprintf("the request through %s has no timeout, so it waits for as long as the server does", client), timeoutAdvice(client)
		}
	}
	return "", ""
}

// follow finds the uses of the channel that e names. A parameter is followed back to the go statement.
func (s *stall) follow(e ast.Expr) *channel {
	f, ch := s.Function, &channel{seen: map[*types.Var]bool{}}
	if v := f.Variable(e); v != nil && v.Kind() == types.ParamVar && s.start.Valid() {
		call := s.start.Node().(*ast.GoStmt).Call
		if i := slices.Index(s.start.in.ParametersOf(call), v.Var); i >= 0 {
			f, e = s.start.in, call.Args[i]
		}
	}
	ch.name = types.ExprString(e)
	switch v, local := f.NamedBy(e), f.Variable(e); {
	case local != nil:
		ch.made = f.CallTo(f.InitialValue(e), "make")
		if ch.made != nil {
			size, known := f.ConstInt(ch.made.Args[len(ch.made.Args)-1])
			ch.unbuffered = len(ch.made.Args) == 1 || (known && size == 0)
		}
		ch.lost = ch.made == nil
		ch.note(f, local.Var, local.Uses)
	case v != nil && !v.Exported() && v.Pkg() == f.Package.Types:
		ch.note(f, v, f.PackageUses(v))
	default:
		ch.lost = true
	}
	return ch
}

func (ch *channel) note(f *query.Function, v *types.Var, uses []query.Cursor) {
	if ch.seen[v] {
		return
	}
	ch.seen[v] = true
	for _, use := range uses {
		op := channelOp{f.FunctionAround(use), use.Parent()}
		if op.in != nil && op.in.File != f.File && strings.HasSuffix(op.in.File.Path, "_test.go") {
			continue
		}
		switch kind := use.ParentEdgeKind(); {
		case op.in == nil:
			ch.lost = ch.lost || kind != edge.KeyValueExpr_Key
		case kind == edge.SendStmt_Chan:
			ch.sends = append(ch.sends, op)
		case kind == edge.RangeStmt_X, query.IsReceive(op.Node()):
			ch.receives = append(ch.receives, op)
		case f.CallTo(op.Node(), "close") != nil:
			ch.closes = append(ch.closes, op)
		case f.CallTo(op.Node(), "len", "cap") != nil, query.Is[*ast.BinaryExpr](op.Node()):
		case kind == edge.KeyValueExpr_Key:
			ch.lost = ch.lost || f.CallTo(op.Node().(*ast.KeyValueExpr).Value, "make") == nil
		case kind == edge.AssignStmt_Lhs:
			_, value, _ := query.Single(op.Node())
			ch.lost = ch.lost || f.CallTo(value, "make") == nil
		case kind == edge.ReturnStmt_Results:
			ch.returned = true
		case kind == edge.CallExpr_Args && f.ParametersOf(op.Node().(*ast.CallExpr)) != nil:
			param := f.ParametersOf(op.Node().(*ast.CallExpr))[use.ParentEdgeIndex()]
			ch.note(f, param, f.PackageUses(param))
		default:
			ch.lost = true
		}
	}
}

func (s *stall) stuckSending(send query.Cursor, ch *channel) (cause, advice string) {
	never := fmt.Sprintf("the send on %s can never complete", ch.name)
	wayOut := fmt.Sprintf("send on %s in a select, beside a context or a channel that is cancelled when the receiver leaves", ch.name)
	repeats, many := len(query.LoopsAround(send)) > 0, s.start.Valid() && ch.made != nil &&
		slices.ContainsFunc(query.LoopsAround(s.start.Cursor), func(loop query.Cursor) bool {
			return !query.Inside(ch.made, loop.Node())
		})
	if ch.made != nil && !repeats && len(ch.sends) == 1 {
		size := "1"
		if many {
			size = "n"
		}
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
	loops := slices.DeleteFunc(query.LoopsAround(receive.Cursor), func(loop query.Cursor) bool {
		return ch.made != nil && query.Inside(ch.made, loop.Node())
	})
	if query.Is[*ast.RangeStmt](receive.Node()) {
		loops = []query.Cursor{receive.Cursor}
	}
	if len(loops) > 0 {
		if exit := exitFrom(receive.in, loops[0]); exit != nil {
			return fmt.Sprintf("%s once the loop that receives from it has been left early (%s)", never, receive.in.PlaceOf(exit)), wayOut
		}
		return "", ""
	}
	if ch.made == nil {
		return "", ""
	}
	if many || repeats {
		return fmt.Sprintf("%s after the first, because only one value is received (%s)", never, receive.place()), wayOut
	}
	if choice := query.SelectAround(receive.Cursor); choice != nil && ch.unbuffered {
		var others []string
		for _, clause := range choice.Body.List {
			if comm := clause.(*ast.CommClause).Comm; comm == nil {
				others = append(others, "its default")
			} else if !query.Inside(receive.Node(), comm) {
				others = append(others, receive.in.Text(comm))
			}
		}
		if len(others) > 0 {
			return fmt.Sprintf("%s once the select at %s has taken %s: it is the only receiver, and there is no buffer", never, receive.in.PlaceOf(choice), strings.Join(others, " or ")), wayOut
		}
	}
	if skip := s.returnBefore(receive); skip != nil && ch.unbuffered {
		return fmt.Sprintf("%s after the return at %s, which skips the only receive", never, receive.in.PlaceOf(skip)), wayOut
	}
	return "", ""
}

// exitFrom returns the first return or break that leaves a loop.
func exitFrom(f *query.Function, loop query.Cursor) ast.Node {
	for _, c := range query.Own[ast.Stmt](loop) {
		branch, ok := c.Node().(*ast.BranchStmt)
		if query.Is[*ast.ReturnStmt](c.Node()) || (ok && branch.Tok != token.FALLTHROUGH &&
			(!query.Inside(f.Target(c), loop.Node()) || (branch.Tok == token.BREAK && f.Target(c) == loop.Node()))) {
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
	for _, c := range query.Own[*ast.ReturnStmt](query.BodyOf(op.Cursor)) {
		if c.Node().End() < op.Node().Pos() &&
			(query.BodyOf(op.Cursor) != query.BodyOf(s.start.Cursor) || c.Node().Pos() > s.start.Node().End()) {
			return c.Node()
		}
	}
	return nil
}

func (s *stall) stuckReceiving(op query.Cursor, from ast.Expr) (cause, advice string) {
	ranges := query.Is[*ast.RangeStmt](op.Node())
	if ticks := s.TypeOf(from).String() == "<-chan time.Time"; ticks && ranges && exitFrom(s.Function, op) == nil {
		return fmt.Sprintf("the range over %s never ends: a ticker's channel is not closed, even by Stop", types.ExprString(from)),
			"select on the ticker and on a context or a channel that is closed to stop the loop"
	}
	if done := s.CallTo(from, "(context.Context).Done"); done != nil {
		name := types.ExprString(query.MethodOperand(done))
		return fmt.Sprintf("they wait for %s to be cancelled", name), fmt.Sprintf("call the cancel function of %s on every path, or use context.AfterFunc, which needs no goroutine", name)
	}
	ch := s.follow(from)
	never := fmt.Sprintf("the receive from %s can never complete", ch.name)
	if ranges {
		never = fmt.Sprintf("the range over %s never ends", ch.name)
	}
	closeIt := fmt.Sprintf("close %s when nothing more will be sent, with a defer so that no path misses it", ch.name)
	wakers := ch.closes
	if !ranges && (len(query.LoopsAround(op)) == 0 || query.SelectAround(op) != nil) {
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
		return fmt.Sprintf("%s after the return at %s, which skips %s", never, wakers[0].in.PlaceOf(s.returnBefore(wakers[0])), wakers[0].in.Text(wakers[0].Node())), closeIt
	}
	return "", ""
}

func (s *stall) stuckSelecting(choice query.Cursor) (cause, advice string) {
	var exits []ast.Stmt
	loops := query.LoopsAround(choice)
	for _, clause := range choice.Node().(*ast.SelectStmt).Body.List {
		if len(loops) == 0 || query.Has(clause, func(n ast.Node) bool {
			branch, ok := n.(*ast.BranchStmt)
			return query.Is[*ast.ReturnStmt](n) || (ok && branch.Label != nil)
		}) {
			exits = append(exits, clause.(*ast.CommClause).Comm)
		}
	}
	if len(loops) > 0 {
		loop, ok := loops[0].Node().(*ast.ForStmt)
		if !ok || loop.Cond != nil {
			return "", ""
		}
		if exitFrom(s.Function, loops[0]) == nil {
			return "the loop around the select has no way out", "add a case that returns when a context is cancelled; a plain break leaves only the select"
		}
	}
	if len(exits) == 1 && exits[0] != nil {
		for _, c := range query.Own[*ast.UnaryExpr](s.CursorOf(exits[0])) {
			if query.IsReceive(c.Node()) {
				return s.stuckReceiving(c, c.Node().(*ast.UnaryExpr).X)
			}
		}
	}
	return "", ""
}
