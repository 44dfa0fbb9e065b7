package unused

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds work at the start of a helper that its caller has done already, or could do once for a whole loop.
// The helper takes the result as a parameter:
//
//	for _, row := range rows {        lowerQuery := strings.ToLower(query)
//		if matches(row, query) {      for _, row := range rows {
//		                                  if matches(row, query, lowerQuery) {

// derivation is a call that a helper makes on every run, from nothing but its plain parameters.
type derivation struct {
	helper *query.Function
	work   query.Cursor
	// call is that of the helper, and passed has its argument for each mention of a parameter in the work.
	call   query.Cursor
	passed map[*ast.Ident]ast.Expr
}

func derivationsIn(f *query.Function, c query.Cursor) (all []*derivation) {
	helper := f.CalledBy(callAt(c))
	if helper == nil || helper.Decl == f.Decl || query.IsPostponed(c) {
		return nil
	}
	for stmt := range helper.CursorOf(helper.Decl.Body).Children() {
		stmt.Inspect(nil, func(inner query.Cursor) bool {
			if query.Is[*ast.BlockStmt](inner.Node()) || query.IsShortCircuited(inner) || inner.ParentEdgeKind() == edge.IfStmt_Else {
				return false
			}
			d := &derivation{helper: helper, work: inner, call: c}
			if query.Is[*ast.CallExpr](inner.Node()) && yieldsOneValue(helper, inner) && d.findInputs(f) {
				all = append(all, d)
			}
			return true
		})
		if len(query.Own[*ast.ReturnStmt](stmt)) > 0 {
			break // the rest does not run on every call
		}
	}
	return all
}

// findInputs reports whether the work reads only parameters that keep their values, and the caller passes plain variables for them.
func (d *derivation) findInputs(f *query.Function) bool {
	d.passed = map[*ast.Ident]ast.Expr{}
	for n := range ast.Preorder(d.work.Node()) {
		id, ok := n.(*ast.Ident)
		if !ok || !d.helper.IsLocal(id) {
			continue
		}
		param := d.helper.Variable(id)
		if param == nil || param.Kind() != types.ParamVar || !effects.Immutable(param.Type()) {
			return false
		}
		arg := query.PassedFor(callAt(d.call), d.helper, param.Var)
		isKept := d.helper.Private(param) && !slices.ContainsFunc(param.Uses, d.helper.IsWrittenInPlace)
		if arg == nil || !isKept || !f.IsNamePath(arg) || !types.Identical(f.TypeOf(arg), param.Type()) {
			return false
		}
		d.passed[id] = arg
	}
	return len(d.passed) > 0
}

// inputs returns the caller's arguments that the work reads, in their order.
func (d *derivation) inputs() []ast.Expr {
	return slices.Compact(slices.SortedFunc(maps.Values(d.passed), func(a, b ast.Expr) int { return cmp.Compare(a.Pos(), b.Pos()) }))
}

// holder returns the helper's variable for the result, if that can become the parameter.
func (d *derivation) holder() *query.Variable {
	v := d.helper.Holder(d.work)
	if v == nil || !types.Identical(v.Type(), d.helper.TypeOf(callAt(d.work))) || d.helper.Lookup(v.Name(), d.work.Node().Pos()) != nil {
		return nil
	}
	if stmt, _, alone := query.Declaration(v.Def); !alone || stmt != d.work.Parent() || stmt.Parent().Node() != d.helper.Decl.Body {
		return nil
	}
	return v
}

// inCaller spells the work with the caller's arguments.
func (d *derivation) inCaller(f *query.Function) string {
	var edits []edit.Edit
	start := d.work.Node().Pos()
	for id, arg := range d.passed {
		edits = append(edits, edit.Edit{Start: int(id.Pos() - start), End: int(id.End() - start), New: f.Text(arg)})
	}
	text, _ := edit.Apply([]byte(d.helper.Text(d.work.Node())), edits) // names do not overlap
	return string(text)
}

func (d *derivation) site(f *query.Function) *engine.Site {
	entering, isWork := engine.Entering(d.helper), working(d.helper, callAt(d.work))
	onlyComputes := lazily(f, func() bool {
		varying, err := d.helper.CodeOf(d.work.Node()).CanRemember()
		return err == nil && len(varying) == 0
	})
	return &engine.Site{
		Nodes: []ast.Node{d.call.Node()}, Lifts: true, Confirm: engine.CpuAtLeast(2 * leastShare),
		Mechanism: func(beneath []stack.Frame) bool {
			return entering(beneath) && mayBeAt(d.helper, beneath[0], d.work.Node()) && isWork(beneath[1:]) && onlyComputes()
		},
	}
}

// InvariantInHelpers returns the sites at which a loop calls a helper that works out the same value on every turn.
func InvariantInHelpers(f *query.Function) (sites []*engine.Site) {
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		loops := f.WorkLoops(c)
		if len(loops) == 0 || f.EndsLoop(c, loops[0]) {
			continue
		}
		var outer ast.Node
		for _, d := range derivationsIn(f, c) {
			if outer != nil && query.Inside(d.work.Node(), outer) {
				continue
			}
			if slices.ContainsFunc(d.inputs(), func(arg ast.Expr) bool { return f.FollowsLoop(arg, loops[0].Node()) }) {
				continue
			}
			outer = d.work.Node()
			s, text, name := d.site(f), query.ShortExpr(callAt(d.work)), d.helper.Decl.Name.Name
			s.Message = fmt.Sprintf("%s works out %s, with the same result on every turn of the loop", name, text)
			s.Advice = fmt.Sprintf("work it out once, before the loop, and pass it to %s", name)
			s.Rewrite = func(r *engine.Rewriter) error { return d.hoist(r, loops[0]) }
			sites = append(sites, s)
		}
	}
	return sites
}

