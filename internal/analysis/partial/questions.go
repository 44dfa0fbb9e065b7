package partial

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/toolchain/source"
)

// Question names some code and its subject.
type Question struct {
	Func *source.Func
	// Subject is a variable or a field of one. Unless Expr or After is set, the variable is a parameter or the receiver,
	// and the code is the whole function.
	Subject ast.Expr
	// Expr, if set, is the code: a call or a comparison that has the subject in it.
	Expr ast.Expr
	// After is set if the subject is the left side of an assignment, and the code is the rest of the function.
	After bool
}

// Outcome is what code does under an assumption. It has no effect, and returns.
type Outcome struct {
	// Results are expressions for what it returns. They may name the subject, the parameters and package strconv.
	Results []Result
	// Return is the position of the return statement that it ends with, if that is always the same one.
	Return token.Pos
	// NotNil are the parameters that must not be nil, or the code may panic.
	NotNil []string
	// Bytes is the set that a text or a character is assumed to be made of, and NotEmpty is set if a text must have some.
	Bytes    ByteSet
	NotEmpty bool
	// Work estimates what the code costs. An allocation counts as 3, and a scan of the text as 1.
	Work int
	// Visited are the positions in the function that the code passes.
	Visited []token.Pos
}

// Result is one result of an outcome.
type Result struct {
	Code string
	// IsConstant is set for a constant or nil.
	IsConstant bool
	// Copied is set if Code is the subject, a string, and the function returns a copy of it.
	Copied bool
	// Unboxes is set if Code needs the subject at its dynamic type.
	Unboxes     bool
	UsesStrconv bool
}

// IsCostly reports whether a guard would cost less than the code that it skips.
func (o *Outcome) IsCostly() bool {
	joins := slices.ContainsFunc(o.Results, func(r Result) bool { return !r.IsConstant && strings.Contains(r.Code, " + ") })
	return o.Work >= costlyWork*(1+int(bit(joins)))
}

// IfEmpty evaluates the code for a subject of length zero, which may be nil or not.
func (q Question) IfEmpty() (*Outcome, error) {
	return q.evaluate('a', func(e *evaluator, _ *path) value {
		if hasInfo(e.subject.typ, types.IsString) {
			return text{}
		}
		return &unknown{outer: true, length: &sum{}, code: code{text: e.subject.name}, typ: e.subject.typ}
	})
}

// IfOfType evaluates the code for an interface that holds a value of a predeclared type.
func (q Question) IfOfType(t types.Type) (*Outcome, error) {
	return q.evaluate('a', func(e *evaluator, _ *path) value {
		return boxed{t, &unknown{outer: true, code: code{text: e.subject.name, unboxes: true}, typ: t}}
	})
}

// probes are tried in turn. Each stands for a common kind of text.
const probes = "a0A"

// IfPlainText finds a set of bytes such that the code has one outcome for every string that is made of them.
// Of the outcomes that wanted accepts, it returns the one that most text would have.
func (q Question) IfPlainText(wanted func(*Outcome) bool) (best *Outcome, err error) {
	for _, probe := range []byte(probes) {
		if best != nil && best.Bytes.Has(probe) {
			continue
		}
		for _, notEmpty := range []bool{false, true} {
			o, failed := q.evaluate(probe, func(e *evaluator, p *path) value {
				e.subject.length = e.newSymbol()
				if notEmpty {
					p.facts = append(p.facts, e.subject.length.offset(-1))
				}
				return subjectPart(sum{}, e.subject.length)
			})
			if failed == nil && !wanted(o) {
				failed = errors.New("it has a simple result only for texts that it seldom gets")
			}
			err = cmp.Or(err, failed)
			if failed != nil {
				continue
			}
			o.NotEmpty = notEmpty
			if best == nil || Commonness(o.Bytes) > Commonness(best.Bytes) {
				best = o
			}
			break
		}
	}
	if best == nil {
		return nil, err
	}
	return best, nil
}

// IfASCII evaluates the code for a subject that is a character. It returns an outcome for each set of ASCII characters that
// have the same results. The first has the letter a.
func (q Question) IfASCII() (outcomes []*Outcome, err error) {
	err = q.run('a', func(*evaluator, *path) value { return byteAt(sum{}) }, func(e *evaluator, stops []stop) {
		for _, c := range append([]byte{e.probe}, e.allowed.List()...) {
			o := e.outcomeFor(c, stops)
			if o == nil && c == e.probe {
				panic(failure{notSimple, q.Func.Decl.Pos()})
			}
			if o == nil {
				continue
			}
			i := slices.IndexFunc(outcomes, func(other *Outcome) bool { return slices.Equal(other.Results, o.Results) })
			if i < 0 {
				i, outcomes = len(outcomes), append(outcomes, o)
			}
			outcomes[i].Bytes = BytesWhere(func(b byte) bool { return b == c || outcomes[i].Bytes.Has(b) })
			if outcomes[i].Return != o.Return {
				outcomes[i].Return = token.NoPos
			}
		}
	})
	return outcomes, err
}

