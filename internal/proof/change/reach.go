package change

import (
	"go/ast"
	"go/token"
	"go/types"
)

// reach is which statements of a declaration may run.
//
// It walks the statements in order, and carries facts about local variables: the constants that
// they may equal, their lengths, whether they are nil, and how they compare with each other. A
// condition splits the facts, and a branch that is left with no possible value cannot run. A loop
// forgets the variables that it assigns to, so one pass is enough. Nothing is known of memory that
// other code could change. Whatever is in doubt may run.
type reach struct {
	analysis *analysis
	info     *types.Info

	reached  map[ast.Node]bool     // statements and cases
	entered  map[ast.Node]bool     // blocks and cases
	outcomes map[ast.Expr]outcomes // of conditions and their operands

	// returns is set if the declared function may return, and results is what it may give.
	results []knowledge
	returns bool

	shared     map[*types.Var]bool // its address is taken, or a function literal assigns to it
	reassigned map[*types.Var]bool
	jumpedTo   map[types.Object]bool // labels of a goto
	body       *body
}

// outcomes says whether a condition may be true, and whether it may be false.
type outcomes struct{ yes, no bool }

// body is the state of the walk through one function or function literal.
type body struct {
	signature *types.Signature
	declared  bool
	// exits has the statements around the current one that a break can leave, the innermost last.
	exits []*exit
}

// exit collects the facts at the breaks of one statement.
type exit struct {
	label types.Object
	facts facts
}

func (a *analysis) walk(d *Decl) *reach {
	r := &reach{
		analysis: a, info: d.Info, reached: map[ast.Node]bool{}, entered: map[ast.Node]bool{},
		outcomes: map[ast.Expr]outcomes{},
		shared:   map[*types.Var]bool{}, reassigned: map[*types.Var]bool{}, jumpedTo: map[types.Object]bool{},
	}
	r.survey(d.Node)
	if d.Func == nil {
		r.reached[d.Node] = true
		r.literals(facts{}, d.Node)
		return r
	}
	signature := d.Object.(*types.Func).Signature()
	f := facts{}
	for i, k := range a.argumentsOf(d) {
		f = r.set(f, signature.Params().At(i), k)
	}
	r.body = &body{signature: signature, declared: true}
	if r.block(f, d.Func.Decl.Body, d.Func.Decl.Body.List) != nil {
		r.returns = true
	}
	return r
}

// survey finds the variables that can change, and the labels that are jumped to.
func (r *reach) survey(root ast.Node) {
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		for _, target := range targetsOf(n) {
			v := variableOf(r.info, target)
			if v == nil || (v.Pos() == target.Pos() && !isNode[*ast.RangeStmt](n)) {
				continue
			}
			r.reassigned[v] = true
			for _, outer := range stack {
				if isNode[*ast.FuncLit](outer) && v.Pos() < outer.Pos() {
					r.shared[v] = true
				}
			}
		}
		switch n := n.(type) {
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				r.shared[variableOf(r.info, n.X)] = true
			}
		case *ast.SelectorExpr:
			if takesAddress(r.info.Selections[n]) {
				r.shared[variableOf(r.info, n.X)] = true
			}
		case *ast.BranchStmt:
			if n.Tok == token.GOTO {
				r.jumpedTo[r.info.Uses[n.Label]] = true
			}
		}
		return true
	})
}

// takesAddress reports whether a selector passes the address of its operand to a method.
func takesAddress(selection *types.Selection) bool {
	if selection == nil || selection.Kind() != types.MethodVal || hasKind[*types.Pointer](selection.Recv()) {
		return false
	}
	receiver := selection.Obj().(*types.Func).Signature().Recv()
	return receiver != nil && hasKind[*types.Pointer](receiver.Type())
}

// tracked returns the variable that an expression names, if facts about it can be kept. e may be nil.
func (r *reach) tracked(e ast.Expr) *types.Var {
	if v := variableOf(r.info, e); r.tracks(v) {
		return v
	}
	return nil
}

func (r *reach) tracks(v *types.Var) bool {
	return v != nil && Key(v) == "" && !r.shared[v] && !isTypeParam(v.Type())
}

// set returns the facts after an assignment. v may be nil.
func (r *reach) set(f facts, v *types.Var, k knowledge) facts {
	if f == nil || !r.tracks(v) {
		return f
	}
	f = f.without(func(other *types.Var) bool { return other == v })
	for i, known := range k {
		if !known.isImpossible() && (known.among != nil || known.except != nil || known.least != nil || known.most != nil) {
			f[subject{term: term{v, aspect(i)}}] = known
		}
	}
	return f
}

