// Package remember finds pure work whose inputs repeat across calls, for the rules that mend it with a cache.
//
// The engine decides whether a cache is exact. This package decides whether it would pay in production, which a
// benchmark cannot show, because it repeats its data. So a key has to be a type, a setting, a rune or a small number,
// by where it comes from or by what it is used for. Counts then confirm that it repeats. A word of a vocabulary, such
// as the name of an element, is a key only if counts show that it repeats within one operation.
//
// A site is found by syntax alone. All else is asked when it is first offered a cost, since few sites ever are.
package remember

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// LeastShare is the share of processor time below which a cache does not earn its lines.
const LeastShare = 0.015

// mostKeys is how many values a key may have. More take as long to hash as most work takes.
const mostKeys = 4

var errCovered = engine.Withhold("more of the code around it can be remembered, and that would save more")

// ByType returns the sites at which the work depends on a reflect.Type.
func ByType(f *query.Function) []*engine.Site {
	if hasCache(f) {
		return nil
	}
	return slices.Concat(restSites(f, true), stepSites(f, true), expressionSites(f, true), lookupSites(f), searchSites(f), withheldTypeSites(f))
}

// ByValue returns all the other sites.
func ByValue(f *query.Function) []*engine.Site {
	if hasCache(f) {
		return nil
	}
	return slices.Concat(restSites(f, false), stepSites(f, false), expressionSites(f, false))
}

// hasCache reports whether a function is a cache, or does the work of one's misses. Test code is never rewritten, and counts too.
func hasCache(f *query.Function) bool {
	if name := f.Decl.Name.Name; strings.HasSuffix(f.File.Path, "_test.go") || engine.IsCacheName(name) {
		return true
	}
	loads := f.Calls("(*sync/atomic.Value).Load", "(*sync.Map).Load")
	return len(loads) > 0 && len(f.Calls("(*sync/atomic.Value).Store", "(*sync.Map).Store", "(*sync.Map).LoadOrStore")) > 0
}

// onlyIf makes a site claim cost only if a slow test passes, and enough of it to be worth a cache.
func onlyIf(f *query.Function, s *engine.Site, test func() bool) {
	passes := sync.OnceValue(func() (yes bool) {
		// The diagnosis names a panic in a gap.
		_ = f.Try("the search for work to remember", func() {
			isInLoop := len(query.LoopsAround(f.CursorOf(s.Nodes[0]).Parent())) > 0
			yes = (isInLoop || !isCalledOnlyAtStart(f)) && test()
		})
		return yes
	})
	mechanism := s.Mechanism
	s.Mechanism = func(beneath []stack.Frame) bool { return mechanism(beneath) && passes() }
	s.Confirm = func(costs []evidence.Cost) bool { return engine.CpuAtLeast(LeastShare)(costs) && passes() }
}

// isCalledOnlyAtStart reports whether only main or init calls a function, and in no loop.
func isCalledOnlyAtStart(f *query.Function) bool {
	names := f.Mentioned()
	return len(names) > 0 && !f.HasUnseenCallers() && !slices.ContainsFunc(names, func(name query.Cursor) bool {
		caller := f.FunctionAround(name)
		return caller == nil || strings.HasSuffix(caller.File.Path, "_test.go") || !query.CallAround(name).Valid() ||
			!guess.RunsOnce(caller, name) || len(query.LoopsAround(name)) > 0
	})
}

// key is one input of some work.
type key struct {
	text   string
	typ    types.Type
	origin guess.Origin
	// isWord reports whether it is a word of a vocabulary. That is slow to find out, and seldom asked.
	isWord func() bool
}

// repetition is what the counts say about the keys of some work.
type repetition struct {
	*values.Call // nil if it was not counted
	// isExact is set if the counted arguments are just the keys. If not, they may differ where the keys do not.
	isExact bool
	// key has the counts of the key, if there is only one.
	key *values.Value
}

// repeatsInOneOperation is false if that is not known.
func (r repetition) repeatsInOneOperation() bool { return r.Call != nil && r.Repeated >= 0.5 }

// isVocabulary reports whether the keys are a few short texts, each of which one operation has several times.
// A benchmark that only repeats its payload does not show that. The counts of a program cannot tell, since its load repeats too.
func (r repetition) isVocabulary() bool {
	const leastRepeated, mostWords, longestWord = 0.75, 128, 64
	if r.Call == nil || r.PerOp == 0 || !r.isExact || r.Many || r.Distinct > mostWords || r.Repeated < leastRepeated {
		return false
	}
	texts := r.Args
	if r.key != nil {
		texts = []*values.Value{r.key}
	}
	return !slices.ContainsFunc(texts, func(text *values.Value) bool { return text != nil && text.UsualLen > longestWord })
}

// fitsStore checks the counts against the size of a store.
func (r repetition) fitsStore() error {
	switch {
	case r.Call == nil || !r.isExact:
	case r.Many || r.Distinct > engine.MostEntries:
		return engine.Withhold("it was given more than %d distinct inputs, which is more than a cache would hold", min(r.Distinct, engine.MostEntries))
	case r.N < 2*int64(r.Distinct):
		return engine.Withhold("its inputs seldom repeat: %s had %d distinct ones", unit.Plural(int(r.N), "call"), r.Distinct)
	}
	return nil
}

