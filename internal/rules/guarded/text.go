package guarded

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file returns at once for text that is made only of bytes which need no work.

// transforming matches the cost of building a text, as opposed to that of looking at one. It leaves out the growth
// of a buffer, for which other rules have a rewrite.
func transforming(beneath []stack.Frame) bool {
	builds := engine.Through("runtime.mallocgc", "strconv.Quote", "runtime.concatstring", "runtime.slicerunetostring", "runtime.stringtoslicerune")
	return builds(beneath) && !engine.Through("runtime.growslice", "strings.(*Builder).", "bytes.(*Buffer).")(beneath)
}

func textSites(f *query.Function) []*engine.Site {
	subjects := slices.DeleteFunc(slices.Concat(parameters(f), assignedLocals(f)), func(s subject) bool {
		return !query.HasInfo(f.TypeOf(s.expr), types.IsString)
	})
	counts := f.Counted()
	subjects = slices.DeleteFunc(subjects, func(s subject) bool {
		return counts != nil && (s.counts == nil || s.counts.ASCII < usualShare || s.counts.Empty >= usualShare)
	})
	if len(subjects) == 0 || f.OwnSignature().Results().Len() == 0 {
		return nil
	}
	if counts == nil {
		var proofs []func() (*guard, error)
		for _, s := range subjects {
			proofs = append(proofs, func() (*guard, error) {
				g, _, err := textGuard(f, s)
				return g, err
			})
		}
		return []*engine.Site{uncounted(f.Decl.Body, firstOf(proofs...))}
	}
	function, isUnchanged := f.Decl.Name.Name, counts.Unchanged >= usualShare
	changes := fmt.Sprintf("%s builds a new text, though it mostly returns what it was given", function)
	const scanFirst = "let {function} scan the text first, and return it as it is if no byte has to change"
	unchangedFact := fmt.Sprintf("%s, and returns its text unchanged %s of the time.", calledFact(f), values.Percent(counts.Unchanged))
	var err error
	for _, s := range subjects {
		g, o, failed := textGuard(f, s)
		if failed != nil {
			err = cmp.Or(err, failed)
			continue
		}
		site := g.site(f, changes, scanFirst, unchangedFact)
		if !isUnchanged {
			site = g.site(f, fmt.Sprintf("%s is written for any text, and %s is mostly plain ASCII", function, s.name()),
				fmt.Sprintf("scan %s first, and return at once if it has only bytes that need no work", s.name()),
				fmt.Sprintf("%s, and %s is ASCII %s of the time.", calledFact(f), s.name(), values.Percent(s.counts.ASCII)))
		}
		// Nothing shows that the texts would pass such a guard, whereas a cache or a matcher serves them all.
		if !isUnchanged && (o.Results[0].IsConstant || o.Bytes.And(partial.Alphanumeric) != partial.Alphanumeric) {
			if counts.Repeated >= usualShare {
				continue
			}
			site.Mechanism = func(beneath []stack.Frame) bool { return !engine.Through("regexp.")(beneath) }
		}
		// One guard is enough. The helper's serves more callers, unless this one lets more text through, or skips more.
		if inner := helperOutcome(f, s); inner != nil {
			if o.Bytes == inner.Bytes && o.Work <= inner.Work {
				return nil
			}
			site.Yields = false
		}
		return []*engine.Site{site}
	}
	if !isUnchanged || isCheap(err) {
		return nil
	}
	return []*engine.Site{{
		Nodes: []ast.Node{f.Decl.Body}, Mechanism: transforming, Allocates: true, ComesLast: true,
		Message: changes, Advice: scanFirst, Facts: []string{unchangedFact}, Rewrite: engine.Refuse(err.Error()),
		// With no allocation for each call, the cost may be that of the few texts that do change.
		Confirm: func(costs []evidence.Cost) bool { return allocatesOnMostCalls(costs, counts) },
	}}
}

