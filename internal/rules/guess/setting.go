package guess

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/rules/query"
)

// This file tells settings from data. A benchmark repeats its data and production does not, so counts cannot tell
// them apart. Where a value comes from and what it is used for can.

// Origin is how sure it is that a value is a setting: one of the few that a programmer or an operator chose.
type Origin int

const (
	// Data may differ in every call.
	Data Origin = iota
	// Held is a field that the receiver was set up with. The receiver may still be one record of many.
	Held
	// Setting comes from constants or types, or is used as a pattern, a layout or the name of a field.
	Setting
)

// mostSteps bounds how many variables and calls a value is followed through.
const mostSteps = 8

// settingUses gives, for the library functions that take a setting, the index of that argument.
var settingUses = map[string]int{
	"regexp.Compile": 0, "regexp.CompilePOSIX": 0, "regexp.MustCompile": 0, "regexp.MustCompilePOSIX": 0,
	"regexp.Match": 0, "regexp.MatchString": 0, "regexp.MatchReader": 0, "path.Match": 0, "path/filepath.Match": 0,
	"time.Parse": 0, "time.ParseInLocation": 0, "(time.Time).Format": 0, "(time.Time).AppendFormat": 1, "time.LoadLocation": 0,
	"(*text/template.Template).Parse": 0, "(*html/template.Template).Parse": 0, "text/template.New": 0, "html/template.New": 0,
	"os.Getenv": 0, "os.LookupEnv": 0, "(reflect.StructTag).Get": 0, "(reflect.StructTag).Lookup": 0,
	"(reflect.Type).FieldByName": 0, "(reflect.Type).MethodByName": 0, "(reflect.Value).FieldByName": 0, "(reflect.Value).MethodByName": 0,
}

// These match the names of the texts and the numbers for which an importer is asked to give a setting.
var (
	settingName = endsInWord(`pattern layout format glob regex regexp tag tagName template tmpl selector locale timezone timeZone
		expr expression xpath spec sep separator delim delimiter`)
	settingNumber = endsInWord("degree precision radix level version")
)

// secretName matches the names of values that no cache at package level should keep alive.
var secretName = regexp.MustCompile(`(?i)passw|passphrase|secret|credential|(api|private|signing|access)_?key|(auth|access|session|bearer|refresh)_?token`)

// IsNamedAsSecret reports whether the code for a value names a password or the like.
func IsNamedAsSecret(code string) bool { return secretName.MatchString(code) }

// endsInWord matches the names in camel case whose last word is one of these, so that "structTag" is a tag and "etag" is not.
func endsInWord(words string) *regexp.Regexp {
	var choices []string
	for word := range strings.FieldsSeq(words) {
		choices = append(choices, "(^|_)"+word, "(^|[^A-Z])"+query.UpperFirst(word))
	}
	return regexp.MustCompile("(" + strings.Join(choices, "|") + ")$")
}

// IsNamedAsSetting reports whether the name of a parameter or a field says that it is a setting.
func IsNamedAsSetting(v *types.Var) bool {
	return (settingName.MatchString(v.Name()) && query.HasInfo(v.Type(), types.IsString)) ||
		(settingNumber.MatchString(v.Name()) && query.HasInfo(v.Type(), types.IsInteger))
}

// OriginOf judges the value of an expression.
func OriginOf(f *query.Function, e ast.Expr) Origin {
	t := &tracer{seen: map[*types.Var]bool{}}
	origin := t.source(f, e, 0)
	if origin != Setting && !FromInput(f, e) && (isIndexInType(f, e) || t.isUsedAsSetting(f, f.CursorOf(e), 0)) {
		return Setting
	}
	return origin
}

// isIndexInType reports whether a number selects a field, a method or a parameter of a type.
func isIndexInType(f *query.Function, e ast.Expr) bool {
	uses := []query.Cursor{f.CursorOf(e)}
	if v := f.Variable(e); v != nil {
		uses = v.Uses
	}
	return slices.ContainsFunc(uses, func(use query.Cursor) bool {
		return f.ArgumentOf(use, "(reflect.Type).Field", "(reflect.Type).Method", "(reflect.Type).In", "(reflect.Type).Out") != nil
	})
}