// forget drops the facts about the variables that a statement assigns to.
func (r *reach) forget(f facts, stmt ast.Stmt) facts {
	assigned := map[*types.Var]bool{}
	for n := range ast.Preorder(stmt) {
		for _, target := range targetsOf(n) {
			assigned[variableOf(r.info, target)] = true
		}
	}
	return f.without(func(v *types.Var) bool { return assigned[v] })
}

// literals walks the function literals in some nodes, of which any may be nil. A literal may run at
// any later time, so only the facts about variables that never change hold in it.
func (r *reach) literals(f facts, nodes ...ast.Node) {
	for _, node := range nodes {
		if node == nil || f == nil {
			continue
		}
		ast.Inspect(node, func(n ast.Node) bool {
			literal, ok := n.(*ast.FuncLit)
			if !ok {
				return true
			}
			outer := r.body
			r.body = &body{}
			lasting := f.without(func(v *types.Var) bool { return r.reassigned[v] || v.Kind() == types.ResultVar })
			r.block(lasting, literal.Body, literal.Body.List)
			r.body = outer
			return false
		})
	}
}

// block returns what holds at the end of a list of statements.
func (r *reach) block(f facts, node ast.Node, list []ast.Stmt) facts {
	if f == nil {
		return nil
	}
	r.entered[node] = true
	for _, stmt := range list {
		f = r.statement(f, stmt, nil)
	}
	return f
}

// statement returns what holds after a statement, which may be nil.
func (r *reach) statement(f facts, stmt ast.Stmt, label types.Object) facts {
	if labeled, ok := stmt.(*ast.LabeledStmt); ok {
		label = r.info.Defs[labeled.Label]
		if !r.jumpedTo[label] {
			return r.statement(f, labeled.Stmt, label)
		}
		after := r.statement(facts{}, labeled.Stmt, label)
		if f == nil && canBreak(labeled.Stmt) {
			delete(r.reached, labeled.Stmt) // its site is before the label, where nothing comes by
		}
		return after
	}
	if f == nil || stmt == nil {
		return f
	}
	r.reached[stmt] = true
	switch s := stmt.(type) {
	case *ast.BlockStmt:
		return r.block(f, s, s.List)
	case *ast.IfStmt:
		f = r.statement(f, s.Init, nil)
		r.literals(f, s.Cond)
		yes, no := r.split(f, s.Cond)
		return r.statement(yes, s.Body, nil).or(r.statement(no, s.Else, nil))
	case *ast.BranchStmt:
		r.jump(f, s)
		return nil
	}
	if !canBreak(stmt) {
		r.literals(f, stmt)
		return r.simple(f, stmt)
	}
	breaks := &exit{label: label}
	r.body.exits = append(r.body.exits, breaks)
	after := r.breakable(f, stmt)
	r.body.exits = r.body.exits[:len(r.body.exits)-1]
	return after.or(breaks.facts)
}

func (r *reach) jump(f facts, s *ast.BranchStmt) {
	if s.Tok != token.BREAK {
		return
	}
	for i, e := range r.body.exits {
		innermost := i == len(r.body.exits)-1
		if (s.Label == nil && innermost) || (s.Label != nil && e.label == r.info.Uses[s.Label]) {
			e.facts = e.facts.or(f)
		}
	}
}

// breakable returns what holds when a loop, switch or select ends without a break.
func (r *reach) breakable(f facts, stmt ast.Stmt) (after facts) {
	switch s := stmt.(type) {
	case *ast.ForStmt:
		f = r.forget(r.statement(f, s.Init, nil), s)
		r.literals(f, s.Cond, s.Post)
		if s.Cond != nil {
			f, after = r.split(f, s.Cond)
		}
		r.statement(f, s.Body, nil)
	case *ast.RangeStmt:
		r.literals(f, s.Key, s.Value, s.X)
		after = r.forget(f, s)
		r.statement(after, s.Body, nil)
	case *ast.SwitchStmt:
		return r.cases(r.statement(f, s.Init, nil), s)
	case *ast.TypeSwitchStmt:
		f = r.statement(f, s.Init, nil)
		r.literals(f, s.Assign)
		unmatched := f
		for _, stmt := range s.Body.List {
			clause := stmt.(*ast.CaseClause)
			if clause.List == nil {
				unmatched = nil
			}
			r.reached[clause] = f != nil
			after = after.or(r.block(f, clause, clause.Body))
		}
		return after.or(unmatched)
	case *ast.SelectStmt:
		for _, stmt := range s.Body.List {
			clause := stmt.(*ast.CommClause)
			r.reached[clause] = true
			after = after.or(r.block(r.statement(f, clause.Comm, nil), clause, clause.Body))
		}
	}
	return after
}

