package spin

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// line is a line of source.
type line struct {
	file   string
	number int
}

func lineOf(b *paths.Body, n ast.Node) line { return line{b.File.Path, b.File.Line(n.Pos())} }

// idleBlocks returns the blocks inside the scope that do no work and do not wait, with what each does.
func (t *turn) idleBlocks() map[*cfg.Block]verdict {
	idle := map[*cfg.Block]verdict{}
	for _, block := range t.body.Graph().Blocks {
		if block.Stmt == nil || !query.Inside(block.Stmt, t.scope) || (block.Stmt == t.scope && block.Kind == cfg.KindForDone) {
			continue
		}
		if v, isIdle := t.judgeBlock(block); isIdle {
			idle[block] = v
		}
	}
	// An inner loop that works, or only searches, is work even though its body can be skipped.
	for _, head := range t.body.Graph().Blocks {
		if _, isIdle := idle[head]; isIdle && head.Stmt != t.scope && (head.Kind == cfg.KindForLoop || head.Kind == cfg.KindRangeLoop) {
			inside := func(b *cfg.Block) bool { return b.Stmt != nil && query.Inside(b.Stmt, head.Stmt) && b != head.Succs[1] }
			if v := t.sum(idle, t.between(idle, head, func(b *cfg.Block) bool { return b == head }, inside)); v.poll == none {
				delete(idle, head)
			}
		}
	}
	return idle
}

func (t *turn) judgeBlock(block *cfg.Block) (v verdict, idle bool) {
	// A case that is taken has done something, unless its channel is closed or it is a short timer.
	if clause, ok := block.Stmt.(*ast.CommClause); ok && block.Kind == cfg.KindSelectCaseBody && clause != t.closed {
		if _, isNap := t.napOf(clause); !isNap {
			return v, false
		}
	}
	if loop, ok := block.Stmt.(*ast.RangeStmt); ok && block.Kind == cfg.KindRangeLoop && query.Is[*types.Chan](t.body.TypeOf(loop.X).Underlying()) {
		return v, false
	}
	for _, n := range block.Nodes {
		more, isIdle := t.judge(n)
		// Whatever is done with the zero value that a closed channel gives is no work, unless it stops the receiving.
		if !isIdle && (t.closed == nil || !query.Inside(n, t.closed) || !t.usesZeroValue(n)) {
			return v, false
		}
		v.add(more)
		for number := t.body.File.Line(n.Pos()); number <= t.body.File.Line(n.End()); number++ {
			v.lines = append(v.lines, line{t.body.File.Path, number})
		}
	}
	return v, true
}

func (t *turn) usesZeroValue(n ast.Node) bool {
	if assign, ok := n.(*ast.AssignStmt); ok && slices.ContainsFunc(assign.Lhs, func(e ast.Expr) bool { return query.Is[*types.Chan](t.body.TypeOf(e).Underlying()) }) {
		return false
	}
	assign, ok := t.closed.Comm.(*ast.AssignStmt)
	return ok && len(assign.Lhs) == 1
}

// between returns the idle blocks that lie on a path from one block to an end, through allowed blocks only.
func (t *turn) between(idle map[*cfg.Block]verdict, from *cfg.Block, isEnd, allowed func(*cfg.Block) bool) (on []*cfg.Block) {
	next := func(b *cfg.Block) []*cfg.Block {
		return slices.DeleteFunc(slices.Clone(paths.Successors(b, t.assume)), func(s *cfg.Block) bool {
			_, isIdle := idle[s]
			return !isIdle || !allowed(s)
		})
	}
	if _, isIdle := idle[from]; !isIdle {
		return nil
	}
	reached := []*cfg.Block{from}
	for i := 0; i < len(reached); i++ {
		for _, b := range next(reached[i]) {
			if !slices.Contains(reached, b) {
				reached = append(reached, b)
			}
		}
	}
	for grown := true; grown; {
		grown = false
		for _, b := range reached {
			ends := (b.Return() != nil && isEnd(b)) || slices.ContainsFunc(next(b), func(s *cfg.Block) bool { return isEnd(s) || slices.Contains(on, s) })
			if ends && !slices.Contains(on, b) {
				on, grown = append(on, b), true
			}
		}
	}
	return on
}

func (t *turn) sum(idle map[*cfg.Block]verdict, blocks []*cfg.Block) (v verdict) {
	for _, b := range blocks {
		v.add(idle[b])
	}
	return v
}

func anyBlock(*cfg.Block) bool { return true }

// throughFunction returns what the paths through a function that do no work do, or nil if it has none.
func (t *turn) throughFunction() *verdict {
	idle := t.idleBlocks()
	on := t.between(idle, t.body.Graph().Blocks[0], func(b *cfg.Block) bool { return b.Return() != nil }, anyBlock)
	if len(on) == 0 {
		return nil
	}
	v := t.sum(idle, on)
	v.lines = append(v.lines, lineOf(t.body, t.scope), line{t.body.File.Path, t.body.File.Line(t.scope.End())})
	return &v
}

// aroundLoop returns what the turns of a loop that do no work do. Its poll is none if there are no such turns.
func (t *turn) aroundLoop(loop *ast.ForStmt) verdict {
	blocks := t.body.Graph().Blocks
	i := slices.IndexFunc(blocks, func(b *cfg.Block) bool { return b.Stmt == loop && b.Kind == cfg.KindForBody })
	idle := t.idleBlocks()
	on := t.between(idle, blocks[i], func(b *cfg.Block) bool { return b == blocks[i] }, anyBlock)
	v := t.sum(idle, on)
	if t.closed != nil && !slices.ContainsFunc(on, func(b *cfg.Block) bool { return b.Stmt == t.closed && b.Kind == cfg.KindSelectCaseBody }) {
		return verdict{}
	}
	if len(on) > 0 && v.poll == none && t.onlyTests(loop, on) {
		v.poll, v.at = readsFlag, loop
	}
	v.lines = append(v.lines, lineOf(t.body, loop))
	return v
}

// onlyTests reports whether some blocks change nothing at all, so that only another goroutine can end their loop.
func (t *turn) onlyTests(loop *ast.ForStmt, blocks []*cfg.Block) bool {
	return loop.Post == nil && !slices.ContainsFunc(blocks, func(b *cfg.Block) bool {
		return slices.ContainsFunc(b.Nodes, func(n ast.Node) bool { return !query.Is[ast.Expr](n) })
	})
}