// BecomesPattern reports whether a text is used to make a regular expression.
func BecomesPattern(f *query.Function, e ast.Expr) bool {
	return (&tracer{seen: map[*types.Var]bool{}, onlyUse: "regexp."}).isUsedAsSetting(f, f.CursorOf(e), 0)
}

// FromInput reports whether a text is seen to be made from a request, or from data that is quoted to be matched literally.
func FromInput(f *query.Function, e ast.Expr) bool {
	seen := map[*types.Var]bool{}
	var from func(ast.Node) bool
	from = func(n ast.Node) bool {
		if call := f.CallTo(n, "regexp.QuoteMeta"); call != nil {
			return (&tracer{seen: map[*types.Var]bool{}}).source(f, call.Args[0], 0) == Data
		}
		id, ok := n.(*ast.Ident)
		if !ok || f.Variable(id) == nil || seen[f.Variable(id).Var] {
			return false
		}
		v := f.Variable(id)
		seen[v.Var] = true
		return v.Type().String() == "*net/http.Request" ||
			slices.ContainsFunc(valuesOf(v), func(value ast.Expr) bool { return query.Has(value, from) })
	}
	return query.Has(e, from)
}

// HasFewValues reports whether a program has only so many values of a type: it describes a type, or has declared constants.
// One constant alone is more likely to be the empty value of an identifier.
func HasFewValues(t types.Type) bool {
	if query.HasInfo(t, types.IsBoolean) {
		return true
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil || named.String() == "time.Duration" {
		return false
	}
	if slices.Contains([]string{"reflect.Type", "reflect.StructField", "reflect.StructTag", "reflect.Method"}, named.String()) {
		return true
	}
	scope, constants := named.Obj().Pkg().Scope(), 0
	for _, name := range scope.Names() {
		if constant, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(constant.Type(), t) {
			constants++
		}
	}
	return query.IsKeyType(t) && constants > 1
}

type tracer struct {
	seen map[*types.Var]bool // on the way to the current expression
	// onlyUse, if set, is the start of the names of the settingUses that count, or vocabularyUse.
	onlyUse string
	scans   int // of the whole package
}

// source follows a value back to where it comes from.
func (t *tracer) source(f *query.Function, e ast.Expr, steps int) Origin {
	e = ast.Unparen(e)
	if e == nil || f.IsConst(e) || HasFewValues(f.TypeOf(e)) {
		return Setting
	}
	if steps > mostSteps {
		return Data
	}
	all := func(parts ...ast.Expr) Origin {
		least := Setting
		for _, part := range parts {
			if least != Data {
				least = min(least, t.source(f, part, steps))
			}
		}
		return least
	}
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return all(e.X, e.Y)
	case *ast.SliceExpr:
		return all(e.X, e.Low, e.High)
	case *ast.IndexExpr:
		return all(e.X)
	case *ast.CompositeLit:
		if len(e.Elts) > 0 {
			return all(e.Elts...)
		}
	case *ast.StarExpr:
		return all(e.X)
	case *ast.CallExpr:
		inputs := f.InputsOf(e)
		origin := all(inputs...)
		// The description of a type is a setting, however the type was found.
		if strings.HasPrefix(f.Callee(e), "(reflect.Type).") {
			return origin
		}
		if f.CallTo(e, "(reflect.Value).NumField") != nil {
			return Setting
		}
		if origin == Data || len(inputs) == 0 || f.CallTo(e, "make", "new") != nil || (f.IsCallOrReceive(e) && !Repeatable(f, e)) {
			return Data
		}
		return origin
	case *ast.SelectorExpr:
		v, ok := f.Info.Uses[e.Sel].(*types.Var)
		if !ok {
			return Data
		}
		if !v.IsField() {
			return Setting // another package's variable
		}
		if IsNamedAsSetting(v) {
			return Setting
		}
		if origin := all(e.X); origin != Data && (HasFewValues(f.TypeOf(e.X)) || IsSetUp(f, v)) {
			return origin
		}
	case *ast.Ident:
		return t.sourceOfVariable(f, e, steps)
	}
	return Data
}

