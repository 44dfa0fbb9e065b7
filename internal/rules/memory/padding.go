package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file writes the padded variant that is timed against the code as it is. The variant is never offered as a patch.

// padding covers two cache lines, since some processors fetch them in pairs.
const padding = 128

var padField = fmt.Sprintf("_ [%d]byte", padding)

// padder collects edits to the files of one package.
type padder struct {
	*query.Function
	edits  map[string][]edit.Edit
	failed bool
	joined []*types.Var // the variables whose elements are wrapped
}

func newPadder(f *query.Function) *padder {
	return &padder{Function: f, edits: map[string][]edit.Edit{}}
}

func (p *padder) replace(from, to token.Pos, text string) {
	file := p.Package.Program.Fset.File(from)
	e := edit.Edit{Start: file.Offset(from), End: file.Offset(to), New: text}
	if !slices.Contains(p.edits[file.Name()], e) {
		p.edits[file.Name()] = append(p.edits[file.Name()], e)
	}
}

func (p *padder) insert(at token.Pos, text string) { p.replace(at, at, text) }

func (p *padder) files() gotool.Files {
	files := gotool.Files{}
	for _, file := range p.Package.Syntax {
		if edits := p.edits[file.Path]; len(edits) > 0 {
			content, err := edit.Apply(file.Content, edits)
			p.failed = p.failed || err != nil
			files[file.Path] = content
		}
	}
	if p.failed || len(files) == 0 {
		return nil
	}
	return files
}

// structOf returns the syntax of a struct type, if f's package declares it.
func structOf(f *query.Function, t types.Type) *ast.StructType {
	s, ok := t.Underlying().(*types.Struct)
	if !ok || s.NumFields() == 0 || s.Field(0).Pkg() != f.Package.Types {
		return nil
	}
	first := s.Field(0).Origin().Pos()
	if c, ok := f.Package.Root.FindByPos(first, first+1); ok {
		for around := range c.Enclosing((*ast.StructType)(nil)) {
			return around.Node().(*ast.StructType)
		}
	}
	return nil
}

// keyLiterals names the fields in the literals of a struct that list them by position.
func (p *padder) keyLiterals(s *types.Struct) {
	for c := range p.Package.Root.Preorder((*ast.CompositeLit)(nil)) {
		literal := c.Node().(*ast.CompositeLit)
		if !types.Identical(pointee(p.TypeOf(literal)).Underlying(), s) || structOf(p.Function, pointee(p.TypeOf(literal))) != structOf(p.Function, s) {
			continue
		}
		for i, e := range literal.Elts {
			if !query.Is[*ast.KeyValueExpr](e) && i < s.NumFields() {
				p.insert(e.Pos(), s.Field(i).Name()+": ")
			}
		}
	}
}

// padFields puts padding on both sides of some fields.
func padFields(f *query.Function, s *types.Struct, chosen map[*types.Var]bool) gotool.Files {
	p := newPadder(f)
	p.keyLiterals(s)
	next := 0
	for _, field := range structOf(f, s).Fields.List {
		isChosen := false
		for range max(1, len(field.Names)) {
			isChosen, next = isChosen || chosen[s.Field(next)], next+1
		}
		if !isChosen {
			continue
		}
		p.insert(field.Pos(), padField+"; ")
		p.insert(field.End(), "; "+padField)
		for i := 1; i < len(field.Names); i++ {
			p.replace(field.Names[i-1].End(), field.Names[i].Pos(), " "+types.ExprString(field.Type)+"; "+padField+"; ")
		}
	}
	return p.files()
}

// padElements gives each element its own cache lines. A struct of the package gets one more field. Any other
// element is wrapped in a struct, in every variable that the list is passed to.
func padElements(e part) gotool.Files {
	p := newPadder(e.in)
	if syntax := structOf(e.in, e.item); syntax != nil {
		p.keyLiterals(e.item.Underlying().(*types.Struct))
		p.insert(syntax.Fields.List[len(syntax.Fields.List)-1].End(), "; "+padField)
	} else if e.list != nil {
		p.join(e.in.NamedBy(e.list))
	}
	return p.files()
}

