package remember

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"sync"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds the functions that, from some statement on, only compute from a few plain values.

// restSites returns a site for each statement that such a part may start at. Only the first that can be remembered is confirmed.
func restSites(f *query.Function, byType bool) (sites []*engine.Site) {
	rests := restsOf(f)
	best := sync.OnceValue(func() *engine.Rest { return firstRemembered(f, rests) })
	for _, rest := range rests {
		if slices.ContainsFunc(rest.Nodes(), func(n ast.Node) bool { return usesType(f, n) }) != byType {
			continue
		}
		s := &engine.Site{Nodes: rest.Nodes(), Mechanism: engine.Anything, Allocates: true, Lifts: true}
		onlyIf(f, s, func() bool {
			if best() == rest {
				describe(s, f.Decl.Name.Name, keysOfRest(f, rest))
			}
			return best() == rest
		})
		s.Rewrite = func(r *engine.Rewriter) error {
			if err := checkRest(f, rest); err != nil {
				return err
			}
			if best() != rest {
				return errCovered
			}
			return r.RememberRest(rest)
		}
		sites = append(sites, s)
	}
	return sites
}

// withheldTypeSites names a function that loops over nothing but types and settings, where no cache would be exact: its
// callers change its result, or it goes through another function's cache. It gets the cost that no other site explains.
func withheldTypeSites(f *query.Function) []*engine.Site {
	whole := wholeBody(f)
	isType := func(in engine.Input) bool { return query.IsReflectType(in.Type()) }
	isLoop := func(n ast.Node) bool { return query.Is[*ast.ForStmt](n) || query.Is[*ast.RangeStmt](n) }
	if whole == nil || !slices.ContainsFunc(whole.Inputs, isType) || !query.Has(f.Decl.Body, isLoop) || guess.RunsOnce(f, f.Cursor) {
		return nil
	}
	// A function that takes a lock itself is a cache or a registry.
	if len(f.Calls("(*sync.Mutex).Lock", "(*sync.RWMutex).Lock", "(*sync.RWMutex).RLock")) > 0 {
		return nil
	}
	s := &engine.Site{Nodes: whole.Nodes(), Mechanism: engine.Anything, Allocates: true, ComesLast: true}
	onlyIf(f, s, func() bool {
		const otherInputs = effects.Unknown | effects.Varies | effects.Outside | effects.Idles | effects.Spawns
		describe(s, f.Decl.Name.Name, keysOfRest(f, whole))
		return f.Counted() != nil && checkKeysOfRest(f, whole) == nil && whole.CanRemember(f) != nil &&
			f.Analysis(whole.Stmts[0]).In(whole.Nodes()...).LacksSeen(otherInputs) == nil
	})
	s.Rewrite = func(*engine.Rewriter) error { return cmp.Or(whole.CanRemember(f), errCovered) }
	return []*engine.Site{s}
}

// restsOf returns the ends of a function that do real work and have plain inputs, the longest first.
func restsOf(f *query.Function) (rests []*engine.Rest) {
	const mostStatements, mostRests = 40, 3
	list := f.Decl.Body.List
	if f.Decl.Type.Results.NumFields() == 0 || guess.RunsOnce(f, f.Cursor) {
		return nil
	}
	hasWork := func(stmt ast.Stmt) bool { return query.Has(stmt, func(n ast.Node) bool { return isWork(f, n, 0) }) }
	for i := 0; i < min(len(list), mostStatements) && len(rests) < mostRests && slices.ContainsFunc(list[i:], hasWork); i++ {
		// A quick test that returns early is quicker than the look-up, and stays in front of it.
		if query.Is[*ast.IfStmt](list[i]) && !hasWork(list[i]) {
			continue
		}
		if rest, err := engine.RestFrom(f, i); err == nil && len(rest.Inputs) <= mostKeys {
			rest.IsPattern = slices.ContainsFunc(rest.Nodes(), func(n ast.Node) bool { return usesRegexp(f, n) })
			rests = append(rests, rest)
		}
	}
	return rests
}

func firstRemembered(f *query.Function, rests []*engine.Rest) *engine.Rest {
	if i := slices.IndexFunc(rests, func(rest *engine.Rest) bool { return checkRest(f, rest) == nil }); i >= 0 {
		return rests[i]
	}
	return nil
}