// cases walks an expression switch.
func (r *reach) cases(f facts, s *ast.SwitchStmt) (after facts) {
	r.literals(f, s.Tag)
	if f != nil && s.Tag != nil && r.operandOf(f, s.Tag).subject == (subject{}) && isDiscrete(typeOf(r.info, s.Tag)) {
		// The tag is evaluated once, so what each case rules out is remembered as for a variable.
		return r.casesOfValue(f, s)
	}
	return r.casesBy(f, s, func(f facts, e ast.Expr) (yes, no facts) {
		if s.Tag == nil {
			return r.split(f, e)
		}
		return r.compare(f, s.Tag, token.EQL, e)
	})
}

func (r *reach) casesOfValue(f facts, s *ast.SwitchStmt) facts {
	left := r.known(f, s.Tag)[itself]
	return r.casesBy(f, s, func(f facts, e ast.Expr) (yes, no facts) {
		c := r.known(f, e)[itself].among
		if len(c) != 1 {
			return f, f
		}
		yes, no = r.test(f, operand{values: left}, token.EQL, c[0])
		left = left.where(token.NEQ, c[0])
		return yes, no
	})
}

func (r *reach) casesBy(f facts, s *ast.SwitchStmt, matches func(facts, ast.Expr) (yes, no facts)) (after facts) {
	entries := make([]facts, len(s.Body.List))
	for i, stmt := range s.Body.List {
		for _, e := range stmt.(*ast.CaseClause).List {
			r.literals(f, e)
			var yes facts
			yes, f = matches(f, e)
			entries[i] = entries[i].or(yes)
		}
	}
	var fallen facts
	for i, stmt := range s.Body.List {
		clause := stmt.(*ast.CaseClause)
		if clause.List == nil {
			entries[i], f = f, nil
		}
		entry := entries[i].or(fallen)
		r.reached[clause], fallen = entry != nil, nil
		after = after.or(r.block(entry, clause, clause.Body))
		if fallsThrough(clause) {
			fallen = r.forget(entry, clause)
		}
	}
	return after.or(f)
}

// fallsThrough may also be true for a case that holds a switch with a fallthrough.
func fallsThrough(clause *ast.CaseClause) bool {
	for n := range ast.Preorder(clause) {
		if jump, ok := n.(*ast.BranchStmt); ok && jump.Tok == token.FALLTHROUGH {
			return true
		}
	}
	return false
}

// simple returns what holds after a statement that has no blocks.
func (r *reach) simple(f facts, stmt ast.Stmt) facts {
	switch s := stmt.(type) {
	case *ast.ExprStmt:
		if call, ok := ast.Unparen(s.X).(*ast.CallExpr); ok && !r.analysis.mayReturn(r.info, call) {
			return nil
		}
	case *ast.ReturnStmt:
		r.addReturn(f, s)
		return nil
	case *ast.IncDecStmt:
		return r.forget(f, s)
	case *ast.AssignStmt:
		if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
			return r.forget(f, s)
		}
		return r.assign(f, s.Lhs, s.Rhs)
	case *ast.DeclStmt:
		for _, spec := range s.Decl.(*ast.GenDecl).Specs {
			if spec, ok := spec.(*ast.ValueSpec); ok {
				var names []ast.Expr
				for _, name := range spec.Names {
					names = append(names, name)
				}
				f = r.assign(f, names, spec.Values)
			}
		}
	}
	return f
}

// assign sets variables to the values of some expressions, or with none to zero.
func (r *reach) assign(f facts, targets, sources []ast.Expr) facts {
	wanted := make([]types.Type, len(targets))
	for i, target := range targets {
		wanted[i] = typeOf(r.info, target)
	}
	for i, k := range r.knownAs(f, sources, wanted) {
		f = r.set(f, variableOf(r.info, targets[i]), k)
	}
	return f
}

func (r *reach) addReturn(f facts, s *ast.ReturnStmt) {
	if !r.body.declared {
		return
	}
	var wanted []types.Type
	for v := range r.body.signature.Results().Variables() {
		wanted = append(wanted, v.Type())
	}
	results := make([]knowledge, len(wanted))
	if len(s.Results) > 0 {
		results = r.knownAs(f, s.Results, wanted)
	}
	for i := range r.results {
		results[i] = results[i].or(r.results[i])
	}
	r.results, r.returns = results, true
}