// join wraps the elements of a variable, and of all those that it exchanges values with.
func (p *padder) join(v *types.Var) {
	if slices.Contains(p.joined, v) {
		return
	}
	p.joined = append(p.joined, v)
	if v == nil || v.Pkg() != p.Package.Types {
		p.failed = true
		return
	}
	def, _ := p.Package.Root.FindByPos(v.Pos(), v.Pos()+1)
	if !def.Valid() {
		p.failed = true
		return
	}
	switch parent := def.Parent().Node().(type) {
	case *ast.Field:
		p.joinDeclared(parent.Names, parent.Type)
		if f := p.FunctionAround(def); f != nil && !v.IsField() {
			for _, arg := range argumentsFor(f, &query.Variable{Var: v, Def: def}) {
				p.failed = p.failed || arg.f.Package != p.Package
				p.source(arg.at.Node().(ast.Expr))
			}
		}
	case *ast.ValueSpec:
		p.joinDeclared(parent.Names, parent.Type)
		if len(parent.Values) == len(parent.Names) {
			p.source(parent.Values[def.ParentEdgeIndex()])
		}
	default:
		p.use(def)
	}
	for _, c := range p.PackageUses(v) {
		p.use(c)
	}
}

func (p *padder) joinDeclared(names []*ast.Ident, t ast.Expr) {
	if t == nil {
		return
	}
	p.wrapType(t)
	for _, name := range names {
		p.join(p.NamedBy(name))
	}
}

func (p *padder) wrapType(t ast.Expr) {
	switch t := t.(type) {
	case *ast.StarExpr:
		p.wrapType(t.X)
	case *ast.ArrayType:
		p.insert(t.Elt.Pos(), "struct{ v ")
		p.insert(t.Elt.End(), "; "+padField+" }")
	default:
		p.failed = true
	}
}

// source wraps the elements of a value that is given to a joined variable.
func (p *padder) source(e ast.Expr) {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		p.source(e.X)
	case *ast.SliceExpr:
		p.source(e.X)
	case *ast.CompositeLit:
		p.failed = p.failed || len(e.Elts) > 0
		p.wrapType(e.Type)
	case *ast.CallExpr:
		if p.CallTo(e, "make", "new") == nil {
			p.failed = true
			return
		}
		p.wrapType(e.Args[0])
	default:
		if !p.Info.Types[e].IsNil() {
			p.join(p.NamedBy(e))
		}
	}
}

// use adapts one use of a joined variable.
func (p *padder) use(c query.Cursor) {
	switch parent := c.Parent().Node().(type) {
	case *ast.ParenExpr, *ast.UnaryExpr, *ast.SliceExpr, *ast.StarExpr:
		p.use(c.Parent())
	case *ast.BinaryExpr: // a comparison with nil
	case *ast.IndexExpr:
		p.insert(parent.End(), ".v")
	case *ast.RangeStmt:
		if name, ok := parent.Value.(*ast.Ident); ok && name.Name != "_" {
			p.insert(parent.Body.Lbrace+1, fmt.Sprintf(" %s := %[1]s.v;", name.Name))
		}
	case *ast.AssignStmt:
		if i := c.ParentEdgeIndex(); len(parent.Lhs) != len(parent.Rhs) {
			p.failed = true
		} else {
			p.source(parent.Lhs[i])
			p.source(parent.Rhs[i])
		}
	case *ast.KeyValueExpr:
		p.source(parent.Key)
		p.source(parent.Value)
	case *ast.ReturnStmt:
		// Only a local is sure to have no other user once it is returned.
		v := p.NamedBy(c.Node().(ast.Expr))
		p.failed = p.failed || v == nil || v.Kind() != types.LocalVar
		p.unwrapCopy(c.Node().(ast.Expr))
	case *ast.CallExpr:
		p.passed(c, parent)
	default:
		p.failed = true
	}
}

func (p *padder) passed(c query.Cursor, call *ast.CallExpr) {
	name := p.Callee(call)
	signature, _ := p.TypeOf(call.Fun).(*types.Signature)
	switch {
	case name == "len" || name == "cap" || name == "clear":
	case strings.HasPrefix(name, "fmt.") || name == "slices.Max" || name == "slices.Min":
		p.unwrapCopy(c.Node().(ast.Expr))
	case c.ParentEdgeKind() == edge.CallExpr_Args && signature != nil && !signature.Variadic():
		p.join(signature.Params().At(c.ParentEdgeIndex()))
	default:
		p.failed = true
	}
}

// unwrapCopy gives a reader a copy of the list as it would be without the padding.
func (p *padder) unwrapCopy(e ast.Expr) {
	store := "whetPlain[i] = w.v"
	if query.Is[*types.Slice](p.TypeOf(e).Underlying()) {
		store = "_ = i; whetPlain = append(whetPlain, w.v)"
	}
	p.insert(e.Pos(), fmt.Sprintf("func() (whetPlain %s) { for i, w := range ", p.TypeLabel(p.TypeOf(e))))
	p.insert(e.End(), " { "+store+" }; return }()")
}
