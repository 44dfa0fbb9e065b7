package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// outline is one version of a declaration's code, as a tree of steps. That of a package variable has
// one step, whose blocks are its function literals.
type outline struct {
	decl  *Decl
	side  int
	root  *block
	steps []*step // in the order of the source
	start *Site
	sites []*Site

	depends map[ast.Node]dependence
	reach   *reach
}

// step is a simple statement, or the header of one that has blocks, or a case of a switch or select.
type step struct {
	node    ast.Node // without its label
	outline *outline
	parent  *block
	index   int
	site    *Site // nil for a case, and for the if of an else if

	// text and locals spell the step without its blocks.
	text   string
	locals []local
	// whole spells it with its blocks.
	whole string
	// branches are a body and maybe an else, or the list of a switch's cases.
	branches []*block
	literals []*block // the bodies of the function literals in the step itself
	depends  dependence

	// partner is the step of the other version that corresponds to this one, or nil.
	partner *step
	// same is set if the partner says the same, and moved if it is in another place.
	same, moved bool
	extension   *extension // set if the partner's condition is this one with more operands, or fewer
}

// block is a list of steps.
type block struct {
	node  ast.Node // a BlockStmt or a case; or the if of an else if
	owner *step
	steps []*step
	empty *Site // in a block that has no steps
	// excused is set on a branch that needs no comparison although its condition changed.
	excused bool
}

func (c *Change) newOutline(side int, d *Decl) *outline {
	o := &outline{decl: d, side: side, depends: c.dependences(d), reach: c.reachOf(side, d)}
	if d.Func != nil {
		o.start = o.newSite(d.Func.Decl.Body.Lbrace + 1)
		o.root = o.newBlock(nil, d.Func.Decl.Body)
	} else {
		o.root = &block{node: d.Node}
		o.addStep(o.root, d.Node)
	}
	return o
}

func (o *outline) newSite(pos token.Pos) *Site {
	site := &Site{Side: o.side, File: o.decl.File, Pos: pos, Line: o.decl.File.Line(pos)}
	o.sites = append(o.sites, site)
	return site
}

func (o *outline) newBlock(owner *step, node ast.Node) *block {
	b := &block{node: node, owner: owner}
	var list []ast.Stmt
	var inside token.Pos
	switch node := node.(type) {
	case *ast.BlockStmt:
		list, inside = node.List, node.Lbrace+1
	case *ast.CaseClause:
		list, inside = node.Body, node.Colon+1
	case *ast.CommClause:
		list, inside = node.Body, node.Colon+1
	case *ast.IfStmt:
		list = []ast.Stmt{node}
	}
	for _, stmt := range list {
		o.addStep(b, stmt)
	}
	if len(list) == 0 && !b.listsCases() {
		b.empty = o.newSite(inside)
	}
	return b
}

func (o *outline) addStep(b *block, node ast.Node) {
	s := &step{node: node, outline: o, parent: b, index: len(b.steps)}
	b.steps, o.steps = append(b.steps, s), append(o.steps, s)
	var header []ast.Node
	for labeled, ok := node.(*ast.LabeledStmt); ok; labeled, ok = s.node.(*ast.LabeledStmt) {
		header, s.node = append(header, labeled.Label), labeled.Stmt
	}
	switch {
	case node == b.node || b.listsCases():
	case canBreak(s.node):
		s.site = o.newSite(node.Pos()) // its label must stay with it
	default:
		s.site = o.newSite(s.node.Pos()) // after the label, so that a goto comes by
	}

	parts, branches := split(s.node)
	sp := speller{info: o.decl.Info}
	var literals []ast.Node
	sp.omit = func(n ast.Node) bool {
		body, isBody := n.(*ast.BlockStmt)
		if isBody {
			literals = append(literals, body)
		}
		return isBody
	}
	sp.word(kindOf(s.node), sp.detail(s.node))
	sp.spell(append(header, parts...)...)
	s.text, s.locals, s.whole = sp.text.String(), sp.locals, sp.text.String()
	s.inspect(func(n ast.Node) { s.depends = max(s.depends, o.depends[n]) })

	for _, literal := range literals {
		s.literals = append(s.literals, o.newBlock(s, literal))
	}
	for _, branch := range branches {
		s.branches = append(s.branches, o.newBlock(s, branch))
	}
	for _, inner := range s.blocks() {
		s.whole += "{" + inner.text() + "}"
	}
}