// IsSetUp reports whether a field or a package variable is assigned only by constructors, options and setters.
func IsSetUp(f *query.Function, v *types.Var) bool {
	return v.Pkg() == f.Package.Types && setOnlyBy(f, v, "set")
}

func (t *tracer) sourceOfVariable(f *query.Function, id *ast.Ident, steps int) Origin {
	v := f.Variable(id)
	if v == nil {
		if global := f.Root(id); global != nil && global.Kind() == types.PackageVar && IsSetUp(f, global) {
			return Setting
		}
		return Data
	}
	if t.seen[v.Var] {
		return Setting // it is made from itself, which adds nothing
	}
	t.seen[v.Var] = true
	defer delete(t.seen, v.Var)
	origin := Setting
	switch {
	case v.Kind() == types.RecvVar:
		// A method with no other input works on its receiver, which is then the data.
		if f.OwnSignature().Params().Len() == 0 {
			return Data
		}
		origin = Held
	case v.Kind() == types.ParamVar:
		origin = t.sourceOfParameter(f, v, steps)
	case slices.ContainsFunc(v.Uses, f.IsAddressed), countsFar(f, v):
		return Data
	}
	for _, value := range valuesOf(v) {
		if origin != Data {
			origin = min(origin, t.source(f, value, steps+1))
		}
	}
	if slices.ContainsFunc(v.Uses, func(use query.Cursor) bool { return use.ParentEdgeKind() == edge.IncDecStmt_X }) {
		return Data
	}
	return origin
}

// countsFar reports whether a variable ranges over an integer that may be large. It then has many values, even if the
// bound is a setting. A bound from a call, such as a type's number of fields, is left to be judged by the call's inputs.
func countsFar(f *query.Function, v *query.Variable) bool {
	const mostTurns = 64
	loop, ok := v.Def.Parent().Node().(*ast.RangeStmt)
	if !ok || !query.HasInfo(f.TypeOf(loop.X), types.IsInteger) {
		return false
	}
	bound := loop.X
	if initial := f.InitialValue(bound); initial != nil {
		bound = initial
	}
	if turns, isConst := f.ConstInt(bound); isConst {
		return turns > mostTurns
	}
	return !query.Is[*ast.CallExpr](bound)
}

// valuesOf returns the expressions that a local is set from, a collection that it ranges over included.
func valuesOf(v *query.Variable) (values []ast.Expr) {
	for _, c := range append([]query.Cursor{v.Def}, v.Uses...) {
		if c != v.Def && !query.IsWrite(c) {
			continue
		}
		var from []ast.Expr
		switch parent := c.Parent().Node().(type) {
		case *ast.AssignStmt:
			from = parent.Rhs
		case *ast.ValueSpec:
			from = parent.Values
		case *ast.RangeStmt:
			from = []ast.Expr{parent.X}
		}
		if len(from) > 0 {
			values = append(values, from[min(max(0, c.ParentEdgeIndex()), len(from)-1)])
		}
	}
	return values
}

// sourceOfParameter asks every caller. Those of an exported function cannot be seen, so there the parameter's name decides.
func (t *tracer) sourceOfParameter(f *query.Function, v *query.Variable, steps int) Origin {
	if IsNamedAsSetting(v.Var) {
		return Setting
	}
	calls := t.callsOf(f)
	if (f.Decl.Name.IsExported() && f.Package.Name != "main") || len(calls) == 0 {
		return Data
	}
	origin := Setting
	for _, c := range calls {
		caller, arg := f.FunctionAround(c), query.PassedFor(c.Node().(*ast.CallExpr), f, v.Var)
		if arg == nil {
			return Data
		}
		if caller != nil && origin != Data {
			origin = min(origin, t.source(caller, arg, steps+2))
		}
	}
	return origin
}

