package unused

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file is the rewrite for a result that goes unread. Each function on the way to the code that builds it
// gains a parameter, which the discarding caller sets to false:
//
//	func check(n int) error {                func check(n int, explain bool) error {
//		if n > limit {                           if n > limit {
//			                                         if !explain {
//			                                             return errUnexplained
//			                                         }
//			return fmt.Errorf("%d", n)               return fmt.Errorf("%d", n)

// These name the new parameter, for an error and for any other result.
const (
	explainFlag = "explain"
	wantFlag    = "wantResult"
)

const standInHelper = `// errUnexplained stands in for an error whose caller only asks whether there is one.
var errUnexplained = %s`

const errorfIfHelper = `// errorfIf is fmt.Errorf, except that it formats nothing unless explain is set.
func errorfIf(explain bool, format string, args ...interface{}) error {
	if !explain {
		return %s
	}
	return %sErrorf(format, args...)
}`

// mostGuards is how many calls of fmt.Errorf get a test of their own. If there are more, a helper makes a shorter
// patch. It still boxes its arguments, so the costliest calls that would allocate for that keep their tests.
const mostGuards = 4

// check keeps the builds and relays whose values are only returned, and decides how each build can be left out.
func (b *resultBody) check(isError bool) {
	var skipped []ast.Node
	goesUnread := func(e ast.Expr, index int) bool {
		use, err := b.Analysis(e).UseOf(e, index, skipped...)
		return err == nil && (isError || !use.Compared) && !slices.ContainsFunc(use.Returned, func(i int) bool { return i != b.index })
	}
	// An error that is wrapped is built first, and is unread only if the wrapping is left out. So the last comes first.
	slices.SortFunc(b.builds, func(x, y *build) int { return cmp.Compare(y.expr().Pos(), x.expr().Pos()) })
	b.builds = slices.DeleteFunc(b.builds, func(each *build) bool {
		if added := each.accumulates(); added != nil && !isError {
			each.blocked = b.CodeOf(added[0], added[1:]...).CanDrop()
			each.guardable = each.blocked == nil
			return !each.guardable
		}
		if !goesUnread(each.expr(), 0) {
			return true
		}
		each.decide(isError)
		if each.guardable || (each.formats && !slices.ContainsFunc(each.expr().(*ast.CallExpr).Args, b.mayCallOnError)) {
			skipped = append(skipped, each.expr())
		}
		// A call that may succeed, or that has to run, is work of its own and no message.
		return each.blocked != nil && (b.isRelay(each.at) || (!each.isMessage() && !isError) || (isError && !each.isNeverNil()))
	})
	b.relays = slices.DeleteFunc(b.relays, func(link *relay) bool {
		isSkipped := slices.ContainsFunc(b.builds, func(each *build) bool { return each.at == link.call })
		return isSkipped || len(link.targets) == 0 || !goesUnread(link.call.Node().(ast.Expr), link.index)
	})
}

// accumulates returns what the build's statement adds to a text or a list that is gathered only to be returned, or nil.
func (b *build) accumulates() []ast.Node {
	f, stmt := b.body.Function, b.at.Parent()
	left, _, _ := query.Single(stmt.Node())
	v := f.Variable(left)
	if v == nil || !query.InList(stmt) || f.Shared(v) || !startsEmpty(f, v) {
		return nil
	}
	for _, use := range v.Uses {
		isReturned := use.ParentEdgeKind() == edge.ReturnStmt_Results && use.ParentEdgeIndex() == b.body.index
		if !isReturned && !isGrowth(f, use) {
			return nil
		}
	}
	if v.Kind() == types.ResultVar && v.Var != f.OwnSignature().Results().At(b.body.index) {
		return nil
	}
	return addedBy(f, stmt.Node())
}

// mayCallOnError reports whether an argument does more with an error than name it, and so must not be given the stand-in.
func (b *resultBody) mayCallOnError(arg ast.Expr) bool {
	return b.Variable(arg) == nil && b.ReadsVar(arg, func(v *types.Var) bool { return types.IsInterface(v.Type()) })
}

func (b *build) isMessage() bool {
	return b.body.CallTo(b.expr(), "fmt.Sprintf", "fmt.Sprint", "fmt.Sprintln") != nil
}

func (b *build) isNeverNil() bool {
	return !types.IsInterface(b.body.TypeOf(b.expr())) || b.body.Analysis(b.expr()).NeverNil(b.expr())
}

