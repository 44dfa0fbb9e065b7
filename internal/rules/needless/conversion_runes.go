package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// runeUse sorts the readers of a []rune.
type runeUse struct {
	counts, ranges, picks []query.Cursor
	parts                 []query.Cursor // slices that become strings again
	tails                 []query.Cursor // the same, with no end given
	wholes                []query.Cursor // conversions of all of it back
	changes               int            // writes at a fixed place
}

func runesUsed(f *query.Function, read query.Reading) (u runeUse, ok bool) {
	backToString := func(c query.Cursor) bool {
		_, _, to := f.TextConversion(c.Parent().Node())
		return to == query.AsString
	}
	for _, c := range read.At {
		switch kind := c.ParentEdgeKind(); {
		case f.ArgumentOf(c, "len") != nil:
			u.counts = append(u.counts, c)
		case kind == edge.RangeStmt_X:
			u.ranges = append(u.ranges, c)
		case f.ElementRead(c) != nil:
			u.picks = append(u.picks, c)
		case kind == edge.IndexExpr_X && query.IsWrite(c.Parent()) && f.IsConst(c.Parent().Node().(*ast.IndexExpr).Index):
			u.changes++
		case kind == edge.SliceExpr_X && backToString(c.Parent()) && c.Parent().Node().(*ast.SliceExpr).High == nil:
			u.tails = append(u.tails, c)
		case kind == edge.SliceExpr_X && backToString(c.Parent()):
			u.parts = append(u.parts, c)
		case kind == edge.SliceExpr_X && read.Holder != nil && f.ReadingOf(c.Parent()).Holder != nil &&
			f.ReadingOf(c.Parent()).Holder.Var == read.Holder.Var:
			u.changes++
		case backToString(c):
			u.wholes = append(u.wholes, c)
		default:
			return u, false
		}
	}
	return u, len(read.At) > 0
}

func needlessRunes(f *query.Function, c query.Cursor, operand ast.Expr) *engine.Site {
	read, subject := f.ReadingOf(c), f.Brief(operand, "the string")
	u, ok := runesUsed(f, read)
	// Reading at any place, again and again, is what a []rune is for. The compiler itself mends len([]rune(s)).
	if !ok || (read.Holder == nil && len(u.counts) > 0) ||
		readOnEachTurn(c, query.Reading{At: slices.Concat(u.picks, u.parts, u.tails, u.ranges)}) ||
		(u.changes > 0 && readOnEachTurn(c, read)) {
		return nil
	}
	if isLastResort(f, c, operand) {
		return nil
	}
	s := &engine.Site{Rewrite: func(r *engine.Rewriter) error { return dropRunes(r, c, operand, read, u) }}
	switch {
	case len(u.picks)+len(u.parts)+len(u.tails)+u.changes > 0:
		s.Message = fmt.Sprintf("all of %s is decoded into a []rune to use a part of it", subject)
		s.Advice = fmt.Sprintf("range over %s, or call utf8.DecodeRuneInString, as far as the part's end, and slice the string there", subject)
	case len(u.wholes) > 0 && (query.Is[*ast.SliceExpr](operand) || len(f.Calls("unicode/utf8.ValidString")) > 0):
		return nil // it is only a part already, or only invalid text
	case len(u.wholes) > 0:
		s.Message, s.Advice = subject+" is converted to a []rune and back", "use "+subject+" as it is, or strings.ToValidUTF8 if the aim is to mend it"
	case len(u.ranges) > 0:
		s.Message, s.Advice = subject+" is decoded into a []rune only to be ranged over", "range over "+subject+" itself, which yields the same runes"
	default:
		s.Message, s.Advice = subject+" is decoded into a []rune only to count its characters", "call utf8.RuneCountInString("+subject+")"
	}
	for _, use := range read.At {
		if _, _, to := f.TextConversion(use.Parent().Node()); to == query.AsString {
			s.Nodes = append(s.Nodes, use.Parent().Node())
		}
	}
	return s
}

