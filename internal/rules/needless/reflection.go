package needless

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guarded"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/remember"
)

var ReflectionHotPath = &engine.Rule{
	Name:    "reflection-hot-path",
	Message: "reflection works out a type that is known",
	Advice:  "in {function}, write the code for that type, and keep reflection for the others",
	Manual: engine.Manual{
		Mechanism: "Reflection finds out at run time what the compiler knew: fields, methods and sizes. Each step checks kinds, and " +
			"values that pass through it often move to the heap. Looking up a field, a tag or a method is a search by name. " +
			"Value.Interface copies a field or an element to the heap, also if it is only asked for its type. " +
			"encoding/json, encoding/xml and binary.Write do all this for every value, where generated or written code does not.",
		Gain:   "68 times faster on two slices of 100 small structs",
		Before: "same := reflect.DeepEqual(old, current)",
		After:  "same := (old == nil) == (current == nil) && slices.Equal(old, current)",
		RewrittenWhen: "work depends only on a reflect.Type and on settings, as a struct's fields, its tags or a look-up by name do. " +
			"Its results are kept in a cache, as `whet explain repeated-computation` describes. " +
			"Also where Value.Interface makes a copy only for an assertion, for its type or for a test against zero; reflect.New makes a value to test it for a method; a function has a simple " +
			"result for the basic types that it mostly gets; DeepEqual compares flat values, or mostly basic ones; Convert mostly gets the wanted " +
			"type; a map is mostly a map[string]any; or the same field is described several times.",
		WithheldWhen: []string{
			"it would take typed code for a whole struct, which differs on nil, on pointers and on types that no test has, or a generator, which is a new dependency",
			"a type switch reads the boxed value, and tells named types apart, which a switch on its kind would not",
			"MapKeys is followed by MapIndex: MapRange would see changes that the loop makes to the map",
		},
	},
	SharesState: true,
	// The branches for the wrong kind of value and for a full cache only run the old code.
	IdleBranches: true,
	Find:         findReflection,
	LeastShare:   leastReflection,
}

// leastReflection is the share below which reflection is not worth the code that would replace it.
const leastReflection = 0.05

// typeQuestions are the methods whose answer depends only on a type, and takes a search or an allocation.
var typeQuestions = strings.Fields(`(reflect.Type).Field (reflect.Type).FieldByName (reflect.Type).FieldByNameFunc (reflect.Type).Method
	(reflect.Type).MethodByName (reflect.Type).Implements (reflect.Type).AssignableTo (reflect.Type).ConvertibleTo (reflect.StructTag).Get
	(reflect.StructTag).Lookup (reflect.Value).FieldByNameFunc reflect.VisibleFields`)

// reflectiveCodecs says what can replace the encoders of each package.
var reflectiveCodecs = map[string]string{
	"encoding/json":    "generate its encoder and decoder (easyjson, or go-faster/jx for written ones), or let {function} append its fields with strconv",
	"encoding/json/v2": "give it MarshalJSONTo and UnmarshalJSONFrom methods that write and read its fields as tokens",
	"encoding/xml":     "write its elements directly, and read them with Decoder.RawToken",
	"encoding/gob":     "generate its encoder and decoder (tinylib/msgp, or Protocol Buffers with vtprotobuf), which changes the format",
	"encoding/binary":  "write and read its fields with the byte order's AppendUint32, Uint32 and the like",
}

// inReflection leaves out the time in functions that reflection only calls.
func inReflection(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "reflect.") })
	return i >= 0 && !slices.ContainsFunc(beneath[i:], func(f stack.Frame) bool {
		return !engine.Calling("reflect.", "runtime.", "internal/", "sync.", "strconv.", "unicode", "memeqbody", "aeshashbody", "gcWriteBarrier", "type:")([]stack.Frame{f})
	})
}

func callingReflect(beneath []stack.Frame) bool {
	return engine.Calling("reflect.")(beneath) && inReflection(beneath)
}

