package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/stack"
)

var reflectionHotPath = &Rule{
	Name:    "reflection-hot-path",
	Message: "reflection works out a type that is known",
	Advice:  "write the code for that type, and keep reflection for the others",
	Manual: Manual{
		Mechanism: "Reflection finds out at run time what the compiler knew: fields, methods and sizes. Each step checks kinds, and " +
			"values that pass through it often move to the heap. Looking up a field, a tag or a method is a search by name. " +
			"encoding/json, encoding/xml and binary.Write do this for every value, where generated or written code does not.",
		Gain:          "68 times faster on two slices of 100 small structs",
		Before:        "same := reflect.DeepEqual(old, current)",
		After:         "same := slices.Equal(old, current)",
		RewrittenWhen: "never: typed code differs on nil, on pointers and on types that no test has, and a generator is a new dependency.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    findReflection,
}

// leastReflection is the share below which reflection is not worth the code that would replace it.
const leastReflection = 0.05

// typeQuestions are the methods whose answer depends only on a type, and takes a search or an allocation.
var typeQuestions = strings.Fields(`(reflect.Type).Field (reflect.Type).FieldByName (reflect.Type).FieldByNameFunc (reflect.Type).Method
	(reflect.Type).MethodByName (reflect.Type).Implements (reflect.Type).AssignableTo (reflect.Type).ConvertibleTo (reflect.StructTag).Get
	(reflect.StructTag).Lookup (reflect.Value).FieldByName (reflect.Value).FieldByNameFunc (reflect.Value).MethodByName reflect.VisibleFields`)

// reflectiveCodecs says what can replace the encoders of each package.
var reflectiveCodecs = map[string]string{
	"encoding/json":    "generate its encoder and decoder (easyjson, or go-faster/jx for written ones), or append its fields with strconv",
	"encoding/json/v2": "give it MarshalJSONTo and UnmarshalJSONFrom methods that write and read its fields as tokens",
	"encoding/xml":     "write its elements directly, and read them with Decoder.RawToken",
	"encoding/gob":     "generate its encoder and decoder (tinylib/msgp, or Protocol Buffers with vtprotobuf), which changes the format",
	"encoding/binary":  "write and read its fields with the byte order's AppendUint32, Uint32 and the like",
}

// inReflection leaves out the time in functions that reflection only calls.
func inReflection(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "reflect.") })
	return i >= 0 && !slices.ContainsFunc(beneath[i:], func(f stack.Frame) bool {
		return !calling("reflect.", "runtime.", "internal/", "sync.", "strconv.", "unicode", "memeqbody", "aeshashbody", "gcWriteBarrier", "type:")([]stack.Frame{f})
	})
}

func findReflection(f *function) []*site {
	var sites []*site
	var uses, questions []ast.Node
	var subject ast.Expr // the first value that is reflected on
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		callee, _ := typeutil.Callee(f.info, call).(*types.Func)
		if callee == nil || callee.Pkg() == nil {
			continue
		}
		var s *site
		switch name, path := callee.FullName(), callee.Pkg().Path(); {
		case name == "reflect.DeepEqual":
			s = f.deepEqualSite(call)
		case name == "(reflect.Value).Call":
			s = &site{
				nodes: []ast.Node{call}, mechanism: inReflection, message: shortExpr(methodOperand(call)) + " is called through reflection, which builds a frame each time",
				advice: "assert the common function types once, where it is registered, and call those directly",
			}
		case path == "reflect":
			if uses = append(uses, call); slices.Contains(typeQuestions, name) {
				questions = append(questions, call)
			}
			if subject == nil && f.reflectedValue(call) != nil && !f.onlyWraps(c) {
				subject = call.Args[0]
			}
		case reflectiveCodecs[path] != "":
			s = f.codecSite(call, callee)
		default:
			s = f.reflectingHelperSite(call)
		}
		if s != nil {
			sites = append(sites, s)
		}
	}
	if s := f.reflectingSite(subject, uses, questions); s != nil {
		sites = append(sites, s)
	}
	for _, s := range sites {
		s.confirm = cpuAtLeast(leastReflection)
	}
	return sites
}

// reflectedValue returns the value that n hands to reflect, unless it is only there to name a type.
func (f *function) reflectedValue(n ast.Node) ast.Expr {
	if call := f.callTo(n, "reflect.ValueOf", "reflect.TypeOf"); call != nil && f.startOf(call.Args[0]) != nil {
		return call.Args[0]
	}
	return nil
}