// These read no further into the string than they must. Out of range they do what the old code
// did, which is not always a panic: a slice can reach into spare capacity.
const (
	runeRangeCode = `// NAME is string([]rune(s)[from:to]). It decodes no more of s than it must.
func NAME(s string, from, to int) string {
start, n := 0, 0
for i := range s {
if n == from {
start = i
}
if n == to && 0 <= from && from <= to {
return %s(s[start:i])
}
n++
}
return string([]rune(s)[from:to])
}`
	runesFromCode = `// NAME is string([]rune(s)[from:]). It decodes no more of s than it must.
func NAME(s string, from int) string {
n := 0
for i := range s {
if n == from {
return %s(s[i:])
}
n++
}
return string([]rune(s)[from:])
}`
	runeAtCode = `// NAME is []rune(s)[i]. It decodes no more of s than it must.
func NAME(s string, i int) rune {
n := 0
for _, r := range s {
if n == i {
return r
}
n++
}
return []rune(s)[i] // out of range
}`
)

// isLastResort reports whether a function ends by converting a string that it has ranged over, as those helpers do.
func isLastResort(f *query.Function, c query.Cursor, operand ast.Expr) bool {
	stmts := f.Decl.Body.List
	if len(stmts) < 2 || !query.Inside(c.Node(), stmts[len(stmts)-1]) {
		return false
	}
	loop, ok := stmts[len(stmts)-2].(*ast.RangeStmt)
	return ok && f.Same(loop.X, operand)
}

const validCopyCode = `// NAME returns a copy of s in which invalid bytes have become U+FFFD.
// Only text that has some needs the trip through runes.
func NAME(s string) string {
if utf8.ValidString(s) {
return %s
}
return string([]rune(s))
}`

// validCopy returns the name of a helper that does what a conversion to runes and back does.
func validCopy(r *engine.Rewriter, pos token.Pos) string {
	return r.Helper(fmt.Sprintf(validCopyCode, cloneCode(r, "s")), pos, "validCopy", "validUTF8Copy")
}

// cloneCode returns the code by which a helper copies a string.
func cloneCode(r *engine.Rewriter, name string) string {
	if r.Allows("go1.18") {
		return "strings.Clone(" + name + ")"
	}
	return "string([]byte(" + name + "))"
}

// replaceString replaces a part of the runes by a call that gives it as a string, along with its conversion if that is to string.
func replaceString(r *engine.Rewriter, part query.Cursor, call ...any) {
	old := part.Node()
	if outer := part.Parent().Node().(ast.Expr); query.IsPlain(r.TypeOf(outer), types.String) {
		old = outer
	}
	r.Replace(old, call...)
}

