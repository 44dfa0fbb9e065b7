package textbuild

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file writes pieces to a bytes.Buffer or a strings.Builder.

// IsInMemory reports whether a type is one of those two, or a pointer to one.
func IsInMemory(t types.Type) bool {
	name := strings.TrimPrefix(types.TypeString(types.Unalias(t), nil), "*")
	return name == "bytes.Buffer" || name == "strings.Builder"
}

// WritesToMemory reports whether a type is one of those, or has all its methods for writing from one that it embeds.
func WritesToMemory(f *query.Function, t types.Type) bool {
	var paths [][]int
	for _, name := range []string{"Write", "WriteString", "WriteByte", "WriteRune"} {
		found, path, _ := types.LookupFieldOrMethod(t, true, nil, name)
		method, ok := found.(*types.Func)
		// A type between this one and the buffer could declare the method in another build.
		if !ok || len(path) > 2 || !IsInMemory(method.Signature().Recv().Type()) || f.MethodDeclarations(t, name) > 0 {
			return false
		}
		paths = append(paths, path[:len(path)-1])
	}
	return len(slices.CompactFunc(paths, slices.Equal)) == 1
}

// Write is a call that adds one text to such a buffer.
type Write struct {
	Call   query.Cursor
	Buffer ast.Expr // the buffer, or a pointer to it
	Text   ast.Expr
}

// WriteAt returns the call at c, if it is one of Write, WriteString or io.WriteString on a buffer in memory.
func WriteAt(f *query.Function, c query.Cursor) *Write {
	call := f.CallTo(c.Node(), "io.WriteString",
		"(*bytes.Buffer).Write", "(*bytes.Buffer).WriteString", "(*strings.Builder).Write", "(*strings.Builder).WriteString")
	if call == nil || call != c.Node() || query.IsPostponed(c) {
		return nil
	}
	inputs := f.InputsOf(call)
	if len(inputs) != 2 || !WritesToMemory(f, f.TypeOf(inputs[0])) || f.Info.Types[inputs[1]].IsNil() {
		return nil
	}
	return &Write{c, inputs[0], inputs[1]}
}

// WriteOf returns the write whose text is the string at c, converted to a []byte or not.
func WriteOf(f *query.Function, c query.Cursor) *Write {
	if _, _, to := f.TextConversion(c.Parent().Node()); to == query.AsBytes {
		c = c.Parent()
	}
	if c.ParentEdgeKind() != edge.CallExpr_Args {
		return nil
	}
	if w := WriteAt(f, c.Parent()); w != nil && w.Text == c.Node() {
		return w
	}
	return nil
}

// Discarding returns the statement, if a call stands in a block and its results are dropped.
func Discarding(call query.Cursor) (ast.Node, bool) {
	switch stmt := call.Parent().Node().(type) {
	case *ast.ExprStmt:
		return stmt, query.InList(call.Parent())
	case *ast.AssignStmt:
		kept := slices.ContainsFunc(stmt.Lhs, func(e ast.Expr) bool { return types.ExprString(e) != "_" })
		return stmt, !kept && len(stmt.Rhs) == 1 && query.InList(call.Parent())
	}
	return nil, false
}

// WriteSingly replaces a call that writes the pieces at once by a write for each. It returns the reason, if
// there is one, that the difference could be seen.
func WriteSingly(r *engine.Rewriter, call query.Cursor, buffer ast.Expr, pieces []Piece) error {
	stmt, ok := Discarding(call)
	if !ok || len(pieces) == 0 {
		return engine.Withhold("the results of the write are used, or it does not stand in a block")
	}
	named := buffer
	if address, ok := buffer.(*ast.UnaryExpr); ok && address.Op == token.AND {
		named = address.X
	}
	local := LocalBuffer(r.Function, r.Variable(named))
	private := local != nil && local.IsPrivate(r.Function) && !slices.ContainsFunc(Sources(pieces), local.ReadBy)
	var code engine.Code
	if !private {
		if !r.IsNamePath(named) || !r.OrderFree([]ast.Expr{named}, call.Node()) {
			return engine.Withhold("%s would be worked out again for each piece", query.ShortExpr(named))
		}
		var err error
		if code, pieces, err = workOutFirst(r, pieces, named, stmt.Pos()); err != nil {
			return err
		}
	}
	for i, p := range pieces {
		if i > 0 {
			code = engine.Join(code, "\n")
		}
		code = engine.Join(code, r.Fill("W.", stmt.Pos(), engine.Operands{"W": buffer}))
		// Other code's bytes could lie in the buffer itself, which moves them as it grows.
		if char, ok := p.asByte(); ok {
			code = engine.Join(code, "WriteByte("+char+")")
		} else if p.written != "" && (private || !strings.HasPrefix(p.written, "Write(")) {
			code = engine.Join(code, p.fill(r, p.written, stmt.Pos()))
		} else {
			code = engine.Join(code, "WriteString(", p.asString(r, stmt.Pos()), ")")
		}
	}
	r.Substitute(stmt, code)
	return nil
}

// workOutFirst makes sure that only harmless pieces are worked out after the first write. If one other piece is
// not the first, it returns a statement that puts it in a variable, and the pieces with that variable in its place.
func workOutFirst(r *engine.Rewriter, pieces []Piece, buffer ast.Expr, pos token.Pos) (engine.Code, []Piece, error) {
	var risky []int
	for i, p := range pieces {
		if !p.isHarmless(r.Function) {
			risky = append(risky, i)
		}
	}
	if len(risky) > 1 {
		return nil, nil, engine.Withhold("%s could panic, or look at %s, when half of the text is written",
			query.ShortExpr(pieces[risky[1]].Source), query.ShortExpr(buffer))
	}
	if len(risky) == 0 || risky[0] == 0 {
		return nil, pieces, nil
	}
	piece := pieces[risky[0]]
	for _, earlier := range Sources(pieces[:risky[0]]) {
		if !r.IsConst(earlier) && r.CodeOf(piece.Source).Preserves(r.CodeOf(earlier).Reads()) != nil {
			return nil, nil, engine.Withhold("%s would be worked out first, and could change %s", query.ShortExpr(piece.Source), query.ShortExpr(earlier))
		}
	}
	name := r.Local("text", "piece")
	pieces = slices.Clone(pieces)
	pieces[risky[0]] = Piece{Source: piece.Source, form: ofString, operands: engine.Operands{"ARG": name}}
	return engine.Join(name+" := ", piece.asString(r, pos), "\n"), pieces, nil
}

// isHarmless reports whether a piece cannot panic, and cannot read or change a buffer.
func (p Piece) isHarmless(f *query.Function) bool {
	if p.Source == nil || f.IsConst(p.Source) {
		return true
	}
	mayReachBuffer := query.Has(p.Source, func(n ast.Node) bool {
		e, _ := n.(ast.Expr)
		call, _ := n.(*ast.CallExpr)
		if e != nil && (query.IsBytes(f.TypeOf(e)) || query.Is[*ast.FuncLit](e)) {
			return true
		}
		return f.IsCallOrReceive(n) && (call == nil || !query.StartsWithAny(f.Callee(call), "strings.", "strconv."))
	})
	return !p.callsMethod && !mayReachBuffer && f.CodeOf(p.Source).CanDrop() == nil
}