func findReflection(f *query.Function) []*engine.Site {
	var sites, shortcuts []*engine.Site
	var uses, questions []ast.Node
	var subject ast.Expr // the first value that is reflected on
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		callee, _ := typeutil.Callee(f.Info, call).(*types.Func)
		if callee == nil || callee.Pkg() == nil {
			continue
		}
		if find := shortcutFor[callee.FullName()]; find != nil {
			if s := find(f, call); s != nil {
				shortcuts = append(shortcuts, s)
			}
		}
		var s *engine.Site
		switch name, path := callee.FullName(), callee.Pkg().Path(); {
		case name == "reflect.DeepEqual":
			s = deepEqualSite(f, call)
		case name == "(reflect.Value).Call":
			s = &engine.Site{
				Nodes: []ast.Node{call}, Mechanism: inReflection, Message: query.ShortExpr(query.MethodOperand(call)) + " is called through reflection, which builds a frame each time",
				Advice: "in place of {call}, assert the common function types once, where the function is registered, and call those directly",
			}
		case path == "reflect":
			uses = append(uses, call)
			if slices.Contains(typeQuestions, name) {
				questions = append(questions, call)
			}
			if subject == nil && reflectedValue(f, call) != nil && !onlyWraps(f, c) {
				subject = call.Args[0]
			}
		case reflectiveCodecs[path] != "":
			s = codecSite(f, call, callee)
		default:
			s = reflectingHelperSite(f, call)
		}
		if s != nil {
			sites = append(sites, s)
		}
	}
	if s := guarded.TypeSite(f); s != nil {
		shortcuts = append(shortcuts, s)
	} else if s := reflectingSite(f, subject, uses, questions); s != nil {
		sites = append(sites, s)
	}
	specific := slices.Concat(remember.ByType(f), boxingSites(f), shortcuts, repeatedFieldSites(f))
	if s := fewTypesSite(f, uses, specific, sites); s != nil {
		sites = append(sites, s)
	}
	for _, s := range sites {
		s.Confirm = engine.CpuAtLeast(leastReflection)
		if s.Rewrite == nil {
			s.Rewrite = engine.Refuse("the fix needs code for each type, written by hand or generated")
		}
	}
	return append(specific, sites...)
}

// shortcutFor has the calls whose common case needs less reflection.
var shortcutFor = map[string]func(*query.Function, *ast.CallExpr) *engine.Site{
	"reflect.DeepEqual": dynamicEqualSite, "(reflect.Value).Convert": sameTypeSite, "(reflect.Value).MapKeys": mapKeysSite,
}

// reflectedValue returns the value that n hands to reflect, unless it is only there to name a type.
func reflectedValue(f *query.Function, n ast.Node) ast.Expr {
	if call := f.CallTo(n, "reflect.ValueOf", "reflect.TypeOf"); call != nil && f.StartOf(call.Args[0]) != nil {
		return call.Args[0]
	}
	return nil
}

// onlyWraps reports whether a value of a known type is handed to reflect for other code's sake, and is not itself inspected.
func onlyWraps(f *query.Function, c query.Cursor) bool {
	t := f.TypeOf(c.Node().(*ast.CallExpr).Args[0])
	if !isConcrete(t) {
		return false
	}
	uses := []query.Cursor{c}
	if v := f.Holder(c); v != nil {
		uses = v.Uses
	}
	return query.Is[*types.Basic](t.Underlying()) || t.String() == "reflect.Value" || slices.ContainsFunc(uses, query.IsWrite) ||
		!slices.ContainsFunc(uses, func(use query.Cursor) bool { return query.Is[*ast.SelectorExpr](use.Parent().Node()) })
}

// isConcrete reports whether a type, and what it points to or lists, is known where it is used.
func isConcrete(t types.Type) bool {
	for range query.DeepestHelper {
		container, ok := t.Underlying().(interface{ Elem() types.Type })
		if !ok {
			break
		}
		t = container.Elem()
	}
	return !types.IsInterface(t) && !query.IsKind(t, types.Invalid, types.UntypedNil) && !query.Is[*types.Tuple](t)
}

