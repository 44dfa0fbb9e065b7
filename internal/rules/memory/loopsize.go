package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file works out, for missing-prealloc, how many items a loop adds.

// bound is a number of items, as code.
type bound struct {
	text   string
	guard  string     // true if the number is above zero; empty if it always is
	setup  string     // a statement that must come first
	uses   []ast.Expr // the old expressions that text evaluates
	exact  bool       // and not only an upper limit
	sparse bool       // some steps add nothing
	bulky  bool       // each item takes many times the room of the element that it comes from
	signed bool       // it can be negative
	offset bool       // it is a difference, valid only under guard
}

// adds says how many items one statement adds.
type adds func(ast.Node) (int, error)

// count returns the fewest and the most items that running stmts once can add.
func count(stmts []ast.Stmt, items adds) (least, most int, err error) {
	for _, stmt := range stmts {
		var branches [][]ast.Stmt
		switch s := stmt.(type) {
		case *ast.BlockStmt:
			branches = append(branches, s.List)
		case *ast.IfStmt:
			branches = append(branches, s.Body.List, []ast.Stmt{s.Else})
		case *ast.SwitchStmt:
			branches = cases(s.Body)
		case *ast.TypeSwitchStmt:
			branches = cases(s.Body)
		case nil:
			continue
		}
		n, err := items(stmt)
		if err != nil {
			return 0, 0, err
		}
		low, high := n, n
		for i, branch := range branches {
			l, h, err := count(branch, items)
			if err != nil {
				return 0, 0, err
			}
			high = max(high, h)
			if i == 0 || l < low {
				low = l
			}
		}
		if hiddenAdds(stmt, branches, items) {
			return 0, 0, engine.Withhold("it is filled by nested loops or in a statement's header, so its size is not known beforehand")
		}
		least, most = least+low, most+high
	}
	return least, most, nil
}

// hiddenAdds reports whether stmt adds items somewhere that is neither itself nor in one of its branches.
func hiddenAdds(stmt ast.Stmt, branches [][]ast.Stmt, items adds) bool {
	return query.Has(stmt, func(n ast.Node) bool {
		count, err := items(n)
		return n != ast.Node(stmt) && (count > 0 || err != nil) &&
			!slices.ContainsFunc(slices.Concat(branches...), func(branch ast.Stmt) bool { return branch != nil && query.Inside(n, branch) })
	})
}

// cases returns the bodies of a switch's cases, and an empty one if it has no default. A case
// that falls through includes the next.
func cases(body *ast.BlockStmt) [][]ast.Stmt {
	var branches [][]ast.Stmt
	exhaustive := false
	for _, stmt := range slices.Backward(body.List) {
		clause := stmt.(*ast.CaseClause)
		exhaustive = exhaustive || clause.List == nil
		branch := clause.Body
		if len(branch) > 0 && len(branches) > 0 {
			if jump, ok := branch[len(branch)-1].(*ast.BranchStmt); ok && jump.Tok == token.FALLTHROUGH {
				branch = slices.Concat(branch, branches[len(branches)-1])
			}
		}
		branches = append(branches, branch)
	}
	if !exhaustive {
		branches = append(branches, nil)
	}
	return branches
}

// loopSize bounds the items, of the given types, that one loop adds.
func loopSize(r *engine.Rewriter, loop query.Cursor, items adds, itemTypes ...types.Type) (bound, error) {
	t := r.Trips(loop.Node())
	if t == nil {
		return bound{}, engine.Withhold("one of the loops that fill it has no known length")
	}
	body := loop.Node().(ast.Stmt)
	if ranging, ok := body.(*ast.RangeStmt); ok {
		body = ranging.Body
	} else {
		body = body.(*ast.ForStmt).Body
	}
	least, most, err := count([]ast.Stmt{body}, items)
	if err != nil {
		return bound{}, err
	}
	if r.Jumps(loop, token.BREAK) || r.JumpsOut(loop) {
		return bound{}, engine.Withhold("the loop can stop early, so the size could be far too large")
	}
	skips := slices.ContainsFunc(query.Own[*ast.BranchStmt](loop), func(b query.Cursor) bool {
		return b.Node().(*ast.BranchStmt).Tok != token.FALLTHROUGH
	})
	b := bound{exact: least == most && !skips, sparse: least == 0 || skips}
	if t.Index != nil && (!r.Private(t.Index) || slices.ContainsFunc(t.Index.UsesIn(body), query.IsWrite)) {
		return bound{}, engine.Withhold("the loop moves its own index, so the size could be far too large")
	}
	if t.Over != nil {
		err = lengthOf(r, &b, t, loop, itemTypes)
	} else {
		err = countOf(r, &b, t, loop, most)
	}
	if most > 1 {
		b.text = strconv.Itoa(most) + "*" + b.text
	}
	return b, err
}

