package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
)

// loan asks whether some memory is only lent out: nothing refers to it once its variable is out of scope.
type loan struct {
	*function
	// sure is set if a rewrite rests on the answer. Otherwise it need only be likely.
	sure  bool
	depth int
	seen  map[*types.Var]bool
}

// onlyLent reports whether what v refers to, or v itself if it is a struct or an array, is only lent out.
func (f *function) onlyLent(v *variable, sure bool) bool {
	return loan{function: f, sure: sure, seen: map[*types.Var]bool{}}.holds(v)
}

// addressOnlyLent reports whether every pointer that is taken to v is only lent out.
func (f *function) addressOnlyLent(v *variable, sure bool) bool {
	l := loan{function: f, sure: sure, seen: map[*types.Var]bool{}}
	return !slices.ContainsFunc(v.uses, func(use cursor) bool { return v.captured(use) || (f.isAddressed(use) && !l.ends(use)) })
}

func (l loan) holds(v *variable) bool {
	if v == nil || v.Kind() == types.ResultVar {
		return false
	}
	if l.seen[v.Var] {
		return true
	}
	l.seen[v.Var] = true
	return !slices.ContainsFunc(v.uses, func(use cursor) bool { return v.outlivedAt(use) || (!isWrite(use) && !l.ends(use)) })
}

// outlivedAt reports whether a use can run after v's scope has ended.
func (v *variable) outlivedAt(use cursor) bool {
	for c := range use.Enclosing((*ast.FuncLit)(nil), (*ast.GoStmt)(nil), (*ast.DeferStmt)(nil)) {
		if inside(v.def.Node(), c.Node()) {
			break
		}
		switch c.Node().(type) {
		case *ast.GoStmt:
			return true
		case *ast.DeferStmt:
			if len(loopsAround(c)) > 0 {
				return true
			}
		default:
			if c.ParentEdgeKind() != edge.CallExpr_Fun {
				return true
			}
		}
	}
	return false
}

// ends reports whether the reference that the expression at c yields goes no further.
func (l loan) ends(c cursor) bool {
	c = c.UnparenEnclosing()
	switch parent := c.Parent().Node().(type) {
	case *ast.ExprStmt, *ast.BinaryExpr, *ast.DeferStmt:
		return true
	case *ast.RangeStmt:
		return c.ParentEdgeKind() == edge.RangeStmt_X && !is[*types.Signature](l.typeOf(parent.X).Underlying())
	case *ast.SliceExpr, *ast.TypeAssertExpr:
		return l.ends(c.Parent())
	case *ast.CompositeLit, *ast.KeyValueExpr:
		return l.endsInResponse(c)
	case *ast.UnaryExpr:
		return parent.Op == token.AND && l.ends(c.Parent())
	case *ast.IndexExpr:
		return c.ParentEdgeKind() == edge.IndexExpr_X && (!l.isAddressed(c.Parent()) || l.ends(c.Parent()))
	case *ast.SelectorExpr:
		if c.Parent().ParentEdgeKind() == edge.CallExpr_Fun {
			return l.methodEnds(c.Parent().Parent())
		}
		selection := l.info.Selections[parent]
		return selection != nil && selection.Kind() == types.FieldVal && (!l.isAddressed(c.Parent()) || l.ends(c.Parent()))
	case *ast.AssignStmt:
		if c.ParentEdgeKind() != edge.AssignStmt_Rhs {
			return false
		}
		// A variable that is older than the memory could keep it from one turn of a loop to the next.
		id, ok := parent.Lhs[c.ParentEdgeIndex()].(*ast.Ident)
		if !ok || id.Name == "_" {
			return ok
		}
		v := l.variable(id)
		return v != nil && (l.seen[v.Var] && (!l.sure || mentions(c.Node(), id.Name)) || l.info.Defs[id] != nil) && l.holds(v)
	case *ast.CallExpr:
		return c.ParentEdgeKind() == edge.CallExpr_Args && l.argumentEnds(c, parent)
	}
	return false
}

// borrowers keep nothing of their arguments, and wrappers keep them only in their first result.
var (
	loanBorrowers = strings.Fields(`len cap copy clear io.Copy io.CopyN io.CopyBuffer io.ReadAll io.ReadFull io.ReadAtLeast io.WriteString
		io/ioutil.ReadAll fmt.Fprint fmt.Fprintf fmt.Fprintln encoding/binary.Write encoding/binary.Read encoding/binary.PutUvarint
		encoding/binary.PutVarint encoding/hex.Encode encoding/hex.EncodeToString crypto/rand.Read unicode/utf8.EncodeRune bytes.Equal
		bytes.Count bytes.Contains bytes.Index bytes.IndexByte bytes.Clone slices.Sort sort.Ints sort.Strings sort.Float64s strings.Join
		(*bytes.Buffer).ReadFrom (*bytes.Buffer).WriteTo (*bytes.Reader).WriteTo (*strings.Reader).WriteTo
		(*text/template.Template).Execute (*html/template.Template).Execute`)
	loanWrappers = strings.Fields(`encoding/json.NewEncoder encoding/json.NewDecoder encoding/gob.NewEncoder encoding/gob.NewDecoder
		encoding/xml.NewEncoder encoding/csv.NewWriter archive/tar.NewWriter archive/tar.NewReader io.LimitReader bytes.NewReader
		bytes.NewBuffer strconv.AppendInt strconv.AppendUint strconv.AppendFloat strconv.AppendQuote`)
	loanPackages = strings.Fields(`bufio bytes compress crypto database encoding fmt hash io os slices sort strconv strings syscall text html unicode`)
)