// onlyWraps reports whether a value of a known type is handed to reflect for other code's sake, and is not itself inspected.
func (f *function) onlyWraps(c cursor) bool {
	t := f.typeOf(c.Node().(*ast.CallExpr).Args[0])
	if !isConcrete(t) {
		return false
	}
	uses := []cursor{c}
	if v := f.holder(c); v != nil {
		uses = v.uses
	}
	return is[*types.Basic](t.Underlying()) || t.String() == "reflect.Value" || slices.ContainsFunc(uses, isWrite) ||
		!slices.ContainsFunc(uses, func(use cursor) bool { return is[*ast.SelectorExpr](use.Parent().Node()) })
}

// isConcrete reports whether a type, and what it points to or lists, is known where it is used.
func isConcrete(t types.Type) bool {
	for range deepestHelper {
		container, ok := t.Underlying().(interface{ Elem() types.Type })
		if !ok {
			break
		}
		t = container.Elem()
	}
	return !types.IsInterface(t) && !isKind(t, types.Invalid, types.UntypedNil) && !is[*types.Tuple](t)
}

// reflectingSite judges a function's own uses of reflect together.
func (f *function) reflectingSite(subject ast.Expr, uses, questions []ast.Node) *site {
	s := &site{nodes: uses, mechanism: func(beneath []stack.Frame) bool { return calling("reflect.")(beneath) && inReflection(beneath) }}
	switch later := f.typeSwitchOn(subject); {
	case subject != nil && isConcrete(f.typeOf(subject)):
		s.message = fmt.Sprintf("%s is inspected by reflection, though it is always a %s", shortExpr(subject), f.typeLabel(f.typeOf(subject)))
		s.advice = fmt.Sprintf("use the fields and methods of %s directly, or generate the code that does", shortExpr(subject))
	case later != nil && later.Pos() > subject.Pos():
		s.nodes = slices.DeleteFunc(uses, func(n ast.Node) bool { return n.Pos() > later.Pos() })
		s.message, s.advice = reflectsBeforeSwitch(shortExpr(subject), "reflection")
	case len(questions) > 0:
		s.nodes = questions
		question := shortExpr(questions[0].(*ast.CallExpr).Fun)
		s.message = fmt.Sprintf("%s works out for every value what depends only on its type", question)
		s.advice = "work out the fields, tags and methods once for each reflect.Type, and keep them in a sync.Map"
		if f.callTo(questions[0], "(reflect.Type).Implements") != nil && subject != nil {
			s.advice = fmt.Sprintf("test %s with a type assertion or a type switch first, and reflect only on what is left", shortExpr(subject))
		}
	case subject != nil && later == nil && f.isParameter(subject) && !f.takesAnyType(subject) && !has(f.Decl, func(n ast.Node) bool { return is[*ast.TypeAssertExpr](n) }):
		s.message = fmt.Sprintf("every %s goes through reflection, whatever its type", shortExpr(subject))
		s.advice = fmt.Sprintf("handle the common types of %s in a type switch first, or give %s a type parameter", shortExpr(subject), f.Decl.Name.Name)
	default:
		return nil
	}
	if len(s.nodes) == 0 {
		return nil
	}
	return s
}

// takesAnyType reports whether the function is meant for types that no switch could list: it reads
// fields or methods, or hands e or a reflect.Value to more of the package's code.
func (f *function) takesAnyType(e ast.Expr) bool {
	handed := func(arg ast.Expr) bool { return f.same(arg, e) || f.typeOf(arg).String() == "reflect.Value" }
	return has(f.Decl, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && (startsWithAny(f.callee(call), "(reflect.Value).Field", "(reflect.Value).Method") || (f.calledBy(call) != nil && slices.ContainsFunc(call.Args, handed)))
	})
}

func reflectsBeforeSwitch(value, how string) (message, advice string) {
	return fmt.Sprintf("every %s goes through %s before the type switch that knows the common types", value, how),
		fmt.Sprintf("switch on the type of %s first, and go through %s only in the default case", value, how)
}

// typeSwitchOn returns the first type switch on a variable, or nil.
func (f *function) typeSwitchOn(e ast.Expr) ast.Node {
	for c := range f.Cursor.Preorder((*ast.TypeAssertExpr)(nil)) {
		if assert := c.Node().(*ast.TypeAssertExpr); e != nil && assert.Type == nil && (f.same(assert.X, e) || assert.X == e) {
			return assert
		}
	}
	return nil
}

