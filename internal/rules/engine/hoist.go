package engine

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
)

// HoistKind describes a value that can be built once, at package level, and shared by all calls.
type HoistKind struct {
	Noun   string // in reasons
	Suffix string // of the new variable's name
	// Subject, if set, says what the value is for. It makes a better name than the function does.
	Subject string
}

// Hoist moves the value that the call builds to package level. value is the code that builds
// it there. A check is the statement after the call's that goes with it.
//
//	re := regexp.MustCompile(`a+`)    var wordPattern = regexp.MustCompile(`a+`)
//	return re.FindString(s)           ... return wordPattern.FindString(s)
func (r *Rewriter) Hoist(kind HoistKind, call query.Cursor, value string, check ast.Node) error {
	if err := r.SafeDuringInit(); err != nil {
		return err
	}
	if err := r.ValueOf(call.Node().(ast.Expr)).CanShare(call.Node()); err != nil {
		return Withhold("calls cannot share the %s, because %v", kind.Noun, err)
	}
	holder := r.Holder(call)
	flows := []query.Cursor{call}
	if holder != nil {
		flows = holder.Uses
	}
	g := Global{Value: value}
	names := r.NameChoices(kind, holder, flows)
	stmt := call.UnparenEnclosing().Parent()
	if holder != nil && query.Is[*ast.ValueSpec](stmt.Node()) {
		stmt, _, _ = query.Declaration(holder.Def)
	}
	if holder == nil || !stmt.Valid() || !query.InList(stmt) || !query.DeclaredIn(holder, stmt.Node()) ||
		slices.ContainsFunc(holder.Uses, query.IsWrite) || !declaresOnly(stmt, call) {
		if check != nil || query.Is[*types.Tuple](r.TypeOf(call.Node().(ast.Expr))) {
			return Withhold("the result is kept in a variable that is also set elsewhere")
		}
		r.ReplaceMoved(call.Node().Pos(), call.Node().End(), r.Declare(g, nil, names...))
		return nil
	}
	last := stmt.Node()
	if check != nil {
		last = check
	}
	g.doc, g.comment = r.Remove(stmt.Node(), last)
	if beside := r.commentBeside(stmt.Node()); check != nil && beside != nil {
		g.comment = " " + r.Text(beside)
	}
	name := r.Declare(g, holder.Var, names...)
	for _, use := range holder.Uses {
		r.Replace(use.Node(), name)
	}
	return nil
}

// ReplaceMoved replaces code whose text, comments included, lives on elsewhere.
func (r *Rewriter) ReplaceMoved(start, end token.Pos, text string) {
	r.edits = append(r.edits, edit.Edit{Start: r.File.Offset(start), End: r.File.Offset(end), New: text})
}

// declaresOnly reports whether the call is all that stmt evaluates.
func declaresOnly(stmt, call query.Cursor) bool {
	if assign, ok := stmt.Node().(*ast.AssignStmt); ok {
		return len(assign.Rhs) == 1
	}
	spec := call.UnparenEnclosing().Parent()
	_, _, alone := query.Declaration(spec.ChildAt(edge.ValueSpec_Names, 0))
	return alone
}

// Outside returns the source of n for use at package level. Each local in it, which fixedValue
// has vouched for, gives way to its value, and its declaration goes if nothing else needs it.
func (r *Rewriter) Outside(n ast.Node) (text, comments string) {
	var edits []edit.Edit
	for c := range r.CursorOf(n).Preorder((*ast.Ident)(nil)) {
		obj := r.Info.Uses[c.Node().(*ast.Ident)]
		if obj == nil || !query.DeclaredIn(obj, r.Decl) {
			continue
		}
		def, uses := r.References(obj)
		stmt, value, alone := query.Declaration(def)
		if value == nil || query.Mentions(value, "iota") {
			r.Fail("it depends on %s, which is declared inside the function", obj.Name())
			return "", ""
		}
		inner := r.Text(value)
		if alone && len(uses) == 1 {
			var more string
			inner, more = r.Outside(value)
			above, beside := r.Remove(stmt.Node(), stmt.Node())
			comments += more + above
			if beside != "" {
				comments += strings.TrimSpace(beside) + "\n"
			}
		} else if query.Has(value, r.IsLocal) {
			r.Fail("it depends on %s, which is declared inside the function", obj.Name())
		}
		start := r.File.Offset(c.Node().Pos()) - r.File.Offset(n.Pos())
		edits = append(edits, edit.Edit{Start: start, End: start + len(obj.Name()), New: inner})
	}
	out, _ := edit.Apply([]byte(r.Text(n)), edits) // identifiers do not overlap
	return string(out), comments
}

