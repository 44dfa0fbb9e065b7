package diagnose

import (
	"fmt"
	"go/ast"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// everyRule stands for them all in a comment.
const everyRule = "all"

var ignoreComment = regexp.MustCompile(`(?s)^/[/*]\s*whet:ignore(?:\s+([\w-]+(?:\s*,\s*[\w-]+)*)?(.*))?$`)

// directive is a comment of the form //whet:ignore RULE[,RULE] REASON.
type directive struct {
	rules  []string
	reason string
}

// parseDirective returns nil for any other comment.
func parseDirective(comment string) *directive {
	if strings.HasPrefix(comment, "/*") {
		comment = strings.TrimSuffix(comment, "*/")
	}
	parts := ignoreComment.FindStringSubmatch(comment)
	if parts == nil {
		return nil
	}
	reason := strings.Join(strings.Fields(strings.TrimLeft(parts[2], " \t:,/-–—")), " ")
	if !strings.ContainsFunc(reason, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		reason = ""
	}
	return &directive{rules: strings.Fields(strings.ReplaceAll(parts[1], ",", " ")), reason: reason}
}

// flaw says why a directive silences nothing. rule is that of a finding near it.
func (c *directive) flaw(rule string) (why, remedy string) {
	form := "write it as `//whet:ignore " + rule + " REASON`"
	names := append(rules.Listed(), everyRule)
	for _, name := range c.rules {
		if slices.Contains(names, name) {
			continue
		}
		if near := unit.Nearest(name, names); near != "" {
			form = "did you mean " + near + "?"
		}
		return fmt.Sprintf("%q is not a rule", name), form
	}
	switch {
	case len(c.rules) == 0:
		return "it names no rule", form
	case c.reason == "":
		return "it gives no reason", "say after the rule's name why this cost is accepted"
	}
	return "", ""
}

// silence returns the comment that silences a rule on a line, or nil. A finding is of a whole function, and which
// of its lines is heaviest can change from run to run. So a comment counts anywhere in or above the declaration.
func (d *diagnoser) silence(place source.Place, line int, rule string) (found *result.Silence) {
	file := d.program.Source(place)
	if file == nil {
		return nil
	}
	from, to := declarationLines(file, line)
	// A blank line may stand between the comment and the function.
	if i := slices.IndexFunc(file.Syntax.Comments, func(g *ast.CommentGroup) bool { return file.Line(g.End()) == from-2 }); i >= 0 {
		if above := file.Syntax.Comments[i]; file.DeclAt(file.Line(above.Pos())) == nil && file.DeclAt(from-1) == nil && file.DeclAt(line) != nil {
			from = file.Line(above.Pos())
		}
	}
	for _, group := range file.Syntax.Comments {
		for _, comment := range group.List {
			at := file.Line(comment.Pos())
			if at < from || at > to {
				continue
			}
			c := parseDirective(comment.Text)
			if c == nil {
				continue
			}
			if why, remedy := c.flaw(rule); why != "" {
				what := fmt.Sprintf("the whet:ignore comment at %s:%d", filepath.Base(file.Path), at)
				if !slices.ContainsFunc(d.Gaps, func(g result.Gap) bool { return g.What == what }) {
					d.Gaps = append(d.Gaps, result.Gap{What: what, Why: "silences nothing: " + redact.Text(why), Remedy: remedy})
				}
			} else if found == nil && (slices.Contains(c.rules, rule) || slices.Contains(c.rules, everyRule)) {
				found = &result.Silence{Reason: redact.Text(c.reason), File: file.Path, Line: at}
			}
		}
	}
	return found
}

// declarationLines returns the lines of the function or variable around a line, with the comment above it.
func declarationLines(file *source.File, line int) (from, to int) {
	span := func(n ast.Node, doc *ast.CommentGroup) {
		from, to = file.Line(n.Pos()), file.Line(n.End())
		if doc != nil {
			from = file.Line(doc.Pos())
		}
	}
	ast.Inspect(file.Syntax, func(n ast.Node) bool {
		if n == nil || !file.Covers(n, line) {
			return false
		}
		switch n := n.(type) {
		case *ast.FuncDecl:
			span(n, n.Doc)
			return false
		case *ast.ValueSpec:
			span(n, n.Doc)
			return false
		case *ast.GenDecl:
			span(n, n.Doc)
			return n.Lparen.IsValid()
		}
		return true
	})
	return from, to
}

// setAside moves the silenced findings to a list of their own. With no hit, none can be rewritten.
func (d *diagnoser) setAside() {
	d.Findings = slices.DeleteFunc(d.Findings, func(f result.Finding) bool {
		if f.Silence != nil {
			d.Silenced = append(d.Silenced, f)
			delete(d.Hits, f.ID)
		}
		return f.Silence != nil
	})
}
