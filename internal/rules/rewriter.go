package rules

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
)

// rewriter collects the edits to one function.
type rewriter struct {
	*function
	names Names
	// requested is set if the user named this fix, and so takes one that can change behaviour.
	requested bool
	// needsRequest is set if a site was left alone for want of that.
	needsRequest bool
	globalsAbove *ast.GenDecl // if not above the function
	draft
}

// draft is the part of a rewriter that is thrown away when a site is withheld half way.
type draft struct {
	edits     []edit.Edit
	removed   []edit.Edit // whole lines
	imports   []string
	globals   []global
	helpers   []Helper
	locals    []string
	callers   []string // the other functions that are edited
	summaries []summary
	caveats   []summary
	changes   string // the first way in which behaviour could change
	err       error  // the first reason found by a helper that has no result to carry it
}

// global is a package-level variable that the rewrite adds.
type global struct{ name, doc, value, comment string }

// try runs one site's rewrite, and keeps its edits only if all of it went well.
func (r *rewriter) try(rewrite func(*rewriter) error) (err error) {
	saved := r.draft
	defer func() {
		if err != nil {
			r.draft = saved
		}
	}()
	if bug := r.Try("a rewrite", func() { err = cmp.Or(rewrite(r), r.err) }); bug != nil {
		return withhold("%v", bug)
	}
	if _, overlap := edit.Apply(r.File.Content, slices.Concat(r.edits, r.removed)); err == nil && overlap != nil {
		err = withhold("it overlaps another rewrite in the same statement")
	}
	if err == nil && r.changes != "" && !r.requested {
		r.needsRequest = true
		err = withhold("%s; name the fix with --only to have it all the same", r.changes)
	}
	return err
}

func (r *rewriter) fail(format string, args ...any) { r.err = cmp.Or(r.err, withhold(format, args...)) }

// summary is what one site's rewrite did. If it has a subject, the text has a %s for it.
type summary struct{ text, subject string }

// done records what a site's rewrite did.
func (r *rewriter) done(text string, subject ...string) error {
	if s := (summary{text, strings.Join(subject, "")}); !slices.Contains(r.summaries, s) {
		r.summaries = append(r.summaries, s)
	}
	return nil
}

// warn records what the rewrite could cost on other inputs than the workload's.
func (r *rewriter) warn(text, subject string) { r.caveats = append(r.caveats, summary{text, subject}) }

// onlyOnRequest records how the rewrite could change behaviour. It is then withheld, unless the user asks for it.
func (r *rewriter) onlyOnRequest(text, subject string) {
	r.warn(text, subject)
	r.changes = cmp.Or(r.changes, strings.Replace(text, "%s", subject, 1))
}

// summarize names together the subjects of which the same is said.
func summarize(summaries []summary) string {
	var texts []string
	subjects := map[string][]string{}
	for _, s := range summaries {
		if slices.Contains(subjects[s.text], s.subject) {
			continue
		}
		if subjects[s.text] = append(subjects[s.text], s.subject); len(subjects[s.text]) == 1 {
			texts = append(texts, s.text)
		}
	}
	for i, text := range texts {
		texts[i] = strings.Replace(text, "%s", unit.List(subjects[text]), 1)
	}
	return strings.Join(texts, "; ")
}

func (r *rewriter) splice(start, end token.Pos, text string) {
	if r.commentIn(start, end) {
		r.fail("the rewrite would lose a comment inside the expression")
	}
	r.edits = append(r.edits, edit.Edit{Start: r.File.Offset(start), End: r.File.Offset(end), New: text})
}

func (r *rewriter) commentIn(start, end token.Pos) bool {
	return slices.ContainsFunc(r.File.Syntax.Comments, func(g *ast.CommentGroup) bool { return start <= g.Pos() && g.Pos() < end })
}

// code is new source: strings, and nodes of the old source that stay where they are. Leaving
// them in place lets rewrites nest, and keeps the comments inside them.
type code []any

// join flattens strings, nodes and code into code.
func join(parts ...any) code {
	var all code
	for _, part := range parts {
		if inner, ok := part.(code); ok {
			all = append(all, inner...)
		} else {
			all = append(all, part)
		}
	}
	return all
}

// replace puts new code in a node's place. The nodes in it must lie inside that node, in order.
func (r *rewriter) replace(old ast.Node, parts ...any) {
	at, text := old.Pos(), ""
	for _, part := range join(parts...) {
		switch part := part.(type) {
		case string:
			text += part
		case ast.Node:
			if at < part.Pos() || text != "" {
				r.splice(at, part.Pos(), text)
			}
			at, text = part.End(), ""
		}
	}
	if at < old.End() || text != "" {
		r.splice(at, old.End(), text)
	}
}

// before adds statements in front of stmt, and of the comment that introduces it.
func (r *rewriter) before(stmt ast.Node, text string) {
	at := stmt.Pos()
	if doc := r.commentAbove(stmt); doc != nil {
		at = doc.Pos()
	}
	r.splice(at, at, text+"\n")
}

