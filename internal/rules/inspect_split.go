package rules

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// lengthTest is a comparison of a list's length with a constant.
type lengthTest struct {
	at    cursor
	op    token.Token
	bound int64
}

func (t lengthTest) holds(length int64) bool {
	return constant.Compare(constant.MakeInt64(length), t.op, constant.MakeInt64(t.bound))
}

func (f *function) lengthTest(list cursor) (lengthTest, bool) {
	if f.argumentOf(list, "len") != nil {
		if other, op := comparedWith(list.Parent()); other != nil {
			bound, ok := f.constInt(other)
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
		if n = max(n, t.bound); t.holds(t.bound) != t.holds(t.bound+1) {
			n = max(n, t.bound+1)
		}
	}
	return n
}

func (f *function) piecesUsed(read reading) pieceUse {
	u := pieceUse{highest: -1, other: len(read.at) == 0}
	var lastIndex ast.Expr
	for _, c := range read.at {
		index := f.elementRead(c)
		at, isFixed := f.constInt(index)
		test, isTest := f.lengthTest(c)
		switch {
		case isFixed:
			u.highest = max(u.highest, at)
		case index != nil && read.holder != nil && types.ExprString(index) == "len("+read.holder.Name()+") - 1":
			u.last, lastIndex = true, index
		case lastIndex != nil && inside(c.Node(), lastIndex):
		case isTest:
			u.tests = append(u.tests, test)
		case f.argumentOf(c, "len") != nil:
			u.counted = true
		case c.ParentEdgeKind() == edge.RangeStmt_X:
			u.ranged = true
		case f.argumentOf(c, "strings.Join", "bytes.Join") != nil:
			u.joined = true
		case c.ParentEdgeKind() == edge.SliceExpr_X && f.argumentOf(c.Parent(), "strings.Join") != nil:
			u.joined = true
		case f.argumentOf(c, "slices.Contains", "slices.ContainsFunc") != nil:
			u.searched = true
		default:
			u.other = true
		}
	}
	return u
}

// mostPieces is the most that are taken one by one. Code that reads more wants the list.
const mostPieces = 8

func (f *function) splitInspection(c cursor) *site {
	call, read := c.Node().(*ast.CallExpr), f.readingOf(c)
	use, subject := f.piecesUsed(read), f.brief(call.Args[0], "the text")
	pkg, splitter, _ := strings.Cut(f.callee(call), ".")
	sp := splitting{call: call, read: read, use: use, kind: splitter}
	if splitter == "SplitN" {
		if sp.limit, _ = f.constInt(call.Args[2]); sp.limit < 0 {
			sp.kind = "Split"
		}
	}
	seq := pkg + "." + strings.TrimSuffix(splitter, "N") + "Seq"
	var purpose, advice string
	var rewrite func(*rewriter, splitting) error
	switch {
	case use.other || readOnEachTurn(c, read) || (sp.kind == "SplitN" && (sp.limit != 2 || !use.fixed())):
		return nil
	case use.ranged && len(read.at) == 1:
		purpose, advice, rewrite = "to go through the pieces once", "range over "+seq+", or Cut one piece at a time", (*rewriter).rangeOverPieces
	case use.ranged:
		return nil
	case use.joined && sp.kind == "Split":
		purpose, advice, rewrite = "to join pieces of it again", "use ReplaceAll, or slice "+subject+" at the Index of the separator", (*rewriter).replaceSeparator
	case use.joined:
		return nil
	case use.searched:
		purpose, advice = "to look for one piece", "range over "+seq+", and stop at the first that matches"
	case use.last:
		purpose, advice, rewrite = "for its last piece", "slice "+subject+" after the LastIndex of the separator", (*rewriter).takeLastPiece
	case use.highest < 0:
		purpose, advice, rewrite = "to count the pieces", "count the separators in "+subject+" with "+pkg+".Count", (*rewriter).countPieces
	case use.fixed() && use.needed() <= mostPieces:
		purpose, advice, rewrite = fmt.Sprintf("to read no further than piece %d", use.highest+1), "take the pieces from "+subject+" with "+pkg+".Cut", (*rewriter).cutPieces
	default:
		return nil
	}
	if strings.HasPrefix(splitter, "Fields") && !use.ranged {
		advice = "range over " + seq + "(" + subject + "), which makes no list, and stop when you have the answer"
	}
	return &site{
		message: fmt.Sprintf("%s is split into a new list only %s", subject, purpose), advice: advice,
		rewrite: func(r *rewriter) error {
			sep, _ := r.constString(call.Args[min(1, len(call.Args)-1)])
			switch {
			case pkg == "bytes":
				return withhold("the pieces of a []byte share its memory and have their own capacity, so whet leaves this to you")
			case !read.exact:
				return withhold("%s is also set elsewhere, or is declared in the head of a statement", read.holder.Name())
			case rewrite == nil || (!use.ranged && sp.kind != "Split" && sp.kind != "SplitN"):
				return withhold("it takes a loop in place of the expression")
			case !use.ranged && sep == "":
				return withhold("the separator could be empty, which splits by character")
			}
			sp.text, sp.separator, sp.width = r.text(call.Args[0]), r.text(call.Args[min(1, len(call.Args)-1)]), len(sep)
			sp.strings = r.pkg("strings", call.Pos())
			return rewrite(r, sp)
		},
	}
}

// splitting is a call that splits a string, and what is read of its result.
type splitting struct {
	call  *ast.CallExpr
	read  reading
	use   pieceUse
	kind  string // the function's name
	limit int64  // of SplitN
	width int    // of a constant separator

	text, separator, strings string // as source
}

// redeclare puts new statements in place of the declaration of the list.
func (r *rewriter) redeclare(sp splitting, format string, args ...any) {
	stmt, _, _ := declaration(sp.read.holder.def)
	r.replace(stmt.Node(), fmt.Sprintf(format, args...))
}

func (r *rewriter) rangeOverPieces(sp splitting) error {
	at := sp.read.at[0]
	loop := at.Parent().Node().(*ast.RangeStmt)
	if loop.Value == nil || types.ExprString(loop.Key) != "_" || loop.Tok != token.DEFINE {
		return withhold("the loop uses the index of each piece, or variables from outside it")
	}
	if v := sp.read.holder; v != nil {
		stmt, _, _ := declaration(v.def)
		if next, _ := stmt.NextSibling(); next != at.Parent() {
			return withhold("other statements stand between the split and the loop")
		}
		r.dropHolder(v)
	}
	piece := r.variable(loop.Value)
	switch {
	case sp.kind == "FieldsFunc":
		return withhold("the function that finds separators would run between the turns of the loop")
	case r.allows("go1.24") && !has(loop.Body, func(n ast.Node) bool { return r.callTo(n, "recover") != nil }):
		args := sp.text
		if sp.kind != "Fields" {
			args += ", " + sp.separator
		}
		r.splice(loop.Key.Pos(), loop.X.End(), fmt.Sprintf("%s := range %s%sSeq(%s)", r.text(loop.Value), sp.strings, sp.kind, args))
	case r.allows("go1.18") && sp.kind == "Split" && sp.width > 0 && piece != nil && !r.shared(piece) && is[*ast.BasicLit](sp.call.Args[1]):
		rest, more := r.local("rest", "unread"), r.local("more", "hasMore")
		r.splice(loop.Key.Pos(), loop.X.End(), fmt.Sprintf("%s, %s, %s := \"\", %s, %s; %[3]s;", piece.Name(), rest, more, sp.text, r.builtin("true", loop.Pos())))
		r.splice(loop.Body.Lbrace+1, loop.Body.Lbrace+1, fmt.Sprintf("\n%s, %s, %s = %sCut(%[2]s, %[5]s);", piece.Name(), rest, more, sp.strings, sp.separator))
	default:
		return withhold("%sSeq needs Go 1.24 in go.mod", sp.kind)
	}
	return r.done("go through the pieces of %s without a list", r.brief(sp.call.Args[0], "the text"))
}

func (r *rewriter) replaceSeparator(sp splitting) error {
	joining := r.argumentOf(sp.read.at[0], "strings.Join")
	if sp.read.holder != nil || joining == nil || !r.allows("go1.12") {
		return withhold("the pieces are kept in a variable, or only some are joined")
	}
	r.replace(joining, sp.strings+"ReplaceAll(", sp.call.Args[0], ", ", sp.call.Args[1], ", ", joining.Args[1], ")")
	return r.done("replace the separator in %s", r.brief(sp.call.Args[0], "the text"))
}

func (r *rewriter) takeLastPiece(sp splitting) error {
	if sp.width != 1 {
		return withhold("a separator of several bytes can overlap itself, and then LastIndex finds another one than Split")
	}
	if sp.use.highest >= 0 || sp.use.counted || len(sp.use.tests) > 0 || !r.isNamePath(sp.call.Args[0]) {
		return withhold("more than the last piece is used, or the text would be computed twice")
	}
	last := r.local("last", "lastPiece")
	r.redeclare(sp, "%s := %s[%sLastIndex(%[2]s, %[4]s)+1:]", last, sp.text, sp.strings, sp.separator)
	for _, c := range sp.read.at {
		if r.elementRead(c) != nil {
			r.replace(c.Parent().Node(), last)
		}
	}
	return r.done("slice the last piece from %s", sp.text)
}

func (r *rewriter) countPieces(sp splitting) error {
	if sp.kind != "Split" {
		return r.cutPieces(sp)
	}
	count := fmt.Sprintf("%sCount(%s, %s) + 1", sp.strings, sp.text, sp.separator)
	if sp.read.holder != nil {
		name := r.local("count", "pieces")
		r.redeclare(sp, "%s := %s", name, count)
		count = name
	}
	for _, c := range sp.read.at {
		r.replaceExpr(c.Parent(), count)
	}
	return r.done("count the separators in %s", r.brief(sp.call.Args[0], "the text"))
}

func (r *rewriter) cutPieces(sp splitting) error {
	subject, n := r.brief(sp.call.Args[0], "the text"), sp.use.needed()
	cut := fmt.Sprintf("%sCut(%s, %s)", sp.strings, sp.text, sp.separator)
	piece := sp.read.at[0].Parent()
	left, right, op := single(piece.Parent().Node())
	switch canCut := r.allows("go1.18"); {
	case canCut && sp.read.holder == nil && sp.use.highest == 0 && right == piece.Node() && is[*ast.Ident](left) && (op == token.DEFINE || op == token.ASSIGN):
		r.replace(piece.Parent().Node(), left, ", _, _ "+op.String()+" "+cut)
	case canCut && sp.read.holder != nil && (sp.kind == "SplitN" || (n <= 2 && sp.use.highest <= 0)):
		if err := r.cutInTwo(sp, cut); err != nil {
			return err
		}
	case sp.kind == "SplitN":
		return withhold("the fix needs Cut, which came with Go 1.18, and a statement of its own")
	case canCut && sp.read.holder != nil && is[*ast.BasicLit](sp.call.Args[1]) && !mentions(sp.call, sp.read.holder.Name()):
		list, one, rest, more := sp.read.holder.Name(), r.local("piece", "part"), r.local("rest", "unread"), r.local("more", "hasMore")
		at := sp.call.Pos()
		r.redeclare(sp, "%s := %s([]%s, 0, %d)\nfor %s, %s, %s := \"\", %s, %s; %[7]s && %[10]s(%[1]s) < %[4]d; {\n%[5]s, %[6]s, %[7]s = %[11]sCut(%[6]s, %[12]s)\n%[1]s = %[13]s(%[1]s, %[5]s)\n}",
			list, r.builtin("make", at), r.builtin("string", at), n, one, rest, more, sp.text, r.builtin("true", at), r.builtin("len", at), sp.strings, sp.separator, r.builtin("append", at))
	default:
		r.replace(sp.call, sp.strings+"SplitN(", sp.call.Args[0], ", ", sp.call.Args[1], fmt.Sprintf(", %d)", max(n, sp.use.highest+2)))
	}
	return r.done("cut from %s only the pieces that are read", subject)
}

// cutInTwo serves readers that can tell only one piece from two.
func (r *rewriter) cutInTwo(sp splitting, cut string) error {
	names := []string{"_", "_", "_"}
	name := func(i int64) string {
		if names[i] == "_" {
			names[i] = r.local([][]string{{"before", "head"}, {"after", "tail"}, {"found", "hasSeparator"}}[i]...)
		}
		return names[i]
	}
	for _, c := range sp.read.at {
		if t, ok := r.lengthTest(c); ok {
			if t.holds(1) == t.holds(2) {
				return withhold("a test of its length always comes out the same")
			}
			yes, no := name(2), "!"+name(2)
			if t.holds(1) {
				yes, no = no, yes
			}
			r.replaceTest(t.at, yes, no)
			continue
		}
		index, _ := r.constInt(r.elementRead(c))
		checked := slices.ContainsFunc(r.conditionsAt(c), func(k knownCondition) bool {
			return slices.ContainsFunc(sp.use.tests, func(t lengthTest) bool { return t.at.Node() == k.test && t.holds(1) != k.held })
		})
		if index > 1 || (index == 1 && !checked) {
			return withhold("%s panics when the separator is missing, and Cut would not", r.text(c.Parent().Node()))
		}
		r.replace(c.Parent().Node(), name(index))
	}
	r.redeclare(sp, "%s := %s", strings.Join(names, ", "), cut)
	return nil
}
