// Package repeated has the rules about work that is done again with the same result.
package repeated

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/remember"
	"whet.example/whet/internal/rules/unused"
)

var LoopInvariant = &engine.Rule{
	Name:    "loop-invariant",
	Message: "work with the same result is done again on every turn",
	Advice:  "work out {code} once, before {loop}",
	Manual: engine.Manual{
		Mechanism: "The compiler moves no call out of a loop, because it does not know which calls only compute. So a query is " +
			"lowered again for every row, and a table of constants is built again on every call. Reading the clock, the " +
			"environment or the host name is the same fault when one reading would do, and some of those are system calls.",
		Gain:   "16 times faster on 100 short names",
		Before: "for _, name := range names {\n\tif name == strings.ToLower(query) {\n\t\tn++\n\t}\n}",
		After:  "lowerQuery := strings.ToLower(query)\nfor _, name := range names {\n\tif name == lowerQuery {\n\t\tn++\n\t}\n}",
		RewrittenWhen: "a call only computes, from values that the loop does not change, or a map of constants, functions or structs of them is only looked up in. " +
			"A call that may panic runs where it first did, and its result is kept. Work at the start of a helper becomes a parameter. A call on settings is also kept in a cache, as `whet explain repeated-computation` describes.",
		WithheldWhen: []string{
			"it reads the clock or the system: only you know whether one reading will do",
			"the call may panic, and lies in a helper or behind && or ||, where no statement can go in front of it",
			"its result, or something that this points to, may be changed or kept",
			"it is repeated by calls, and not by a loop, and its inputs cannot be the key of a cache",
		},
	},
	SharesState: true,
	Find:        findInvariants,
	LeastShare:  leastInvariant,
}

// leastInvariant is the share below which repeated work is not worth a finding.
const leastInvariant = 0.02

// systemReads ask the system for something that seldom changes while a program runs.
var systemReads = strings.Fields(`os.Hostname os.Getenv os.LookupEnv os.Environ os.ExpandEnv os.Getwd os.Executable os.Getpid os.Getppid os.Getuid os.Geteuid os.Getgid
	os.UserHomeDir os.TempDir os/user.Current net.Interfaces net.InterfaceAddrs runtime.GOMAXPROCS runtime/debug.ReadBuildInfo crypto/x509.SystemCertPool`)

var clockReads = []string{"time.Now", "time.Since", "time.Until"}

func findInvariants(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	f.Cursor.Inspect([]ast.Node{(*ast.CallExpr)(nil), (*ast.CompositeLit)(nil)}, func(c query.Cursor) bool {
		var s *engine.Site
		switch call, isCall := c.Node().(*ast.CallExpr); {
		case !isCall:
			s = constantTableSite(f, c)
		case f.CallTo(call, systemReads...) != nil:
			s = systemReadSite(f, c, call)
		case readsClock(f, call, 0):
			s = clockSite(f, c, call)
		default:
			s = sameResultSite(f, c, call)
		}
		if s != nil {
			s.Confirm, sites = engine.CpuAtLeast(leastInvariant), append(sites, s)
		}
		return s == nil
	})
	// A call that is the same on every turn moves as a whole.
	for _, s := range unused.InvariantInHelpers(f) {
		if !slices.ContainsFunc(sites, func(whole *engine.Site) bool { return query.Inside(s.Nodes[0], whole.Nodes[0]) }) {
			sites = append(sites, s)
		}
	}
	return sites
}

func systemReadSite(f *query.Function, c query.Cursor, call *ast.CallExpr) *engine.Site {
	if f.CallTo(call, "runtime.GOMAXPROCS") != nil {
		if n, ok := f.PortableInt(call.Args[0]); !ok || n > 0 {
			return nil // it sets the number
		}
	}
	loops := guess.InvariantLoops(f, c, call.Args)
	if len(loops) == 0 && (guess.RunsOnce(f, c) ||
		slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !guess.Settled(f, arg, true) })) {
		return nil
	}
	s := &engine.Site{
		Nodes: []ast.Node{call}, Mechanism: engine.Enters(f.CalleeName(call)),
		Message: query.ShortExpr(call) + " asks the system again on every call",
		Advice:  fmt.Sprintf("unless it must follow changes, read %s once: at start-up, or through sync.OnceValue", query.ShortExpr(call)),
		Rewrite: engine.Refuse("its answer can change while the program runs, and only you know whether that matters"),
	}
	if len(loops) > 0 {
		s.Message = query.ShortExpr(call) + " asks the system again on every turn of the loop"
		s.Advice = fmt.Sprintf("unless it must follow changes, read %s once, before the loop", query.ShortExpr(call))
	}
	return s
}

