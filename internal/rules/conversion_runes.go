package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// runeUse sorts the readers of a []rune.
type runeUse struct {
	counts, ranges, picks []cursor
	parts                 []cursor // slices that become strings again
	wholes, changes       int      // conversions of all of it back, and writes at a fixed place
}

func (f *function) runesUsed(read reading) (u runeUse, ok bool) {
	backToString := func(c cursor) bool { _, _, to := f.textConversion(c.Parent().Node()); return to == asString }
	for _, c := range read.at {
		switch kind := c.ParentEdgeKind(); {
		case f.argumentOf(c, "len") != nil:
			u.counts = append(u.counts, c)
		case kind == edge.RangeStmt_X:
			u.ranges = append(u.ranges, c)
		case f.elementRead(c) != nil:
			u.picks = append(u.picks, c)
		case kind == edge.IndexExpr_X && isWrite(c.Parent()) && f.isConst(c.Parent().Node().(*ast.IndexExpr).Index):
			u.changes++
		case kind == edge.SliceExpr_X && backToString(c.Parent()):
			u.parts = append(u.parts, c)
		case kind == edge.SliceExpr_X && read.holder != nil && f.readingOf(c.Parent()).holder != nil && f.readingOf(c.Parent()).holder.Var == read.holder.Var:
			u.changes++
		case backToString(c):
			u.wholes++
		default:
			return u, false
		}
	}
	return u, len(read.at) > 0
}

func (f *function) needlessRunes(c cursor, operand ast.Expr) *site {
	read, subject := f.readingOf(c), f.brief(operand, "the string")
	u, ok := f.runesUsed(read)
	// Reading at any place, again and again, is what a []rune is for. The compiler itself mends len([]rune(s)).
	if !ok || (read.holder == nil && len(u.counts) > 0) || readOnEachTurn(c, reading{at: slices.Concat(u.picks, u.parts, u.ranges)}) || (u.changes > 0 && readOnEachTurn(c, read)) {
		return nil
	}
	s := &site{rewrite: func(r *rewriter) error { return r.dropRunes(c, operand, read, u) }}
	switch {
	case len(u.picks)+len(u.parts)+u.changes > 0:
		s.message = fmt.Sprintf("all of %s is decoded into a []rune to use a part of it", subject)
		s.advice = fmt.Sprintf("range over %s, or call utf8.DecodeRuneInString, as far as the part's end, and slice the string there", subject)
	case u.wholes > 0 && is[*ast.SliceExpr](operand):
		return nil // it is only a part already
	case u.wholes > 0:
		s.message, s.advice = subject+" is converted to a []rune and back", "use "+subject+" as it is, or strings.ToValidUTF8 if the aim is to mend it"
	case len(u.ranges) > 0:
		s.message, s.advice = subject+" is decoded into a []rune only to be ranged over", "range over "+subject+" itself, which yields the same runes"
	default:
		s.message, s.advice = subject+" is decoded into a []rune only to count its characters", "call utf8.RuneCountInString("+subject+")"
	}
	for _, use := range read.at {
		if _, _, to := f.textConversion(use.Parent().Node()); to == asString {
			s.nodes = append(s.nodes, use.Parent().Node())
		}
	}
	return s
}

// These read no further into the string than they must. Out of range they do what the old code
// did, which is not always a panic: a slice can reach into spare capacity.
const (
	runeRangeCode = `%[1]s := func(%[3]s, %[4]s int) string {
%[5]s, %[6]s := 0, 0
for %[7]s := range %[2]s {
if %[6]s == %[3]s {
%[5]s = %[7]s
}
if %[6]s == %[4]s && 0 <= %[3]s && %[3]s <= %[4]s {
return string([]rune(%[2]s[%[5]s:%[7]s])) // through runes, so that invalid bytes become U+FFFD
}
%[6]s++
}
return string([]rune(%[2]s)[%[3]s:%[4]s])
}`
	runeAtCode = `%[1]s := func(%[3]s int) rune {
%[4]s := 0
for _, %[5]s := range %[2]s {
if %[4]s == %[3]s {
return %[5]s
}
%[4]s++
}
return []rune(%[2]s)[%[3]s] // out of range
}`
)

