package paths

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"

	"whet.example/whet/internal/rules/query"
)

// Truth is the value of a condition, if it is known.
type Truth int

// The values of a condition.
const (
	Either Truth = iota
	True
	False
)

// TruthOf returns True or False.
func TruthOf(value bool) Truth {
	if value {
		return True
	}
	return False
}

func (t Truth) not() Truth { return [...]Truth{Either, False, True}[t] }

// State is what a walk has learnt along one path. Its meaning is the caller's.
type State uint

// Stop ends a path.
const Stop = ^State(0)

// Walk says how to follow paths.
type Walk struct {
	// From is the node after which they start. With none, they start at the top of the body.
	From ast.Node
	// Visit is called for each statement and condition on a path, and returns the state after it.
	Visit func(n ast.Node, state State) State
	// Assume, if set, gives the value of a part of a condition. No path takes a branch that this rules out.
	Assume func(cond ast.Expr, state State) Truth
}

// Exit is where a path that was not stopped has ended.
type Exit struct {
	Body *Body
	// Return is nil if the path came back to its start.
	Return *ast.ReturnStmt
	// Branch is the last break, continue or goto on the path, or nil.
	Branch *ast.BranchStmt
	From   ast.Node
	State  State
}

// Node returns the statement to show for an exit.
func (e Exit) Node() ast.Node {
	switch {
	case e.EndsTurn():
		return e.Branch
	case e.Return != nil:
		return e.Return
	}
	return e.From
}

// EndsTurn reports whether the path's branch leaves a turn of a loop that the path has started in.
func (e Exit) EndsTurn() bool {
	if e.Branch == nil || e.From == nil {
		return e.Branch != nil && e.Return == nil
	}
	target := e.Body.Function.Target(e.Body.CursorOf(e.Branch))
	return loopBody(target) != nil && query.Inside(e.From, loopBody(target))
}

func loopBody(n ast.Node) ast.Node {
	if query.Is[*ast.ForStmt](n) || query.Is[*ast.RangeStmt](n) {
		return query.LoopBlock(n)
	}
	return nil
}

// String names an exit, as in "the return at store.go:41".
func (e Exit) String() string {
	switch n := e.Node().(type) {
	case *ast.BranchStmt:
		return fmt.Sprintf("the %s at %s", n.Tok, e.Body.PlaceOf(n))
	case *ast.ReturnStmt:
		text := "the return at " + e.Body.PlaceOf(n)
		if n.Pos() == e.Body.Block.Rbrace {
			text = "the end of the function at " + e.Body.PlaceOf(n)
		}
		if e.Branch != nil && e.Branch.Tok == token.BREAK {
			text = fmt.Sprintf("the break at %s and %s", e.Body.PlaceOf(e.Branch), text)
		}
		return text
	}
	return "the next turn of the loop"
}

// OnError reports whether the exit is the usual one for an error.
func (e Exit) OnError() bool {
	for _, guard := range e.Body.guards(e.Node()) {
		if test, ok := guard.cond.(*ast.BinaryExpr); ok && guard.value == True && test.Op == token.NEQ && IsError(e.Body.TypeOf(test.X)) {
			return true
		}
	}
	return false
}

// IsError reports whether a type is error.
func IsError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

// NilTest returns the operand of a comparison with nil, and the value that the comparison has if that is nil.
func NilTest(cond ast.Expr) (operand ast.Expr, ifNil Truth) {
	test, ok := cond.(*ast.BinaryExpr)
	if !ok || (test.Op != token.EQL && test.Op != token.NEQ) {
		return nil, Either
	}
	for _, sides := range [][2]ast.Expr{{test.X, test.Y}, {test.Y, test.X}} {
		if types.ExprString(sides[1]) == "nil" {
			return ast.Unparen(sides[0]), TruthOf(test.Op == token.EQL)
		}
	}
	return nil, Either
}

type guard struct {
	cond  ast.Expr
	value Truth
}

// guards returns the conditions of the if statements around a node, innermost first.
func (b *Body) guards(n ast.Node) (guards []guard) {
	for _, stmt := range slices.Backward(Each[*ast.IfStmt](b.Block)) {
		if query.Inside(n, stmt.Body) {
			guards = append(guards, guard{stmt.Cond, True})
		} else if stmt.Else != nil && query.Inside(n, stmt.Else) {
			guards = append(guards, guard{stmt.Cond, False})
		}
	}
	return guards
}

// IsGuardedBy reports whether a node runs only if a variable is not nil.
func (b *Body) IsGuardedBy(n ast.Node, v *types.Var) bool {
	return slices.ContainsFunc(b.guards(n), func(g guard) bool {
		return Evaluate(g.cond, func(part ast.Expr) Truth {
			if operand, ifNil := NilTest(part); operand != nil && b.NamedBy(operand) == v {
				return ifNil
			}
			return Either
		}) == g.value.not()
	})
}

// Evaluate works out a condition from what is known of its parts.
func Evaluate(cond ast.Expr, known func(ast.Expr) Truth) Truth {
	cond = ast.Unparen(cond)
	if value := known(cond); value != Either {
		return value
	}
	switch e := cond.(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return Evaluate(e.X, known).not()
		}
	case *ast.BinaryExpr:
		if e.Op != token.LAND && e.Op != token.LOR {
			break
		}
		x, y, decisive := Evaluate(e.X, known), Evaluate(e.Y, known), TruthOf(e.Op == token.LOR)
		if x == decisive || y == decisive {
			return decisive
		} else if x == y {
			return x
		}
	}
	return Either
}

