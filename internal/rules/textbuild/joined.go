package textbuild

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// Joined is a local []string that is filled only to be passed to strings.Join.
type Joined struct {
	*query.Variable
	Join        query.Cursor
	Fills       []query.Cursor // the statements that append to it, or that set one element
	declaration query.Cursor
	length      ast.Expr       // what it is made with, if its elements are set by index
	room        ast.Expr       // the capacity that it is made with, if any
	emptyTests  []query.Cursor // its uses in a comparison of its length with 0
	separator   string
}

// JoinedList returns v as such a list, or nil.
func JoinedList(f *query.Function, v *query.Variable) *Joined {
	stmt, value, _ := query.Declaration(v.Def)
	j := &Joined{Variable: v, declaration: stmt}
	if !types.Identical(v.Type(), types.NewSlice(types.Typ[types.String])) || f.Shared(v) || query.HasGoto(v.Def) || !j.readStart(f, value) {
		return nil
	}
	for _, use := range v.Uses {
		if !j.addUse(f, use) {
			return nil
		}
	}
	if !j.Join.Valid() || len(j.Fills) == 0 || j.Fills[len(j.Fills)-1].Node().End() > j.Join.Node().Pos() {
		return nil
	}
	if v.IsInLoop(j.Join) {
		return nil
	}
	return j
}

func (j *Joined) readStart(f *query.Function, value ast.Expr) bool {
	if literal, ok := value.(*ast.CompositeLit); ok || value == nil {
		return value == nil || len(literal.Elts) == 0
	}
	made := f.CallTo(value, "make")
	if made == nil {
		return false
	}
	if len(made.Args) == 3 {
		j.room = made.Args[2]
	}
	if n, isConst := f.PortableInt(made.Args[1]); !isConst || n != 0 {
		j.length = made.Args[1]
	}
	return j.length == nil || j.room == nil
}

func (j *Joined) addUse(f *query.Function, use query.Cursor) bool {
	parent := use.Parent()
	if call := f.ArgumentOf(use, "strings.Join"); call != nil && !j.Join.Valid() && !query.IsPostponed(parent) {
		separator, isConst := f.PortableString(call.Args[1])
		j.Join, j.separator = parent, separator
		return isConst
	}
	if j.length != nil {
		left, right, op := query.Single(parent.Parent().Node())
		j.Fills = append(j.Fills, parent.Parent())
		return use.ParentEdgeKind() == edge.IndexExpr_X && left == parent.Node() && op == token.ASSIGN && query.InList(parent.Parent()) && !j.ReadBy(right)
	}
	if call := f.SelfAppend(parent.Node()); call != nil {
		j.Fills = append(j.Fills, parent)
		return query.InList(parent) && !call.Ellipsis.IsValid() && len(call.Args) > 1 && len(j.UsesIn(call)) == 1
	}
	if f.ArgumentOf(use, "len") != nil {
		other, _ := query.ComparedWith(parent)
		n, isConst := f.PortableInt(other)
		j.emptyTests = append(j.emptyTests, use)
		return isConst && n == 0
	}
	return f.SelfAppend(parent.Parent().Node()) == parent.Node() && use.ParentEdgeIndex() == 0
}

// elements returns the strings that one of the fills adds.
func elements(f *query.Function, fill query.Cursor) []ast.Expr {
	if call := f.SelfAppend(fill.Node()); call != nil {
		return call.Args[1:]
	}
	_, value, _ := query.Single(fill.Node())
	return []ast.Expr{value}
}

// IsWorthWriting reports whether more is saved than the growth of the list: it is made at its full length, or
// some of its strings are made only for it.
func (j *Joined) IsWorthWriting(f *query.Function) bool {
	return j.length != nil || slices.ContainsFunc(j.Fills, func(fill query.Cursor) bool {
		return slices.ContainsFunc(elements(f, fill), func(e ast.Expr) bool { return IsStaged(f, e) })
	})
}

