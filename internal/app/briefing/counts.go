package briefing

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/values"
)

// countsByLine words the counts of the function around a line. It returns nil if that was not counted.
func countsByLine(r *run.Run, path string, line int) map[int][]string {
	var set values.Set
	content, err := os.ReadFile(path)
	if err != nil || r.Read(run.CountsName, &set) != nil {
		return nil
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, path, content, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	tokens := fset.File(file.Pos())
	text := func(n ast.Node) string { return string(content[tokens.Offset(n.Pos()):tokens.Offset(n.End())]) }
	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || line < tokens.Line(fn.Pos()) || tokens.Line(fn.End()) < line {
			continue
		}
		if counts := set.WithText(text(fn)); counts != nil {
			return describeFunc(fn, counts, tokens, text)
		}
	}
	return nil
}

func describeFunc(fn *ast.FuncDecl, counts *values.Func, tokens *token.File, text func(ast.Node) string) map[int][]string {
	const mostOnLine, longestName = 3, 24
	notes := map[int][]string{}
	add := func(pos token.Pos, note string) {
		if line := tokens.Line(pos); len(notes[line]) < mostOnLine {
			notes[line] = append(notes[line], unit.Shorten(redact.Text(note), longestNote))
		}
	}
	brief := func(n ast.Node) string { return unit.Shorten(strings.Join(strings.Fields(text(n)), " "), longestName) }
	for n := range ast.Preorder(fn) {
		at := int(n.Pos() - fn.Pos())
		switch n := n.(type) {
		case *ast.FuncDecl:
			if c := counts.Bodies[at]; c != nil {
				add(n.Pos(), describeCall("called", c, parameters(n.Type)))
			}
		case *ast.FuncLit:
			if c := counts.Bodies[at]; c != nil {
				add(n.Pos(), describeCall("the closure is called", c, parameters(n.Type)))
			}
		case *ast.CallExpr:
			if c := counts.Calls[int(n.Lparen-fn.Pos())]; c != nil {
				var names []string
				for _, arg := range n.Args[:min(len(n.Args), len(c.Args))] {
					names = append(names, brief(arg))
					if _, isLiteral := arg.(*ast.BasicLit); isLiteral {
						names[len(names)-1] = ""
					}
				}
				// A variadic parameter is counted as one slice, which is no one argument.
				if len(n.Args) > len(c.Args) && len(names) > 0 {
					names = names[:len(names)-1]
				}
				callee := n.Fun
				if method, ok := callee.(*ast.SelectorExpr); ok && len(text(callee)) > longestName {
					callee = method.Sel
				}
				add(n.Lparen, describeCall(brief(callee)+":", c, names))
			}
		case *ast.ForStmt, *ast.RangeStmt:
			if l := counts.Loops[at]; l != nil && l.Entries > 0 && !l.Capped {
				add(n.Pos(), fmt.Sprintf("the loop starts %s; mean turns %s", l.Times(), unit.Count(float64(l.Turns)/float64(l.Entries))))
			}
		}
	}
	return notes
}

func parameters(signature *ast.FuncType) (names []string) {
	for _, field := range signature.Params.List {
		for _, id := range field.Names {
			names = append(names, id.Name)
		}
	}
	return names
}

// describeCall says how often a call is made, and what is known of each argument that has a name.
func describeCall(subject string, c *values.Call, names []string) string {
	parts := []string{subject + " " + c.Times()}
	if c.Repeated > 0 {
		parts = append(parts, values.Percent(c.Repeated)+" repeat an earlier call")
	}
	if c.Unchanged > 0 {
		parts = append(parts, values.Percent(c.Unchanged)+" return their text unchanged")
	}
	for i, name := range names {
		if traits := describeValue(c.Arg(i)); name != "" && traits != "" {
			parts = append(parts, name+": "+traits)
		}
	}
	return strings.Join(parts, "; ")
}

func describeValue(v *values.Value) string {
	if v == nil {
		return ""
	}
	var traits []string
	if v.Distinct > 0 {
		traits = append(traits, v.DistinctOf("value"))
	}
	if v.MaxLen > 0 {
		traits = append(traits, fmt.Sprintf("median length %d", v.MedianLen))
	}
	for _, part := range []struct {
		share float64
		name  string
	}{{v.Empty, "empty"}, {v.Nil, "nil"}, {v.ASCII, "ASCII"}} {
		if part.share > 0 {
			traits = append(traits, values.Percent(part.share)+" "+part.name)
		}
	}
	if len(v.Types) > 0 {
		traits = append(traits, values.Percent(v.Types[0].Share)+" "+v.Types[0].Name)
	}
	return strings.Join(traits, ", ")
}
