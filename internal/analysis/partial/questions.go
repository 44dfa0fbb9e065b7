package partial

import (
	"cmp"
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// Question names some code and its subject.
type Question struct {
	Func *source.Func
	// Subject is a variable or a field of one. Unless Expr, Stmts or After is set, the variable is a parameter or the receiver,
	// and the code is the whole function.
	Subject ast.Expr
	// Expr, if set, is the code: a call or a comparison that has the subject in it.
	Expr ast.Expr
	// Stmts, if set, are the code. They follow each other in a block, read the subject, and have no break or continue that leaves them.
	Stmts []ast.Stmt
	// After is set if the subject is the left side of an assignment, and the code is the rest of the function.
	After bool
	// Flags are further assumptions about a whole function. They give the values of bools by name: of parameters, and of their fields.
	Flags map[string]bool
	// Unsettled, if set, is called with the name of each other such bool that the code has to take both ways.
	Unsettled func(name string)
}

// Outcome is what code does under an assumption. It has no effect, and returns.
type Outcome struct {
	// Results are expressions for what it returns. They may name the subject, the parameters and package strconv.
	Results []Result
	// Return is the position of the return statement that it ends with, if that is always the same one.
	Return token.Pos
	// NotNil are the parameters, and the fields on the way to the subject, that must not be nil.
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
			if errors.Is(failed, tooManyPaths) && best == nil {
				return nil, failed // another try would take as long
			}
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
	o.NotNil = slices.Clone(e.needed)
	for _, flag := range slices.Sorted(maps.Keys(e.flags)) {
		if owner, _, isField := strings.Cut(flag, "."); isField {
			o.NotNil = append(o.NotNil, owner)
		}
	}
}