func (r *rewriter) dropRunes(c cursor, operand ast.Expr, read reading, u runeUse) error {
	subject, at := r.brief(operand, "the string"), c.Node().Pos()
	isInt := func(e ast.Expr) bool { return e == nil || isPlain(r.typeOf(e), types.Int) }
	switch {
	case u.changes > 0 || !read.exact:
		return withhold("the runes, or their variable, are changed")
	case u.wholes > 0:
		return withhold("the trip through runes also turns invalid bytes into U+FFFD")
	case slices.ContainsFunc(u.ranges, func(c cursor) bool {
		key := c.Parent().Node().(*ast.RangeStmt).Key
		return key != nil && types.ExprString(key) != "_"
	}):
		return withhold("the loop uses the index, which counts bytes in a string")
	case read.holder == nil && len(u.ranges) == 1:
		r.replace(c.Node(), operand)
		return r.done("range over %s itself", subject)
	}
	var stmt ast.Node
	if read.holder != nil {
		declared, _, _ := declaration(read.holder.def)
		stmt = declared.Node()
	} else {
		for around := range c.Enclosing() {
			if stmt = around.Node(); inList(around) {
				break
			}
		}
	}
	v := r.variable(operand)
	if v == nil || !r.private(v) || !r.meansSameAt(operand, stmt.Pos()) || hasGoto(c) || is[*ast.CaseClause](stmt) || is[*ast.CommClause](stmt) ||
		slices.ContainsFunc(v.uses, func(use cursor) bool { return isWrite(use) && !leavesRunesAlone(use, read) }) ||
		slices.ContainsFunc(read.at, func(use cursor) bool { return !r.meansSameAt(operand, use.Node().Pos()) }) {
		return withhold("%s is not a local that stays the same while its runes are read", subject)
	}
	for _, name := range []string{"string", "rune", "int"} {
		r.builtin(name, at)
	}
	text, declarations := v.Name(), ""
	if !isPlain(v.Type(), types.String) {
		text = "string(" + text + ")"
	}
	if len(u.counts) > 0 {
		count := r.pkg("unicode/utf8", at) + "RuneCountInString(" + text + ")"
		if len(u.counts) > 1 || readOnEachTurn(c, read) {
			name := r.local("runeCount")
			declarations, count = name+" := "+count+"\n", name
		}
		for _, use := range u.counts {
			r.replace(use.Parent().Node(), count)
		}
	}
	for _, use := range u.ranges {
		r.replace(use.Node(), text)
	}
	if len(u.picks) > 0 {
		name := r.local("runeAt")
		declarations += fmt.Sprintf(runeAtCode, name, text, r.local("place"), r.local("n", "seen"), r.local("r", "char")) + "\n"
		for _, use := range u.picks {
			index := r.elementRead(use)
			if !isInt(index) || !r.isConst(index) {
				return withhold("a rune is read at a place that is computed, which could be far into %s", subject)
			}
			r.replace(use.Parent().Node(), name+"(", index, ")")
		}
	}
	if len(u.parts) > 0 {
		name := r.local("runeRange")
		declarations += fmt.Sprintf(runeRangeCode, name, text, r.local("from", "first"), r.local("to", "limit"), r.local("start", "startByte"), r.local("n", "seen"), r.local("i", "at")) + "\n"
		for _, use := range u.parts {
			part := use.Parent().Node().(*ast.SliceExpr)
			if part.High == nil || part.Slice3 || !isInt(part.Low) || !isInt(part.High) {
				return withhold("a part runs to the end of %s, where a slice of the string would keep invalid bytes that the runes lose", subject)
			}
			old, low := ast.Node(part), any("0")
			if outer := use.Parent().Parent().Node().(ast.Expr); isPlain(r.typeOf(outer), types.String) {
				old = outer
			}
			if part.Low != nil {
				low = part.Low
			}
			r.replace(old, name+"(", low, ", ", part.High, ")")
		}
	}
	switch {
	case read.holder == nil:
		r.before(stmt, declarations[:len(declarations)-1])
	case declarations == "":
		r.dropHolder(read.holder)
	default:
		r.replace(stmt, declarations[:len(declarations)-1])
	}
	return r.done("read the characters of %s in place", subject)
}

// leavesRunesAlone reports whether a write to the string comes before its runes are made, or after their last reader.
func leavesRunesAlone(write cursor, read reading) bool {
	if read.holder == nil {
		return true
	}
	return write.Node().Pos() < read.holder.Pos() || (is[*ast.AssignStmt](write.Parent().Node()) && write.Parent().Node().End() >= read.end() && !readOnEachTurn(read.holder.def, read))
}
