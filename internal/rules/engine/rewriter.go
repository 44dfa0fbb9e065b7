package engine

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Rewriter collects the edits to one function. Those that In and InFile return add to the same plan.
type Rewriter struct {
	*query.Function
	*work
	globalsAbove *ast.GenDecl // if not above the function
	draft
}

// work is what the rewriters of one plan share.
type work struct {
	names Names
	outline
}

// outline is the part of a plan that belongs to no one function. Like the drafts, it is thrown away
// when a site is withheld half way.
type outline struct {
	rewriters []*Rewriter // that of the finding's function first
	files     []Part      // the new ones
	declares  []string    // what the plan takes, as Names spells it
	summaries []summary
	caveats   []summary
	changes   string // the first way in which behaviour could change
	err       error  // the first reason found by a helper that has no result to carry it
}

// draft is the edits to one function.
type draft struct {
	edits   []edit.Edit
	removed []edit.Edit // whole lines
	imports []string
	globals []Global
	helpers []Helper
	fields  []edit.Edit
	Locals  []string
}

func newRewriter(fn *source.Func, names Names) *Rewriter {
	r := &Rewriter{Function: query.NewFunction(fn), work: &work{names: names}}
	r.rewriters = []*Rewriter{r}
	return r
}

// In returns the rewriter of another function, in any file of the module. Its edits, imports and
// helpers are part of the same plan, which is made whole or not at all. A private signature may
// change if its callers change with it. Tests are never edited, so a rewrite must check with
// MentionedOutsideBuild that none of them needs the old one.
func (r *Rewriter) In(fn *source.Func) *Rewriter {
	for _, other := range r.rewriters {
		if other.File == fn.File && other.Decl == fn.Decl {
			return other
		}
	}
	other := &Rewriter{Function: query.NewFunction(fn), work: r.work}
	r.rewriters = append(r.rewriters, other)
	return other
}

// InFile is In for edits outside any function, at a position in r's package. The rewriter has no Decl,
// so it can splice, replace, import and add helpers, but cannot name locals or declare variables.
func (r *Rewriter) InFile(pos token.Pos) *Rewriter {
	for _, file := range r.Package.Syntax {
		if file.Syntax.FileStart <= pos && pos <= file.Syntax.FileEnd {
			return r.In(&source.Func{Package: r.Package, File: file, Cursor: r.Package.Root})
		}
	}
	panic("the position is not in package " + r.Package.Path())
}

// checkpoint returns a function that takes the plan back to what it is now.
func (w *work) checkpoint() (undo func()) {
	saved := w.outline
	var drafts []draft
	for _, r := range w.rewriters {
		drafts = append(drafts, r.draft)
	}
	return func() {
		w.outline = saved
		for i, r := range w.rewriters {
			r.draft = drafts[i]
		}
	}
}

// Global is a package-level variable that the rewrite adds.
type Global struct{ name, doc, Value, comment string }

// attempt runs one site's rewrite.
func (r *Rewriter) attempt(rewrite func(*Rewriter) error) (err error) {
	if rewrite == nil {
		return Withhold("this form of the fault has no safe rewrite")
	}
	if bug := r.Try("a rewrite", func() { err = cmp.Or(rewrite(r), r.err) }); bug != nil {
		return bug
	}
	if err != nil {
		return err
	}
	edits := map[*source.File][]edit.Edit{}
	for _, other := range r.rewriters {
		if !other.isEdited() {
			continue
		}
		if reason := Untouchable(other.Func); reason != "" {
			return Withhold("it has to change %s too, but %s", filepath.Base(other.File.Path), reason)
		}
		if other.Package.Module.Path != r.Package.Module.Path {
			return Withhold("it has to change another module too, %s", other.Package.Module.Path)
		}
		edits[other.File] = slices.Concat(edits[other.File], other.edits, other.removed)
		if _, overlap := edit.Apply(other.File.Content, edits[other.File]); overlap != nil {
			return Withhold("it overlaps another rewrite in the same statement")
		}
	}
	return nil
}

func (d *draft) isEdited() bool {
	return len(d.edits)+len(d.removed)+len(d.globals)+len(d.helpers)+len(d.fields) > 0
}

