package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/stack"
)

var fmtHotPath = &Rule{
	Name:    "fmt-hot-path",
	Message: "fmt formats text on a hot path",
	Advice:  "join the pieces with + and strconv, or append them to one buffer",
	Manual: Manual{
		Mechanism: "fmt works out at run time what the program knew when it was written. It puts each argument in an " +
			"interface, which often moves it to the heap, parses the format, looks for methods on each value, and copies " +
			"the result out of its own buffer. Concatenation and strconv do none of that. A map key needs no text at all: a struct of its parts will do.",
		Gain:          "2.3 times faster on a string and a number",
		Before:        "key := fmt.Sprintf(\"%s:%d\", host, port)",
		After:         "key := host + \":\" + strconv.Itoa(port)",
		RewrittenWhen: "the format is a literal with plain verbs, and each argument is a string, a number, a bool or bytes, with no formatting method.",
		WithheldWhen: []string{
			"an argument has a String, Error or Format method, or is an interface, a pointer or a composite value: fmt honours methods and nil, and + does not",
			"a verb has a width or a flag",
			"it is Errorf, whose result's type callers can tell, or it prints to standard output",
			"it only joins strings that may be empty, and the result is kept: fmt always makes a copy, which lets a larger text be freed",
			"the format is made at run time and might hold a %",
			"another call in the statement could change an argument, so that the order of evaluation matters",
		},
	},
	find:      findFormatting,
	signature: formatting,
}

var formatters = []string{"fmt.Sprintf", "fmt.Sprint", "fmt.Sprintln", "fmt.Fprintf", "fmt.Fprint", "fmt.Fprintln", "fmt.Appendf", "fmt.Append", "fmt.Appendln"}

// formatting leaves out the write beneath Fprintf, which would remain.
func formatting(beneath []stack.Frame) bool {
	return calling("fmt.Sprint", "fmt.Fprint", "fmt.Print", "fmt.Append", "fmt.Errorf")(beneath) &&
		(len(beneath) < 2 || calling("fmt.", "runtime.", "sync.")(beneath[1:]))
}

func findFormatting(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(append([]string{"fmt.Errorf", "fmt.Printf", "fmt.Print", "fmt.Println"}, formatters...)...) {
		call := c.Node().(*ast.CallExpr)
		name := f.callee(call)
		s := &site{nodes: []ast.Node{call}, allocates: true, mechanism: func(beneath []stack.Frame) bool {
			return (formatting(beneath) && beneath[0].Function == name) || calling("runtime.convT")(beneath)
		}}
		switch {
		case name == "fmt.Errorf":
			s.advice = "return an error value that is made once, or an error type that formats its message only when asked"
			s.rewrite = refuse("callers can tell one error's type and identity from another's")
		case strings.HasPrefix(name, "fmt.Print"):
			s.advice = "collect the output in a bufio.Writer, and write its pieces without fmt"
			s.rewrite = refuse("it writes to standard output, where the write costs more than the formatting")
		default:
			s.rewrite = func(r *rewriter) error { return r.rewriteFormat(c) }
			if table, parts := f.keyedBy(c); table != nil {
				s.message = "fmt builds a key of " + shortExpr(table) + " for every access"
				s.advice = "key " + shortExpr(table) + " by " + parts + ", so that no string is built; or else join the pieces with + and strconv"
			}
		}
		sites = append(sites, s)
	}
	return sites
}

// keyedBy returns the map, if the text that is formatted at c serves only as its key, and what could be the key instead.
func (f *function) keyedBy(c cursor) (table ast.Expr, parts string) {
	call := f.callTo(c.Node(), "fmt.Sprintf", "fmt.Sprint")
	if call == nil || call.Ellipsis.IsValid() {
		return nil, ""
	}
	args := call.Args
	if f.callee(call) == "fmt.Sprintf" {
		args = args[1:]
	}
	var names []string
	for _, arg := range args {
		// Floats, pointers and values with methods can print alike and yet differ, or the other way round.
		if t := f.typeOf(arg); !hasInfo(t, types.IsInteger|types.IsString|types.IsBoolean) || !effects.FormatsPlainly(t) {
			return nil, ""
		}
		names = append(names, shortExpr(arg))
	}
	uses := []cursor{c}
	if key := f.holder(c); key != nil {
		uses = key.uses
	}
	for _, use := range uses {
		index, ok := use.Parent().Node().(*ast.IndexExpr)
		if !ok || index.Index != use.Node() || len(names) == 0 {
			return nil, ""
		}
		table = index.X
	}
	if len(names) == 1 {
		return table, names[0] + " itself"
	}
	return table, "a struct of " + unit.List(names)
}

