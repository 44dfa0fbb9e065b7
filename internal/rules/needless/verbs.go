package needless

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

// This file says what fmt prints for a verb and a type, for fmt-hot-path.

// piece is an expression of type string, and the argument that it prints, if any.
type piece struct {
	code       engine.Code
	arg        ast.Expr
	borrowed   bool // it is the argument's own memory
	mayBeEmpty bool
}

var verbSyntax = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]?`)

// expand splits a format into literal text and converted arguments.
func expand(r *engine.Rewriter, format string, quote func(string) string, args []ast.Expr) ([]piece, error) {
	var pieces []piece
	literal, end := "", 0
	flush := func() {
		if literal != "" {
			pieces, literal = append(pieces, piece{code: engine.Code{quote(literal)}}), ""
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
		p, err := convert(r, verb, args[0])
		if err != nil {
			return nil, err
		}
		flush()
		pieces, args = append(pieces, p), args[1:]
	}
	if len(args) > 0 {
		return nil, engine.Withhold("the format has fewer verbs than arguments")
	}
	literal += format[end:]
	flush()
	return pieces, nil
}

var floatVerb = regexp.MustCompile(`^%(?:\.(0|[1-9]\d?))?([efg])$`)

// convert returns the code that prints one argument as fmt would.
func convert(r *engine.Rewriter, verb string, arg ast.Expr) (piece, error) {
	t := types.Default(r.TypeOf(arg))
	typeName := types.TypeString(t, func(p *types.Package) string { return p.Name() })
	if types.IsInterface(t) || query.Is[*types.Pointer](t.Underlying()) {
		return piece{}, engine.Withhold("%s has the type %s, whose nil value and methods only fmt knows how to print", r.Text(arg), typeName)
	}
	methods := []string{"Format"}
	if strings.ContainsAny(verb[len(verb)-1:], "vsqxX") {
		methods = append(methods, "Error", "String")
	}
	for _, method := range methods {
		if hasMethod(r.Function, t, method) {
			return piece{}, engine.Withhold("%s has a %s method, which fmt calls and + does not", r.Text(arg), method)
		}
	}
	as := func(kind types.BasicKind) engine.Code {
		if query.IsPlain(t, kind) {
			return engine.Code{arg}
		}
		return engine.Join(r.Builtin(types.Typ[kind].Name(), arg.Pos()), "(", arg, ")")
	}
	via := func(function string, arguments ...any) (piece, error) {
		return piece{code: engine.Join(r.Pkg("strconv", arg.Pos()), function, "(", engine.Join(arguments...), ")"), arg: arg}, nil
	}
	base := map[string]string{"%d": "10", "%v": "10", "%x": "16", "%o": "8", "%b": "2"}[verb]
	float := floatVerb.FindStringSubmatch(strings.Replace(verb, "%v", "%g", 1))
	switch isText := query.HasInfo(t, types.IsString); {
	case isText && (verb == "%s" || verb == "%v"):
		return piece{code: as(types.String), arg: arg, borrowed: true, mayBeEmpty: true}, nil
	case query.IsBytes(t) && verb == "%s":
		return piece{code: as(types.String), arg: arg, mayBeEmpty: true}, nil
	case query.IsBytes(t) && verb == "%x":
		return piece{code: engine.Join(r.Pkg("encoding/hex", arg.Pos()), "EncodeToString(", arg, ")"), arg: arg, mayBeEmpty: true}, nil
	case (isText || query.IsBytes(t)) && verb == "%q":
		return via("Quote", as(types.String))
	case query.HasInfo(t, types.IsBoolean) && (verb == "%t" || verb == "%v"):
		return via("FormatBool", as(types.Bool))
	case query.IsKind(t, types.Rune, types.Byte) && verb == "%c":
		return piece{code: engine.Join(r.Builtin("string", arg.Pos()), "(", arg, ")"), arg: arg}, nil
	case query.IsKind(t, types.Int) && base == "10":
		return via("Itoa", as(types.Int))
	case query.HasInfo(t, types.IsUnsigned) && base != "":
		return via("FormatUint", as(types.Uint64), ", ", base)
	case query.HasInfo(t, types.IsInteger) && base != "":
		return via("FormatInt", as(types.Int64), ", ", base)
	case query.HasInfo(t, types.IsFloat) && float != nil && !r.IsConst(arg):
		precision := cmp.Or(float[1], map[string]string{"e": "6", "f": "6", "g": "-1"}[float[2]])
		bits := "64"
		if query.IsKind(t, types.Float32) {
			bits = "32"
		}
		return via("FormatFloat", as(types.Float64), ", '", float[2], "', ", precision, ", ", bits)
	}
	return piece{}, engine.Withhold("whet has no exact equivalent of %s for the type %s", verb, typeName)
}

// hasMethod also looks in the files that this build leaves out, where another system or a
// build tag may give the type a method.
func hasMethod(f *query.Function, t types.Type, method string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok {
		return false
	}
	if types.NewMethodSet(named).Lookup(nil, method) != nil {
		return true
	}
	program := f.Package.Program
	pkg := program.Graph.Package(named.Obj().Pkg().Path())
	if pkg == nil || pkg.Standard {
		return false
	}
	for _, file := range program.Siblings(pkg.Dir) {
		for _, decl := range file.Syntax.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && source.DeclName(fn) == named.Obj().Name()+"."+method {
				return true
			}
		}
	}
	return false
}

// percentFree reports whether the string e cannot hold a %, so that as a format it prints itself.
func percentFree(f *query.Function, e ast.Expr) bool {
	if text, ok := f.ConstString(e); ok {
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
