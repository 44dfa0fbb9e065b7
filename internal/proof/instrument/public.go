package instrument

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/proof/change"
)

// isPublic reports whether an op answers for itself. The rule is that a difference counts only if
// a real caller can bring it about. Where scripts can call the callers, those show whether one can.
func (p *planner) isPublic(o *op) bool {
	switch {
	case o.chosen:
		return o.Public
	case p.options.Strict && p.Func(o.Key) != nil:
		return true
	case o.Key == "":
		return false // a method of an interface is Hidden
	case p.isImportable(o):
		return true
	case o.Hidden && (o.promoted || sortMethod.MatchString(o.Name)):
		return false
	}
	key := o.runs[change.New]
	if _, ok := p.answers[key]; !ok {
		p.answers[key] = p.answersForItself(key)
	}
	return p.answers[key]
}

// sortMethod matches the methods that seem to have no caller, since only sort and heap call them.
var sortMethod = regexp.MustCompile(`\.(Len|Less|Swap|Push|Pop)$`)

// isImportable reports whether other modules can name an op.
func (p *planner) isImportable(o *op) bool {
	name := o.Name[strings.LastIndex(o.Name, ".")+1:]
	return token.IsExported(name) && !o.Hidden && !p.isConfined(o.Package)
}

// isConfined reports whether only its own module can use a package.
func (p *planner) isConfined(path string) bool {
	pkg := p.Programs[change.New].Graph.Package(path)
	return strings.Contains(path+"/", "/internal/") || (pkg != nil && pkg.Name == "main")
}

// answersForItself is isPublic for a declaration that other modules cannot name.
func (p *planner) answersForItself(key string) bool {
	d := p.Decls[change.New][key]
	if d == nil {
		return true // of a package beneath the change
	}
	callers := slices.Concat(p.graph.users(key), p.graph.interfaceUsers(d))
	switch {
	case len(callers) == 0:
		return true
	case d.Object.Exported() && p.isConfined(d.Object.Pkg().Path()) && !slices.ContainsFunc(callers, p.wasEdited):
		return true
	}
	if slices.ContainsFunc(p.actualCallers(d, callers), p.isBeyondScripts) {
		return true
	}
	return slices.ContainsFunc(p.graph.values[key], func(use valueUse) bool { return p.isHandedOut(d, use) })
}

func (p *planner) allCallersEdited(key string) bool {
	d := p.Decls[change.New][key]
	if d == nil {
		return false
	}
	callers := p.actualCallers(d, slices.Concat(p.graph.users(key), p.graph.interfaceUsers(d)))
	return !slices.ContainsFunc(callers, func(caller string) bool { return !p.wasEdited(caller) })
}

// actualCallers replaces the users that only put a function in a table, as it is or inside a
// literal, with those that may call it from there.
func (p *planner) actualCallers(fn *change.Decl, users []string) []string {
	var callers []string
	holders := map[string]bool{}
	for _, use := range p.graph.values[fn.Key] {
		holders[use.in.Key] = true
		callers = append(callers, p.graph.valueCalls[use.kind]...)
	}
	for _, c := range p.graph.calls[fn.Key] {
		fromTable := p.graph.valueCalls[c.literal]
		fillsTable := c.in.Func == nil || c.in.IsInit()
		if !fillsTable || len(fromTable) == 0 || isHandler(c.literal) {
			callers = append(callers, c.in.Key)
		} else {
			holders[c.in.Key] = true
			callers = append(callers, fromTable...)
		}
	}
	for _, user := range users {
		if !holders[user] {
			callers = append(callers, user)
		}
	}
	return callers
}

// isBeyondScripts reports whether a caller still passes what it did, and scripts cannot call it instead.
func (p *planner) isBeyondScripts(caller string) bool {
	return !p.wasEdited(caller) && !p.opFor(caller).callable()
}

func isHandler(kind string) bool { return strings.Contains(kind, "net/http.Request") }

// wasEdited reports whether a caller may have been changed to suit its callee, or was removed.
func (p *planner) wasEdited(key string) bool { return p.Decls[change.New][key] == nil || p.Edited(key) }

// isHandedOut reports whether a use gives a function to code that whet cannot follow, as with a handler.
func (p *planner) isHandedOut(fn *change.Decl, use valueUse) bool {
	standard := true
	change.EachNamed(fn.Object.Type(), map[types.Type]bool{}, func(named *types.Named) bool {
		standard = standard && p.isStandard(named)
		return false
	})
	switch {
	case isHandler(use.kind) && standard:
		return true // whatever else has changed in the function that routes to it
	case p.wasEdited(use.in.Key):
		return false
	case len(p.graph.valueCalls[use.kind]) == 0:
		return standard || !p.opFor(use.in.Key).callable() // only a library can call it
	}
	passed, ok := use.parent.(*ast.CallExpr)
	if !ok || !standard {
		return false
	}
	callee, ok := typeutil.Callee(use.in.Info, passed).(*types.Func)
	return ok && p.graph.decl(change.Key(callee)) == nil
}

// constantArguments gives, by argument, the constants that the calls in both versions pass. It
// leaves out an argument for which some call passes anything else.
func (p *planner) constantArguments(o *op) map[int][]constant.Value {
	d := p.Decls[change.New][o.Key]
	calls := p.graph.calls[o.Key]
	if d == nil || o.promoted || len(calls) == 0 || !p.callersAreKnown(o, d) {
		return nil
	}
	signature := d.Object.Type().(*types.Signature)
	fixed := signature.Params().Len()
	if signature.Variadic() {
		fixed--
	}
	var constants map[int][]constant.Value
	for i := range fixed {
		values := constantsPassed(calls, i)
		if values == nil || types.IsInterface(signature.Params().At(i).Type()) {
			continue
		}
		if constants == nil {
			constants = map[int][]constant.Value{}
		}
		if o.Method {
			i++
		}
		constants[i] = values
	}
	return constants
}

func (p *planner) callersAreKnown(o *op, d *change.Decl) bool {
	switch {
	case o.Public && d.Object.Exported():
		return false // packages outside this build may call it
	case o.Hidden && !p.isConfined(o.Package):
		return false // another module can call it on a value that it was given
	case o.Method && libraryMethod.MatchString(d.Object.Name()):
		return false
	case o.home.path != o.Package:
		return false // not all of its callers were read
	}
	return len(p.graph.values[o.Key]) == 0 && len(p.graph.interfaceUsers(d)) == 0
}

// constantsPassed returns the distinct values of one parameter, or nil if any is not a constant.
func constantsPassed(calls []call, param int) []constant.Value {
	var values []constant.Value
	for _, c := range calls {
		args := c.expr.Args
		if selector, ok := ast.Unparen(c.expr.Fun).(*ast.SelectorExpr); ok {
			if selection := c.in.Info.Selections[selector]; selection != nil && selection.Kind() == types.MethodExpr {
				args = args[1:]
			}
		}
		if param >= len(args) {
			return nil // the results of another call are its arguments
		}
		value := c.in.Info.Types[args[param]].Value
		if value == nil {
			return nil
		}
		if !slices.ContainsFunc(values, func(known constant.Value) bool { return known.ExactString() == value.ExactString() }) {
			values = append(values, value)
		}
	}
	return values
}