// split returns the parts of a step's header, some of which may be nil, and its branches.
func split(node ast.Node) (parts, branches []ast.Node) {
	switch n := node.(type) {
	case *ast.BlockStmt:
		return nil, []ast.Node{n}
	case *ast.IfStmt:
		if n.Else != nil {
			return []ast.Node{n.Init, n.Cond}, []ast.Node{n.Body, n.Else}
		}
		return []ast.Node{n.Init, n.Cond}, []ast.Node{n.Body}
	case *ast.ForStmt:
		return []ast.Node{n.Init, n.Cond, n.Post}, []ast.Node{n.Body}
	case *ast.RangeStmt:
		return []ast.Node{n.Key, n.Value, n.X}, []ast.Node{n.Body}
	case *ast.SwitchStmt:
		return []ast.Node{n.Init, n.Tag}, []ast.Node{n.Body}
	case *ast.TypeSwitchStmt:
		return []ast.Node{n.Init, n.Assign}, []ast.Node{n.Body}
	case *ast.SelectStmt:
		return nil, []ast.Node{n.Body}
	case *ast.CaseClause:
		for _, e := range n.List {
			parts = append(parts, e)
		}
		return parts, []ast.Node{n}
	case *ast.CommClause:
		return []ast.Node{n.Comm}, []ast.Node{n}
	}
	return []ast.Node{node}, nil
}

func kindOf(node ast.Node) string {
	switch node.(type) {
	case *ast.BlockStmt:
		return "block"
	case *ast.IfStmt:
		return "if"
	case *ast.ForStmt, *ast.RangeStmt:
		return "for"
	case *ast.SwitchStmt, *ast.TypeSwitchStmt:
		return "switch"
	case *ast.SelectStmt:
		return "select"
	case *ast.CaseClause, *ast.CommClause:
		return "case"
	}
	return "simple"
}

func canBreak(node ast.Node) bool {
	kind := kindOf(node)
	return kind == "for" || kind == "switch" || kind == "select"
}

// listsCases reports whether a block is the body of a switch or select, which can hold no statement.
func (b *block) listsCases() bool {
	if b.owner == nil || !canBreak(b.owner.node) || kindOf(b.owner.node) == "for" {
		return false
	}
	return b.node.End() == b.owner.node.End()
}

func (b *block) isLiteral() bool { return b.owner != nil && slices.Contains(b.owner.literals, b) }

func (b *block) text() string {
	var sp speller
	for _, s := range b.steps {
		sp.word(s.whole)
	}
	return sp.text.String()
}

func (s *step) blocks() []*block { return slices.Concat(s.literals, s.branches) }

// neighbour returns the step that is so many places later in the same block, or nil.
func (s *step) neighbour(offset int) *step {
	if i := s.index + offset; i >= 0 && i < len(s.parent.steps) {
		return s.parent.steps[i]
	}
	return nil
}

// holds reports whether any step in the blocks of s, at any depth, passes a test.
func (s *step) holds(test func(*step) bool) bool {
	for _, b := range s.blocks() {
		for _, inner := range b.steps {
			if test(inner) || inner.holds(test) {
				return true
			}
		}
	}
	return false
}

// inspect visits the nodes of the step's own header.
func (s *step) inspect(visit func(ast.Node)) {
	parts, _ := split(s.node)
	for _, part := range parts {
		if part == nil {
			continue
		}
		ast.Inspect(part, func(n ast.Node) bool {
			_, isBody := n.(*ast.BlockStmt)
			if n != nil && !isBody {
				visit(n)
			}
			return !isBody
		})
	}
}

// function returns the body of the function or function literal that the step belongs to.
func (s *step) function() *block {
	b := s.parent
	for b.owner != nil && !b.isLiteral() {
		b = b.owner.parent
	}
	return b
}

// precedes reports whether s is passed on every way to another step of its function.
func (s *step) precedes(later *step) bool {
	for later != nil && later.parent != s.parent {
		if later.parent.isLiteral() {
			return false
		}
		later = later.parent.owner
	}
	return later != nil && s.index < later.index && !s.parent.listsCases()
}

func (s *step) isReached() bool { return s.outline.reach.reached[s.node] }

// calleeOf returns the key of the function whose results a statement assigns or drops, or "".
func calleeOf(info *types.Info, stmt ast.Node) string {
	var value ast.Expr
	switch stmt := stmt.(type) {
	case *ast.ExprStmt:
		value = stmt.X
	case *ast.AssignStmt:
		value = stmt.Rhs[0]
	}
	call, ok := ast.Unparen(value).(*ast.CallExpr)
	if !ok {
		return ""
	}
	return Key(typeutil.Callee(info, call))
}