// isMostlySmall reports whether the one key is a number that nearly always fits a table.
func (r repetition) isMostlySmall() bool { return r.key != nil && r.key.Small >= 0.9 }

// ofKey returns the counts of a call as if one of its arguments or results were its only input.
func ofKey(call *values.Call, key *values.Value) repetition {
	if key == nil {
		return repetition{}
	}
	only := *call
	only.Distinct, only.Many = key.Distinct, key.Many
	if only.PerOp > 0 && !key.Many {
		only.Repeated = max(only.Repeated, 1-float64(key.Distinct)/only.PerOp)
	}
	return repetition{Call: &only, isExact: true, key: key}
}

// checkKeys returns the reason, if there is one, to doubt that the keys repeat in production.
func checkKeys(keys []key, counts repetition) error {
	if len(keys) > mostKeys {
		return engine.Withhold("it depends on %d values, and a key of so many is slow to look up", len(keys))
	}
	var keyTypes []types.Type
	for _, k := range keys {
		keyTypes = append(keyTypes, k.typ)
	}
	byType, table := slices.ContainsFunc(keyTypes, query.IsReflectType), engine.TableKey(keyTypes)
	for i, k := range keys {
		switch {
		case guess.IsNamedAsSecret(k.text):
			return engine.Withhold("%s may be a secret, which a cache would keep in memory", k.text)
		case k.origin == guess.Setting:
		case k.origin == guess.Held && (counts.Call == nil || byType || counts.repeatsInOneOperation()):
		case i == table && (isCharacter(k.typ) || counts.isMostlySmall()):
		case counts.isVocabulary() && k.isWord():
		default:
			return engine.Withhold("%s is not seen to be a setting, a type or a small number, so in production it may have too many values for a cache", k.text)
		}
	}
	return nil
}

func isCharacter(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && (basic.Name() == "rune" || basic.Kind() == types.Uint8)
}

// describe words a site whose keys are known.
func describe(s *engine.Site, subject string, keys []key) {
	var names []string
	for _, k := range keys {
		names = append(names, k.text)
	}
	if len(keys) == 0 {
		s.Message, s.Advice = subject+" has the same result on every call", "work it out once, and keep the result"
		return
	}
	s.Message = fmt.Sprintf("%s depends only on %s, and is worked out again on every call", subject, unit.List(names))
	s.Advice = fmt.Sprintf("let {function} keep its results by %s, in a small cache that goroutines can share", unit.List(names))
}

// cheapCalls are the starts of the names of library functions that take no longer than a look-up would.
var cheapCalls = strings.Fields(`strings.Has strings.Contains strings.Index strings.LastIndex strings.Trim strings.Cut strings.EqualFold
	strings.Compare strings.Count strings.Clone strconv.Itoa strconv.FormatInt strconv.FormatUint strconv.Atoi strconv.ParseBool strconv.FormatBool unicode/ unicode.To unicode.IsControl
	unicode.IsDigit unicode.IsGraphic unicode.IsL unicode.IsN unicode.IsP unicode.IsS unicode.IsUpper math. math/bits. errors. fmt.Errorf reflect.TypeOf reflect.TypeFor
	math/big.NewInt reflect.ValueOf (reflect.Value). (reflect.Kind). (reflect.StructField). (*strings.Builder). (*bytes.Buffer). time. (time.`)

// slowTypeMethods are those of reflect.Type that search or allocate.
var slowTypeMethods = strings.Fields("FieldByName FieldByNameFunc Method MethodByName Implements AssignableTo ConvertibleTo")

// isWork reports whether a node takes longer than a look-up: it loops, joins texts, fills a map, or calls what does.
func isWork(f *query.Function, n ast.Node, depth int) bool {
	switch n := n.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		return true
	case *ast.BinaryExpr:
		return isConcatenation(f, n)
	case *ast.CompositeLit:
		return query.Is[*types.Map](f.TypeOf(n).Underlying()) && len(n.Elts) > 2
	case *ast.CallExpr:
		if method, ok := strings.CutPrefix(f.Callee(n), "(reflect.Type)."); ok {
			return slices.Contains(slowTypeMethods, method)
		}
		helper := f.CalledBy(n)
		if helper == nil {
			return f.CalleeName(n) != "" && !query.StartsWithAny(f.Callee(n), cheapCalls...)
		}
		if helper.Decl == f.Decl {
			return true
		}
		return depth < query.DeepestHelper && query.Has(helper.Decl.Body, func(inner ast.Node) bool { return isWork(helper, inner, depth+1) })
	}
	return false
}

func isConcatenation(f *query.Function, e ast.Expr) bool {
	return len(f.Operands(e)) > 1 && query.HasInfo(f.TypeOf(e), types.IsString)
}

// usesType reports whether some code has a reflect.Type, or a part of one's description.
func usesType(f *query.Function, n ast.Node) bool {
	return query.Has(n, func(n ast.Node) bool {
		e, ok := n.(ast.Expr)
		if !ok {
			return false
		}
		if f.CallTo(e, "(reflect.Value).NumField") != nil {
			return true
		}
		named, ok := f.TypeOf(e).(*types.Named)
		return ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == "reflect" && slices.Contains([]string{"Type", "StructField", "StructTag"}, named.Obj().Name())
	})
}