// reflectingSite judges a function's own uses of reflect together.
func reflectingSite(f *query.Function, subject ast.Expr, uses, questions []ast.Node) *engine.Site {
	s := &engine.Site{Nodes: uses, Mechanism: callingReflect}
	switch later := typeSwitchOn(f, subject); {
	case subject != nil && isConcrete(f.TypeOf(subject)):
		s.Message = fmt.Sprintf("%s is inspected by reflection, though it is always a %s", query.ShortExpr(subject), f.TypeLabel(f.TypeOf(subject)))
		s.Advice = fmt.Sprintf("use the fields and methods of %s directly, or generate the code that does", query.ShortExpr(subject))
	case later != nil && later.Pos() > subject.Pos():
		s.Nodes = slices.DeleteFunc(uses, func(n ast.Node) bool { return n.Pos() > later.Pos() })
		s.Message, s.Advice = reflectsBeforeSwitch(query.ShortExpr(subject), "reflection")
	case len(questions) > 0:
		s.Nodes = questions
		question := query.ShortExpr(questions[0].(*ast.CallExpr).Fun)
		s.Message = fmt.Sprintf("%s works out for every value what depends only on its type", question)
		s.Advice = "let {function} work out the fields, tags and methods once for each reflect.Type, and keep them in a sync.Map"
		if f.CallTo(questions[0], "(reflect.Type).Implements") != nil && subject != nil {
			s.Advice = fmt.Sprintf("test %s with a type assertion or a type switch first, and reflect only on what is left", query.ShortExpr(subject))
		}
	case subject != nil && later == nil && f.IsParameter(subject) && !takesAnyType(f, subject) &&
		!query.Has(f.Decl, func(n ast.Node) bool { return query.Is[*ast.TypeAssertExpr](n) }):
		s.Message = fmt.Sprintf("every %s goes through reflection, whatever its type", query.ShortExpr(subject))
		s.Advice = fmt.Sprintf("handle the common types of %s in a type switch first, or give %s a type parameter", query.ShortExpr(subject), f.Decl.Name.Name)
	default:
		return nil
	}
	if len(s.Nodes) == 0 {
		return nil
	}
	if subject != nil && f.IsParameter(subject) && guarded.IsAny(f.TypeOf(subject)) {
		s.Rewrite, s.Facts = guarded.SwitchOnType, guarded.ParameterTypes(f, subject)
	} else if len(questions) > 0 {
		s.ComesLast = true // each of the questions may have a site of its own, with a rewrite
	}
	return s
}

// takesAnyType reports whether the function is meant for types that no switch could list: it reads
// fields or methods, or hands e or a reflect.Value to more of the package's code.
func takesAnyType(f *query.Function, e ast.Expr) bool {
	handed := func(arg ast.Expr) bool { return f.Same(arg, e) || f.TypeOf(arg).String() == "reflect.Value" }
	return query.Has(f.Decl, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && (query.StartsWithAny(f.Callee(call), "(reflect.Value).Field", "(reflect.Value).Method") || (f.CalledBy(call) != nil && slices.ContainsFunc(call.Args, handed)))
	})
}

func reflectsBeforeSwitch(value, how string) (message, advice string) {
	return fmt.Sprintf("every %s goes through %s before the type switch that knows the common types", value, how),
		fmt.Sprintf("switch on the type of %s first, and go through %s only in the default case", value, how)
}

// typeSwitchOn returns the first type switch on a variable, or nil.
func typeSwitchOn(f *query.Function, e ast.Expr) ast.Node {
	for c := range f.Cursor.Preorder((*ast.TypeAssertExpr)(nil)) {
		if assert := c.Node().(*ast.TypeAssertExpr); e != nil && assert.Type == nil && (f.Same(assert.X, e) || assert.X == e) {
			return assert
		}
	}
	return nil
}

// reflectingHelperSite recognises a helper that reflects on a value, on its way to a type switch.
func reflectingHelperSite(f *query.Function, call *ast.CallExpr) *engine.Site {
	helper := f.CalledBy(call)
	if helper == nil || len(call.Args) != 1 || !types.IsInterface(f.TypeOf(call.Args[0])) || !types.IsInterface(f.TypeOf(call)) {
		return nil
	}
	c := f.CursorOf(call)
	var result ast.Expr = call
	if left, _, _ := query.Single(c.Parent().Node()); left != nil {
		result = left
	}
	later := typeSwitchOn(f, result)
	if later == nil || later.End() < call.End() || (result != call && !query.Inside(later, c.Parent().Parent().Node())) ||
		!query.Has(helper.Decl, func(n ast.Node) bool { return reflectedValue(helper, n) != nil }) ||
		query.Has(helper.Decl, func(n ast.Node) bool { return query.Is[*ast.TypeAssertExpr](n) }) {
		return nil
	}
	s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: engine.Enters(helper.Decl.Name.Name), Lifts: true}
	s.Rewrite = func(r *engine.Rewriter) error { return guarded.SwitchOnType(r.In(helper.Func)) }
	if counts := f.CountedCall(call).Arg(0); counts != nil {
		_, s.Facts = shareOfTypes(query.ShortExpr(call.Args[0]), counts, isBasicType)
	}
	s.Message, s.Advice = reflectsBeforeSwitch(query.ShortExpr(call.Args[0]), "the reflection in "+helper.Decl.Name.Name)
	return s
}