// Successors returns the blocks that can follow one, given what is known of its condition.
func Successors(block *cfg.Block, known func(ast.Expr) Truth) []*cfg.Block {
	if len(block.Succs) != 2 || len(block.Nodes) == 0 {
		return block.Succs
	}
	cond, isExpr := block.Nodes[len(block.Nodes)-1].(ast.Expr)
	if !isExpr || block.Succs[0].Kind == cfg.KindSelectCaseBody {
		return block.Succs
	}
	switch Evaluate(cond, known) {
	case True:
		return block.Succs[:1]
	case False:
		return block.Succs[1:]
	}
	return block.Succs
}

type position struct {
	block  *cfg.Block
	index  int
	state  State
	branch *ast.BranchStmt
}

// start returns the position just after a node, and the node of the graph that holds it.
func (b *Body) start(from ast.Node) (at position, holder ast.Node) {
	at.block = b.Graph().Blocks[0]
	if from == nil {
		return at, nil
	}
	for _, block := range b.Graph().Blocks {
		for i, n := range block.Nodes {
			if query.Inside(from, n) && (holder == nil || query.Inside(holder, n)) {
				at, holder = position{block: block, index: i + 1}, n
			}
		}
	}
	// What a case of a select does has been done only in the body of that case.
	for _, block := range b.Graph().Blocks {
		if block.Kind == cfg.KindSelectCaseBody && block.Stmt.(*ast.CommClause).Comm == holder {
			at = position{block: block}
		}
	}
	return at, holder
}

// Walk follows every path, and returns their exits, the likeliest to be taken first.
// The conditions under which it starts are taken to hold all along, if they call nothing.
func (b *Body) Walk(w Walk) (exits []Exit) {
	first, holder := b.start(w.From)
	var guards []guard
	if w.From != nil {
		if holder == nil {
			return nil
		}
		guards = slices.DeleteFunc(b.guards(w.From), func(g guard) bool {
			operand, _ := NilTest(g.cond)
			return b.HasCallOrReceive(g.cond) || (operand != nil && IsError(b.TypeOf(operand)))
		})
	}
	leave := func(at position, ret *ast.ReturnStmt) {
		exit := Exit{Body: b, Return: ret, Branch: at.branch, From: w.From, State: at.state}
		if !slices.ContainsFunc(exits, func(e Exit) bool { return e.Node() == exit.Node() && e.State == exit.State }) {
			exits = append(exits, exit)
		}
	}
	seen := map[position]bool{}
	for queue := []position{first}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		for _, n := range at.block.Nodes[at.index:] {
			if at.state = w.Visit(n, at.state); at.state == Stop {
				break
			}
			if ret, isReturn := n.(*ast.ReturnStmt); isReturn || n == holder {
				leave(at, ret)
				at.state = Stop
				break
			}
		}
		if at.state == Stop {
			continue
		}
		known := func(cond ast.Expr) Truth {
			if i := slices.IndexFunc(guards, func(g guard) bool { return types.ExprString(g.cond) == types.ExprString(cond) }); i >= 0 {
				return guards[i].value
			} else if w.Assume == nil {
				return Either
			}
			return w.Assume(cond, at.state)
		}
		for _, block := range Successors(at.block, known) {
			next := position{block: block, state: at.state, branch: cmp.Or(branchIn(block), at.branch)}
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	rank := func(e Exit) int {
		if e.OnError() {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(exits, func(x, y Exit) int { return cmp.Or(rank(x)-rank(y), int(x.Node().Pos()-y.Node().Pos())) })
	return exits
}

// branchIn returns the branch statement with which the body that starts in a block ends. The graph has no node for it.
func branchIn(block *cfg.Block) *ast.BranchStmt {
	var list []ast.Stmt
	switch stmt := block.Stmt.(type) {
	case *ast.IfStmt:
		if other, ok := stmt.Else.(*ast.BlockStmt); ok && block.Kind == cfg.KindIfElse {
			list = other.List
		} else if block.Kind == cfg.KindIfThen {
			list = stmt.Body.List
		}
	case *ast.CaseClause:
		if block.Kind == cfg.KindSwitchCaseBody {
			list = stmt.Body
		}
	case *ast.CommClause:
		if block.Kind == cfg.KindSelectCaseBody {
			list = stmt.Body
		}
	}
	if len(list) == 0 {
		return nil
	}
	branch, _ := list[len(list)-1].(*ast.BranchStmt)
	return branch
}

// Reaches reports whether a node can run after a line has. A deferred one is taken to run in any case.
func (b *Body) Reaches(line int, target ast.Node) (reaches bool) {
	for _, deferred := range Each[*ast.DeferStmt](b.Block) {
		reaches = reaches || query.Inside(target, deferred)
	}
	if loop, ok := target.(*ast.RangeStmt); ok {
		reaches, target = b.File.Covers(loop.Body, line), loop.X
	}
	for _, from := range b.NodesOn(line) {
		b.Walk(Walk{From: from, Visit: func(n ast.Node, state State) State {
			reaches = reaches || query.Inside(target, n)
			return state
		}})
	}
	return reaches
}