func (r *Rewriter) Fail(format string, args ...any) { r.err = cmp.Or(r.err, Withhold(format, args...)) }

// summary is what one site's rewrite did. If it has a subject, the text has a %s for it.
type summary struct{ text, subject string }

// Done records what a site's rewrite did.
func (r *Rewriter) Done(text string, subject ...string) error {
	if s := (summary{text, strings.Join(subject, "")}); !slices.Contains(r.summaries, s) {
		r.summaries = append(r.summaries, s)
	}
	return nil
}

// Warn records what the rewrite could cost on other inputs than the workload's.
func (r *Rewriter) Warn(text, subject string) { r.caveats = append(r.caveats, summary{text, subject}) }

// OnlyOnRequest records how the rewrite could change behaviour. It is then withheld, unless the user asks for it.
func (r *Rewriter) OnlyOnRequest(text, subject string) {
	r.Warn(text, subject)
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
		subjects[s.text] = append(subjects[s.text], s.subject)
		if len(subjects[s.text]) == 1 {
			texts = append(texts, s.text)
		}
	}
	for i, text := range texts {
		texts[i] = strings.Replace(text, "%s", unit.List(subjects[text]), 1)
	}
	return strings.Join(texts, "; ")
}

func (r *Rewriter) Splice(start, end token.Pos, text string) {
	if r.CommentIn(start, end) {
		r.Fail("the rewrite would lose a comment inside the expression")
	}
	r.edits = append(r.edits, edit.Edit{Start: r.File.Offset(start), End: r.File.Offset(end), New: text})
}

func (r *Rewriter) CommentIn(start, end token.Pos) bool {
	return slices.ContainsFunc(r.File.Syntax.Comments, func(g *ast.CommentGroup) bool {
		return start <= g.Pos() && g.Pos() < end
	})
}

// Code is new source: strings, and nodes of the old source that stay where they are. Leaving
// them in place lets rewrites nest, and keeps the comments inside them.
type Code []any

// Join flattens strings, nodes and code into code.
func Join(parts ...any) Code {
	var all Code
	for _, part := range parts {
		if inner, ok := part.(Code); ok {
			all = append(all, inner...)
		} else {
			all = append(all, part)
		}
	}
	return all
}

// Replace puts new code in a node's place. The nodes in it must lie inside that node, in order.
func (r *Rewriter) Replace(old ast.Node, parts ...any) {
	at, text := old.Pos(), ""
	for _, part := range Join(parts...) {
		switch part := part.(type) {
		case string:
			text += part
		case ast.Node:
			if at < part.Pos() || text != "" {
				r.Splice(at, part.Pos(), text)
			}
			at, text = part.End(), ""
		}
	}
	if at < old.End() || text != "" {
		r.Splice(at, old.End(), text)
	}
}

// Before adds statements in front of stmt, and of the comment that introduces it.
func (r *Rewriter) Before(stmt ast.Node, text string) {
	at := stmt.Pos()
	if doc := r.commentAbove(stmt); doc != nil {
		at = doc.Pos()
	}
	r.Splice(at, at, text+"\n")
}

// After adds statements behind stmt, and behind the comment on its last line.
func (r *Rewriter) After(stmt ast.Node, text string) {
	at := stmt.End()
	if comment := r.commentBeside(stmt); comment != nil {
		at = comment.End()
	}
	r.Splice(at, at, "\n"+text)
}

func (r *Rewriter) startsLine(pos token.Pos) bool {
	_, start := r.File.LineText(r.File.Line(pos))
	return strings.TrimSpace(string(r.File.Content[start:r.File.Offset(pos)])) == ""
}

func (r *Rewriter) commentAbove(n ast.Node) *ast.CommentGroup {
	for _, g := range r.File.Syntax.Comments {
		if r.File.Line(g.End()) == r.File.Line(n.Pos())-1 && r.startsLine(g.Pos()) && r.startsLine(n.Pos()) {
			return g
		}
	}
	return nil
}

func (r *Rewriter) commentBeside(n ast.Node) *ast.CommentGroup {
	for _, g := range r.File.Syntax.Comments {
		if g.Pos() >= n.End() && r.File.Line(g.Pos()) == r.File.Line(n.End()) &&
			strings.TrimSpace(string(r.File.Content[r.File.Offset(n.End()):r.File.Offset(g.Pos())])) == "" {
			return g
		}
	}
	return nil
}