// reflectingHelperSite recognises a helper that reflects on a value, on its way to a type switch.
func (f *function) reflectingHelperSite(call *ast.CallExpr) *site {
	helper := f.calledBy(call)
	if helper == nil || len(call.Args) != 1 || !types.IsInterface(f.typeOf(call.Args[0])) || !types.IsInterface(f.typeOf(call)) {
		return nil
	}
	c := f.cursorOf(call)
	var result ast.Expr = call
	if left, _, _ := single(c.Parent().Node()); left != nil {
		result = left
	}
	later := f.typeSwitchOn(result)
	if later == nil || later.End() < call.End() || (result != call && !inside(later, c.Parent().Parent().Node())) ||
		!has(helper.Decl, func(n ast.Node) bool { return helper.reflectedValue(n) != nil }) ||
		has(helper.Decl, func(n ast.Node) bool { return is[*ast.TypeAssertExpr](n) }) {
		return nil
	}
	s := &site{nodes: []ast.Node{call}, mechanism: enters(helper.Decl.Name.Name), lifts: true}
	s.message, s.advice = reflectsBeforeSwitch(shortExpr(call.Args[0]), "the reflection in "+helper.Decl.Name.Name)
	return s
}

func (f *function) deepEqualSite(call *ast.CallExpr) *site {
	t := f.typeOf(call.Args[0])
	if len(call.Args) != 2 || !isConcrete(t) || !types.Identical(t, f.typeOf(call.Args[1])) {
		return nil
	}
	flat := func(t types.Type) bool {
		return types.Comparable(t) && !embedsType(t, func(t types.Type) bool { return is[*types.Pointer](t.Underlying()) || types.IsInterface(t) })
	}
	both := shortExpr(call.Args[0]) + ", " + shortExpr(call.Args[1])
	advice := fmt.Sprintf("write an Equal function for %s that compares its parts", f.typeLabel(t))
	const nilNote = "; unlike DeepEqual, that takes nil and empty as equal"
	if slice, ok := t.Underlying().(*types.Slice); ok && flat(slice.Elem()) {
		advice = "use slices.Equal(" + both + ")" + nilNote
	} else if table, ok := t.Underlying().(*types.Map); ok && flat(table.Elem()) {
		advice = "use maps.Equal(" + both + ")" + nilNote
	} else if flat(t) {
		advice = fmt.Sprintf("use %s == %s", shortExpr(call.Args[0]), shortExpr(call.Args[1]))
	}
	return &site{
		nodes: []ast.Node{call}, mechanism: calling("reflect.DeepEqual", "runtime.convT"), allocates: true, advice: advice,
		message: fmt.Sprintf("reflect.DeepEqual compares two values that are always a %s", f.typeLabel(t)),
	}
}

// codecSite recognises a value of a known type that is handed to an encoder or a decoder that reflects on it.
func (f *function) codecSite(call *ast.CallExpr, callee *types.Func) *site {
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
	t, path := f.typeOf(call.Args[i]), callee.Pkg().Path()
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
	if !isConcrete(t) || hasOwn || is[*types.Basic](t.Underlying()) || isBytes(t) {
		return nil
	}
	// What the stream and a field's own encoder cost stays, whatever encodes the rest.
	// Until Go 1.26: marshalerEncoder, addrMarshalerEncoder. Since Go 1.27: encoding/json/v2.
	other := through("syscall.", "internal/poll.", "net.", "net/http.", "os.", "compress/", "crypto/", "encoding/base64.", "time.",
		"encoding/json.marshalerEncoder", "encoding/json.addrMarshalerEncoder", "encoding/json/v2.makeMethod")
	s := &site{
		nodes: []ast.Node{call}, mechanism: func(beneath []stack.Frame) bool { return calling(path+".")(beneath) && !other(beneath) },
		message: fmt.Sprintf("%s goes through %s by reflection, though it is always a %s", path, shortExpr(call.Args[i]), f.typeLabel(t)),
		advice:  fmt.Sprintf("for %s, %s", f.typeLabel(t), reflectiveCodecs[path]),
	}
	if slice, ok := t.Underlying().(*types.Slice); ok && path == "encoding/binary" && is[*types.Basic](slice.Elem()) && is[*types.Slice](t) {
		return nil // it has a path for these without reflection
	}
	return s
}
