package memory

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/identity"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/optlog"
)

var AvoidableEscape = &engine.Rule{
	Name:    "avoidable-escape",
	Message: "a small value is moved to the heap",
	Advice:  "declare {variable} once outside {loop}, or let the caller supply it",
	Manual: engine.Manual{
		Mechanism: "A value stays on the stack only if the compiler can see every use of its address. It cannot see through a call " +
			"on an interface, so a few bytes that are handed to an io.Writer are allocated each time. A value that is put in an " +
			"interface is copied to the heap in the same way. whet gives the compiler's own path from the value to the heap.",
		Gain:   "14 times faster on 100 writes of 16 bytes",
		Before: "for _, n := range numbers {\n\tvar b [8]byte\n\tbinary.BigEndian.PutUint64(b[:], n)\n\tw.Write(b[:])\n}",
		After:  "var b [8]byte\nfor _, n := range numbers {\n\tb = [8]byte{}\n\tbinary.BigEndian.PutUint64(b[:], n)\n\tw.Write(b[:])\n}",
		RewrittenWhen: "an array or a number is declared in a loop, and lent only to code that must not keep it. If the loop is in a caller " +
			"in the same file, the array is declared there and passed in; other callers keep the old signature, through a wrapper. " +
			"A slice that stays in the call, and was seen to be short, gets that room on the stack: one from make with a size that varies, from " +
			"strings.Split or Fields, or from converting a string. A longer one goes to the heap as before.",
		WithheldWhen: []string{
			"there is no loop in the function, or around a call of it in the same file: the memory has to come from the caller or the receiver",
			"it is passed to code that may keep it",
			"the code could see that a slice has another capacity",
			"it is boxed in an interface: the callee's signature has to change",
		},
	},
	Find: findEscapes,
}

func findEscapes(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	// add makes a site that stands if the compiler says that the subject escapes, and such objects are allocated.
	add := func(n ast.Node, m engine.Mechanism, size int64, subject, message, advice string) *engine.Site {
		s := &engine.Site{Nodes: []ast.Node{n}, Mechanism: m, Allocates: true, ObjectSize: size, Advice: advice}
		s.Confirm = func(costs []evidence.Cost) bool {
			if !engine.AllocatesAbout(costs, size) || !engine.WorthCompiling(costs) {
				return false
			}
			for _, d := range f.Decisions(n, optlog.Escape) {
				if strings.HasPrefix(d.Message, subject) {
					s.Message = message + escapePath(d)
					return true
				}
			}
			return false
		}
		sites = append(sites, s)
		return s
	}
	for _, v := range f.DeclaredLocals() {
		size, subject := f.BytesOf(v.Type()), v.Name()+" is moved"
		_, value, _ := query.Declaration(v.Def)
		if made := f.CallTo(value, "make"); made != nil && query.IsBytes(v.Type()) && guess.Reusable(f, v) {
			size, _ = f.ConstInt(made.Args[len(made.Args)-1])
			subject = "make("
		} else if !slices.ContainsFunc(v.Uses, f.IsAddressed) || !guess.Reusable(f, v) {
			continue
		}
		if size == 0 || size >= largeBuffer {
			continue
		}
		advice := fmt.Sprintf("keep %s in the receiver or let the caller supply it, or pass it to a concrete type", v.Name())
		if len(query.LoopsAround(v.Def)) > 0 {
			advice = fmt.Sprintf("declare %s once, before the loop, and reset it on each turn", v.Name())
		}
		add(v.Def.Node(), engine.MakingObject, size, subject, fmt.Sprintf("%s, of %s, is moved to the heap each time", v.Name(), unit.Plural(int(size), "byte")), advice).
			Rewrite = func(r *engine.Rewriter) error { return declareBeforeLoop(r, v) }
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		callee, _ := typeutil.Callee(f.Info, call).(*types.Func)
		signature, _ := f.TypeOf(call.Fun).(*types.Signature)
		// What formats or logs its arguments costs far more than their boxes.
		if callee == nil || signature == nil || signature.Variadic() || signature.Params().Len() != len(call.Args) ||
			callee.FullName() == poolPut {
			continue
		}
		for i, arg := range call.Args {
			t := f.TypeOf(arg)
			if size := f.BytesOf(t); types.IsInterface(signature.Params().At(i).Type()) && query.NeedsBox(t) && !f.IsConst(arg) &&
				f.IsStoredValue(arg) && size > 0 && size < largeBuffer {
				name := types.ExprString(arg)
				add(arg, engine.Calling("runtime.convT"), size, name+" escapes", fmt.Sprintf("%s is copied to the heap to be put in an interface", name),
					fmt.Sprintf("use a form of %s whose parameter is of type %s or is generic, or pass a pointer that already exists", callee.Name(), f.TypeLabel(t))).
					Rewrite = engine.Refuse("the callee's signature would have to change, and its other callers with it")
			}
		}
	}
	return identity.Add(f, identity.Escape, append(sites, findSizedScratch(f)...))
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

func declareBeforeLoop(r *engine.Rewriter, v *query.Variable) error {
	loops := query.LoopsAround(v.Def)
	if len(loops) == 0 {
		return takeFromCallers(r, v)
	}
	spec, ok := v.Def.Parent().Node().(*ast.ValueSpec)
	if !ok || !v.StartsZero() || (!query.Is[*types.Array](v.Type().Underlying()) && !query.HasInfo(v.Type(), types.IsNumeric)) {
		return engine.Withhold("whet moves only an array or a number that is declared with no value")
	}
	if err := engine.CanReuse(r.MemoryOf(v), v.Name()); err != nil {
		return err
	}
	zero := r.Text(spec.Type) + "{}"
	if query.HasInfo(v.Type(), types.IsNumeric) {
		zero = "0"
	}
	stmt, _, _ := query.Declaration(v.Def)
	if err := r.ReuseAcrossTurns(v, stmt, loops[0], v.Name()+" = "+zero); err != nil {
		return err
	}
	return r.Done("declare %s once, before the loop", v.Name())
}