// WriteInPlace puts the strings straight into one []byte, which starts with so many bytes on the stack.
//
//	parts := make([]string, len(ids))    joined := make([]byte, 0, 64)
//	for i, id := range ids {             for i, id := range ids {
//	                                         if i > 0 { joined = append(joined, ',') }
//	    parts[i] = strconv.Itoa(id)          joined = strconv.AppendInt(joined, int64(id), 10)
//	}                                    }
//	return strings.Join(parts, ",")      return string(joined)
func (j *Joined) WriteInPlace(r *engine.Rewriter, size int64) error {
	join := j.Join.Node().(*ast.CallExpr)
	if !query.Is[*ast.BasicLit](join.Args[1]) && query.Has(join.Args[1], r.IsLocal) {
		return engine.Withhold("the separator is declared inside the function")
	}
	name := r.Local("joined", "text", j.Name()+"Text")
	operands := engine.Operands{"B": name, "SEP": r.Text(join.Args[1])}
	separator := Of(r.Function, join.Args[1])
	if j.separator == "" {
		separator = nil
	}
	result := "string(B)"
	if j.length != nil {
		if err := j.separateTurns(r, name, separator); err != nil {
			return err
		}
		separator = nil
	} else if j.room != nil && !r.IsLength(j.room) && j.loopOver(r.Function, j.room) == nil {
		return engine.Withhold("working out the capacity of %s could panic, or do more than that", j.Name())
	} else if j.separator != "" {
		result = "strings.TrimSuffix(string(B), SEP)" // each string is followed by a separator
	} else if len(j.emptyTests) > 0 {
		return engine.Withhold("with no separator, an empty text does not show that %s is empty", j.Name())
	}
	r.Redeclare(j.Variable, "", name, r.Fill(fmt.Sprintf("make([]byte, 0, %d)", size), j.Pos(), nil))
	for _, fill := range j.Fills {
		var pieces []Piece
		for _, e := range elements(r.Function, fill) {
			pieces = slices.Concat(pieces, Of(r.Function, e), separator)
		}
		if !r.OrderFree(Sources(pieces), fill.Node()) || (len(separator) > 0 && !r.MeansSameAt(join.Args[1], fill.Node().Pos())) {
			return engine.Withhold("the strings on line %d cannot be written one by one", r.File.Line(fill.Node().Pos()))
		}
		r.Substitute(fill.Node(), Appends(r, name, mergeLiterals(pieces), fill.Node().Pos()))
	}
	for _, use := range j.emptyTests {
		r.Replace(use.Node(), name)
	}
	r.Replace(join, r.Fill(result, join.Pos(), operands))
	return r.Done("write the strings of %s straight into their joined text", j.Name())
}

// loopOver returns the statement after the list's declaration, if size is a length and that ranges over the same thing.
// If working out the size panics, so does the loop.
func (j *Joined) loopOver(f *query.Function, size ast.Expr) *ast.RangeStmt {
	_, _, alone := query.Declaration(j.Def)
	next, found := j.declaration.NextSibling()
	length := f.CallTo(size, "len")
	if !alone || !found || length == nil {
		return nil
	}
	if loop, ok := next.Node().(*ast.RangeStmt); ok && f.Same(length.Args[0], loop.X) {
		return loop
	}
	return nil
}

// separateTurns writes the separator at the top of the loop that sets the elements. That loop must have one turn
// for each element, and set it at most once.
func (j *Joined) separateTurns(r *engine.Rewriter, name string, separator []Piece) error {
	next, _ := j.declaration.NextSibling()
	loop := j.loopOver(r.Function, j.length)
	if loop == nil || !query.Is[*types.Slice](r.TypeOf(loop.X).Underlying()) || loop.Tok != token.DEFINE || r.Jumps(next, token.BREAK) || r.JumpsOut(next) {
		return engine.Withhold("the statement after the one that makes %s is not a loop with one turn for each of its strings", j.Name())
	}
	index := r.Variable(loop.Key)
	if index == nil || !r.Private(index) || slices.ContainsFunc(index.Uses, query.IsWrite) || next.Contains(j.Join) {
		return engine.Withhold("the loop that fills %s has no index, or changes it", j.Name())
	}
	for i, fill := range j.Fills {
		left, _, _ := query.Single(fill.Node())
		if loops := query.LoopsAround(fill); len(loops) == 0 || loops[0] != next || !r.Same(left.(*ast.IndexExpr).Index, loop.Key) ||
			slices.ContainsFunc(j.Fills[:i], func(earlier query.Cursor) bool { return !inOtherBranches(earlier, fill) }) {
			return engine.Withhold("line %d may set a string of %s twice, or out of turn", r.File.Line(fill.Node().Pos()), j.Name())
		}
	}
	if len(separator) > 0 {
		first := loop.Body.List[0]
		if !r.MeansSameAt(j.Join.Node().(*ast.CallExpr).Args[1], first.Pos()) {
			return engine.Withhold("the name of the separator means something else in the loop")
		}
		r.Before(first, r.Source("if "+index.Name()+" > 0 {\n", Appends(r, name, separator, first.Pos()), "\n}"))
	}
	return nil
}

// inOtherBranches reports whether two statements lie in different branches of one if or switch.
func inOtherBranches(first, second query.Cursor) bool {
	branch := first
	for !branch.Parent().Contains(second) {
		branch = branch.Parent()
	}
	fallsThrough := query.Has(branch.Parent().Node(), func(n ast.Node) bool {
		jump, ok := n.(*ast.BranchStmt)
		return ok && jump.Tok == token.FALLTHROUGH
	})
	return branch.ParentEdgeKind() == edge.IfStmt_Body || (query.Is[*ast.CaseClause](branch.Node()) && !fallsThrough)
}

// mergeLiterals joins the literals that follow each other.
func mergeLiterals(pieces []Piece) (merged []Piece) {
	for _, p := range pieces {
		if last := len(merged) - 1; last >= 0 && p.Source == nil && merged[last].Source == nil {
			merged[last].literal += p.literal
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}