// callsOf returns the package's calls of a function, other than those in tests. After many searches it finds none.
func (t *tracer) callsOf(f *query.Function) (calls []query.Cursor) {
	const mostScans = 24
	if t.scans++; t.scans > mostScans {
		return nil
	}
	self := f.Info.Defs[f.Decl.Name]
	for c := range f.Package.Root.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		if callee := typeutil.StaticCallee(f.Info, call); callee != nil && callee.Origin() == self &&
			!strings.HasSuffix(f.Package.Program.Fset.File(call.Pos()).Name(), "_test.go") {
			calls = append(calls, c)
		}
	}
	return calls
}

// isUsedAsSetting follows a text on, through the texts that are made from it, to a function that takes a setting.
func (t *tracer) isUsedAsSetting(f *query.Function, c query.Cursor, steps int) bool {
	c = c.UnparenEnclosing()
	if steps > mostSteps || !query.HasInfo(f.TypeOf(c.Node().(ast.Expr)), types.IsString) {
		return false
	}
	if v := f.Variable(c.Node().(ast.Expr)); v != nil && !t.seen[v.Var] && t.anyUsedAsSetting(f, v, token.NoPos, steps) {
		return true
	}
	switch parent := c.Parent().Node().(type) {
	case *ast.SwitchStmt, *ast.IndexExpr:
		return t.onlyUse == vocabularyUse && isLookedUp(f, c)
	case *ast.BinaryExpr:
		if other, _ := query.ComparedWith(c); other != nil {
			return t.isNameOfField(f, other)
		}
		return t.isUsedAsSetting(f, c.Parent(), steps)
	case *ast.AssignStmt, *ast.ValueSpec:
		if query.IsWrite(c) || f.Holder(c) == nil {
			return false
		}
		return t.anyUsedAsSetting(f, f.Holder(c), parent.End(), steps)
	case *ast.ReturnStmt:
		// One caller's use says little of another's, so most of them have to agree.
		calls, agreeing := t.callsOf(f), 0
		for _, call := range calls {
			if caller := f.FunctionAround(call); caller != nil && t.isUsedAsSetting(caller, call, steps+2) {
				agreeing++
			}
		}
		return !f.Decl.Name.IsExported() && 2*agreeing > len(calls)
	case *ast.CallExpr:
		if c.ParentEdgeKind() != edge.CallExpr_Args || f.Callee(parent) == "regexp.QuoteMeta" {
			return false
		}
		if f.Callee(parent) == "strings.EqualFold" && len(parent.Args) == 2 {
			return t.isNameOfField(f, parent.Args[1-c.ParentEdgeIndex()])
		}
		if index, ok := settingUses[f.Callee(parent)]; ok {
			return index == c.ParentEdgeIndex() && strings.HasPrefix(f.Callee(parent), t.onlyUse)
		}
		if callee, reading := f.ParameterReading(c); callee != nil && t.anyUsedAsSetting(callee, reading.Holder, token.NoPos, steps+1) {
			return true
		}
		return t.isUsedAsSetting(f, c.Parent(), steps)
	}
	return false
}

// isNameOfField reports whether a text is the name or the tag of a struct's field. What is compared with that is such a name too.
func (t *tracer) isNameOfField(f *query.Function, e ast.Expr) bool {
	if value := f.InitialValue(e); value != nil {
		e = value
	}
	return t.onlyUse == "" && query.Has(e, func(n ast.Node) bool {
		part, ok := n.(*ast.SelectorExpr)
		return ok && f.Info.Selections[part] != nil && f.TypeOf(part.X).String() == "reflect.StructField"
	})
}

func (t *tracer) anyUsedAsSetting(f *query.Function, v *query.Variable, after token.Pos, steps int) bool {
	if t.seen[v.Var] {
		return false
	}
	t.seen[v.Var] = true
	defer delete(t.seen, v.Var)
	return slices.ContainsFunc(v.UsesBetween(after, f.Decl.End()), func(use query.Cursor) bool {
		return !query.IsWrite(use) && t.isUsedAsSetting(f, use, steps+1)
	})
}