func (b *build) decide(isError bool) {
	f, e := b.body, b.expr()
	if call := f.CallTo(e, "fmt.Errorf"); call != nil && isError && !query.Is[*types.Tuple](f.TypeOf(call.Args[0])) {
		b.blocked = f.CodeOf(call).OnlyCall(call).CanDrop()
		b.formats = b.blocked == nil
	}
	err := b.canGuard(isError)
	b.guardable = err == nil
	if !b.formats {
		b.blocked = cmp.Or(b.blocked, err)
	}
}

// canGuard checks that the statement of a build can be left out, or can give way to a return of a stand-in.
func (b *build) canGuard(isError bool) error {
	f, e, stmt := b.body, b.expr(), b.at.Parent()
	line := f.File.Line(e.Pos())
	if isError && !b.isNeverNil() {
		return fmt.Errorf("line %d may yield no error", line)
	}
	if err := f.CodeOf(e).CanDrop(); err != nil {
		return err
	}
	if !query.InList(stmt) {
		return fmt.Errorf("line %d has no place for a test", line)
	}
	if ret, ok := stmt.Node().(*ast.ReturnStmt); ok {
		if slices.ContainsFunc(ret.Results, func(other ast.Expr) bool {
			return other != e && (f.HasCallOrReceive(other) || isCostly(f.Function, other))
		}) {
			return fmt.Errorf("line %d also works out another result", line)
		}
		if !isError && zeroOf(f.Function, f.index) == "" {
			return fmt.Errorf("whet cannot spell an empty value for line %d", line)
		}
		return nil
	}
	left, _, op := query.Single(stmt.Node())
	if isError || op != token.ASSIGN || f.Variable(left) == nil {
		return fmt.Errorf("line %d keeps it in a variable", line)
	}
	return nil
}

// zeroOf spells the zero value of one of a function's results, or returns "".
func zeroOf(f *query.Function, index int) string {
	t := f.OwnSignature().Results().At(index).Type()
	zero := query.ZeroOf(t, f.TypeLabel(t))
	if strings.HasSuffix(zero, "{}") && !f.NamesTypeAt(t, f.Decl.Body.Rbrace) {
		return ""
	}
	return zero
}

// skipping is one rewrite under way.
type skipping struct {
	*engine.Rewriter
	*discard
	flag string
	// chosen reports whether a build is to be left out.
	chosen func(*build) bool
	// changed are the bodies that have something to leave out, themselves or in what they call.
	changed []*resultBody
	shared  []*query.CallGroup
	// passed has the value for the new parameter, for each call that is not to get true.
	passed map[ast.Node]string
}

// skip leaves out every build that it can, or only those that were seen to cost something. The proof has to reach each.
func (d *discard) skip(r *engine.Rewriter, onlyHot bool) error {
	s := &skipping{Rewriter: r, discard: d, flag: wantFlag, passed: map[ast.Node]string{}}
	s.chosen = func(b *build) bool {
		return b.blocked == nil && (!onlyHot || b.share > 0 || (!d.isError && b.followsHot()))
	}
	if d.isError {
		s.flag = explainFlag
	}
	s.findChanged()
	if !s.leadsToChange(d.root) {
		return engine.Withhold("it has to be built, because %v", d.obstacle())
	}
	s.pass(d.root, "false")
	for _, c := range d.calls {
		s.passed[c.Node()] = "false"
	}
	for _, b := range s.changed {
		for _, link := range b.relays {
			if s.passed[link.call.Node()] == "" && s.leadsToChange(link) {
				s.pass(link, s.flag)
			}
		}
	}
	if err := s.changeSignatures(); err != nil {
		return err
	}
	s.skipBuilds()
	if d.isError {
		return r.Done("build no message for an error of %s that is not read", query.ShortExpr(d.calls[0].Node().(*ast.CallExpr).Fun))
	}
	return r.Done("do not build the result of %s that is dropped", query.ShortExpr(d.calls[0].Node().(*ast.CallExpr).Fun))
}

// followsHot reports whether a build may read the value of a hot one, and so cannot run without it.
func (b *build) followsHot() bool {
	return slices.ContainsFunc(b.body.builds, func(other *build) bool {
		isReturned := other.at.ParentEdgeKind() == edge.ReturnStmt_Results
		return other.share > 0 && !isReturned && other.expr().Pos() < b.expr().Pos()
	})
}

