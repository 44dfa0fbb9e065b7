package rules

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"go/version"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/edit"
)

// rewriter collects the edits to one function.
type rewriter struct {
	*function
	names Names
	draft
}

// draft is the part of a rewriter that is thrown away when a site is withheld half way.
type draft struct {
	edits     []edit.Edit
	removed   []edit.Edit // whole lines
	imports   []string
	globals   []global
	locals    []string
	summaries []string
	err       error // the first reason found by a helper that has no result to carry it
}

// global is a package-level variable that the rewrite adds.
type global struct{ name, doc, value, comment string }

// try runs one site's rewrite, and keeps its edits only if all of it went well.
func (r *rewriter) try(rewrite func(*rewriter) error) error {
	saved := r.draft
	err := cmp.Or(rewrite(r), r.err)
	if _, overlap := edit.Apply(r.File.Content, slices.Concat(r.edits, r.removed)); err == nil && overlap != nil {
		err = withhold("it overlaps another rewrite in the same statement")
	}
	if err != nil {
		r.draft = saved
	}
	return err
}

func (r *rewriter) fail(format string, args ...any) { r.err = cmp.Or(r.err, withhold(format, args...)) }

// done records what a site's rewrite did.
func (r *rewriter) done(format string, args ...any) error {
	if summary := fmt.Sprintf(format, args...); !slices.Contains(r.summaries, summary) {
		r.summaries = append(r.summaries, summary)
	}
	return nil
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
	}
	r.removed = append(r.removed, cut)
	return above, beside
}

// pkg returns the qualifier by which new code at pos can name a standard package, as in "strings.".
func (r *rewriter) pkg(importPath string, pos token.Pos) string {
	name := importName(importPath)
	for _, spec := range r.File.Syntax.Imports {
		if imported := r.info.PkgNameOf(spec); imported != nil && imported.Imported().Path() == importPath && r.lookup(imported.Name(), pos) == imported {
			return imported.Name() + "."
		}
	}
	if r.lookup(name, pos) != nil || r.declaredInPackage(name) {
		r.fail("the rewrite needs package %s, and that name means something else here", importPath)
	}
	r.imports = append(r.imports, importPath)
	return name + "."
}

// builtin returns a predeclared name, and fails the rewrite if it is shadowed at pos.
func (r *rewriter) builtin(name string, pos token.Pos) string {
	if r.lookup(name, pos) != types.Universe.Lookup(name) {
		r.fail("the rewrite needs the predeclared %s, and that name means something else here", name)
	}
	return name
}

// allows reports whether the file's Go version has a feature of the given release.
func (r *rewriter) allows(release string) bool {
	// A build constraint can raise the language's version, but says nothing of the module's users.
	module := r.Package.Module
	return module == nil || version.Compare("go"+cmp.Or(module.GoVersion, "1.16"), release) >= 0
}

// local returns an unused name for a new local variable: the first of the choices that is free.
func (r *rewriter) local(choices ...string) string {
	name := firstFree(choices, func(name string) bool {
		return mentions(r.Decl, name) || slices.Contains(r.locals, name) || r.lookup(name, r.Decl.Body.Pos()) != nil
	})
	r.locals = append(r.locals, name)
	return name
}

// declare adds a package-level variable, named by the first of the choices that is free. The
// name of freed, a local that it replaces, counts as free.
func (r *rewriter) declare(g global, freed types.Object, choices ...string) string {
	g.name = firstFree(choices, func(name string) bool {
		if r.names[r.Package.Dir+"/"+name] || r.declaredInPackage(name) || r.importedInPackage(name) ||
			slices.ContainsFunc(r.globals, func(other global) bool { return other.name == name }) {
			return true
		}
		for c := range r.Cursor.Preorder((*ast.Ident)(nil)) {
			if id := c.Node().(*ast.Ident); id.Name == name && (freed == nil || r.info.ObjectOf(id) != freed) {
				return true
			}
		}
		return false
	})
	r.globals = append(r.globals, g)
	return g.name
}

func firstFree(choices []string, taken func(string) bool) string {
	free := func(name string) bool {
		return token.IsIdentifier(name) && types.Universe.Lookup(name) == nil && !taken(name)
	}
	if i := slices.IndexFunc(choices, free); i >= 0 {
		return choices[i]
	}
	for n := 2; ; n++ {
		if name := choices[len(choices)-1] + strconv.Itoa(n); free(name) {
			return name
		}
	}
}

// declaredInPackage looks in tests, and in files for other systems, too.
func (r *rewriter) declaredInPackage(name string) bool {
	for _, f := range r.Package.Program.Siblings(r.Package.Dir) {
		for _, decl := range f.Syntax.Decls {
			if f.Syntax.Name.Name == r.Package.Name && slices.Contains(declaredNames(decl), name) {
				return true
			}
		}
	}
	return false
}

func (r *rewriter) importedInPackage(name string) bool {
	for _, f := range r.Package.Program.Siblings(r.Package.Dir) {
		for _, spec := range f.Syntax.Imports {
			if (spec.Name != nil && spec.Name.Name == name) || importName(strings.Trim(spec.Path.Value, "\"`")) == name {
				return true
			}
		}
	}
	return false
}

func declaredNames(decl ast.Decl) []string {
	var names []string
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			names = append(names, decl.Name.Name)
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				names = append(names, spec.Name.Name)
			case *ast.ValueSpec:
				for _, id := range spec.Names {
					names = append(names, id.Name)
				}
			}
		}
	}
	return names
}

// plan puts the collected edits together.
func (r *rewriter) plan() *Plan {
	edits := slices.Concat(r.edits, r.tidyRemovals())
	if len(r.globals) > 0 {
		at := r.Decl.Pos()
		if r.Decl.Doc != nil {
			at = r.Decl.Doc.Pos()
		}
		edits = append(edits, edit.Edit{Start: r.File.Offset(at), End: r.File.Offset(at), New: r.globalsText()})
	}
	return &Plan{File: r.File.Path, Edits: edits, Imports: r.imports, Summary: strings.Join(r.summaries, "; ")}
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
