package needless

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/identity"
	"whet.example/whet/internal/rules/query"
)

// lengthTest is a comparison of a list's length with a constant.
type lengthTest struct {
	at    query.Cursor
	op    token.Token
	bound int64
}

func (t lengthTest) holds(length int64) bool {
	return constant.Compare(constant.MakeInt64(length), t.op, constant.MakeInt64(t.bound))
}

func lengthTestOf(f *query.Function, list query.Cursor) (lengthTest, bool) {
	if f.ArgumentOf(list, "len") != nil {
		if other, op := query.ComparedWith(list.Parent()); other != nil {
			bound, ok := f.PortableInt(other)
			return lengthTest{list.Parent().UnparenEnclosing().Parent(), op, bound}, ok
		}
	}
	return lengthTest{}, false
}

// pieceUse sums up what is read of a list.
type pieceUse struct {
	highest int64 // constant index, or -1
	tests   []lengthTest
	// counted is set if the length is used for more than those tests and finding the last piece.
	counted, last, ranged, joined, searched, other bool
}

// fixed reports whether all that is read lies among a known number of first pieces.
func (u pieceUse) fixed() bool {
	return !u.counted && !u.last && !u.ranged && !u.joined && !u.searched && !u.other
}

// needed is that number.
func (u pieceUse) needed() int64 {
	n := u.highest + 1
	for _, t := range u.tests {
		n = max(n, t.bound)
		if t.holds(t.bound) != t.holds(t.bound+1) {
			n = max(n, t.bound+1)
		}
	}
	return n
}

func piecesUsed(f *query.Function, read query.Reading) pieceUse {
	u := pieceUse{highest: -1, other: len(read.At) == 0}
	var lastIndex ast.Expr
	for _, c := range read.At {
		index := f.ElementRead(c)
		at, isFixed := f.PortableInt(index)
		test, isTest := lengthTestOf(f, c)
		switch {
		case isFixed:
			u.highest = max(u.highest, at)
		case index != nil && read.Holder != nil && types.ExprString(index) == "len("+read.Holder.Name()+") - 1":
			u.last, lastIndex = true, index
		case lastIndex != nil && query.Inside(c.Node(), lastIndex):
		case isTest:
			u.tests = append(u.tests, test)
		case f.ArgumentOf(c, "len") != nil:
			u.counted = true
		case c.ParentEdgeKind() == edge.RangeStmt_X:
			u.ranged = true
		case f.ArgumentOf(c, "strings.Join", "bytes.Join") != nil:
			u.joined = true
		case c.ParentEdgeKind() == edge.SliceExpr_X && f.ArgumentOf(c.Parent(), "strings.Join") != nil:
			u.joined = true
		case f.ArgumentOf(c, "slices.Contains", "slices.ContainsFunc") != nil:
			u.searched = true
		default:
			u.other = true
		}
	}
	return u
}

// mostPieces is the most that are taken one by one. Code that reads more wants the list.
const mostPieces = 8

func splitInspection(f *query.Function, c query.Cursor) *engine.Site {
	call, read := c.Node().(*ast.CallExpr), f.ReadingOf(c)
	use, subject := piecesUsed(f, read), f.Brief(call.Args[0], "the text")
	pkg, splitter, _ := strings.Cut(f.Callee(call), ".")
	sp := splitting{call: call, read: read, use: use, kind: splitter}
	if splitter == "SplitN" {
		sp.limit, _ = f.PortableInt(call.Args[2])
		if sp.limit < 0 {
			sp.kind = "Split"
		}
	}
	seq := pkg + "." + strings.TrimSuffix(splitter, "N") + "Seq"
	var purpose, advice string
	var rewrite func(*engine.Rewriter, splitting) error
	switch {
	case use.other || readOnEachTurn(c, read) || (sp.kind == "SplitN" && (sp.limit != 2 || !use.fixed())):
		return nil
	case use.ranged && len(read.At) == 1:
		purpose, advice, rewrite = "to go through the pieces once", "range over "+seq+", or Cut one piece at a time", rangeOverPieces
	case use.ranged:
		return nil
	case use.joined && sp.kind == "Split":
		purpose, advice = "to join pieces of it again", "use ReplaceAll, or slice "+subject+" at the Index of the separator"
	case use.joined:
		return nil
	case use.searched:
		purpose, advice = "to look for one piece", "range over "+seq+", and stop at the first that matches"
	case use.last:
		purpose, advice, rewrite = "for its last piece", "slice "+subject+" after the LastIndex of the separator", takeLastPiece
	case use.highest < 0:
		purpose, advice, rewrite = "to count the pieces", "count the separators in "+subject+" with "+pkg+".Count", countPieces
	case use.fixed() && use.needed() <= mostPieces:
		purpose, advice, rewrite = fmt.Sprintf("to read no further than piece %d", use.highest+1), "take the pieces from "+subject+" with "+pkg+".Cut", cutPieces
	default:
		return nil
	}
	if strings.HasPrefix(splitter, "Fields") && !use.ranged {
		advice = "range over " + seq + "(" + subject + "), which makes no list, and stop when you have the answer"
	}
	s := &engine.Site{
		Message: fmt.Sprintf("%s is split into a new list only %s", subject, purpose), Advice: advice,
		Rewrite: func(r *engine.Rewriter) error {
			sep, _ := r.PortableString(call.Args[min(1, len(call.Args)-1)])
			switch {
			case pkg == "bytes":
				return engine.Withhold("the pieces of a []byte share its memory and have their own capacity, so whet leaves this to you")
			case !read.Exact:
				return engine.Withhold("%s is also set elsewhere, or is declared in the head of a statement", read.Holder.Name())
			case rewrite == nil || (!use.ranged && sp.kind != "Split" && sp.kind != "SplitN"):
				return engine.Withhold("the fix needs a loop in place of the expression")
			case !use.ranged && sep == "":
				return engine.Withhold("the separator could be empty, which splits by character")
			}
			sp.text, sp.separator, sp.width = r.Text(call.Args[0]), r.Text(call.Args[min(1, len(call.Args)-1)]), len(sep)
			sp.strings = r.Pkg("strings", call.Pos())
			return rewrite(r, sp)
		},
	}
	identity.Offer(f, s, identity.Escape, c)
	return s
}