// lengthOf bounds a loop over a collection.
func lengthOf(r *engine.Rewriter, b *bound, t *query.Trips, loop query.Cursor, itemTypes []types.Type) error {
	over, at := r.Text(t.Over), query.WithLabels(loop).Node()
	ranging, isRange := loop.Node().(*ast.RangeStmt)
	var element types.Type = types.Typ[types.Byte]
	switch collection := r.TypeOf(t.Over).Underlying().(type) {
	case *types.Slice:
		element = collection.Elem()
	case *types.Array:
		element = collection.Elem()
	case *types.Map:
		element = types.NewStruct([]*types.Var{types.NewField(0, nil, "K", collection.Key(), false), types.NewField(0, nil, "V", collection.Elem(), false)}, nil)
		// A loop that adds or deletes entries has another number of steps than the map has entries.
		b.exact = b.exact && r.CodeOf(query.LoopBlock(loop.Node())).Preserves(r.Analysis(t.Over).Elements(t.Over)) == nil
	default:
		b.exact = b.exact && !isRange // a string has more bytes than runes
	}
	if !isRange && r.CanHoist(t.Over, at) != nil {
		b.exact = false
	}
	if (!b.exact || isRange && query.HasInfo(r.TypeOf(t.Over), types.IsString)) && !aboutAsLarge(r.Function, itemTypes, element) {
		return engine.Withhold("only some steps add an item, and room for all of them could take far more memory than the input does")
	}
	switch {
	case !query.Has(t.Over, func(n ast.Node) bool {
		return query.IsReceive(n) || query.Is[*ast.CompositeLit](n) || (query.Is[*ast.CallExpr](n) && r.CallTo(n, "len") == nil)
	}):
		b.uses = []ast.Expr{t.Over}
	case isRange && !query.Is[*types.Array](r.TypeOf(t.Over).Underlying()):
		// The collection is computed, so it gets a name.
		choices := []string{"items"}
		if value, ok := ranging.Value.(*ast.Ident); ok && len(value.Name) > 2 && !strings.HasSuffix(value.Name, "s") &&
			!strings.HasSuffix(value.Name, "y") {
			choices = []string{value.Name + "s", "items"}
		}
		name := r.Local(choices...)
		b.setup, over = name+" := "+over+"\n", name
		r.ReplaceMoved(t.Over.Pos(), t.Over.End(), name)
	default:
		return engine.Withhold("computing the loop's length a second time could have an effect")
	}
	b.text = r.Builtin("len", at.Pos()) + "(" + over + ")"
	b.guard = b.text + " > 0"
	const bulkyRatio = 16
	b.bulky = !isGeneric(r.Function) && !takesAtMost(r.Function, bulkyRatio, itemTypes, element)
	if b.bulky && len(query.Own[*ast.ReturnStmt](loop)) > 0 {
		// An input that is refused at its first element must not cost many times its own size.
		return capGuess(r, b, t.Over, "the loop may return long before the end of")
	}
	return nil
}

// aboutAsLarge reports whether an item takes at most four times the room of the element that it comes from.
func aboutAsLarge(f *query.Function, itemTypes []types.Type, element types.Type) bool {
	if isGeneric(f) {
		return types.Identical(itemTypes[0], element) // sizes are not known
	}
	return takesAtMost(f, 4, itemTypes, element)
}

func isGeneric(f *query.Function) bool {
	signature := f.OwnSignature()
	return signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0
}

func takesAtMost(f *query.Function, times int64, itemTypes []types.Type, element types.Type) bool {
	var size int64
	for _, t := range itemTypes {
		size += f.Package.Sizes.Sizeof(t)
	}
	return size <= times*f.Package.Sizes.Sizeof(element)
}

// largestGuess caps a size that the loop may never reach.
const largestGuess = 1024

func mayBeHuge(f *query.Function, limit ast.Expr) bool {
	if n, isConst := f.ConstInt(limit); isConst {
		return n > largestGuess
	}
	return !query.IsKind(f.TypeOf(limit), types.Int8, types.Uint8)
}

// capGuess caps a size that comes from a loop's limit. The reason is the start of a sentence that ends in the limit.
func capGuess(r *engine.Rewriter, b *bound, limit ast.Expr, reason string) error {
	if !r.Allows("go1.21") {
		return engine.Withhold("%s %s, which could be a huge number, and capping that needs min, from go 1.21", reason, r.Text(limit))
	}
	b.text, b.exact = fmt.Sprintf("%s(%s, %d)", r.Builtin("min", limit.Pos()), b.text, largestGuess), false
	return nil
}

// countOf bounds a loop that counts to a number. Nothing in memory vouches for that number, so
// the loop must be sure to use all of it.
func countOf(r *engine.Rewriter, b *bound, t *query.Trips, loop query.Cursor, perStep int) error {
	at := query.WithLabels(loop).Node()
	if !b.exact || len(query.Own[*ast.ReturnStmt](loop)) > 0 {
		return engine.Withhold("the loop may add far fewer items than %s, which could be a huge number", r.Text(t.Limit))
	}
	if !r.IsPure(t.Limit) || (t.Index != nil && r.CanHoist(t.Limit, at) != nil) {
		return engine.Withhold("the loop's bound %s can change while it runs, or computing it could have an effect", r.Text(t.Limit))
	}
	b.uses, b.text = []ast.Expr{t.Limit}, r.Text(t.Limit)
	n, isConst := r.ConstInt(t.Limit)
	if !isConst || n <= t.From {
		b.signed, b.guard = true, fmt.Sprintf("%s > %d", b.text, t.From)
	}
	b.offset = t.From > 0
	if b.offset {
		b.text += fmt.Sprintf("-%d", t.From)
	}
	if perStep > 1 && !isConst && !query.IsKind(r.TypeOf(t.Limit), types.Int, types.Int64) {
		return engine.Withhold("the size could overflow the type of %s", r.Text(t.Limit))
	}
	if !isConst && mayBeHuge(r.Function, t.Limit) && r.MayPanic(query.LoopBlock(loop.Node())) {
		// A decoder that is told a huge count panics at the end of its input, and must not run out of memory first.
		return capGuess(r, b, t.Limit, "a panic may end the loop long before")
	}
	if perStep > 1 && (b.offset || query.Is[*ast.BinaryExpr](t.Limit)) {
		b.text = "(" + b.text + ")"
	}
	return nil
}
