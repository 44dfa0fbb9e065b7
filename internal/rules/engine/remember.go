package engine

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
)

// This file has the transformation that remembers pure work across calls. It has two forms: an expression goes through
// a new function that has a cache, or the rest of a function moves behind a look-up. memo.go writes the look-up.
//
// It is exact for any key. Whether the keys repeat in production is for the rule to decide.

// Computation is an expression that depends only on its inputs, and on package variables.
type Computation struct {
	Expr ast.Expr
	// Inputs are its parts that have a key type, in the order of the source. They stay where they are, as arguments.
	Inputs []ast.Expr
	Name   string // for the new function and its cache, in lower camel case
	// IsPattern is set if its texts become a regular expression.
	IsPattern bool
	// Owner, if set, is a pointer to the struct that is to keep the last result, in place of a cache at package level.
	Owner ast.Expr
}

// CanRemember checks that a computation's result can be used again for equal inputs.
func CanRemember(f *query.Function, c Computation) error {
	_, err := planComputation(f, c)
	return err
}

// CapturedKeys returns the places where a closure reads the variables around it. It reports false unless each of
// those has a key type and keeps its first value, so that the closure is the same whenever they are equal.
func CapturedKeys(f *query.Function, closure *ast.FuncLit) (inputs []ast.Expr, ok bool) {
	for n := range ast.Preorder(closure) {
		id, _ := n.(*ast.Ident)
		if !f.IsLocal(n) || query.DeclaredIn(f.Info.Uses[id], closure) {
			continue
		}
		v := f.Variable(id)
		if v == nil || !query.IsKeyType(v.Type()) || slices.ContainsFunc(v.Uses, query.IsWrite) || slices.ContainsFunc(v.Uses, f.IsAddressed) {
			return nil, false
		}
		inputs = append(inputs, id)
	}
	return inputs, true
}

// facts are what the analysis says about a computation that can be remembered.
type facts struct {
	varying []effects.PackageVariable
	results []types.Type
	fails   bool
	// changed, if set, is why callers cannot share the result, so that each needs a copy.
	changed error
	// clonesResult is set if the result is a text that may be part of a field's.
	clonesResult bool
}

func planComputation(f *query.Function, c Computation) (found facts, err error) {
	var inputs []ast.Node
	for _, input := range c.Inputs {
		inputs = append(inputs, input)
	}
	for _, input := range c.Inputs {
		if f.HasCallOrReceive(input) && !f.IsPure(input) && !c.runsFirst(f, input) {
			return found, Withhold("%s does more than compute, and would run in another order", query.ShortExpr(input))
		}
	}
	// Go reads the operands of a concatenation after the calls in its statement, and the arguments of a call in their turn.
	if query.Is[*ast.BinaryExpr](c.Expr) && !f.OrderFree(c.Inputs, query.WholeExpr(f.CursorOf(c.Expr))) {
		return found, Withhold("another call in the statement may change its inputs")
	}
	if found.varying, err = f.CodeOf(c.Expr).Except(inputs...).CanRemember(); err != nil {
		return found, Withhold("its result cannot be kept, because %v", err)
	}
	found.results, found.fails = splitResults(f.TypeOf(c.Expr))
	found.changed = f.Analysis(c.Expr).IsOnlyRead(c.Expr)
	return found, found.checkResults(f, f.CallTo(c.Expr, regexpCompilers...) != nil)
}

// runsFirst reports whether an input has the first calls of the computation, so that as an argument it runs just when it did.
func (c Computation) runsFirst(f *query.Function, input ast.Expr) bool {
	isTwin := func(other ast.Expr) bool { return other != input && f.Same(other, input) }
	isEarlierCall := func(n ast.Node) bool { return n.End() <= input.Pos() && f.IsCallOrReceive(n) }
	return !slices.ContainsFunc(c.Inputs, isTwin) && !query.Has(c.Expr, isEarlierCall) && f.OrderFree(c.Inputs, c.Expr)
}

var regexpCompilers = []string{"regexp.Compile", "regexp.CompilePOSIX", "regexp.MustCompile", "regexp.MustCompilePOSIX"}