// splitting is a call that splits a string, and what is read of its result.
type splitting struct {
	call  *ast.CallExpr
	read  query.Reading
	use   pieceUse
	kind  string // the function's name
	limit int64  // of SplitN
	width int    // of a constant separator

	text, separator, strings string // as source
}

// redeclare puts new statements in place of the declaration of the list.
func redeclare(r *engine.Rewriter, sp splitting, format string, args ...any) {
	stmt, _, _ := query.Declaration(sp.read.Holder.Def)
	r.Replace(stmt.Node(), fmt.Sprintf(format, args...))
}

func rangeOverPieces(r *engine.Rewriter, sp splitting) error {
	at := sp.read.At[0]
	loop := at.Parent().Node().(*ast.RangeStmt)
	if loop.Value == nil || types.ExprString(loop.Key) != "_" || loop.Tok != token.DEFINE {
		return engine.Withhold("the loop uses the index of each piece, or variables from outside it")
	}
	if v := sp.read.Holder; v != nil {
		stmt, _, _ := query.Declaration(v.Def)
		if next, _ := stmt.NextSibling(); next != at.Parent() {
			return engine.Withhold("other statements stand between the split and the loop")
		}
		r.DropHolder(v)
	}
	piece := r.Variable(loop.Value)
	switch {
	case sp.kind == "FieldsFunc":
		return engine.Withhold("the function that finds separators would run between the turns of the loop, and not all before it")
	case r.Allows("go1.24") && r.CanRunDeeper(loop.Body) == nil:
		args := sp.text
		if sp.kind != "Fields" {
			args += ", " + sp.separator
		}
		r.Splice(loop.Key.Pos(), loop.X.End(), fmt.Sprintf("%s := range %s%sSeq(%s)", r.Text(loop.Value), sp.strings, sp.kind, args))
	case r.Allows("go1.18") && sp.kind == "Split" && sp.width > 0 && piece != nil && !r.Shared(piece) &&
		query.Is[*ast.BasicLit](sp.call.Args[1]):
		rest, more := r.Local("rest", "unread"), r.Local("more", "hasMore")
		r.Splice(loop.Key.Pos(), loop.X.End(), fmt.Sprintf("%s, %s, %s := \"\", %s, %s; %[3]s;", piece.Name(), rest, more, sp.text, r.Builtin("true", loop.Pos())))
		r.Splice(loop.Body.Lbrace+1, loop.Body.Lbrace+1, fmt.Sprintf("\n%s, %s, %s = %sCut(%[2]s, %[5]s);", piece.Name(), rest, more, sp.strings, sp.separator))
	case r.Allows("go1.24"):
		return engine.Withhold("an iterator would call the loop's body, and %v", r.CanRunDeeper(loop.Body))
	default:
		return engine.Withhold("%sSeq needs Go 1.24 in go.mod", sp.kind)
	}
	return r.Done("go through the pieces of %s without a list", r.Brief(sp.call.Args[0], "the text"))
}

func takeLastPiece(r *engine.Rewriter, sp splitting) error {
	if sp.width != 1 {
		return engine.Withhold("a separator of several bytes can overlap itself, and then LastIndex finds another one than Split")
	}
	if sp.use.highest >= 0 || sp.use.counted || len(sp.use.tests) > 0 || !r.IsNamePath(sp.call.Args[0]) {
		return engine.Withhold("more than the last piece is used, or the text would be computed twice")
	}
	last := r.Local("last", "lastPiece")
	redeclare(r, sp, "%s := %s[%sLastIndex(%[2]s, %[4]s)+1:]", last, sp.text, sp.strings, sp.separator)
	for _, c := range sp.read.At {
		if r.ElementRead(c) != nil {
			r.Replace(c.Parent().Node(), last)
		}
	}
	return r.Done("slice the last piece from %s", sp.text)
}