// helperOutcome returns the outcome for plain text of the package's function that the subject is passed to, or nil.
func helperOutcome(f *query.Function, s subject) *partial.Outcome {
	for _, c := range query.Own[*ast.CallExpr](f.Cursor) {
		call := c.Node().(*ast.CallExpr)
		helper := f.CalledBy(call)
		if helper == nil || helper.Decl == f.Decl || helper.Counted() == nil {
			continue
		}
		for _, param := range parameters(helper) {
			arg := query.PassedFor(call, helper, helper.Root(param.expr))
			if arg == nil || !f.Same(arg, s.expr) || !query.HasInfo(helper.TypeOf(param.expr), types.IsString) {
				continue
			}
			if _, o, err := textGuard(helper, param); err == nil {
				return o
			}
		}
	}
	return nil
}

func allocatesOnMostCalls(costs []evidence.Cost, counts *values.Call) bool {
	allocations := 0.0
	for _, c := range costs {
		allocations += c.Allocs
	}
	return counts.PerOp > 0 && allocations >= oftenShare*counts.PerOp
}

// fitsCounts reports whether an outcome is one that the function mostly has.
func fitsCounts(o *partial.Outcome, s subject, counts *values.Call) bool {
	if counts == nil {
		return true
	}
	for i, result := range o.Results {
		share := 1.0
		switch seen := counts.Result(i); {
		case result.Code == s.name() && i == 0:
			share = counts.Unchanged
		case seen == nil:
		case result.Code == "true":
			share = seen.True
		case result.Code == "false":
			share = 1 - seen.True
		case result.Code == "nil":
			share = seen.Nil
		case result.Code == `""`:
			share = seen.Empty
		case result.IsConstant && (seen.Many || seen.Distinct > 1):
			share = 0 // how often it is this one was not counted
		}
		if share < usualShare {
			return false
		}
	}
	return true
}

func textGuard(f *query.Function, s subject) (*guard, *partial.Outcome, error) {
	function := f.Decl.Name.Name
	var o *partial.Outcome
	assumed, err := withFlags(f, s, func(q partial.Question) (err error) {
		o, err = q.IfPlainText(func(o *partial.Outcome) bool { return fitsCounts(o, s, f.Counted()) })
		return err
	})
	if err != nil {
		return nil, nil, engine.Withhold("whet cannot tell which texts %s leaves as they are, because %v", function, err)
	}
	if !o.IsCostly() {
		return nil, nil, errCheap
	}
	outside, ok := outsideTest("c", o.Bytes)
	if !ok {
		return nil, nil, engine.Withhold("the bytes that need no work are too few, or too scattered for a short test")
	}
	return &guard{o.Visited, func(r *engine.Rewriter) error {
		pos, operand := s.position(f), s.name()
		if !query.IsPlain(r.TypeOf(s.expr), types.String) {
			operand = r.Builtin("string", pos) + "(" + operand + ")"
		}
		test := notNil(o)
		if o.NotEmpty {
			test += s.name() + ` != "" && `
		}
		test += scanHelper(r, o, s, outside) + "(" + operand + ")" + assumed.tests()
		s.insert(r, fmt.Sprintf("if %s {\n%s\n}", test, returnStatement(r, o, pos)))
		return r.Done("return at once if %s has only bytes that need no work", s.name())
	}}, o, nil
}

const scanCode = `func NAME(s string) bool {
for i := 0; i < len(s); i++ {
if c := s[i]; %s {
return false
}
}
return true
}`

// scanHelper declares the function that tests a text for a set of bytes.
func scanHelper(r *engine.Rewriter, o *partial.Outcome, s subject, outside string) string {
	function, code := r.Decl.Name.Name, fmt.Sprintf(scanCode, outside)
	if o.Bytes == partial.ASCII {
		return r.Helper("// NAME reports whether s has only ASCII characters.\n"+code, s.position(r.Function), "isASCII", "hasOnlyASCII")
	}
	prefix, says := "isPlainFor", "need no special handling in "+function
	if o.Results[0].Code == s.name() {
		prefix, says = "unchangedBy", function+" leaves as they are"
	}
	owner := ""
	if recv := r.Decl.Recv; recv != nil {
		owner, _, _ = strings.Cut(strings.TrimLeft(types.ExprString(recv.List[0].Type), "*("), "[")
		owner = query.UpperFirst(strings.TrimRight(owner, ")"))
	}
	doc := fmt.Sprintf("// NAME reports whether s has only bytes that\n// %s. The two have to be kept in step.\n", says)
	return r.Helper(doc+code, s.position(r.Function), prefix+owner+query.UpperFirst(function))
}
