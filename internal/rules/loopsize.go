package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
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
	signed bool       // it can be negative
	offset bool       // it is a difference, valid only under guard
}

// trips is how a loop counts.
type trips struct {
	over  ast.Expr // a collection; or else
	limit ast.Expr // an integer, which the loop stays below
	from  int64    // where it starts
	index *variable
}

func (f *function) inCountedLoop(c cursor) bool {
	loops := loopsAround(c)
	return len(loops) > 0 && f.trips(loops[0].Node()) != nil
}

// trips recognises a loop whose length is known when it starts.
func (f *function) trips(loop ast.Node) *trips {
	if ranging, ok := loop.(*ast.RangeStmt); ok {
		switch t := f.typeOf(ranging.X).Underlying().(type) {
		case *types.Slice, *types.Array, *types.Map:
			return &trips{over: ranging.X}
		case *types.Basic:
			if t.Info()&types.IsString != 0 {
				return &trips{over: ranging.X}
			}
			return f.upTo(ranging.X, 0, nil)
		}
		return nil
	}
	stmt := loop.(*ast.ForStmt)
	index, start, op := single(stmt.Init)
	cond, isBinary := stmt.Cond.(*ast.BinaryExpr)
	step, isStep := stmt.Post.(*ast.IncDecStmt)
	if op != token.DEFINE || !isBinary || !isStep || !f.same(cond.X, index) || !f.same(step.X, index) || !hasInfo(f.typeOf(index), types.IsInteger) {
		return nil
	}
	if from, ok := f.constInt(start); ok && step.Tok == token.INC && from >= 0 {
		if cond.Op == token.LSS {
			return f.upTo(cond.Y, from, f.variable(index))
		} else if cond.Op == token.LEQ && from > 0 {
			return f.upTo(cond.Y, from-1, f.variable(index))
		}
	}
	// for i := len(x) - 1; i >= 0; i--
	if last, ok := start.(*ast.BinaryExpr); ok && last.Op == token.SUB && step.Tok == token.DEC && cond.Op == token.GEQ {
		one, _ := f.constInt(last.Y)
		if zero, ok := f.constInt(cond.Y); ok && zero == 0 && one == 1 && f.callTo(last.X, "len") != nil {
			return f.upTo(last.X, 0, f.variable(index))
		}
	}
	return nil
}

func (f *function) upTo(limit ast.Expr, from int64, index *variable) *trips {
	if length := f.callTo(limit, "len"); length != nil && from == 0 && !is[*types.Chan](f.typeOf(length.Args[0]).Underlying()) {
		return &trips{over: length.Args[0], index: index}
	}
	return &trips{limit: limit, from: from, index: index}
}

// adds says how many items one statement adds.
type adds func(ast.Node) (int, error)

// count returns the fewest and the most items that running stmts once can add.
func (f *function) count(stmts []ast.Stmt, items adds) (least, most int, err error) {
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
			l, h, err := f.count(branch, items)
			if err != nil {
				return 0, 0, err
			}
			if high = max(high, h); i == 0 || l < low {
				low = l
			}
		}
		if hidden := f.hiddenAdds(stmt, branches, items); hidden {
			return 0, 0, withhold("it is filled by nested loops or in a statement's header, so its size is not known beforehand")
		}
		least, most = least+low, most+high
	}
	return least, most, nil
}

