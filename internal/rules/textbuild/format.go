package textbuild

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// This file reads the format and the arguments of a call of fmt.

// Printed returns the pieces of the text that a call of fmt prints. If the format is a named constant, it returns
// that too: the pieces repeat its text, and would not follow a change to it.
func Printed(f *query.Function, call *ast.CallExpr) (pieces []Piece, namedFormat *types.Const, err error) {
	return printedBy(formOf, f, call)
}

// PrintedByType is Printed that also takes %v of an empty interface, by a helper that has a case for each common type.
// That is slower than fmt for values of other types.
func PrintedByType(f *query.Function, call *ast.CallExpr) (pieces []Piece, namedFormat *types.Const, err error) {
	if name := f.Callee(call); !strings.HasSuffix(name, "f") && !strings.HasSuffix(name, "ln") {
		return nil, nil, engine.Withhold("the spaces between the operands depend on their types")
	}
	pieces, namedFormat, err = printedBy(dynamicFormOf, f, call)
	first := slices.IndexFunc(pieces, func(p Piece) bool { return p.helper == anyValueText })
	if err != nil || first < 0 {
		return nil, nil, cmp.Or(err, engine.Withhold("no argument is an empty interface"))
	}
	// The helper may run any method, and does so before the other arguments have all been read.
	formatting := f.CodeOf(call).OnlyCall(call)
	for i, p := range pieces {
		if p.Source == nil || i == first || f.IsConst(p.Source) {
			continue
		}
		code := f.CodeOf(p.Source)
		if (p.callsMethod && p.helper != anyValueText) || code.CanDrop() != nil ||
			formatting.Preserves(code.Reads().And(f.Analysis(call).Elements(p.Source))) != nil {
			return nil, nil, engine.Withhold("a method of %s could change %s", query.ShortExpr(pieces[first].Source), query.ShortExpr(p.Source))
		}
	}
	return pieces, namedFormat, nil
}

// formChooser returns the form that prints an argument as fmt would.
type formChooser func(f *query.Function, verb string, arg ast.Expr) (form, error)

func printedBy(choose formChooser, f *query.Function, call *ast.CallExpr) (pieces []Piece, namedFormat *types.Const, err error) {
	if call.Ellipsis.IsValid() || (len(call.Args) == 1 && query.Is[*types.Tuple](f.TypeOf(call.Args[0]))) {
		return nil, nil, engine.Withhold("the arguments are passed as a list, so their types are not known here")
	}
	name, args := query.LastName(f.Callee(call)), call.Args
	if query.StartsWithAny(name, "Fprint", "Append") {
		args = args[1:]
	}
	if !strings.HasSuffix(name, "f") {
		pieces, err = expand(choose, f, impliedFormat(f, args, strings.HasSuffix(name, "ln")), false, args)
		return pieces, nil, err
	}
	format, isConst := f.ConstString(args[0])
	if !isConst && len(args) == 1 && percentFree(f, args[0]) {
		// The format is made of numbers and constants, so it is no part of a larger text.
		return []Piece{pieceOf(args[0], form{text: "ARG", mayBeEmpty: true})}, nil, nil
	}
	if !isConst {
		return nil, nil, engine.Withhold("the format is not a constant, so it might hold verbs")
	}
	if query.Has(args[0], func(n ast.Node) bool { return query.Is[*ast.Ident](n) }) {
		if namedFormat, err = sameEverywhere(f, args[0]); err != nil {
			return nil, nil, err
		}
	}
	pieces, err = expand(choose, f, format, strings.HasPrefix(f.Text(args[0]), "`"), args[1:])
	return pieces, namedFormat, err
}

// impliedFormat returns the format for Print, which puts a space between operands when neither is a string, or
// for Println, which always does.
func impliedFormat(f *query.Function, args []ast.Expr, isLine bool) string {
	isString := func(e ast.Expr) bool { return query.HasInfo(f.TypeOf(e), types.IsString) }
	var format strings.Builder
	for i, arg := range args {
		if i > 0 && (isLine || (!isString(arg) && !isString(args[i-1]))) {
			format.WriteString(" ")
		}
		format.WriteString("%v")
	}
	if isLine {
		format.WriteString("\n")
	}
	return format.String()
}