// after adds statements behind stmt, and behind the comment on its last line.
func (r *rewriter) after(stmt ast.Node, text string) {
	at := stmt.End()
	if comment := r.commentBeside(stmt); comment != nil {
		at = comment.End()
	}
	r.splice(at, at, "\n"+text)
}

func (r *rewriter) startsLine(pos token.Pos) bool {
	_, start := r.File.LineText(r.File.Line(pos))
	return strings.TrimSpace(string(r.File.Content[start:r.File.Offset(pos)])) == ""
}

func (r *rewriter) commentAbove(n ast.Node) *ast.CommentGroup {
	for _, g := range r.File.Syntax.Comments {
		if r.File.Line(g.End()) == r.File.Line(n.Pos())-1 && r.startsLine(g.Pos()) && r.startsLine(n.Pos()) {
			return g
		}
	}
	return nil
}

func (r *rewriter) commentBeside(n ast.Node) *ast.CommentGroup {
	for _, g := range r.File.Syntax.Comments {
		if g.Pos() >= n.End() && r.File.Line(g.Pos()) == r.File.Line(n.End()) &&
			strings.TrimSpace(string(r.File.Content[r.File.Offset(n.End()):r.File.Offset(g.Pos())])) == "" {
			return g
		}
	}
	return nil
}

func (r *rewriter) blank(line int) bool {
	text, _ := r.File.LineText(line)
	return strings.TrimSpace(text) == ""
}

// remove deletes the statements from first to last, and returns the comments that were theirs
// for the caller to put back elsewhere. A comment above is theirs if it introduces nothing else.
func (r *rewriter) remove(first, last ast.Node) (above, beside string) {
	start, end := first.Pos(), last.End()
	if g := r.commentBeside(last); g != nil {
		beside, end = " "+r.File.Text(g), g.End()
	}
	lastLine := r.File.Line(end)
	if g := r.commentAbove(first); g != nil && r.blank(lastLine+1) {
		above, start = r.File.Text(g)+"\n", g.Pos()
	}
	cut := edit.Edit{Start: r.File.Offset(start), End: r.File.Offset(end)}
	if text, lineStart := r.File.LineText(lastLine); r.startsLine(start) && strings.TrimSpace(text[min(len(text), cut.End-lineStart):]) == "" {
		_, cut.Start = r.File.LineText(r.File.Line(start))
		_, cut.End = r.File.LineText(lastLine + 1)
	} else if r.File.Content[cut.End] == ';' {
		cut.End++
	}
	r.removed = append(r.removed, cut)
	return above, beside
}

// plan puts the collected edits together.
func (r *rewriter) plan() *Plan {
	edits := slices.Concat(r.edits, r.tidyRemovals())
	if len(r.globals) > 0 {
		at, doc := r.Decl.Pos(), r.Decl.Doc
		if r.globalsAbove != nil {
			at, doc = r.globalsAbove.Pos(), r.globalsAbove.Doc
		}
		if doc != nil {
			at = doc.Pos()
		}
		edits = append(edits, edit.Edit{Start: r.File.Offset(at), End: r.File.Offset(at), New: r.globalsText()})
	}
	return &Plan{File: r.File.Path, Edits: edits, Imports: r.imports, Helpers: r.helpers, Callers: r.callers, Summary: summarize(r.summaries), Caveat: summarize(r.caveats)}
}

func (r *rewriter) globalsText() string {
	if g := r.globals[0]; len(r.globals) == 1 {
		return fmt.Sprintf("%svar %s = %s%s\n\n", g.doc, g.name, g.value, g.comment)
	}
	var specs strings.Builder
	for _, g := range r.globals {
		fmt.Fprintf(&specs, "%s%s = %s%s\n", g.doc, g.name, g.value, g.comment)
	}
	return "var (\n" + specs.String() + ")\n\n"
}

// tidyRemovals also removes the blank line that deleted statements would leave at the top of a block.
func (r *rewriter) tidyRemovals() []edit.Edit {
	cuts := slices.SortedFunc(slices.Values(r.removed), func(a, b edit.Edit) int { return cmp.Compare(a.Start, b.Start) })
	content := string(r.File.Content)
	for i, c := range cuts {
		atTop := strings.HasSuffix(strings.TrimSpace(content[:c.Start]), "{")
		for j := i - 1; j >= 0 && !atTop && strings.TrimSpace(content[cuts[j].End:cuts[j+1].Start]) == ""; j-- {
			atTop = strings.HasSuffix(strings.TrimSpace(content[:cuts[j].Start]), "{")
		}
		if next, _, _ := strings.Cut(content[c.End:], "\n"); atTop && content[c.End-1] == '\n' && strings.TrimSpace(next) == "" {
			cuts[i].End += len(next) + 1
		}
	}
	return cuts
}