// outcomeFor returns the outcome for one character, or nil if there is no simple one.
func (e *evaluator) outcomeFor(c byte, stops []stop) (found *Outcome) {
	for _, end := range stops {
		if !e.possible(end.path, sum{}).Has(c) {
			continue
		}
		results := slices.Clone(end.results)
		for i, result := range results {
			if table, ok := result.(varying); ok {
				results[i] = number(table.of[c])
				if table.of[c] == int64(c) {
					results[i] = &unknown{code: code{text: e.subject.name}, typ: e.subject.typ}
				}
			}
		}
		end.results = results
		next := e.outcomeOf(end)
		if next == nil || (found != nil && !found.merge(next)) {
			return nil
		}
		found = cmp.Or(found, next)
	}
	if found != nil {
		e.complete(found)
		found.Bytes = ByteSet{}
	}
	return found
}

const notSimple = obstacle("does not always return the same, or returns what is not simple to write")

// evaluate returns the one outcome that all paths have.
func (q Question) evaluate(probe byte, assume func(*evaluator, *path) value) (found *Outcome, err error) {
	err = q.run(probe, assume, func(e *evaluator, stops []stop) {
		// The paths of the probe come first, and of those the ones for a subject that is not empty, which show the most.
		rank := func(end stop) int64 {
			return 2*bit(!e.fitsProbe(end.path)) + bit(end.areEqual(e.subject.length, sum{}))
		}
		slices.SortStableFunc(stops, func(a, b stop) int { return cmp.Compare(rank(a), rank(b)) })
		for _, end := range stops {
			if e.isDead(end.path) {
				continue
			}
			switch next := e.outcomeOf(end); {
			case next != nil && found == nil && e.fitsProbe(end.path):
				found = next
			case next == nil || found == nil || !found.merge(next) && !e.mergeAsConstants(found, end):
				e.reject(end.path, notSimple, end.at)
			}
		}
		if found == nil {
			panic(failure{notSimple, q.Func.Decl.Pos()})
		}
		e.complete(found)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// mergeAsConstants is for the path of an empty text, where "" is also the subject and 0 is also its length.
func (e *evaluator) mergeAsConstants(found *Outcome, end stop) bool {
	withoutSubject := *e
	withoutSubject.subject.value = nil
	next := withoutSubject.outcomeOf(end)
	return next != nil && found.merge(next)
}

// outcomeOf returns the outcome of one path, or nil if its results cannot be written.
func (e *evaluator) outcomeOf(end stop) *Outcome {
	o := &Outcome{Return: end.at}
	if e.fitsProbe(end.path) {
		o.Work = end.work
	}
	for i, t := range e.resultTypes {
		c := e.spell(end.path, end.results[i], t)
		if c.text == "" {
			return nil
		}
		o.Results = append(o.Results, Result{c.text, c.isConstant, c.copied, c.unboxes, c.usesStrconv})
	}
	return o
}

// merge adds the outcome of another path, and reports whether that has the same results.
func (o *Outcome) merge(other *Outcome) bool {
	if !slices.EqualFunc(o.Results, other.Results, func(a, b Result) bool { return a.Code == b.Code }) {
		return false
	}
	for i, result := range other.Results {
		o.Results[i].Copied = o.Results[i].Copied || result.Copied
		o.Results[i].Unboxes = o.Results[i].Unboxes || result.Unboxes
	}
	if o.Return != other.Return {
		o.Return = token.NoPos
	}
	o.Work = max(o.Work, other.Work)
	return true
}

func (e *evaluator) complete(o *Outcome) {
	o.Bytes, o.Visited = e.allowed, slices.Sorted(maps.Keys(e.visited))
	for _, param := range e.needed {
		o.NotNil = append(o.NotNil, param.code.text)
	}
}

// run follows all paths through the code, and hands their ends to conclude.
func (q Question) run(probe byte, assume func(*evaluator, *path) value, conclude func(*evaluator, []stop)) error {
	bodies, fn := effects.BodiesOf(q.Func)
	if fn == nil {
		return errors.New("whet cannot analyse its package")
	}
	e := &evaluator{
		bodies: bodies, allowed: ASCII, probe: probe, outer: map[ssa.Value]value{}, visited: map[token.Pos]bool{},
		subject: subjectCode{name: types.ExprString(q.Subject), typ: q.Func.Package.Info.TypeOf(q.Subject)},
	}
	p := &path{values: map[ssa.Value]value{}, heap: map[*cell]value{}, set: map[*unknown]bool{}}
	e.subject.value = assume(e, p)
	first := q.prepare(e, fn)
	if first == nil {
		return errors.New("whet cannot tell where the code starts")
	}
	e.calling = []*ssa.Function{first.Parent()}
	failed := e.attempt(func() { conclude(e, e.run(p, first.Block(), slices.Index(first.Block().Instrs, first), nil)) })
	if failed == nil {
		return nil
	}
	place := q.Func.Package.Program.Fset.Position(cmp.Or(failed.at, q.Func.Decl.Pos()))
	return fmt.Errorf("it %s (%s:%d)", failed.obstacle, filepath.Base(place.Filename), place.Line)
}

// prepare gives the subject its value, and returns the first instruction of the code, or nil.
func (q Question) prepare(e *evaluator, fn *ssa.Function) (first ssa.Instruction) {
	root := rootOf(q.Subject)
	variable, ok := q.Func.Package.Info.ObjectOf(root).(*types.Var)
	if !ok {
		return nil
	}
	var holder ssa.Value
	isAddress := false
	if q.Expr == nil {
		for result := range fn.Signature.Results().Variables() {
			e.resultTypes = append(e.resultTypes, result.Type())
		}
	}
	switch ref := referenceTo(fn, root); {
	case q.Expr == nil && !q.After:
		first = fn.Blocks[0].Instrs[0]
		for _, param := range fn.Params {
			if param.Object() == variable {
				holder = param
			}
			if name := param.Object().Name(); name != "" && name != "_" {
				e.outer[param] = &unknown{outer: true, code: code{text: name}, typ: param.Type()}
			}
		}
	case ref == nil:
	case q.After:
		first, holder = ref, ref.X
	default:
		first, holder, isAddress = q.prepareExpr(e, fn), ref.X, ref.IsAddr
		// A variable that lives in memory is read within the code.
		if load, ok := holder.(*ssa.UnOp); ok && load.Op == token.MUL && load.Pos() == root.Pos() {
			holder, isAddress = load.X, true
		}
	}
	if holder == nil || is[*ssa.Const](holder) || !q.bind(e, holder, isAddress) {
		return nil
	}
	return first
}

func (q Question) prepareExpr(e *evaluator, fn *ssa.Function) ssa.Instruction {
	ref := referenceTo(fn, ast.Unparen(q.Expr))
	if ref == nil || !(is[*ssa.Call](ref.X) || is[*ssa.BinOp](ref.X)) {
		return nil
	}
	e.until = ref.X.(ssa.Instruction)
	if t := ref.X.Type(); !is[*types.Tuple](t) {
		e.resultTypes = []types.Type{types.Default(t)}
	}
	return effects.Of(q.Func, q.Expr).In(q.Expr).Entry()
}

// bind makes the chain of fields from a variable lead to the subject. The guard reads that chain too, so no
// pointer in it is nil.
func (q Question) bind(e *evaluator, holder ssa.Value, isAddress bool) bool {
	info := q.Func.Package.Info
	var steps []int
	if isAddress {
		steps = []int{pointee}
	}
	var fields []*types.Selection
	for expr := q.Subject; is[*ast.SelectorExpr](expr); expr = expr.(*ast.SelectorExpr).X {
		fields = append(fields, info.Selections[expr.(*ast.SelectorExpr)])
	}
	for _, field := range slices.Backward(fields) {
		if field == nil || field.Kind() != types.FieldVal {
			return false
		}
		t := field.Recv()
		for _, i := range field.Index() {
			if is[*types.Pointer](t.Underlying()) {
				steps, t = append(steps, pointee), elementOf(t)
			}
			steps, t = append(steps, i), t.Underlying().(*types.Struct).Field(i).Type()
		}
	}
	v := e.subject.value
	for _, step := range slices.Backward(steps) {
		v = &unknown{outer: true, notNil: step == pointee, parts: map[int]value{step: v}}
	}
	if named, ok := e.outer[holder].(*unknown); ok && len(steps) > 0 {
		v.(*unknown).code, v.(*unknown).typ = named.code, named.typ
	}
	e.outer[holder] = v
	return true
}

func rootOf(e ast.Expr) *ast.Ident {
	if field, ok := e.(*ast.SelectorExpr); ok {
		return rootOf(field.X)
	}
	id, _ := e.(*ast.Ident)
	return id
}

// referenceTo returns the instruction that ties an expression to its value, in a function or its closures, or nil.
func referenceTo(fn *ssa.Function, e ast.Expr) *ssa.DebugRef {
	for _, block := range fn.Blocks {
		for _, instr := range block.Instrs {
			if ref, ok := instr.(*ssa.DebugRef); ok && ref.Expr == e {
				return ref
			}
		}
	}
	for _, inner := range fn.AnonFuncs {
		if ref := referenceTo(inner, e); ref != nil {
			return ref
		}
	}
	return nil
}