func dropRunes(r *engine.Rewriter, c query.Cursor, operand ast.Expr, read query.Reading, u runeUse) error {
	subject, at := r.Brief(operand, "the string"), c.Node().Pos()
	switch {
	case u.changes > 0 || !read.Exact:
		return engine.Withhold("the runes, or their variable, are changed")
	case read.Holder == nil && len(u.wholes) == 1 && query.IsPlain(r.TypeOf(operand), types.String):
		replaceString(r, c, validCopy(r, at)+"(", operand, ")")
		return r.Done("take %s through runes only if it is not valid", subject)
	case slices.ContainsFunc(u.ranges, func(c query.Cursor) bool {
		key := c.Parent().Node().(*ast.RangeStmt).Key
		return key != nil && types.ExprString(key) != "_"
	}):
		return engine.Withhold("the loop uses the index, which counts bytes in a string")
	case read.Holder == nil && len(u.ranges) == 1:
		r.Replace(c.Node(), operand)
		return r.Done("range over %s itself", subject)
	}
	var stmt ast.Node
	if read.Holder != nil {
		declared, _, _ := query.Declaration(read.Holder.Def)
		stmt = declared.Node()
		if err := r.IsLastUsedSoon(read.Holder, stmt); err != nil {
			return engine.Withhold("%s may be part of a larger text, which would stay in memory while %v", subject, err)
		}
	}
	v := r.Variable(operand)
	if v == nil || !r.Private(v) || query.HasGoto(c) ||
		slices.ContainsFunc(v.Uses, func(use query.Cursor) bool { return query.IsWrite(use) && !leavesRunesAlone(use, read) }) ||
		slices.ContainsFunc(read.At, func(use query.Cursor) bool { return !r.MeansSameAt(operand, use.Node().Pos()) }) {
		return engine.Withhold("%s is not a local that stays the same while its runes are read", subject)
	}
	text, declaration := v.Name(), ""
	if !query.IsPlain(v.Type(), types.String) {
		text = r.Builtin("string", at) + "(" + text + ")"
	}
	if len(u.counts) > 0 {
		count := r.Pkg("unicode/utf8", at) + "RuneCountInString(" + text + ")"
		if len(u.counts) > 1 || readOnEachTurn(c, read) {
			name := r.Local("runeCount")
			declaration, count = name+" := "+count, name
		}
		for _, use := range u.counts {
			r.Replace(use.Parent().Node(), count)
		}
	}
	if err := readInPlace(r, u, text, subject); err != nil {
		return err
	}
	if declaration != "" {
		r.Replace(stmt, declaration)
	} else if read.Holder != nil {
		r.DropHolder(read.Holder)
	}
	return r.Done("read the characters of %s in place", subject)
}

// readInPlace has the readers of some runes, other than those that count them, read the text that they were made from.
func readInPlace(r *engine.Rewriter, u runeUse, text, subject string) error {
	isInt := func(e ast.Expr) bool { return e == nil || query.IsPlain(r.TypeOf(e), types.Int) }
	for _, use := range u.ranges {
		r.Replace(use.Node(), text)
	}
	for _, use := range u.picks {
		index := r.ElementRead(use)
		if !isInt(index) || !r.IsConst(index) {
			return engine.Withhold("a rune is read at a place that is computed, which could be far into %s", subject)
		}
		r.Replace(use.Parent().Node(), r.Helper(runeAtCode, index.Pos(), "runeAt", "nthRune")+"("+text+", ", index, ")")
	}
	for _, use := range slices.Concat(u.parts, u.tails) {
		part := use.Parent().Node().(*ast.SliceExpr)
		if part.Slice3 || !isInt(part.Low) || !isInt(part.High) {
			return engine.Withhold("a part of %s has a capacity, or a bound that is not an int", subject)
		}
		pos := part.Pos()
		if part.High == nil {
			name := r.Helper(fmt.Sprintf(runesFromCode, validCopy(r, pos)), pos, "runesFrom", "skipRunes")
			replaceString(r, use.Parent(), name+"("+text+", ", lowOf(part), ")")
		} else {
			name := r.Helper(fmt.Sprintf(runeRangeCode, validCopy(r, pos)), pos, "runeRange", "sliceRunes")
			replaceString(r, use.Parent(), name+"("+text+", ", lowOf(part), ", ", part.High, ")")
		}
	}
	for _, use := range u.wholes {
		replaceString(r, use, validCopy(r, use.Node().Pos())+"("+text+")")
	}
	return nil
}

func lowOf(part *ast.SliceExpr) any {
	if part.Low == nil {
		return "0"
	}
	return part.Low
}

// leavesRunesAlone reports whether a write to the string comes before its runes are made, or after their last reader.
func leavesRunesAlone(write query.Cursor, read query.Reading) bool {
	if read.Holder == nil {
		return true
	}
	return write.Node().Pos() < read.Holder.Pos() ||
		(query.Is[*ast.AssignStmt](write.Parent().Node()) && write.Parent().Node().End() >= read.End() &&
			!readOnEachTurn(read.Holder.Def, read))
}