// hiddenAdds reports whether stmt adds items somewhere that is neither itself nor in one of its branches.
func (f *function) hiddenAdds(stmt ast.Stmt, branches [][]ast.Stmt, items adds) bool {
	return has(stmt, func(n ast.Node) bool {
		count, err := items(n)
		return n != ast.Node(stmt) && (count > 0 || err != nil) &&
			!slices.ContainsFunc(slices.Concat(branches...), func(branch ast.Stmt) bool { return branch != nil && inside(n, branch) })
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
func (r *rewriter) loopSize(loop cursor, items adds, itemTypes ...types.Type) (bound, error) {
	t := r.trips(loop.Node())
	if t == nil {
		return bound{}, withhold("one of the loops that fill it has no known length")
	}
	body := loop.Node().(ast.Stmt)
	if ranging, ok := body.(*ast.RangeStmt); ok {
		body = ranging.Body
	} else {
		body = body.(*ast.ForStmt).Body
	}
	least, most, err := r.count([]ast.Stmt{body}, items)
	if err != nil {
		return bound{}, err
	}
	if r.jumps(loop, token.BREAK) || r.jumpsOut(loop) {
		return bound{}, withhold("the loop can stop early, so the size could be far too large")
	}
	skips := slices.ContainsFunc(own[*ast.BranchStmt](loop), func(b cursor) bool { return b.Node().(*ast.BranchStmt).Tok != token.FALLTHROUGH })
	b := bound{exact: least == most && !skips, sparse: least == 0 || skips}
	if t.index != nil && (!r.private(t.index) || slices.ContainsFunc(t.index.usesIn(body), isWrite)) {
		return bound{}, withhold("the loop moves its own index, so the size could be far too large")
	}
	if t.over != nil {
		err = r.lengthOf(&b, t, loop, itemTypes)
	} else {
		err = r.countOf(&b, t, loop, most)
	}
	if most > 1 {
		b.text = strconv.Itoa(most) + "*" + b.text
	}
	return b, err
}

// lengthOf bounds a loop over a collection.
func (r *rewriter) lengthOf(b *bound, t *trips, loop cursor, itemTypes []types.Type) error {
	over, at := r.text(t.over), withLabels(loop).Node()
	ranging, isRange := loop.Node().(*ast.RangeStmt)
	var element types.Type = types.Typ[types.Byte]
	switch collection := r.typeOf(t.over).Underlying().(type) {
	case *types.Slice:
		element = collection.Elem()
	case *types.Array:
		element = collection.Elem()
	case *types.Map:
		element = types.NewStruct([]*types.Var{types.NewField(0, nil, "K", collection.Key(), false), types.NewField(0, nil, "V", collection.Elem(), false)}, nil)
		b.exact = b.exact && !r.mayChangeMap(loop, t.over)
	default:
		b.exact = b.exact && !isRange // a string has more bytes than runes
	}
	if !isRange && r.canHoist(t.over, at) != nil {
		b.exact = false
	}
	if (!b.exact || isRange && hasInfo(r.typeOf(t.over), types.IsString)) && !r.aboutAsLarge(itemTypes, element) {
		return withhold("only some steps add an item, and room for all of them could take far more memory than the input does")
	}
	switch {
	case !has(t.over, func(n ast.Node) bool {
		return isReceive(n) || is[*ast.CompositeLit](n) || (is[*ast.CallExpr](n) && r.callTo(n, "len") == nil)
	}):
		b.uses = []ast.Expr{t.over}
	case isRange && !is[*types.Array](r.typeOf(t.over).Underlying()):
		// The collection is computed, so it gets a name.
		choices := []string{"items"}
		if value, ok := ranging.Value.(*ast.Ident); ok && len(value.Name) > 2 && !strings.HasSuffix(value.Name, "s") && !strings.HasSuffix(value.Name, "y") {
			choices = []string{value.Name + "s", "items"}
		}
		name := r.local(choices...)
		b.setup, over = name+" := "+over+"\n", name
		r.replaceMoved(t.over.Pos(), t.over.End(), name)
	default:
		return withhold("computing the loop's length a second time could have an effect")
	}
	b.text = r.builtin("len", at.Pos()) + "(" + over + ")"
	b.guard = b.text + " > 0"
	return nil
}

// mayChangeMap reports whether a loop's body visibly adds to or deletes from the map that it ranges over.
func (f *function) mayChangeMap(loop cursor, m ast.Expr) bool {
	return has(loop.Node(), func(n ast.Node) bool {
		entry, removal := f.mapEntry(n), f.callTo(n, "delete", "clear")
		return (entry != nil && f.same(entry.X, m)) || (removal != nil && f.same(removal.Args[0], m))
	})
}

// aboutAsLarge reports whether an item takes at most four times the room of the element that it comes from.
func (f *function) aboutAsLarge(itemTypes []types.Type, element types.Type) bool {
	signature := f.info.Defs[f.Decl.Name].(*types.Func).Signature()
	if signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0 {
		return types.Identical(itemTypes[0], element) // sizes are not known
	}
	var size int64
	for _, t := range itemTypes {
		size += f.Package.Sizes.Sizeof(t)
	}
	return size <= 4*f.Package.Sizes.Sizeof(element)
}

// largestGuess caps a size that the loop may never reach.
const largestGuess = 1024

// countOf bounds a loop that counts to a number. Nothing in memory vouches for that number, so
// the loop must be sure to use all of it.
func (r *rewriter) countOf(b *bound, t *trips, loop cursor, perStep int) error {
	at := withLabels(loop).Node()
	if !b.exact || len(own[*ast.ReturnStmt](loop)) > 0 {
		return withhold("the loop may add far fewer items than %s, which could be a huge number", r.text(t.limit))
	}
	if !r.isPure(t.limit) || (t.index != nil && r.canHoist(t.limit, at) != nil) {
		return withhold("the loop's bound %s can change while it runs, or computing it could have an effect", r.text(t.limit))
	}
	b.uses, b.text = []ast.Expr{t.limit}, r.text(t.limit)
	n, isConst := r.constInt(t.limit)
	if !isConst || n <= t.from {
		b.signed, b.guard = true, fmt.Sprintf("%s > %d", b.text, t.from)
	}
	if b.offset = t.from > 0; b.offset {
		b.text += fmt.Sprintf("-%d", t.from)
	}
	if perStep > 1 && !isConst && !isKind(r.typeOf(t.limit), types.Int, types.Int64) {
		return withhold("the size could overflow the type of %s", r.text(t.limit))
	}
	if !isConst && !isKind(r.typeOf(t.limit), types.Int8, types.Uint8) && r.mayPanic(loopBlock(loop.Node())) {
		// A decoder that is told a huge count panics at the end of its input, and must not run out of memory first.
		if !r.allows("go1.21") {
			return withhold("a panic may end the loop long before %s, which could be a huge number, and capping that needs min, from go 1.21", r.text(t.limit))
		}
		b.text, b.exact = fmt.Sprintf("%s(%s, %d)", r.builtin("min", at.Pos()), b.text, largestGuess), false
		return nil
	}
	if perStep > 1 && (b.offset || is[*ast.BinaryExpr](t.limit)) {
		b.text = "(" + b.text + ")"
	}
	return nil
}