func splitResults(t types.Type) (results []types.Type, fails bool) {
	tuple, ok := t.(*types.Tuple)
	if !ok {
		tuple = types.NewTuple(types.NewVar(token.NoPos, nil, "", types.Default(t)))
	}
	for v := range tuple.Variables() {
		results = append(results, v.Type())
	}
	if n := len(results); n > 0 && isError(results[n-1]) {
		return results[:n-1], true
	}
	return results, false
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func (found facts) checkResults(f *query.Function, isNewRegexp bool) error {
	if len(found.results) == 0 || slices.ContainsFunc(found.results, isError) {
		return Withhold("its result is an error, which callers may compare by identity")
	}
	if found.changed == nil || isNewRegexp {
		return nil
	}
	if len(found.results) == 1 {
		switch t := found.results[0].Underlying().(type) {
		case *types.Slice:
			if isPlainValue(t.Elem()) {
				return nil
			}
		case *types.Map:
			if isPlainValue(t.Key()) && isPlainValue(t.Elem()) && (&Rewriter{Function: f}).Allows("go1.21") {
				return nil
			}
		}
	}
	return Withhold("calls cannot share one result, because %v", found.changed)
}

func isPlainValue(t types.Type) bool {
	return effects.Immutable(t) && !query.EmbedsType(t, func(part types.Type) bool { return query.Is[*types.Pointer](part.Underlying()) })
}

func (r *Rewriter) newMemo(found facts, keys []Key, pos token.Pos) *memo {
	m := &memo{Rewriter: r, pos: pos, keys: keys, results: found.results, fails: found.fails}
	for _, v := range found.varying {
		m.keys = append(m.keys, r.variableKey(v, m.keys, pos))
	}
	if found.changed != nil {
		switch found.results[0].Underlying().(type) {
		case *types.Slice:
			// This keeps nil apart from empty, and keeps the capacity, which a caller may slice up to.
			m.copyOf = fmt.Sprintf("%s(%%[1]s[:0:0], %%[1]s[:%s(%%[1]s)]...)[:%s(%%[1]s):%[2]s(%%[1]s)]",
				r.Builtin("append", pos), r.Builtin("cap", pos), r.Builtin("len", pos))
		case *types.Map:
			m.copyOf = r.Pkg("maps", pos) + "Clone(%s)"
		default:
			m.copyOf = "%s.Copy()"
		}
	}
	return m
}

// variableKey makes a key of an exported variable that the computation reads.
func (r *Rewriter) variableKey(v effects.PackageVariable, others []Key, pos token.Pos) Key {
	key, pkg := Key{Name: keyName(others, v.Name), Value: v.Name, Type: types.Typ[types.Bool]}, r.Package.Types
	if v.Path != pkg.Path() {
		i := slices.IndexFunc(pkg.Imports(), func(p *types.Package) bool { return p.Path() == v.Path })
		if i < 0 {
			r.Fail("the result depends on %s.%s, which any code can assign, and which this package does not import", v.Path, v.Name)
			return key
		}
		pkg, key.Value = pkg.Imports()[i], r.qualifier(v.Path, pos)+v.Name
	}
	obj := pkg.Scope().Lookup(v.Name)
	if pkg == r.Package.Types && r.Lookup(v.Name, pos) != obj {
		r.Fail("the result depends on %s, and that name means something else here", v.Name)
	}
	key.Type = obj.Type()
	return key
}

func keyName(others []Key, choices ...string) string {
	for i := range choices {
		choices[i] = query.LowerFirst(choices[i])
	}
	return FirstFree(append(choices, "key"), func(name string) bool {
		return name == "_" || slices.ContainsFunc(others, func(k Key) bool { return k.Name == name })
	})
}

// qualifier is Pkg for any package. One outside the standard library has to be imported by the file already.
func (r *Rewriter) qualifier(importPath string, pos token.Pos) string {
	imported := slices.ContainsFunc(r.File.Syntax.Imports, func(spec *ast.ImportSpec) bool {
		name := r.Info.PkgNameOf(spec)
		return name != nil && name.Imported().Path() == importPath && r.Lookup(name.Name(), pos) == name
	})
	if meta := r.Package.Program.Graph.Package(importPath); !imported && (meta == nil || !meta.Standard) {
		r.Fail("the cache would have to name package %s, which this file does not import", importPath)
	}
	return r.Pkg(importPath, pos)
}

// Remember replaces a computation by the call of a new function that keeps its results.
//
//	re, err := regexp.Compile(rule.pattern)    re, err := cachedCompile(rule.pattern)
func (r *Rewriter) Remember(c Computation) error {
	found, err := planComputation(r.Function, c)
	if err != nil {
		return err
	}
	keys, args, compute := r.parameterize(c)
	m := r.newMemo(found, keys, r.Decl.Pos())
	m.compute, m.subject = compute, strings.Join(strings.Fields(compute), " ")
	m.isConcatenation = query.Is[*ast.BinaryExpr](c.Expr) && !slices.ContainsFunc(r.Operands(c.Expr), func(operand ast.Expr) bool {
		return !r.IsConst(operand) && !slices.Contains(c.Inputs, operand)
	})
	m.resultNames = r.namedResults(c.Expr)
	if len(m.subject) > 60 {
		m.subject = query.ShortExpr(c.Expr)
	}
	// The look-up has the computation twice, and a closure is too long for that.
	if query.Has(c.Expr, func(n ast.Node) bool { return query.Is[*ast.FuncLit](n) }) {
		m.search, m.searchDoc = "return "+compute, "must depend on nothing but "+keyList(m.keys)+", since its results are cached"
	}
	w, err := m.declareWrapper(c.Name, keys, c.Owner, c.Expr.Pos())
	if err != nil {
		return err
	}
	r.Replace(c.Expr, w.name+"("+w.slotArgument, Code(args), ")")
	return r.remembered(m, query.ShortExpr(c.Expr))
}

// namedResults returns the names that the function in a call gives its results, or nil unless all have one.
func (r *Rewriter) namedResults(e ast.Expr) (names []string) {
	results, _ := r.TypeOf(e).(*types.Tuple)
	for result := range results.Variables() {
		if result.Name() == "" || result.Name() == "_" {
			return nil
		}
		names = append(names, result.Name())
	}
	return names
}

// wrapper is a function that has a cache. If an object keeps the result, its first parameter is the place for that, and
// the other fields have the code for it, each with a comma.
type wrapper struct{ name, slotParameter, slotName, slotArgument string }

// declareWrapper declares the function that looks the computation up, for a call at some position.
func (m *memo) declareWrapper(choice string, params []Key, owner ast.Expr, use token.Pos) (w wrapper, err error) {
	if err := m.KeepsInitOrder(); err != nil {
		return w, err
	}
	keeps := "its results"
	if owner != nil {
		field, err := m.addSlot(owner, choice)
		if err != nil {
			return w, err
		}
		m.slot = keyName(m.keys, "last")
		keeps = "its latest result in " + m.slot
		w = wrapper{slotParameter: m.slot + " *" + m.Pkg("sync/atomic", m.pos) + "Value, ", slotName: m.slot + ", ", slotArgument: field + ", "}
	}
	var list []string
	for _, k := range params {
		list = append(list, k.Name+" "+m.typeText(k.Type))
	}
	name, err := m.declareShared(choice, use, func(name string) string {
		search := ""
		if m.search != "" {
			m.subject, m.compute = name+"Uncached", name+"Uncached("+strings.Join(valuesOf(params), ", ")+")"
			search = fmt.Sprintf("\n\n// %s %s.\nfunc %[1]s(%[3]s) %s {\n%s\n}",
				m.subject, m.searchDoc, strings.Join(list, ", "), m.resultsText(), m.search)
		}
		decls, body := m.write(name, nil)
		return fmt.Sprintf("%s// %s is %s, except that it keeps %s.\nfunc %[2]s(%[5]s%s) %s {\n%s}%s",
			decls, cachedName(name), m.subject, keeps, w.slotParameter, strings.Join(list, ", "), m.resultsText(), body, search)
	})
	w.name = cachedName(name)
	return w, err
}

func cachedName(name string) string { return "cached" + query.UpperFirst(name) }

// IsCacheName reports whether a function is named as those are that look a result up, or work one out for a cache.
func IsCacheName(name string) bool {
	return strings.HasPrefix(name, "cached") || strings.HasSuffix(name, "Uncached")
}

// AddsCache reports whether a function is one that the plan adds for a cache. Few calls take its
// branches for a full store or a large result, and those only run the old code.
func (p *Plan) AddsCache(function string) bool { return IsCacheName(function) && p.Adds(function) }

// HasCache reports whether the plan adds a cache, which calls then share.
func (p *Plan) HasCache() bool {
	return slices.ContainsFunc(p.Parts, func(part Part) bool {
		return slices.ContainsFunc(part.Helpers, func(h Helper) bool { return IsCacheName(h.Name) })
	})
}

func (m *memo) resultsText() string {
	var texts []string
	for _, t := range m.results {
		texts = append(texts, m.typeText(t))
	}
	if m.fails {
		texts = append(texts, m.Builtin("error", m.pos))
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func (r *Rewriter) remembered(m *memo, subject string) error {
	if m.slot != "" {
		return r.Done("keep the result of %s in the object that has its input", subject)
	}
	if len(m.keys) > 0 && m.tableKey() < 0 {
		r.Warn("only the first "+strconv.Itoa(MostEntries)+" results of %s are kept, and other inputs cost one look-up more than before", subject)
	}
	return r.Done("remember the results of %s", subject)
}

// parameterize returns a key for each distinct input, the code of the arguments, and the computation in terms of the keys.
func (r *Rewriter) parameterize(c Computation) (keys []Key, args []any, compute string) {
	// A parameter must not hide a name that the computation or the look-up uses.
	reserved := []Key{{Name: "atomic"}, {Name: "strings"}, {Name: "maps"}, {Name: "reflect"}}
	var edits []edit.Edit
	base := r.File.Offset(c.Expr.Pos())
	replace := func(n ast.Node, text string) {
		edits = append(edits, edit.Edit{Start: r.File.Offset(n.Pos()) - base, End: r.File.Offset(n.End()) - base, New: text})
	}
	ast.Inspect(c.Expr, func(n ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && !slices.Contains(c.Inputs, ast.Expr(id)) {
			reserved = append(reserved, Key{Name: id.Name})
		}
		// Two spellings of one constant are to give one function.
		if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING && !strings.ContainsAny(literal.Value, "\\\n") {
			text, _ := r.ConstString(literal)
			replace(literal, strconv.Quote(text))
		}
		e, _ := n.(ast.Expr)
		return !slices.Contains(c.Inputs, e)
	})
	var distinct []ast.Expr
	for _, input := range c.Inputs {
		i := slices.IndexFunc(distinct, func(earlier ast.Expr) bool { return r.Same(earlier, input) })
		if i < 0 {
			name := keyName(slices.Concat(reserved, keys), r.inputNames(c, input)...)
			if len(args) > 0 {
				args = append(args, ", ")
			}
			i, distinct, args = len(distinct), append(distinct, input), append(args, input)
			keys = append(keys, Key{Name: name, Value: name, Type: types.Default(r.TypeOf(input)), IsPattern: c.IsPattern, isVariable: true})
		}
		replace(input, keys[i].Name)
	}
	text, _ := edit.Apply([]byte(r.Text(c.Expr)), edits) // inputs do not overlap
	return keys, args, string(text)
}

// inputNames proposes names that do not depend on the caller where there are such, so that several callers can share the function.
func (r *Rewriter) inputNames(c Computation, input ast.Expr) (names []string) {
	switch t := r.TypeOf(input); {
	case query.IsReflectType(t):
		names = append(names, "t")
	case c.IsPattern && query.HasInfo(t, types.IsString):
		names = append(names, "pattern")
	}
	at := r.CursorOf(input)
	if call, ok := at.Parent().Node().(*ast.CallExpr); ok && query.BodyOf(at) == query.BodyOf(r.CursorOf(c.Expr).Parent()) {
		if signature, ok := r.TypeOf(call.Fun).(*types.Signature); ok && at.ParentEdgeIndex() < signature.Params().Len() && !signature.Variadic() {
			names = append(names, signature.Params().At(at.ParentEdgeIndex()).Name())
		}
	}
	if v := r.NamedBy(input); v != nil {
		names = append(names, v.Name())
	}
	return names
}

// addSlot gives the struct that owner points to a field for a result, and returns the code for that field's address.
func (r *Rewriter) addSlot(owner ast.Expr, name string) (string, error) {
	pointer, _ := r.TypeOf(owner).(*types.Pointer)
	if pointer == nil || !r.IsNamePath(owner) || !query.Is[*types.Named](pointer.Elem()) {
		return "", Withhold("%s is not a pointer to a struct", query.ShortExpr(owner))
	}
	t := pointer.Elem().(*types.Named)
	field := r.FieldName(t, "last"+query.UpperFirst(name))
	atomic := r.InFile(t.Obj().Pos()).Pkg("sync/atomic", t.Obj().Pos())
	if err := r.AddField(t, fmt.Sprintf("%s %sValue // caches a result, with the inputs that it is for", field, atomic)); err != nil {
		return "", err
	}
	return "&" + r.Text(owner) + "." + field, nil
}

// suffixes make the names that a cache declares.
var suffixes = []string{"Cache", "Key", "Result", "Entry", "Uncached"}

// declareShared adds the declarations of a cache at the end of the file, unless the package has the very same already.
// code writes them for a name, which is the first that is free: with each of the suffixes, and as cachedName spells it.
func (r *Rewriter) declareShared(choice string, use token.Pos, code func(name string) string) (name string, err error) {
	texts := map[string]string{}
	isDeclared := false
	name = firstStem(choice, func(name string) bool {
		text, formatErr := format.Source([]byte(code(name)))
		if formatErr != nil {
			err = Withhold("the rewrite would not compile here: %v", formatErr)
			return false
		}
		texts[name] = string(text)
		if obj := r.Lookup(cachedName(name), use); obj != nil && obj.Parent() != r.Package.Types.Scope() {
			return true
		}
		isDeclared = r.canUse(texts[name])
		return !isDeclared && !r.isPlanned(r.sharedKey(texts[name])) && r.isCacheNameTaken(name)
	})
	if err == nil && !isDeclared {
		r.takeCacheName(name)
		r.declares = append(r.declares, r.sharedKey(texts[name]))
		r.helpers = append(r.helpers, Helper{Name: cachedName(name), Code: texts[name]})
	}
	return name, err
}

// firstStem is FirstFree for the start of some names, which may itself be a keyword.
func firstStem(choice string, taken func(string) bool) string {
	stem := choice
	for n := 2; taken(stem); n++ {
		stem = choice + strconv.Itoa(n)
	}
	return stem
}

// sharedKey is the key of Names by which plans share some code. A file that only some systems build shares with no other.
func (r *Rewriter) sharedKey(code string) string {
	if r.File.IsAlwaysBuilt() {
		return r.Package.Dir + "=" + code
	}
	return r.File.Path + "=" + code
}

func cacheNames(name string) []string {
	names := []string{cachedName(name)}
	for _, suffix := range suffixes {
		names = append(names, name+suffix)
	}
	return names
}

func (r *Rewriter) isCacheNameTaken(name string) bool {
	return slices.ContainsFunc(cacheNames(name), func(name string) bool { return r.isTaken(name) || query.Mentions(r.Decl, name) })
}

func (r *Rewriter) takeCacheName(name string) {
	for _, each := range cacheNames(name) {
		r.declares = append(r.declares, r.Package.Dir+"/"+each)
	}
}

// KeepsInitOrder checks that the function can name a new package variable. An initializer that leads to the function is
// put off until that variable's turn, even though it has no value, and so may come after initializers that it came before.
func (r *Rewriter) KeepsInitOrder() error {
	var putOff *ast.ValueSpec
	for c := range r.Package.Root.Preorder((*ast.ValueSpec)(nil)) {
		spec := c.Node().(*ast.ValueSpec)
		if query.BodyOf(c) != c {
			continue
		}
		switch {
		case putOff == nil && effects.InitializerNames(spec, r.Func):
			putOff = spec
		case putOff != nil && !effects.InitializerNames(spec, r.Func) && !effects.InitializerStandsAlone(spec, r.Package):
			return Withhold("the initializer of %s may run this function, and with a new package-level variable it would run after that of %s",
				putOff.Names[0].Name, spec.Names[0].Name)
		}
	}
	return nil
}
