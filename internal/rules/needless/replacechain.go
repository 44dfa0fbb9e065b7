package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file turns, for needless-copy, a run of calls that each replace one byte into one pass over the text.
//
//	s = strings.ReplaceAll(s, "&", "&amp;")    var escapeReplacer = strings.NewReplacer("&", "&amp;", "<", "&lt;", ...)
//	s = strings.ReplaceAll(s, "<", "&lt;")
//	...                                        s = escapeReplacer.Replace(s)
//
// A longer old text is left alone: an earlier replacement can make or break a match of it, and a Replacer is slower on it.

// shortestChain is the number of passes from which one Replacer is faster.
const shortestChain = 3

// replacement is a call that replaces every occurrence of one byte by a literal.
type replacement struct {
	query.Cursor
	text     ast.Expr
	old, new string
}

func replacementAt(f *query.Function, e ast.Expr) *replacement {
	call := f.CallTo(e, "strings.Replace", "strings.ReplaceAll")
	if call == nil || call != e || len(call.Args) < 3 || !query.Is[*ast.BasicLit](call.Args[1]) || !query.Is[*ast.BasicLit](call.Args[2]) {
		return nil
	}
	if limit, isConst := f.PortableInt(call.Args[len(call.Args)-1]); len(call.Args) == 4 && (!isConst || limit >= 0) {
		return nil
	}
	link := &replacement{Cursor: f.CursorOf(call), text: call.Args[0]}
	link.old, _ = f.ConstString(call.Args[1])
	link.new, _ = f.ConstString(call.Args[2])
	if len(link.old) != 1 || query.IsPostponed(link.Cursor) {
		return nil
	}
	return link
}

// nested returns the replacements in an expression, innermost first.
func nested(f *query.Function, e ast.Expr) (links []*replacement) {
	for link := replacementAt(f, e); link != nil; link = replacementAt(f, link.text) {
		links = slices.Insert(links, 0, link)
	}
	return links
}

func findReplaceChains(f *query.Function) (sites []*engine.Site) {
	var taken []ast.Node
	for _, c := range f.Calls("strings.Replace", "strings.ReplaceAll") {
		links := nested(f, c.Node().(ast.Expr))
		if len(links) == 0 || slices.Contains(taken, c.Node()) {
			continue
		}
		more, stmts := laterReplacements(f, c)
		links = append(links, more...)
		s := &engine.Site{Mechanism: engine.Calling("strings.Replace")}
		for _, link := range links {
			s.Nodes = append(s.Nodes, link.Node())
		}
		taken = append(taken, s.Nodes...)
		if len(links) >= shortestChain {
			s.Message = fmt.Sprintf("%d calls of Replace each go through the whole text, and copy it if they find something", len(links))
			s.Advice = "let {function} replace them all in one pass, with a strings.Replacer in a package-level variable"
			s.Rewrite = func(r *engine.Rewriter) error { return replaceInOnePass(r, c, links, stmts) }
			sites = append(sites, s)
		}
	}
	return sites
}

// laterReplacements follows the variable that the call at c is assigned to, through the statements right after it.
func laterReplacements(f *query.Function, c query.Cursor) (links []*replacement, stmts []ast.Node) {
	target, _, op := query.Single(c.Parent().Node())
	if (op != token.ASSIGN && op != token.DEFINE) || !query.InList(c.Parent()) || !f.IsNamePath(target) {
		return nil, nil
	}
	for next, ok := c.Parent().NextSibling(); ok; next, ok = next.NextSibling() {
		left, value, op := query.Single(next.Node())
		// The variable then holds the final text where it held the last but one, so nothing else may see it.
		if ret, ok := next.Node().(*ast.ReturnStmt); ok && len(ret.Results) == 1 && f.Variable(target) != nil && !f.Shared(f.Variable(target)) {
			left, value, op = target, ret.Results[0], token.ASSIGN
		}
		more := nested(f, value)
		if op != token.ASSIGN || len(more) == 0 || !f.Same(left, target) || !f.Same(more[0].text, target) {
			break
		}
		links, stmts = append(links, more...), append(stmts, next.Node())
		if query.Is[*ast.ReturnStmt](next.Node()) {
			break
		}
	}
	return links, stmts
}

func replaceInOnePass(r *engine.Rewriter, first query.Cursor, links []*replacement, later []ast.Node) error {
	if err := r.SafeDuringInit(); err != nil {
		return err
	}
	var olds, pairs []string
	for i, link := range links {
		if slices.Contains(olds, link.old) {
			continue // only those that other replacements put in are left by then
		}
		final := link.new
		for _, next := range links[i+1:] {
			final = strings.ReplaceAll(final, next.old, next.new)
		}
		olds, pairs = append(olds, link.old), append(pairs, strconv.Quote(link.old)+", "+strconv.Quote(final)+",\n")
	}
	value := r.Pkg("strings", r.Decl.Pos()) + "NewReplacer(\n" + strings.Join(pairs, "") + ")"
	name := r.Declare(engine.Global{Value: value}, nil, r.NameChoices(engine.HoistKind{Suffix: "Replacer"}, nil, nil)...)
	r.Replace(first.Node(), name+".Replace(", links[0].text, ")")
	for _, stmt := range later {
		if ret, ok := stmt.(*ast.ReturnStmt); ok {
			r.Replace(ret.Results[0], nested(r.Function, ret.Results[0])[0].text)
		} else if above, beside := r.Remove(stmt, stmt); above+beside != "" {
			r.KeepComments(above + strings.TrimPrefix(strings.TrimSpace(beside)+"\n", "\n"))
		}
	}
	return r.Done("make %s replacements in one pass", strconv.Itoa(len(links)))
}