// KeepComments puts comments above the variable that was declared last.
func (r *Rewriter) KeepComments(comments string) {
	if last := len(r.globals) - 1; last >= 0 {
		r.globals = slices.Clone(r.globals)
		r.globals[last].doc = comments + r.globals[last].doc
	}
}

// SafeDuringInit finds a place for new package-level variables where they change nothing in
// the package's initialization: above the function, or above the first initializer that runs it.
//
// Go would otherwise put that initializer off until they are set, which reorders it among the
// others. And it does not look through interface calls, so one of those would find nil.
func (r *Rewriter) SafeDuringInit() error {
	for _, file := range r.Package.Syntax {
		for _, decl := range file.Syntax.Decls {
			if decl == ast.Decl(r.Decl) || (r.Stored != nil && decl == ast.Decl(r.Stored.Within)) {
				return nil // the new variables need no other, so they are set before all later ones
			}
			gen, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range gen.Specs {
				spec, ok := spec.(*ast.ValueSpec)
				if !ok || !effects.InitializerMayRun(spec, r.Func) {
					continue
				}
				if file != r.File {
					return Withhold("the initializer of %s, in an earlier file, may run this function, and a new package-level variable would change when", spec.Names[0].Name)
				}
				r.globalsAbove = gen
				return nil
			}
		}
	}
	return nil
}

// DeadErrorCheck looks at how the error of a call that cannot fail is handled. If the error is
// dropped it returns nil, and if the next statement is all that tests it, that statement.
func (r *Rewriter) DeadErrorCheck(c query.Cursor) (ast.Node, error) {
	tangled := Withhold("its error, though always nil, is used in a way that whet cannot remove")
	assign, ok := c.Parent().Node().(*ast.AssignStmt)
	if !ok || len(assign.Lhs) != 2 || len(assign.Rhs) != 1 {
		return nil, tangled
	}
	id, ok := assign.Lhs[1].(*ast.Ident)
	if ok && id.Name == "_" {
		return nil, nil
	}
	next, found := c.Parent().NextSibling()
	if !ok || r.Info.Defs[id] == nil || !query.InList(c.Parent()) || !found {
		return nil, tangled
	}
	check, ok := next.Node().(*ast.IfStmt)
	if !ok || check.Init != nil || check.Else != nil || types.ExprString(check.Cond) != id.Name+" != nil" {
		return nil, tangled
	}
	// A later := in the same block can take over declaring the variable.
	if later := r.Variable(id).UsesBetween(check.End(), r.Decl.End()); len(later) > 0 {
		redeclare, ok := later[0].Parent().Node().(*ast.AssignStmt)
		if !ok || redeclare.Tok != token.DEFINE || !query.IsWrite(later[0]) || len(r.Variable(id).UsesIn(redeclare)) > 1 ||
			!yieldsError(r.Function, redeclare, later[0].ParentEdgeIndex()) {
			return nil, tangled
		}
	}
	return check, nil
}

// yieldsError reports whether the value for the i-th name of an assignment has the type error itself.
func yieldsError(f *query.Function, assign *ast.AssignStmt, i int) bool {
	t := f.TypeOf(assign.Rhs[min(i, len(assign.Rhs)-1)])
	if tuple, ok := t.(*types.Tuple); ok {
		t = tuple.At(i).Type()
	}
	return types.Identical(t, types.Universe.Lookup("error").Type())
}
