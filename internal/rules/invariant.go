package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/effects"
)

var loopInvariant = &Rule{
	Name:    "loop-invariant",
	Message: "work with the same result is done again on every turn",
	Advice:  "do it once, before the loop",
	Manual: Manual{
		Mechanism: "The compiler moves no call out of a loop, because it does not know which calls only compute. So a query is " +
			"lowered again for every row, and a table of constants is built again on every call. Reading the clock, the " +
			"environment or the host name is the same fault when one reading would do, and some of those are system calls.",
		Gain:   "16 times faster on 100 short names",
		Before: "for _, name := range names {\n\tif name == strings.ToLower(query) {\n\t\tn++\n\t}\n}",
		After:  "lowerQuery := strings.ToLower(query)\nfor _, name := range names {\n\tif name == lowerQuery {\n\t\tn++\n\t}\n}",
		RewrittenWhen: "a call that cannot fail works on plain values that the loop does not change, or a map of constants " +
			"is only looked up in.",
		WithheldWhen: []string{
			"it reads the clock or the system: only you know whether one reading will do",
			"the call may panic or not end: in front of the loop it would run even when no turn does",
			"its arguments are read through a pointer, or its result may be changed or kept",
			"it is repeated by calls, and not by a loop: the result needs a home that outlives them",
		},
	},
	SharesState: true,
	find:        findInvariants,
}

// leastInvariant is the share below which repeated work is not worth a finding.
const leastInvariant = 0.02

// systemReads ask the system for something that seldom changes while a program runs.
var systemReads = strings.Fields(`os.Hostname os.Getenv os.LookupEnv os.Environ os.ExpandEnv os.Getwd os.Executable os.Getpid os.Getppid os.Getuid os.Geteuid os.Getgid
	os.UserHomeDir os.TempDir os/user.Current net.Interfaces net.InterfaceAddrs runtime.GOMAXPROCS runtime/debug.ReadBuildInfo crypto/x509.SystemCertPool`)

var clockReads = []string{"time.Now", "time.Since", "time.Until"}

func findInvariants(f *function) []*site {
	var sites []*site
	f.Cursor.Inspect([]ast.Node{(*ast.CallExpr)(nil), (*ast.CompositeLit)(nil)}, func(c cursor) bool {
		var s *site
		switch call, isCall := c.Node().(*ast.CallExpr); {
		case !isCall:
			s = f.constantTableSite(c)
		case f.callTo(call, systemReads...) != nil:
			s = f.systemReadSite(c, call)
		case f.readsClock(call, 0):
			s = f.clockSite(c, call)
		default:
			s = f.sameResultSite(c, call)
		}
		if s != nil {
			s.confirm, sites = cpuAtLeast(leastInvariant), append(sites, s)
		}
		return s == nil
	})
	return sites
}

func (f *function) systemReadSite(c cursor, call *ast.CallExpr) *site {
	if f.callTo(call, "runtime.GOMAXPROCS") != nil {
		if n, ok := f.constInt(call.Args[0]); !ok || n > 0 {
			return nil // it sets the number
		}
	}
	loops := f.invariantLoops(c, call.Args)
	if len(loops) == 0 && (f.runsOnce(c) || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !f.settled(arg, true) })) {
		return nil
	}
	s := &site{
		nodes: []ast.Node{call}, mechanism: enters(f.calleeName(call)),
		message: shortExpr(call) + " asks the system again on every call",
		advice:  fmt.Sprintf("unless it must follow changes, read %s once: at start-up, or through sync.OnceValue", shortExpr(call)),
		rewrite: refuse("its answer can change while the program runs, and only you know whether that matters"),
	}
	if len(loops) > 0 {
		s.message = shortExpr(call) + " asks the system again on every turn of the loop"
		s.advice = fmt.Sprintf("unless it must follow changes, read %s once, before the loop", shortExpr(call))
	}
	return s
}

// readsClock reports whether a call reads the clock, itself or in a helper that has no effect, other than to time something.
func (f *function) readsClock(call *ast.CallExpr, depth int) bool {
	if f.callTo(call, clockReads...) != nil {
		return !f.timesWork()
	}
	helper := f.calledBy(call)
	return helper != nil && depth < deepestHelper && has(helper.Decl.Body, func(n ast.Node) bool {
		inner, ok := n.(*ast.CallExpr)
		return ok && helper.readsClock(inner, depth+1)
	}) && f.seemsToOnlyCompute(call)
}

// timesWork reports whether the function measures the time from one of its own readings of the clock.
func (f *function) timesWork() bool {
	return slices.ContainsFunc(f.calls("time.Since", "(time.Time).Sub"), func(c cursor) bool {
		start := c.Node().(*ast.CallExpr).Args[0]
		return has(f.Decl, func(n ast.Node) bool {
			left, right, _ := single(n)
			return f.callTo(right, "time.Now") != nil && f.same(left, start)
		})
	})
}

// clockSite keeps to loops that go through a collection without waiting, where one turn follows hard on another.
func (f *function) clockSite(c cursor, call *ast.CallExpr) *site {
	loops := f.workLoops(c)
	if len(loops) == 0 || f.endsLoop(c, loops[0]) {
		return nil
	}
	waits := func(n ast.Node) bool {
		return isReceive(n) || is[*ast.SendStmt](n) || f.callTo(n, "time.Sleep") != nil
	}
	t := f.trips(loops[0].Node())
	if t == nil || t.over == nil || has(loops[0].Node(), waits) {
		return nil
	}
	s := &site{
		// Since Go 1.24: runtimeNow.
		nodes: []ast.Node{call}, mechanism: through(append([]string{"time.runtimeNow", "time.now"}, clockReads...)...), lifts: f.calledBy(call) != nil,
		message: fmt.Sprintf("%s reads the clock for every element of %s", shortExpr(call), shortExpr(t.over)),
		advice:  "if one moment will do for all of them, call time.Now once before the loop, and use that",
		rewrite: refuse("each turn sees a later time, and only you know whether that matters"),
	}
	if s.lifts {
		s.advice = "if one moment will do for all of them, call time.Now once before the loop, and pass it to " + f.calleeName(call)
	}
	return s
}