// obstacle returns the first reason for which nothing can be left out.
func (d *discard) obstacle() error {
	links := []*relay{d.root}
	for _, b := range d.reached() {
		links = append(links, b.relays...)
	}
	for _, link := range links {
		if link.group != nil && link.group.Fixed != nil {
			return fmt.Errorf("%s would all need another parameter, and %w", link.group.Name, link.group.Fixed)
		}
	}
	for _, b := range d.reached() {
		for _, each := range b.builds {
			if each.blocked != nil {
				return fmt.Errorf("in %s, %w", b.Decl.Name, each.blocked)
			}
		}
	}
	return fmt.Errorf("its callers cannot be told apart")
}

func (s *skipping) leadsToChange(link *relay) bool {
	return (link.group == nil || link.group.Fixed == nil) &&
		slices.ContainsFunc(link.targets, func(b *resultBody) bool { return slices.Contains(s.changed, b) })
}

func (s *skipping) findChanged() {
	for grew := true; grew; {
		grew = false
		for _, b := range s.reached() {
			if !slices.Contains(s.changed, b) && (slices.ContainsFunc(b.builds, s.chosen) || slices.ContainsFunc(b.relays, s.leadsToChange)) {
				s.changed, grew = append(s.changed, b), true
			}
		}
	}
	// A body that lies only behind a signature which cannot change is never told anything.
	var told []*resultBody
	for links := []*relay{s.root}; len(links) > 0; links = links[1:] {
		for _, b := range links[0].targets {
			if s.leadsToChange(links[0]) && slices.Contains(s.changed, b) && !slices.Contains(told, b) {
				told, links = append(told, b), append(links, b.relays...)
			}
		}
	}
	s.changed = told
}

func (s *skipping) pass(link *relay, value string) {
	if link != s.root {
		s.passed[link.call.Node()] = value
	}
	if link.group != nil && !slices.Contains(s.shared, link.group) {
		s.shared = append(s.shared, link.group)
	}
}

func (s *skipping) addArgument(c query.Cursor) {
	call := c.Node().(*ast.CallExpr)
	value := cmp.Or(s.passed[call], "true")
	if value != s.flag {
		s.Builtin(value, call.Pos())
	}
	s.At(call).AddArgument(call, value)
}

// addFlag gives a function the parameter. It is named only if the function has a use for it.
func (s *skipping) addFlag(f *query.Function) error {
	r, name := s.In(f.Func), "_"
	// Two discarding calls of different functions may lead to this one.
	if slices.Contains(r.Locals, explainFlag) || slices.Contains(r.Locals, wantFlag) {
		return engine.Withhold("another rewrite adds a parameter to %s already", f.Decl.Name)
	}
	if r.Local(s.flag) != s.flag {
		return engine.Withhold("%s has a use for the name %s already", f.Decl.Name, s.flag)
	}
	if slices.ContainsFunc(s.changed, func(b *resultBody) bool { return b.Decl == f.Decl }) {
		name = s.flag
	}
	r.AddParameter(f.Decl.Type, name, r.Builtin("bool", f.Decl.Pos()))
	return nil
}

func (s *skipping) changeSignatures() error {
	var members []*ast.FuncDecl
	for _, g := range s.shared {
		for _, signature := range g.Types {
			name := "_"
			if c, _ := s.Package.Root.FindNode(signature); c.ParentEdgeKind() != edge.FuncLit_Type {
				name = s.flag
			}
			s.At(signature).AddParameter(signature, name, "bool")
		}
		for _, c := range g.Calls {
			s.addArgument(c)
		}
		for _, f := range g.Funcs {
			if err := s.addFlag(f); err != nil {
				return err
			}
			members = append(members, f.Decl)
			for _, name := range f.Mentioned() {
				if call := query.CallAround(name); call.Valid() {
					s.addArgument(call)
				}
			}
		}
	}
	for _, b := range s.changed {
		if slices.Contains(members, b.Decl) {
			continue
		}
		if err := s.changeSignature(b); err != nil {
			return err
		}
	}
	return nil
}