func (l loan) argumentEnds(arg cursor, call *ast.CallExpr) bool {
	name, index := l.callee(call), arg.ParentEdgeIndex()
	callee, _ := typeutil.Callee(l.info, call).(*types.Func)
	switch {
	case l.conversion(call) != nil:
		return hasInfo(l.typeOf(call), types.IsString) || l.ends(arg.Parent())
	case name == "append":
		return (index == 0 && l.ends(arg.Parent())) || (index > 0 && call.Ellipsis.IsValid())
	case slices.Contains(loanBorrowers, name):
		return !strings.HasSuffix(name, "Execute") || index == 0
	case slices.Contains(loanWrappers, name):
		return l.ends(arg.Parent())
	case l.isResponseArgument(arg):
		return true
	case callee == nil || callee.Pkg() == nil:
		return false
	case isTransfer(callee), callee.Pkg().Path() == "encoding/binary" && yieldsNoReference(l.typeOf(call)):
		return true
	}
	if helper := l.Package.Func(callee); helper != nil {
		signature := callee.Origin().Signature()
		if l.depth == deepestHelper || signature.Variadic() || signature.Params().Len() != len(call.Args) ||
			(signature.Recv() != nil && l.info.Types[methodOperand(call)].IsType()) {
			return false
		}
		inner := loan{newFunction(helper), l.sure, l.depth + 1, l.seen}
		param := &variable{Var: signature.Params().At(index)}
		param.def, param.uses = inner.references(param.Var)
		return inner.holds(param)
	}
	top, _, _ := strings.Cut(callee.Pkg().Path(), "/")
	return !l.sure && slices.Contains(loanPackages, top) && (yieldsNoReference(l.typeOf(call)) || l.ends(arg.Parent()))
}

func methodOperand(call *ast.CallExpr) ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		return sel.X
	}
	return nil
}

// isTransfer reports whether a method is that of an io.Reader or an io.Writer, which must not retain its argument.
func isTransfer(method *types.Func) bool {
	s := method.Signature()
	return s.Recv() != nil && slices.Contains([]string{"Read", "Write", "ReadAt", "WriteAt"}, method.Name()) &&
		s.Params().Len() > 0 && isBytes(s.Params().At(0).Type()) && s.Results().Len() == 2 && isPlain(s.Results().At(0).Type(), types.Int)
}

func (l loan) methodEnds(c cursor) bool {
	call := c.Node().(*ast.CallExpr)
	method, _ := typeutil.Callee(l.info, call).(*types.Func)
	if method == nil || method.Pkg() == nil {
		return false
	}
	top, _, _ := strings.Cut(method.Pkg().Path(), "/")
	standard := method.Pkg() != l.Package.Types && (top == "archive" || slices.Contains(loanPackages, top))
	return (standard || isTransfer(method)) && (yieldsNoReference(l.typeOf(call)) || (!l.sure && l.ends(c)))
}

// yieldsNoReference reports whether results are only numbers, strings and errors.
func yieldsNoReference(t types.Type) bool {
	if tuple, ok := t.(*types.Tuple); ok {
		return !slices.ContainsFunc(slices.Collect(tuple.Variables()), func(v *types.Var) bool { return !yieldsNoReference(v.Type()) })
	}
	return is[*types.Basic](t.Underlying()) || t.String() == "error"
}

// bytesOf returns the size of a type, or 0 if that depends on a type parameter.
func (f *function) bytesOf(t types.Type) int64 {
	if embedsType(t, func(t types.Type) bool {
		return is[*types.TypeParam](types.Unalias(t)) || is[*types.Tuple](t) || isKind(t, types.Invalid) || hasInfo(t, types.IsUntyped)
	}) {
		return 0
	}
	return max(0, f.Package.Sizes.Sizeof(t))
}

// embedsType reports whether t, or a field or element that lies within its own memory, satisfies match.
func embedsType(t types.Type, match func(types.Type) bool) bool {
	if match(t) {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return embedsType(t.Elem(), match)
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(v *types.Var) bool { return embedsType(v.Type(), match) })
	}
	return false
}

func (f *function) typeLabel(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == f.Package.Types {
			return ""
		}
		return p.Name()
	})
}

// meanAllocation returns the bytes of an average allocation among the costs, or 0 if there is none.
func meanAllocation(costs []evidence.Cost) float64 {
	var bytes, count float64
	for _, c := range costs {
		if c.Kind == evidence.Alloc {
			bytes, count = bytes+c.Bytes, count+c.Allocs
		}
	}
	if count == 0 {
		return 0
	}
	return bytes / count
}

// allocatesAbout reports whether the costs have allocations of the size class that an object of this size gets.
func allocatesAbout(costs []evidence.Cost, size int64) bool {
	return slices.ContainsFunc(costs, func(c evidence.Cost) bool {
		return c.Kind == evidence.Alloc && (c.Size == 0 || (c.Size >= size && c.Size <= size+size/4+16))
	})
}

// worthCompiling reports whether costs are large enough to ask the compiler about, which takes seconds.
func worthCompiling(costs []evidence.Cost) bool {
	share := 0.0
	for _, c := range costs {
		share += c.Share
	}
	return share >= 0.005
}