// sameResultSite recognises a call that only computes, from inputs that do not change.
func (f *function) sameResultSite(c cursor, call *ast.CallExpr) *site {
	name, inputs := f.calleeName(call), f.inputsOf(call)
	if name == "" || f.callTo(call, "errors.New", "fmt.Errorf") != nil || !f.isRealWork(call, 0) {
		return nil
	}
	// A method's fields are as likely to be one record's data as a setting, except in a handler.
	loops := f.invariantLoops(c, inputs)
	if len(loops) == 0 && (f.runsOnce(c) || len(f.workLoops(c)) > 0 || !f.settled(call, f.takesRequest(bodyOf(c)))) {
		return nil
	}
	if !f.seemsRepeatable(call) || f.makesFreshValue(c) {
		return nil
	}
	s := &site{nodes: []ast.Node{call}, mechanism: enters(name), lifts: f.calledBy(call) != nil}
	for inner := range c.Preorder((*ast.CallExpr)(nil)) {
		s.mechanism = either(s.mechanism, enters(f.calleeName(inner.Node().(*ast.CallExpr))))
	}
	if len(loops) > 0 {
		s.message = shortExpr(call) + " has the same result on every turn of the loop"
		s.advice = fmt.Sprintf("work out %s once, before the loop", shortExpr(call))
		s.rewrite = func(r *rewriter) error { return r.moveBeforeLoop(c, loops) }
		return s
	}
	s.yields = true // there is no rewrite here, and there may be one in the helper
	s.message = shortExpr(call) + " has the same result on every call"
	s.advice = fmt.Sprintf("work out %s once, where its inputs are set or through sync.OnceValue, and keep the result", shortExpr(call))
	s.rewrite = refuse("the result needs a home that outlives the call")
	return s
}

// isRealWork leaves out getters and what compiles to an instruction or two: their samples belong to the code around them.
func (f *function) isRealWork(call *ast.CallExpr, depth int) bool {
	helper := f.calledBy(call)
	if helper == nil {
		return f.calleeName(call) != "" && !startsWithAny(f.callee(call), "math/bits.", "math.Abs", "math.Float", "math.Inf", "math.Is", "math.NaN", "(time.Duration).",
			"(time.Time).IsZero", "(time.Time).Unix", "time.Unix")
	}
	return depth < deepestHelper && has(helper.Decl.Body, func(n ast.Node) bool {
		inner, ok := n.(*ast.CallExpr)
		return is[*ast.ForStmt](n) || is[*ast.RangeStmt](n) || (ok && helper.isRealWork(inner, depth+1))
	})
}

// makesFreshValue reports whether a call's result is an object that is then changed or kept, so that each call has to make its own.
func (f *function) makesFreshValue(c cursor) bool {
	t := f.typeOf(c.Node().(ast.Expr))
	if results, ok := t.(*types.Tuple); ok {
		if results.Len() == 0 {
			return true
		}
		t = results.At(0).Type()
	}
	if effects.Immutable(t) || strings.HasPrefix(t.String(), "*hash/") {
		return false
	}
	// A reader or an iterator is used up, so each use needs its own.
	isList := is[*types.Slice](t.Underlying()) || is[*types.Map](t.Underlying())
	return !isList || !f.valueOf(c.Node().(ast.Expr)).SeemsOnlyRead(c.Node())
}

// constantTableSite recognises a map of constants that is built only to be looked up in.
func (f *function) constantTableSite(c cursor) *site {
	literal := c.Node().(*ast.CompositeLit)
	table, ok := f.typeOf(literal).Underlying().(*types.Map)
	if !ok || literal.Type == nil || len(literal.Elts) < 2 || f.runsOnce(c) || has(literal, f.isLocal) {
		return nil
	}
	if f.hasCallOrReceive(literal) || f.readsVar(literal, func(v *types.Var) bool { return !f.setOnce(v) }) || !f.valueOf(literal).SeemsOnlyRead(literal) {
		return nil
	}
	return &site{
		nodes: []ast.Node{literal}, allocates: true,
		mechanism: either(ownCode, newObject, calling("runtime.mapassign", "runtime.makemap", "runtime.rand", "internal/runtime/maps.NewMap")),
		message:   fmt.Sprintf("a map of %d fixed entries is built again for every use", len(literal.Elts)),
		advice:    "declare it once, at package level, or use a switch",
		rewrite:   func(r *rewriter) error { return r.hoistTable(c, table) },
	}
}

func (r *rewriter) hoistTable(c cursor, table *types.Map) error {
	literal := c.Node().(*ast.CompositeLit)
	for _, entry := range literal.Elts {
		pair, ok := entry.(*ast.KeyValueExpr)
		if !ok || !r.isConst(pair.Key) || (!r.isConst(pair.Value) && (table.Elem().String() != "struct{}" || !is[*ast.CompositeLit](pair.Value))) {
			return withhold("not all of its keys and values are constants, so calls could come to share what one of them changes")
		}
	}
	if v := r.holder(c); v != nil && !types.Identical(v.Type(), r.typeOf(literal)) {
		return withhold("%s has another type than the map", v.Name())
	}
	if err := r.hoist(hoistKind{noun: "map", suffix: "Table"}, c, r.text(literal), nil); err != nil {
		return err
	}
	return r.done("build a map of constants once")
}