func checkRest(f *query.Function, rest *engine.Rest) error {
	if err := checkKeysOfRest(f, rest); err != nil {
		return err
	}
	if err := rest.CanRemember(f); err != nil {
		return err
	}
	if isLeftToCallers(f) {
		return engine.Withhold("its callers can keep its results, so a cache belongs there")
	}
	return nil
}

// isLeftToCallers reports whether every call of a function could share its results. The hot calls then go through a
// cache, and the function keeps its name and still returns new memory.
func isLeftToCallers(f *query.Function) bool {
	whole := wholeBody(f)
	return whole != nil && !engine.HasPlainResults(f) && checkKeysOfRest(f, whole) == nil && whole.CanBeSharedByCallers(f) == nil
}

// wholeBody returns all of a function's statements, if they have plain inputs, or else nil.
func wholeBody(f *query.Function) *engine.Rest {
	if f == nil || len(f.Decl.Body.List) == 0 || f.Decl.Type.Results.NumFields() == 0 || hasCache(f) {
		return nil
	}
	whole, _ := engine.RestFrom(f, 0)
	return whole
}

// callSite is for a call of one of the package's functions that is given an object, of which it reads only some plain fields.
func callSite(f *query.Function, c query.Cursor) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	callee := f.CalledBy(call)
	if callee == nil || callee.Decl == f.Decl || engine.HasPlainResults(callee) || !isRepeated(f, c) || wholeBody(callee) == nil {
		return nil
	}
	whole := wholeBody(callee)
	check := func() error {
		if isCovered(f, c) {
			return errCovered
		}
		return cmp.Or(checkKeysOfRest(callee, whole), whole.CanRememberAt(callee, f, call))
	}
	s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: engine.Enters(callee.Decl.Name.Name), Lifts: true}
	onlyIf(f, s, func() bool {
		describe(s, callee.Decl.Name.Name, keysOfRest(callee, whole))
		return check() == nil
	})
	s.Rewrite = func(r *engine.Rewriter) error {
		if err := check(); err != nil {
			return err
		}
		return r.RememberCall(call, callee, whole)
	}
	return s
}

func checkKeysOfRest(f *query.Function, rest *engine.Rest) error {
	counts := countsOfRest(f, rest)
	if err := checkKeys(keysOfRest(f, rest), counts); err != nil {
		return err
	}
	if err := counts.fitsStore(); err != nil && !isTable(rest) {
		return err
	}
	return nil
}

func isTable(rest *engine.Rest) bool {
	var keyTypes []types.Type
	for _, in := range rest.Inputs {
		keyTypes = append(keyTypes, in.Type())
	}
	i := engine.TableKey(keyTypes)
	return i >= 0 && isCharacter(keyTypes[i])
}

func keysOfRest(f *query.Function, rest *engine.Rest) (keys []key) {
	for _, in := range rest.Inputs {
		k := key{text: in.String(), typ: in.Type(), origin: guess.OriginOf(f, in.Use.Node().(ast.Expr))}
		k.isWord = func() bool {
			if len(in.Path) > 0 {
				return guess.IsNamedAsWord(f, in.Path[len(in.Path)-1])
			}
			return guess.IsWord(f, in.Use.Node().(ast.Expr))
		}
		switch {
		case guess.HasFewValues(k.typ), len(in.Path) > 0 && guess.IsNamedAsSetting(in.Path[len(in.Path)-1]):
			k.origin = guess.Setting
		case guess.HasFewValues(in.Variable.Type()):
		case slices.ContainsFunc(in.Path, func(field *types.Var) bool { return !guess.IsSetUp(f, field) }):
			k.origin = guess.Data
		}
		keys = append(keys, k)
	}
	return keys
}

// countsOfRest takes the function's own counts, or those of the one parameter that is the key.
func countsOfRest(f *query.Function, rest *engine.Rest) repetition {
	params := slices.Collect(f.OwnSignature().Params().Variables())
	var used []int
	for _, in := range rest.Inputs {
		if in.Variable.Kind() != types.RecvVar {
			used = append(used, slices.Index(params, in.Variable.Var))
		}
	}
	switch {
	case slices.Contains(used, -1):
	case len(used) == 1 && query.IsKeyType(params[used[0]].Type()):
		return ofKey(f.Counted(), f.Counted().Arg(used[0]))
	case len(used) == len(params) && f.Decl.Recv == nil:
		return repetition{Call: f.Counted(), isExact: !slices.ContainsFunc(params, func(p *types.Var) bool { return !query.IsKeyType(p.Type()) })}
	}
	return repetition{Call: f.Counted()}
}