func (r *rewriter) rewriteFormat(c cursor) error {
	call := c.Node().(*ast.CallExpr)
	name := strings.TrimPrefix(r.callee(call), "fmt.")
	if isPostponed(c) {
		return withhold("the call is deferred or started as a goroutine, so it reads its arguments later")
	}
	if call.Ellipsis.IsValid() || (len(call.Args) == 1 && is[*types.Tuple](r.typeOf(call.Args[0]))) {
		return withhold("the arguments are passed as a list, so their types are not known here")
	}
	args := call.Args
	var dest ast.Expr
	if name[0] != 'S' {
		dest, args = args[0], args[1:]
	}
	pieces, err := r.pieces(name, args)
	if err != nil {
		return err
	}
	if !r.orderFree(args, wholeExpr(c)) || (dest != nil && !r.fixedPlace(dest) && !r.orderFree([]ast.Expr{dest}, call)) {
		return withhold("another call in the statement could change an argument, and the rewrite could read it at a different moment")
	}
	switch name[0] {
	case 'S':
		err = r.sprint(c, pieces)
	case 'F':
		r.fprint(c, dest, pieces)
	default:
		r.replace(call, r.builtin("append", call.Pos()), "(", dest, ", ", concatenation(pieces), "...)")
		if !types.Identical(r.typeOf(dest), r.typeOf(call)) {
			err = withhold("the buffer is not a plain []byte")
		}
	}
	if err != nil {
		return err
	}
	return r.done("format without fmt")
}

// fixedPlace reports whether e is the same writer whenever it is evaluated: a private local, or the address of a local.
func (f *function) fixedPlace(e ast.Expr) bool {
	if address, ok := ast.Unparen(e).(*ast.UnaryExpr); ok && address.Op == token.AND {
		return f.variable(address.X) != nil
	}
	v := f.variable(e)
	return v != nil && f.private(v)
}

func concatenation(pieces []piece) code {
	if len(pieces) == 0 {
		return code{`""`}
	}
	out := pieces[0].code
	for _, p := range pieces[1:] {
		out = join(out, " + ", p.code)
	}
	return out
}

// sprint replaces a call that returns a string.
//
//	fmt.Sprintf("%s:%d", host, port)    host + ":" + strconv.Itoa(port)
func (r *rewriter) sprint(c cursor, pieces []piece) error {
	if is[*ast.ExprStmt](c.Parent().Node()) {
		return withhold("its result is not used")
	}
	// A concatenation returns its only non-empty operand as it is, where fmt makes a copy.
	borrows := slices.ContainsFunc(pieces, func(p piece) bool { return p.borrowed })
	if borrows && !slices.ContainsFunc(pieces, func(p piece) bool { return !p.mayBeEmpty }) {
		if len(pieces) == 1 && !r.isConst(pieces[0].arg) && !is[*ast.BinaryExpr](pieces[0].arg) {
			r.replaceCopy(c.Node().(ast.Expr), pieces[0].code)
			return nil
		}
		if r.valueOf(c.Node().(ast.Expr)).CanReuse() != nil || r.seesUnsafeStrings() {
			r.onlyOnRequest("if all its other pieces are empty, the result is no longer a copy, and keeps in memory the text that the one piece is part of", "")
		}
	}
	text := concatenation(pieces)
	if !slices.ContainsFunc(pieces, func(p piece) bool { return p.arg != nil && !r.isConst(p.arg) }) && c.ParentEdgeKind() != edge.CallExpr_Args {
		text = join(r.builtin("string", c.Node().Pos()), "(", text, ")") // stays typed
	} else if kind := c.ParentEdgeKind(); kind == edge.IndexExpr_X || kind == edge.SliceExpr_X {
		text = join("(", text, ")")
	}
	r.replace(c.Node(), text)
	return nil
}