func (r *Rewriter) blank(line int) bool {
	text, _ := r.File.LineText(line)
	return strings.TrimSpace(text) == ""
}

// Remove deletes the statements from first to last, and returns the comments that were theirs
// for the caller to put back elsewhere. A comment above is theirs if it introduces nothing else.
func (r *Rewriter) Remove(first, last ast.Node) (above, beside string) {
	start, end := first.Pos(), last.End()
	if g := r.commentBeside(last); g != nil {
		beside, end = " "+r.File.Text(g), g.End()
	}
	lastLine := r.File.Line(end)
	if g := r.commentAbove(first); g != nil && r.blank(lastLine+1) {
		above, start = r.File.Text(g)+"\n", g.Pos()
	}
	cut := edit.Edit{Start: r.File.Offset(start), End: r.File.Offset(end)}
	if text, lineStart := r.File.LineText(lastLine); r.startsLine(start) &&
		strings.TrimSpace(text[min(len(text), cut.End-lineStart):]) == "" {
		_, cut.Start = r.File.LineText(r.File.Line(start))
		_, cut.End = r.File.LineText(lastLine + 1)
	} else if r.File.Content[cut.End] == ';' {
		cut.End++
	}
	r.removed = append(r.removed, cut)
	return above, beside
}

// plan puts the collected edits together.
func (w *work) plan() *Plan {
	plan := &Plan{declares: slices.Clone(w.declares), Summary: summarize(w.summaries), Caveat: summarize(w.caveats)}
	for _, r := range w.rewriters {
		if !r.isEdited() {
			continue
		}
		plan.Parts = append(plan.Parts, r.part())
		for _, g := range r.globals {
			plan.declares = append(plan.declares, r.Package.Dir+"/"+g.name)
		}
		for _, f := range r.footprints() {
			plan.footprints = append(plan.footprints, f)
			// The proof takes a stored literal for a part of each function that names its variable.
			if !f.isStored && !slices.Contains(plan.Funcs, f.function) {
				plan.Funcs = append(plan.Funcs, f.function)
			}
		}
	}
	plan.Parts = append(plan.Parts, w.files...)
	return plan
}

// part returns what this one rewriter does to its file.
func (r *Rewriter) part() Part {
	edits := slices.Concat(r.edits, r.tidyRemovals())
	if len(r.globals) > 0 {
		at, doc := r.Decl.Pos(), r.Decl.Doc
		if r.Stored != nil {
			at, doc = r.Stored.Within.Pos(), r.Stored.Within.Doc
		}
		if r.globalsAbove != nil {
			at, doc = r.globalsAbove.Pos(), r.globalsAbove.Doc
		}
		if doc != nil {
			at = doc.Pos()
		}
		edits = append(edits, edit.Edit{Start: r.File.Offset(at), End: r.File.Offset(at), New: r.globalsText()})
	}
	return Part{File: r.File.Path, Edits: edits, Fields: r.fields, Imports: r.imports, Helpers: r.helpers}
}

func (r *Rewriter) globalsText() string {
	if g := r.globals[0]; len(r.globals) == 1 {
		return fmt.Sprintf("%svar %s = %s%s\n\n", g.doc, g.name, g.Value, g.comment)
	}
	var specs strings.Builder
	for _, g := range r.globals {
		fmt.Fprintf(&specs, "%s%s = %s%s\n", g.doc, g.name, g.Value, g.comment)
	}
	return "var (\n" + specs.String() + ")\n\n"
}

// tidyRemovals also removes the blank line that deleted statements would leave at the top of a block.
func (r *Rewriter) tidyRemovals() []edit.Edit {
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

// DropHolder deletes the holder's declaration, and keeps its comments in place.
func (r *Rewriter) DropHolder(v *query.Variable) {
	stmt, _, _ := query.Declaration(v.Def)
	if r.commentAbove(stmt.Node()) != nil || r.commentBeside(stmt.Node()) != nil {
		r.Replace(stmt.Node())
	} else {
		r.Remove(stmt.Node(), stmt.Node())
	}
}