func (d *derivation) hoist(r *engine.Rewriter, loop query.Cursor) error {
	front, err := engine.FrontOf(loop)
	if err != nil {
		return err
	}
	for _, arg := range d.inputs() {
		if err := r.CanHoist(arg, front); err != nil {
			return engine.Withhold("%s cannot be read in front of the loop: %v", query.ShortExpr(arg), err)
		}
	}
	if !d.meansSameIn(r.Function, front) {
		return engine.Withhold("a name in %s means something else in front of the loop", query.ShortExpr(callAt(d.work)))
	}
	name := r.Local(r.In(d.helper.Func).ResultNames(callAt(d.work))...)
	r.Before(front, name+" := "+d.inCaller(r.Function))
	if err := d.takeAsParameter(r, name); err != nil {
		return err
	}
	return r.Done("work out %s once, before the loop that calls "+d.helper.Decl.Name.Name, query.ShortExpr(callAt(d.work)))
}

// meansSameIn reports whether the names in the work, other than the parameters, mean the same at a node of the caller.
func (d *derivation) meansSameIn(f *query.Function, at ast.Node) bool {
	return !query.Has(d.work.Node(), func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		if !ok || d.passed[id] != nil || d.helper.CursorOf(id).ParentEdgeKind() == edge.SelectorExpr_Sel {
			return false
		}
		there, here := d.helper.Info.Uses[id], f.Lookup(id.Name, at.Pos())
		if imported, ok := there.(*types.PkgName); ok {
			other, ok := here.(*types.PkgName)
			return !ok || other.Imported() != imported.Imported()
		}
		return here != there
	})
}

// findRepeatedInHelpers finds a helper that works out what its caller has in a variable.
func findRepeatedInHelpers(f *query.Function) (sites []*engine.Site) {
	held := map[string]query.Cursor{} // by their text
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		if len(held) > 0 {
			for _, d := range derivationsIn(f, c) {
				if first, ok := held[d.inCaller(f)]; ok && query.BodyOf(first) == query.BodyOf(c) && holderFor(f, first, []query.Cursor{c}) != "" {
					sites = append(sites, d.repeatedSite(f, first))
				}
			}
		}
		if f.Holder(c) != nil {
			held[f.Text(c.Node())] = c
		}
	}
	return sites
}

func (d *derivation) repeatedSite(f *query.Function, first query.Cursor) *engine.Site {
	s, name, holder := d.site(f), d.helper.Decl.Name.Name, f.Holder(first).Name()
	s.Message = fmt.Sprintf("%s works out %s again, which its caller has in %s", name, query.ShortExpr(callAt(d.work)), holder)
	s.Advice = fmt.Sprintf("pass %s to %s", holder, name)
	s.Facts = []string{fmt.Sprintf("Line %d has worked it out already.", f.File.Line(first.Node().Pos()))}
	s.Rewrite = func(r *engine.Rewriter) error {
		for _, arg := range d.inputs() {
			if !r.MeansSameAt(arg, first.Node().Pos()) || !d.meansSameIn(r.Function, first.Node()) {
				return engine.Withhold("a name means something else in the two calls")
			}
			if err := r.Analysis(arg).SameInputs(callAt(first), arg); err != nil {
				return engine.Withhold("%s need not get the same result, because %v", name, err)
			}
		}
		if made := callAt(first); !r.Analysis(made).IsInterchangeable(made, r.TypeOf(made)) {
			return engine.Withhold("%s makes a value of its own, which it could tell from %s", name, holder)
		}
		if !r.OrderFree(callAt(d.call).Args, callAt(d.call)) {
			return engine.Withhold("%s could change before %s reads it", holder, name)
		}
		if err := d.takeAsParameter(r, holder); err != nil {
			return err
		}
		return r.Done("pass %s to "+name+", which worked it out again", holder)
	}
	return s
}

// takeAsParameter gives the helper a parameter in place of the work, and has the caller pass a variable for it.
func (d *derivation) takeAsParameter(r *engine.Rewriter, variable string) error {
	in, work, old := r.In(d.helper.Func), callAt(d.work), d.helper.Decl.Name.Name
	if len(in.Locals) > 0 {
		return engine.Withhold("another rewrite adds a parameter to %s already", old)
	}
	varying, err := in.CodeOf(work).CanRemember()
	if err = cmp.Or(err, in.CanHoist(work, d.helper.Decl.Body.List[0])); err != nil || len(varying) > 0 {
		return engine.Withhold("%s cannot move out of %s: %v", query.ShortExpr(work), old, cmp.Or(err, errors.New("it reads a variable that can change")))
	}
	if !in.Analysis(work).IsInterchangeable(work, in.TypeOf(work)) && in.ValueOf(work).New().CanShare(work) != nil {
		return engine.Withhold("each call of %s gets a value of its own, and may change or keep it", old)
	}
	param := in.Local(in.ResultNames(work)...)
	if v := d.holder(); v != nil {
		param = v.Name()
		in.DropHolder(v)
	} else {
		in.ReplaceMoved(work.Pos(), work.End(), param)
	}
	in.AddParameter(d.helper.Decl.Type, param, in.SpellType(in.TypeOf(work), d.helper.Decl.Type.Func))
	r.AddArgument(callAt(d.call), variable)
	if len(d.helper.Mentioned()) == 1 && !d.helper.HasUnseenCallers() {
		return nil
	}
	twin, err := in.KeepSignature(engine.Twin{
		Names: []string{query.LowerFirst(old) + "With"}, Argument: in.Text(work), Doc: "given " + query.ShortExpr(work) + " as " + param,
	})
	r.Replace(query.CalledName(callAt(d.call)), twin)
	return err
}