func countPieces(r *engine.Rewriter, sp splitting) error {
	if sp.use.counted && sp.read.Holder == nil {
		r.Replace(sp.read.At[0].Parent().Node(), "("+sp.strings+"Count(", sp.call.Args[0], ", ", sp.call.Args[1], ") + 1)")
		return r.Done("count the separators in %s", r.Brief(sp.call.Args[0], "the text"))
	}
	if sp.kind != "Split" || sp.read.Holder == nil {
		return cutPieces(r, sp)
	}
	count := r.Local("count", "pieces")
	redeclare(r, sp, "%s := %sCount(%s, %s) + 1", count, sp.strings, sp.text, sp.separator)
	for _, c := range sp.read.At {
		r.Replace(c.Parent().Node(), count)
	}
	return r.Done("count the separators in %s", r.Brief(sp.call.Args[0], "the text"))
}

func cutPieces(r *engine.Rewriter, sp splitting) error {
	subject, n := r.Brief(sp.call.Args[0], "the text"), sp.use.needed()
	cut := fmt.Sprintf("%sCut(%s, %s)", sp.strings, sp.text, sp.separator)
	piece := sp.read.At[0].Parent()
	left, right, op := query.Single(piece.Parent().Node())
	switch canCut := r.Allows("go1.18"); {
	case canCut && sp.read.Holder == nil && sp.use.highest == 0 && right == piece.Node() && query.Is[*ast.Ident](left) &&
		(op == token.DEFINE || op == token.ASSIGN):
		r.Replace(piece.Parent().Node(), left, ", _, _ "+op.String()+" "+cut)
	case canCut && sp.read.Holder != nil && (sp.kind == "SplitN" || (n <= 2 && sp.use.highest <= 0)):
		if err := cutInTwo(r, sp, cut); err != nil {
			return err
		}
	case sp.kind == "SplitN":
		return engine.Withhold("the fix needs Cut, which came with Go 1.18, and a statement of its own")
	case canCut && sp.read.Holder != nil && query.Is[*ast.BasicLit](sp.call.Args[1]) &&
		!query.Mentions(sp.call, sp.read.Holder.Name()):
		list, one, rest, more := sp.read.Holder.Name(), r.Local("piece", "part"), r.Local("rest", "unread"), r.Local("more", "hasMore")
		at := sp.call.Pos()
		redeclare(r, sp, "%s := %s([]%s, 0, %d)\nfor %s, %s, %s := \"\", %s, %s; %[7]s && %[10]s(%[1]s) < %[4]d; {\n%[5]s, %[6]s, %[7]s = %[11]sCut(%[6]s, %[12]s)\n%[1]s = %[13]s(%[1]s, %[5]s)\n}",
			list, r.Builtin("make", at), r.Builtin("string", at), n, one, rest, more, sp.text, r.Builtin("true", at), r.Builtin("len", at), sp.strings, sp.separator, r.Builtin("append", at))
	default:
		r.Replace(sp.call, sp.strings+"SplitN(", sp.call.Args[0], ", ", sp.call.Args[1], fmt.Sprintf(", %d)", max(n, sp.use.highest+2)))
	}
	return r.Done("cut from %s only the pieces that are read", subject)
}

// cutInTwo serves readers that can tell only one piece from two.
func cutInTwo(r *engine.Rewriter, sp splitting, cut string) error {
	names := []string{"_", "_", "_"}
	name := func(i int64) string {
		if names[i] == "_" {
			names[i] = r.Local([][]string{{"before", "head"}, {"after", "tail"}, {"found", "hasSeparator"}}[i]...)
		}
		return names[i]
	}
	for _, c := range sp.read.At {
		if t, ok := lengthTestOf(r.Function, c); ok {
			if t.holds(1) == t.holds(2) {
				return engine.Withhold("a test of its length always comes out the same")
			}
			yes, no := name(2), "!"+name(2)
			if t.holds(1) {
				yes, no = no, yes
			}
			r.ReplaceTest(t.at, yes, no)
			continue
		}
		index, _ := r.ConstInt(r.ElementRead(c))
		checked := slices.ContainsFunc(r.ConditionsAt(c), func(k query.KnownCondition) bool {
			return slices.ContainsFunc(sp.use.tests, func(t lengthTest) bool { return t.at.Node() == k.Test && t.holds(1) != k.Held })
		})
		if index > 1 || (index == 1 && !checked) {
			return engine.Withhold("%s panics when the separator is missing, and Cut would not", r.Text(c.Parent().Node()))
		}
		r.Replace(c.Parent().Node(), name(index))
	}
	redeclare(r, sp, "%s := %s", strings.Join(names, ", "), cut)
	return nil
}