// sameEverywhere returns the constant that e names, if its value is the same in every build of the package.
func sameEverywhere(f *query.Function, e ast.Expr) (*types.Const, error) {
	id, _ := ast.Unparen(e).(*ast.Ident)
	constant, ok := f.Info.Uses[id].(*types.Const)
	if !ok || constant.Pkg() != f.Package.Types {
		return nil, engine.Withhold("the format %s is declared elsewhere, and the rewrite would no longer follow changes to it", query.ShortExpr(e))
	}
	spec := ConstSpec(f, constant).Node().(*ast.ValueSpec)
	if len(spec.Names) != 1 || len(spec.Values) != 1 || query.Has(spec.Values[0], func(n ast.Node) bool { return query.Is[*ast.Ident](n) }) {
		return nil, engine.Withhold("the format %s is made from other constants, and the rewrite would no longer follow changes to them", id.Name)
	}
	declarations := 0
	for _, file := range f.Package.Program.Siblings(f.Package.Dir) {
		if declaresConstant(file, id.Name) {
			declarations++
		}
	}
	if declarations > 1 {
		return nil, engine.Withhold("the format %s has another value in a file that this build leaves out", id.Name)
	}
	return constant, nil
}

// ConstSpec returns the declaration of one of the package's constants.
func ConstSpec(f *query.Function, constant *types.Const) query.Cursor {
	name, _ := f.Package.Root.FindByPos(constant.Pos(), constant.Pos()+token.Pos(len(constant.Name())))
	return name.Parent()
}

func declaresConstant(file *source.File, name string) bool {
	return slices.ContainsFunc(file.Syntax.Decls, func(decl ast.Decl) bool {
		return query.Is[*ast.GenDecl](decl) && query.Has(decl, func(n ast.Node) bool {
			spec, ok := n.(*ast.ValueSpec)
			return ok && slices.ContainsFunc(spec.Names, func(id *ast.Ident) bool { return id.Name == name })
		})
	})
}

var verbSyntax = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]?`)

// expand splits a format into literal text and converted arguments.
func expand(choose formChooser, f *query.Function, format string, backquoted bool, args []ast.Expr) ([]Piece, error) {
	var pieces []Piece
	literal, end := "", 0
	flush := func() {
		if literal != "" {
			pieces, literal = append(pieces, Piece{literal: literal, backquoted: backquoted}), ""
		}
	}
	for _, at := range verbSyntax.FindAllStringIndex(format, -1) {
		verb := format[at[0]:at[1]]
		literal, end = literal+format[end:at[0]], at[1]
		if verb == "%%" {
			literal += "%"
			continue
		}
		if len(args) == 0 {
			return nil, engine.Withhold("the format has more verbs than arguments")
		}
		printed, err := choose(f, verb, args[0])
		if err != nil {
			return nil, err
		}
		// fmt calls a method only after all the arguments have been evaluated.
		if printed.callsMethod && slices.ContainsFunc(args[1:], func(later ast.Expr) bool { return f.HasCallOrReceive(later) && !f.IsPure(later) }) {
			return nil, engine.Withhold("a later argument could change what the method of %s returns", query.ShortExpr(args[0]))
		}
		flush()
		pieces, args = append(pieces, pieceOf(args[0], printed)), args[1:]
	}
	if len(args) > 0 {
		return nil, engine.Withhold("the format has fewer verbs than arguments")
	}
	literal += format[end:]
	flush()
	return pieces, nil
}

// percentFree reports whether the string e cannot hold a %, so that as a format it prints itself.
func percentFree(f *query.Function, e ast.Expr) bool {
	if text, ok := f.PortableString(e); ok {
		return !strings.Contains(text, "%")
	}
	if parts := f.Operands(e); len(parts) > 1 {
		return !slices.ContainsFunc(parts, func(part ast.Expr) bool { return !percentFree(f, part) })
	}
	if f.CallTo(e, "strconv.Itoa", "strconv.FormatInt", "strconv.FormatUint", "strconv.FormatBool") != nil {
		return true
	}
	if joined := f.CallTo(e, "strings.Join"); joined != nil && len(joined.Args) == 2 {
		return percentFree(f, joined.Args[1]) && elementsPercentFree(f, joined.Args[0])
	}
	v := f.Variable(e)
	if v == nil || !f.Private(v) || slices.ContainsFunc(v.Uses, query.IsWrite) {
		return false
	}
	_, value, _ := query.Declaration(v.Def)
	return value != nil && percentFree(f, value)
}

// elementsPercentFree accepts a local slice from make, whose elements are set only to such strings.
func elementsPercentFree(f *query.Function, e ast.Expr) bool {
	v := f.Variable(e)
	if v == nil {
		return false
	}
	if _, value, _ := query.Declaration(v.Def); value == nil || f.CallTo(value, "make") == nil {
		return false
	}
	return !slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
		if use.ParentEdgeKind() != edge.IndexExpr_X {
			return f.CallTo(use.Parent().Node(), "len", "strings.Join") == nil
		}
		left, value, op := query.Single(use.Parent().Parent().Node())
		return left != use.Parent().Node() || op != token.ASSIGN || v.ReadBy(value) || !percentFree(f, value)
	})
}
