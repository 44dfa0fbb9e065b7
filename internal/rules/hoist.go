package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/edit"
)

// hoistKind describes a value that can be built once, at package level, and shared by all calls.
type hoistKind struct {
	noun   string // in reasons
	suffix string // of the new variable's name
}

// hoist moves the value that the call builds to package level. value is the code that builds
// it there. A check is the statement after the call's that goes with it.
//
//	re := regexp.MustCompile(`a+`)    var wordPattern = regexp.MustCompile(`a+`)
//	return re.FindString(s)           ... return wordPattern.FindString(s)
func (r *rewriter) hoist(kind hoistKind, call cursor, value string, check ast.Node) error {
	if err := r.safeDuringInit(); err != nil {
		return err
	}
	if err := r.valueOf(call.Node().(ast.Expr)).CanShare(call.Node()); err != nil {
		return withhold("calls cannot share the %s, because %v", kind.noun, err)
	}
	holder := r.holder(call)
	flows := []cursor{call}
	if holder != nil {
		flows = holder.uses
	}
	g := global{value: value}
	names := r.nameChoices(kind, holder, flows)
	stmt := call.UnparenEnclosing().Parent()
	if holder != nil && is[*ast.ValueSpec](stmt.Node()) {
		stmt, _, _ = declaration(holder.def)
	}
	if holder == nil || !stmt.Valid() || !inList(stmt) || !declaredIn(holder, stmt.Node()) || slices.ContainsFunc(holder.uses, isWrite) || !r.declaresOnly(stmt, call) {
		if check != nil || is[*types.Tuple](r.typeOf(call.Node().(ast.Expr))) {
			return withhold("the result is kept in a variable that is also set elsewhere")
		}
		r.replaceMoved(call.Node().Pos(), call.Node().End(), r.declare(g, nil, names...))
		return nil
	}
	last := stmt.Node()
	if check != nil {
		last = check
	}
	g.doc, g.comment = r.remove(stmt.Node(), last)
	if beside := r.commentBeside(stmt.Node()); check != nil && beside != nil {
		g.comment = " " + r.text(beside)
	}
	name := r.declare(g, holder.Var, names...)
	for _, use := range holder.uses {
		r.replace(use.Node(), name)
	}
	return nil
}

// replaceMoved replaces code whose text, comments included, lives on elsewhere.
func (r *rewriter) replaceMoved(start, end token.Pos, text string) {
	r.edits = append(r.edits, edit.Edit{Start: r.File.Offset(start), End: r.File.Offset(end), New: text})
}

// declaresOnly reports whether the call is all that stmt evaluates.
func (f *function) declaresOnly(stmt, call cursor) bool {
	if assign, ok := stmt.Node().(*ast.AssignStmt); ok {
		return len(assign.Rhs) == 1
	}
	spec := call.UnparenEnclosing().Parent()
	_, _, alone := declaration(spec.ChildAt(edge.ValueSpec_Names, 0))
	return alone
}

// holder returns the local variable that takes a call's first result, or nil. A variable of
// an interface type is none: what is done through it cannot be followed.
func (f *function) holder(call cursor) *variable {
	call = call.UnparenEnclosing()
	var name ast.Expr
	switch parent := call.Parent().Node().(type) {
	case *ast.AssignStmt:
		if call.ParentEdgeKind() == edge.AssignStmt_Rhs {
			name = parent.Lhs[call.ParentEdgeIndex()]
		}
	case *ast.ValueSpec:
		name = parent.Names[call.ParentEdgeIndex()]
	}
	if name == nil {
		return nil
	}
	if v := f.variable(name); v != nil && v.Kind() != types.ResultVar && !types.IsInterface(v.Type()) {
		return v
	}
	return nil
}

// fixedValue returns the string that e is sure to be: a constant, or a local that is set once to one.
func (f *function) fixedValue(e ast.Expr) (string, bool) {
	if value, ok := f.constString(e); ok {
		return value, true
	}
	if parts := f.operands(e); len(parts) > 1 {
		var joined strings.Builder
		for _, part := range parts {
			value, ok := f.fixedValue(part)
			if !ok {
				return "", false
			}
			joined.WriteString(value)
		}
		return joined.String(), true
	}
	if v := f.variable(e); v != nil && f.private(v) && !slices.ContainsFunc(v.uses, isWrite) {
		if _, value, _ := declaration(v.def); value != nil {
			return f.fixedValue(value)
		}
	}
	return "", false
}

// outside returns the source of n for use at package level. Each local in it, which fixedValue
// has vouched for, gives way to its value, and its declaration goes if nothing else needs it.
func (r *rewriter) outside(n ast.Node) (text, comments string) {
	var edits []edit.Edit
	for c := range r.cursorOf(n).Preorder((*ast.Ident)(nil)) {
		obj := r.info.Uses[c.Node().(*ast.Ident)]
		if obj == nil || !declaredIn(obj, r.Decl) {
			continue
		}
		def, uses := r.references(obj)
		stmt, value, alone := declaration(def)
		if value == nil || mentions(value, "iota") {
			r.fail("it depends on %s, which is declared inside the function", obj.Name())
			return "", ""
		}
		inner := r.text(value)
		if alone && len(uses) == 1 {
			var more string
			inner, more = r.outside(value)
			above, beside := r.remove(stmt.Node(), stmt.Node())
			if comments += more + above; beside != "" {
				comments += strings.TrimSpace(beside) + "\n"
			}
		} else if has(value, r.isLocal) {
			r.fail("it depends on %s, which is declared inside the function", obj.Name())
		}
		start := r.File.Offset(c.Node().Pos()) - r.File.Offset(n.Pos())
		edits = append(edits, edit.Edit{Start: start, End: start + len(obj.Name()), New: inner})
	}
	out, _ := edit.Apply([]byte(r.text(n)), edits) // identifiers do not overlap
	return string(out), comments
}

func (f *function) isLocal(n ast.Node) bool {
	id, ok := n.(*ast.Ident)
	return ok && f.info.Uses[id] != nil && declaredIn(f.info.Uses[id], f.Decl)
}

// keepComments puts comments above the variable that was declared last.
func (r *rewriter) keepComments(comments string) {
	if last := len(r.globals) - 1; last >= 0 {
		r.globals = slices.Clone(r.globals)
		r.globals[last].doc = comments + r.globals[last].doc
	}
}

// safeDuringInit finds a place for new package-level variables where they change nothing in
// the package's initialization: above the function, or above the first initializer that runs it.
//
// Go would otherwise put that initializer off until they are set, which reorders it among the
// others. And it does not look through interface calls, so one of those would find nil.
func (r *rewriter) safeDuringInit() error {
	for _, file := range r.Package.Syntax {
		for _, decl := range file.Syntax.Decls {
			if decl == ast.Decl(r.Decl) {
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
					return withhold("the initializer of %s, in an earlier file, may run this function, and a new package-level variable would change when", spec.Names[0].Name)
				}
				r.globalsAbove = gen
				return nil
			}
		}
	}
	return nil
}