// changeSignature adds the parameter to a function that is in no group. Its other callers keep the old signature, in a wrapper.
func (s *skipping) changeSignature(b *resultBody) error {
	names := b.Mentioned()
	told := slices.DeleteFunc(slices.Clone(names), func(name query.Cursor) bool {
		return !query.CallAround(name).Valid() || s.passed[query.CallAround(name).Node()] == ""
	})
	old := b.Decl.Name.Name
	renamed := old
	if len(told) < len(names) || b.HasUnseenCallers() {
		r := s.In(b.Func)
		twin := engine.Twin{
			Names: []string{query.LowerFirst(old), "do" + query.UpperFirst(old)}, Argument: r.Builtin("true", b.Decl.Body.Pos()),
			Doc: "except that its error may have no message unless " + s.flag + " is set",
		}
		if !s.isError {
			result := b.OwnSignature().Results().At(b.index)
			what := cmp.Or(result.Name(), "the "+b.TypeLabel(result.Type())+" that it returns")
			twin.Doc = "except that " + what + " may be left empty unless " + s.flag + " is set"
		}
		var err error
		if renamed, err = r.KeepSignature(twin); err != nil {
			return err
		}
	}
	for _, name := range told {
		s.addArgument(query.CallAround(name))
		if renamed != old {
			s.At(name.Node()).Replace(name.Node(), renamed)
		}
	}
	return s.addFlag(b.Function)
}

func (s *skipping) skipBuilds() {
	var builds []*build
	formats := 0
	for _, b := range s.changed {
		for _, each := range b.builds {
			if s.chosen(each) {
				builds = append(builds, each)
			}
			if s.chosen(each) && each.formats {
				formats++
			}
		}
	}
	costliest := slices.DeleteFunc(slices.Clone(builds), func(b *build) bool { return b.share < leastShare || !b.boxesArgument() })
	slices.SortStableFunc(costliest, func(a, b *build) int { return cmp.Compare(b.share, a.share) })
	costliest = costliest[:min(len(costliest), mostGuards)]
	standIns := map[*resultBody]string{}
	for _, b := range builds {
		r := s.In(b.body.Func)
		if standIns[b.body] == "" && s.isError {
			standIns[b.body] = s.standIn(r, b.expr().Pos())
		}
		standIn := cmp.Or(standIns[b.body], zeroOf(r.Function, b.body.index))
		call, _ := b.expr().(*ast.CallExpr)
		prefersHelper := b.formats && formats > mostGuards && !slices.Contains(costliest, b) && !slices.ContainsFunc(call.Args, b.needsGuard)
		if prefersHelper || !b.guardable {
			r.Replace(call.Fun, r.DeclareHelper("errorfIf", fmt.Sprintf(errorfIfHelper, standIn, r.Pkg("fmt", r.Decl.Pos())), call.Pos()))
			r.Splice(call.Lparen+1, call.Lparen+1, s.flag+", ")
		} else {
			s.guard(r, b, standIn)
		}
	}
}

// standIn spells the error that takes the place of one with a message. That is a package variable, unless an
// initializer could read it before it is set: the language does not look through interfaces when it orders those.
func (s *skipping) standIn(r *engine.Rewriter, pos token.Pos) string {
	made := r.Pkg("errors", pos) + `New("unexplained error")`
	for c := range s.Package.Root.Preorder((*ast.ValueSpec)(nil)) {
		spec := c.Node().(*ast.ValueSpec)
		if s.FunctionAround(c) == nil && slices.ContainsFunc(s.changed, func(b *resultBody) bool {
			return effects.InitializerMayRun(spec, b.Func) && !effects.InitializerNames(spec, b.Func)
		}) {
			return made
		}
	}
	return r.DeclareHelper("errUnexplained", fmt.Sprintf(standInHelper, made), pos)
}

// needsGuard reports whether an argument of fmt.Errorf should not be worked out, as it would be for the helper.
func (b *build) needsGuard(arg ast.Expr) bool {
	return isCostly(b.body.Function, arg) || b.body.mayCallOnError(arg)
}

// boxesArgument reports whether the build is a call of fmt.Errorf that copies one of its arguments to the heap.
func (b *build) boxesArgument() bool {
	return b.formats && slices.ContainsFunc(b.expr().(*ast.CallExpr).Args, func(arg ast.Expr) bool {
		t := b.body.TypeOf(arg)
		return !b.body.IsConst(arg) && !types.IsInterface(t) && !query.Is[*types.Pointer](t.Underlying())
	})
}

func (s *skipping) guard(r *engine.Rewriter, b *build, standIn string) {
	ret, ok := b.at.Parent().Node().(*ast.ReturnStmt)
	if !ok {
		r.Before(b.at.Parent().Node(), "if "+s.flag+" {")
		r.After(b.at.Parent().Node(), "}")
		return
	}
	var results []string
	for _, e := range ret.Results {
		results = append(results, r.Text(e))
	}
	results[b.at.ParentEdgeIndex()] = standIn
	r.Before(ret, fmt.Sprintf("if !%s {\nreturn %s\n}", s.flag, strings.Join(results, ", ")))
}