// fprint replaces a call that writes. An in-memory buffer takes the pieces one by one. Any
// other writer gets one Write, as it did: a datagram or a log line must not be split.
//
//	fmt.Fprintf(&buf, "-%s", s)    buf.WriteString("-"); buf.WriteString(s)
//	fmt.Fprintf(conn, "-%s", s)    conn.Write([]byte("-" + s))
func (r *rewriter) fprint(c cursor, dest ast.Expr, pieces []piece) {
	call := c.Node()
	kind := types.TypeString(types.Unalias(r.typeOf(dest)), nil)
	inMemory := kind == "*bytes.Buffer" || kind == "*strings.Builder"
	receiver := code{dest}
	switch e := dest.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.CallExpr, *ast.IndexExpr, *ast.ParenExpr:
	case *ast.UnaryExpr:
		if receiver = (code{e.X}); e.Op != token.AND || is[*ast.CompositeLit](e.X) || is[*ast.StarExpr](e.X) {
			receiver = join("(", dest, ")")
		}
	default:
		receiver = join("(", dest, ")")
	}
	isStatement := is[*ast.ExprStmt](c.Parent().Node())
	// A panic between two writes would leave half of the text behind.
	risky := func(p piece) bool { return p.arg != nil && !r.cannotPanic(p.arg) }
	switch {
	case inMemory && isStatement && inList(c.Parent()) && len(pieces) > 1 && r.cannotPanic(receiver[0]) && !slices.ContainsFunc(pieces[1:], risky):
		out := join(receiver, ".WriteString(", pieces[0].code, ")")
		for _, p := range pieces[1:] {
			out = join(out, "\n", r.text(receiver[0].(ast.Node)), ".WriteString(", p.code, ")")
		}
		r.replace(call, out)
	case inMemory:
		r.replace(call, receiver, ".WriteString(", concatenation(pieces), ")")
	default:
		r.replace(call, receiver, ".Write([]", r.builtin("byte", call.Pos()), "(", concatenation(pieces), "))")
	}
}

// cannotPanic reports whether x is a constant, a variable or a field that can be read safely, and is not a view of a buffer.
func (f *function) cannotPanic(x any) bool {
	e, ok := x.(ast.Expr)
	return ok && !isBytes(f.typeOf(e)) && (f.isConst(e) || (f.isNamePath(e) && !f.mayPanic(e)))
}

// pieces turns the arguments of a print call into the text that fmt would produce.
func (r *rewriter) pieces(name string, args []ast.Expr) ([]piece, error) {
	var format strings.Builder
	if !strings.HasSuffix(name, "f") {
		// Print puts a space between operands when neither is a string; Println always does.
		for i, arg := range args {
			isString := func(e ast.Expr) bool { return hasInfo(r.typeOf(e), types.IsString) }
			if i > 0 && (strings.HasSuffix(name, "ln") || (!isString(arg) && !isString(args[i-1]))) {
				format.WriteString(" ")
			}
			format.WriteString("%v")
		}
		if strings.HasSuffix(name, "ln") {
			format.WriteString("\n")
		}
		return r.expand(format.String(), strconv.Quote, args)
	}
	text, isConst := r.constString(args[0])
	switch {
	case !isConst && len(args) == 1 && r.percentFree(args[0]):
		return []piece{{code: code{args[0]}, arg: args[0]}}, nil
	case !isConst:
		return nil, withhold("the format is not a constant, so it might hold verbs")
	case has(args[0], func(n ast.Node) bool { return is[*ast.Ident](n) }):
		return nil, withhold("the format is the named constant %s, and the rewrite would no longer follow changes to it", r.text(args[0]))
	}
	quote := strconv.Quote
	if strings.HasPrefix(r.text(args[0]), "`") {
		quote = func(s string) string {
			if strconv.CanBackquote(s) {
				return "`" + s + "`"
			}
			return strconv.Quote(s)
		}
	}
	return r.expand(text, quote, args[1:])
}