// readsClock reports whether a call reads the clock, itself or in a helper that has no effect, other than to time something.
func readsClock(f *query.Function, call *ast.CallExpr, depth int) bool {
	if f.CallTo(call, clockReads...) != nil {
		return !timesWork(f)
	}
	helper := f.CalledBy(call)
	return helper != nil && depth < query.DeepestHelper && query.Has(helper.Decl.Body, func(n ast.Node) bool {
		inner, ok := n.(*ast.CallExpr)
		return ok && readsClock(helper, inner, depth+1)
	}) && guess.OnlyComputes(f, call)
}

// timesWork reports whether the function measures the time from one of its own readings of the clock.
func timesWork(f *query.Function) bool {
	return slices.ContainsFunc(f.Calls("time.Since", "(time.Time).Sub"), func(c query.Cursor) bool {
		start := c.Node().(*ast.CallExpr).Args[0]
		return query.Has(f.Decl, func(n ast.Node) bool {
			left, right, _ := query.Single(n)
			return f.CallTo(right, "time.Now") != nil && f.Same(left, start)
		})
	})
}

// clockSite keeps to loops that go through a collection without waiting, where one turn follows hard on another.
func clockSite(f *query.Function, c query.Cursor, call *ast.CallExpr) *engine.Site {
	loops := f.WorkLoops(c)
	if len(loops) == 0 || f.EndsLoop(c, loops[0]) {
		return nil
	}
	waits := func(n ast.Node) bool {
		return query.IsReceive(n) || query.Is[*ast.SendStmt](n) || f.CallTo(n, "time.Sleep") != nil
	}
	t := f.Trips(loops[0].Node())
	if t == nil || t.Over == nil || query.Has(loops[0].Node(), waits) {
		return nil
	}
	s := &engine.Site{
		// Since Go 1.24: runtimeNow.
		Nodes: []ast.Node{call}, Mechanism: engine.Through(append([]string{"time.runtimeNow", "time.now"}, clockReads...)...), Lifts: f.CalledBy(call) != nil,
		Message: fmt.Sprintf("%s reads the clock for every element of %s", query.ShortExpr(call), query.ShortExpr(t.Over)),
		Advice:  "if one moment will do for all of them, call time.Now once before {loop}, and use that",
		Rewrite: engine.Refuse("each turn sees a later time, and only you know whether that matters"),
	}
	if s.Lifts {
		s.Advice = "if one moment will do for all of them, call time.Now once before the loop, and pass it to " + f.CalleeName(call)
	}
	return s
}

// sameResultSite recognises a call that only computes, from inputs that do not change.
func sameResultSite(f *query.Function, c query.Cursor, call *ast.CallExpr) *engine.Site {
	name, inputs := f.CalleeName(call), f.InputsOf(call)
	if name == "" || f.CallTo(call, "errors.New", "fmt.Errorf") != nil || !isRealWork(f, call, 0) {
		return nil
	}
	// A method's fields are as likely to be one record's data as a setting, except in a handler.
	loops := guess.InvariantLoops(f, c, inputs)
	if len(loops) == 0 && (guess.RunsOnce(f, c) || len(f.WorkLoops(c)) > 0 ||
		!guess.Settled(f, call, guess.TakesRequest(f, query.BodyOf(c)))) {
		return nil
	}
	if !guess.Repeatable(f, call) || makesFreshValue(f, c) {
		return nil
	}
	s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: engine.Enters(name), Lifts: f.CalledBy(call) != nil}
	for inner := range c.Preorder((*ast.CallExpr)(nil)) {
		s.Mechanism = engine.Either(s.Mechanism, engine.Enters(f.CalleeName(inner.Node().(*ast.CallExpr))))
	}
	if len(loops) > 0 {
		s.Message = query.ShortExpr(call) + " has the same result on every turn of the loop"
		s.Advice = fmt.Sprintf("work out %s once, before the loop", query.ShortExpr(call))
		remember.MendOtherwise(f, c, s, func(r *engine.Rewriter) error { return r.MoveBeforeLoop(c, loops) })
		return s
	}
	s.Yields = true // there may be no rewrite here, and one in the helper
	s.Message = query.ShortExpr(call) + " has the same result on every call"
	s.Advice = fmt.Sprintf("work out %s once, where its inputs are set or through sync.OnceValue, and keep the result", query.ShortExpr(call))
	remember.Mend(f, c, s)
	return s
}