func deepEqualSite(f *query.Function, call *ast.CallExpr) *engine.Site {
	t := f.TypeOf(call.Args[0])
	if len(call.Args) != 2 || !isConcrete(t) || !types.Identical(t, f.TypeOf(call.Args[1])) {
		return nil
	}
	flat := func(t types.Type) bool {
		return types.Comparable(t) && !query.EmbedsType(t, func(t types.Type) bool {
			return query.Is[*types.Pointer](t.Underlying()) || types.IsInterface(t)
		})
	}
	both := query.ShortExpr(call.Args[0]) + ", " + query.ShortExpr(call.Args[1])
	advice := fmt.Sprintf("write an Equal function for %s that compares its parts", f.TypeLabel(t))
	const nilNote = "; unlike DeepEqual, that takes nil and empty as equal"
	if slice, ok := t.Underlying().(*types.Slice); ok && flat(slice.Elem()) {
		advice = "use slices.Equal(" + both + ")" + nilNote
	} else if table, ok := t.Underlying().(*types.Map); ok && flat(table.Elem()) {
		advice = "use maps.Equal(" + both + ")" + nilNote
	} else if flat(t) {
		advice = fmt.Sprintf("use %s == %s", query.ShortExpr(call.Args[0]), query.ShortExpr(call.Args[1]))
	}
	return &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: engine.Calling("reflect.DeepEqual", "runtime.convT"), Allocates: true, Advice: advice,
		Rewrite: func(r *engine.Rewriter) error { return compareByType(r, call) },
		Message: fmt.Sprintf("reflect.DeepEqual compares two values that are always a %s", f.TypeLabel(t)),
	}
}

// codecSite recognises a value of a known type that is handed to an encoder or a decoder that reflects on it.
func codecSite(f *query.Function, call *ast.CallExpr, callee *types.Func) *engine.Site {
	params := slices.Collect(callee.Signature().Params().Variables())
	i := slices.IndexFunc(params, func(p *types.Var) bool {
		empty, ok := p.Type().Underlying().(*types.Interface)
		return ok && empty.Empty()
	})
	if callee.Signature().Variadic() {
		params = params[:len(params)-1] // the options of encoding/json/v2
	}
	if i < 0 || len(call.Args) < len(params) || strings.HasPrefix(callee.Name(), "Register") {
		return nil
	}
	t, path := f.TypeOf(call.Args[i]), callee.Pkg().Path()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	own := "Marshal"
	if strings.HasPrefix(callee.Name(), "Unmarshal") || strings.HasPrefix(callee.Name(), "Decode") {
		own = "Unmarshal"
	}
	own += strings.ToUpper(callee.Pkg().Name())
	hasOwn := slices.ContainsFunc([]string{own, own + "To", own + "From"}, func(name string) bool {
		method, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
		return method != nil
	})
	label, facts := f.TypeLabel(t), []string(nil)
	if types.IsInterface(f.TypeOf(call.Args[i])) {
		label, facts = usualType(query.ShortExpr(call.Args[i]), f.CountedCall(call).Arg(i))
	} else if !isConcrete(t) || hasOwn || query.Is[*types.Basic](t.Underlying()) || query.IsBytes(t) {
		return nil
	}
	if label == "" {
		return nil
	}
	// What the stream, the tokens of XML and a field's own encoder cost stays, whatever encodes the rest.
	// Until Go 1.26: marshalerEncoder, addrMarshalerEncoder. Since Go 1.27: encoding/json/v2.
	other := engine.Through("syscall.", "internal/poll.", "net.", "net/http.", "os.", "compress/", "crypto/", "encoding/base64.", "time.",
		"encoding/json.marshalerEncoder", "encoding/json.addrMarshalerEncoder", "encoding/json/v2.makeMethod", "encoding/xml.(*Decoder).rawToken")
	s := &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: func(beneath []stack.Frame) bool {
			return engine.Calling(path+".")(beneath) && !other(beneath)
		},
		Message: fmt.Sprintf("%s goes through %s by reflection, though it is always a %s", path, query.ShortExpr(call.Args[i]), label),
		Advice:  fmt.Sprintf("for %s, %s", label, reflectiveCodecs[path]), Facts: facts,
	}
	if slice, ok := t.Underlying().(*types.Slice); ok && path == "encoding/binary" && query.Is[*types.Basic](slice.Elem()) &&
		query.Is[*types.Slice](t) {
		return nil // it has a path for these without reflection
	}
	return s
}
