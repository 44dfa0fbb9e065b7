package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/toolchain/optlog"
)

var avoidableEscape = &Rule{
	Name:    "avoidable-escape",
	Message: "a small value is moved to the heap",
	Advice:  "declare it once outside the loop, or let the caller supply it",
	Manual: Manual{
		Mechanism: "A value stays on the stack only if the compiler can see every use of its address. It cannot see through a call " +
			"on an interface, so a few bytes that are handed to an io.Writer are allocated each time. A value that is put in an " +
			"interface is copied to the heap in the same way. whet gives the compiler's own path from the value to the heap.",
		Gain:   "14 times faster on 100 writes of 16 bytes",
		Before: "for _, n := range numbers {\n\tvar b [8]byte\n\tbinary.BigEndian.PutUint64(b[:], n)\n\tw.Write(b[:])\n}",
		After:  "var b [8]byte\nfor _, n := range numbers {\n\tb = [8]byte{}\n\tbinary.BigEndian.PutUint64(b[:], n)\n\tw.Write(b[:])\n}",
		RewrittenWhen: "an array or a number is declared in a loop, and lent only to code that must not keep it. If the loop is in a caller " +
			"in the same file, the array is declared there and passed in; other callers keep the old signature, through a wrapper.",
		WithheldWhen: []string{
			"there is no loop in the function, or around a call of it in the same file: the memory has to come from the caller or the receiver",
			"it is passed to code that may keep it",
			"it is boxed in an interface: the callee's signature has to change",
		},
	},
	find: findEscapes,
}

func findEscapes(f *function) []*site {
	var sites []*site
	// add makes a site that stands if the compiler says that the subject escapes, and such objects are allocated.
	add := func(n ast.Node, m mechanism, size int64, subject, message, advice string) *site {
		s := &site{nodes: []ast.Node{n}, mechanism: m, allocates: true, objectSize: size, advice: advice}
		s.confirm = func(costs []evidence.Cost) bool {
			if !allocatesAbout(costs, size) || !worthCompiling(costs) {
				return false
			}
			for _, d := range f.decisions(n, optlog.Escape) {
				if strings.HasPrefix(d.Message, subject) {
					s.message = message + escapePath(d)
					return true
				}
			}
			return false
		}
		sites = append(sites, s)
		return s
	}
	for _, v := range f.declaredLocals() {
		size, subject := f.bytesOf(v.Type()), v.Name()+" is moved"
		_, value, _ := declaration(v.def)
		if made := f.callTo(value, "make"); made != nil && isBytes(v.Type()) && f.seemsReusable(v) {
			size, _ = f.constInt(made.Args[len(made.Args)-1])
			subject = "make("
		} else if !slices.ContainsFunc(v.uses, f.isAddressed) || !f.seemsReusable(v) {
			continue
		}
		if size == 0 || size >= largeBuffer {
			continue
		}
		advice := fmt.Sprintf("keep %s in the receiver or let the caller supply it, or pass it to a concrete type", v.Name())
		if len(loopsAround(v.def)) > 0 {
			advice = fmt.Sprintf("declare %s once, before the loop, and reset it on each turn", v.Name())
		}
		add(v.def.Node(), makingObject, size, subject, fmt.Sprintf("%s, of %s, is moved to the heap each time", v.Name(), unit.Plural(int(size), "byte")), advice).
			rewrite = func(r *rewriter) error { return r.declareBeforeLoop(v) }
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		callee, _ := typeutil.Callee(f.info, call).(*types.Func)
		signature, _ := f.typeOf(call.Fun).(*types.Signature)
		// What formats or logs its arguments costs far more than their boxes.
		if callee == nil || signature == nil || signature.Variadic() || signature.Params().Len() != len(call.Args) || callee.FullName() == poolPut {
			continue
		}
		for i, arg := range call.Args {
			t := f.typeOf(arg)
			if size := f.bytesOf(t); types.IsInterface(signature.Params().At(i).Type()) && needsBox(t) && !f.isConst(arg) && f.isStoredValue(arg) && size > 0 && size < largeBuffer {
				name := types.ExprString(arg)
				add(arg, calling("runtime.convT"), size, name+" escapes", fmt.Sprintf("%s is copied to the heap to be put in an interface", name),
					fmt.Sprintf("use a form of %s whose parameter is of type %s or is generic, or pass a pointer that already exists", callee.Name(), f.typeLabel(t))).
					rewrite = refuse("the callee's signature would have to change")
			}
		}
	}
	return sites
}

// needsBox reports whether a value of this type is allocated when it is put in an interface.
func needsBox(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return t.Info()&(types.IsNumeric|types.IsString) != 0
	case *types.Struct:
		return t.NumFields() > 1 || (t.NumFields() == 1 && needsBox(t.Field(0).Type()))
	case *types.Slice, *types.Array:
		return true
	}
	return false
}

// escapePath words the last steps by which the compiler saw a value reach the heap.
func escapePath(d optlog.Decision) string {
	var steps []string
	for _, step := range d.Path[max(0, len(d.Path)-3):] {
		steps = append(steps, fmt.Sprintf("%s (%s, line %d)", step.Expression, step.Why, step.Line))
	}
	if len(steps) == 0 {
		return ""
	}
	return ", by way of " + strings.Join(steps, ", then ")
}

func (r *rewriter) declareBeforeLoop(v *variable) error {
	loops := loopsAround(v.def)
	if len(loops) == 0 {
		return r.takeFromCallers(v)
	}
	spec, ok := v.def.Parent().Node().(*ast.ValueSpec)
	if !ok || !v.startsZero() || (!is[*types.Array](v.Type().Underlying()) && !hasInfo(v.Type(), types.IsNumeric)) {
		return withhold("whet moves only an array or a number that is declared with no value")
	}
	if err := canReuse(r.memoryOf(v), v.Name()); err != nil {
		return err
	}
	zero := r.text(spec.Type) + "{}"
	if hasInfo(v.Type(), types.IsNumeric) {
		zero = "0"
	}
	stmt, _, _ := declaration(v.def)
	if err := r.reuseAcrossTurns(v, stmt, loops[0], v.Name()+" = "+zero); err != nil {
		return err
	}
	return r.done("declare %s once, before the loop", v.Name())
}