// isRealWork leaves out getters and what compiles to an instruction or two: their samples belong to the code around them.
func isRealWork(f *query.Function, call *ast.CallExpr, depth int) bool {
	helper := f.CalledBy(call)
	if helper == nil {
		return f.CalleeName(call) != "" &&
			!query.StartsWithAny(f.Callee(call), "math/bits.", "math.Abs", "math.Float", "math.Inf", "math.Is", "math.NaN", "(time.Duration).",
				"(time.Time).IsZero", "(time.Time).Unix", "time.Unix", "(reflect.Value).")
	}
	return depth < query.DeepestHelper && query.Has(helper.Decl.Body, func(n ast.Node) bool {
		inner, ok := n.(*ast.CallExpr)
		return query.Is[*ast.ForStmt](n) || query.Is[*ast.RangeStmt](n) || (ok && isRealWork(helper, inner, depth+1))
	})
}

// makesFreshValue reports whether a call's result is an object that is then changed or kept, so that each call has to make its own.
func makesFreshValue(f *query.Function, c query.Cursor) bool {
	t := f.TypeOf(c.Node().(ast.Expr))
	if results, ok := t.(*types.Tuple); ok {
		if results.Len() == 0 {
			return true
		}
		t = results.At(0).Type()
	}
	if effects.SeemsImmutable(t) || strings.HasPrefix(t.String(), "*hash/") {
		return false
	}
	// A reader or an iterator is used up, so each use needs its own.
	isList := query.Is[*types.Slice](t.Underlying()) || query.Is[*types.Map](t.Underlying())
	return !isList || !f.ValueOf(c.Node().(ast.Expr)).SeemsOnlyRead(c.Node())
}

// constantTableSite recognises a map of constants that is built only to be looked up in.
func constantTableSite(f *query.Function, c query.Cursor) *engine.Site {
	literal := c.Node().(*ast.CompositeLit)
	if !query.Is[*types.Map](f.TypeOf(literal).Underlying()) || literal.Type == nil || len(literal.Elts) < 2 || guess.RunsOnce(f, c) || query.Has(literal, f.IsLocal) {
		return nil
	}
	if f.HasCallOrReceive(literal) || f.ReadsVar(literal, func(v *types.Var) bool { return !guess.SetOnce(f, v) }) ||
		!f.ValueOf(literal).SeemsOnlyRead(literal) {
		return nil
	}
	return &engine.Site{
		Nodes: []ast.Node{literal}, Allocates: true,
		Mechanism: engine.Either(engine.OwnCode, engine.NewObject, engine.Calling("runtime.mapassign", "runtime.makemap", "runtime.rand", "internal/runtime/maps.NewMap")),
		Message:   fmt.Sprintf("a map of %d fixed entries is built again for every use", len(literal.Elts)),
		Advice:    "declare {variable} once, at package level, or use a switch",
		Rewrite:   func(r *engine.Rewriter) error { return hoistTable(r, c) },
	}
}

// isFixedValue reports whether e is a constant, the name of a function, or a struct or an array of such. None of those leads to memory that can change.
func isFixedValue(f *query.Function, e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.CompositeLit:
		t := f.TypeOf(e).Underlying()
		return (query.Is[*types.Struct](t) || query.Is[*types.Array](t)) && !slices.ContainsFunc(e.Elts, func(part ast.Expr) bool {
			if pair, ok := part.(*ast.KeyValueExpr); ok {
				part = pair.Value
			}
			return !isFixedValue(f, part)
		})
	case *ast.SelectorExpr:
		return f.IsConst(e) || (f.Info.Selections[e] == nil && isFixedValue(f, e.Sel))
	case *ast.Ident:
		return f.IsConst(e) || query.Is[*types.Func](f.Info.Uses[e]) || query.Is[*types.Nil](f.Info.Uses[e])
	}
	return f.IsConst(e)
}

func hoistTable(r *engine.Rewriter, c query.Cursor) error {
	literal := c.Node().(*ast.CompositeLit)
	for _, entry := range literal.Elts {
		pair, ok := entry.(*ast.KeyValueExpr)
		if !ok || !r.IsConst(pair.Key) || !isFixedValue(r.Function, pair.Value) {
			return engine.Withhold("not all of its keys and values are constants, so calls could come to share what one of them changes")
		}
	}
	if !effects.NeedsNoVariable(literal, r.Package) {
		return engine.Withhold("it has a function that uses a package-level variable, so the order of initialization could change")
	}
	if v := r.Holder(c); v != nil && !types.Identical(v.Type(), r.TypeOf(literal)) {
		return engine.Withhold("%s has another type than the map", v.Name())
	}
	if err := r.Hoist(engine.HoistKind{Noun: "map", Suffix: "Table"}, c, r.Text(literal), nil); err != nil {
		return err
	}
	return r.Done("build a map of constants once")
}
