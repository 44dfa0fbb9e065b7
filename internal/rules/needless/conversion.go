package needless

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/identity"
	"whet.example/whet/internal/rules/query"
)

var NeedlessConversion = &engine.Rule{
	Name:    "needless-conversion",
	Message: "a value is converted there and back, or converted whole to use a part",
	Advice:  "leave out {call}, and work on the value in the form that it has",
	Manual: engine.Manual{
		Mechanism: "A conversion between string, []byte and []rune copies every byte, and allocates unless the result is small and stays " +
			"in its function. A []rune is also decoded, and takes four bytes a character. The strings, bytes and utf8 packages do " +
			"the same jobs on either form. A number that is formatted only to be parsed or copied wastes work in the same way, " +
			"and so does a value that is encoded as JSON only to be decoded.",
		Gain:   "3.6 times faster on 110 characters",
		Before: "runes := []rune(title)\nif len(runes) > 80 {\n\treturn errTooLong\n}",
		After:  "if utf8.RuneCountInString(title) > 80 {\n\treturn errTooLong\n}",
		RewrittenWhen: "the copy goes straight to a function that has a twin for the original form, or straight back; or runes are only " +
			"counted, ranged over or taken in part. A number or a character goes straight into the slice or the buffer that its string was for. " +
			"Invalid UTF-8 gives the same result as before.",
		WithheldWhen: []string{
			"the result would share memory with a []byte that can change",
			"the runes are still read after a long wait, and let a larger text be freed",
			"the runes are changed, or indexed by their place in a loop",
			"the other conversion is in a helper, whose signature has to change",
			"parsing a formatted number rounds or fails in ways that arithmetic does not",
			"the value goes through JSON, which follows its tags and methods",
		},
	},
	IdleBranches: true,
	Find:         findConversions,
}

var convertingText = engine.Calling("runtime.slicebytetostring", "runtime.stringtoslice", "runtime.slicerunetostring")

func findConversions(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		var s *engine.Site
		switch operand, from, to := f.TextConversion(c.Node()); {
		case operand == nil:
			s = needlessText(f, c)
		case f.IsConst(operand):
		case to == query.AsRunes:
			s = needlessRunes(f, c, operand)
		case from != query.AsRunes:
			s = needlessCopyOfText(f, c, operand, from, to)
		}
		if s != nil {
			s.Nodes = slices.Insert(s.Nodes, 0, c.Node())
			if s.Mechanism == nil {
				s.Mechanism, s.Allocates = convertingText, true
			}
			sites = append(sites, s)
		}
	}
	return identity.Add(f, identity.Conversion, append(sites, findRoundTrips(f)...))
}

// queryTwins are in both strings and bytes, and return nothing that shares memory with their arguments.
var queryTwins = strings.Fields(`Contains ContainsAny ContainsRune Count Compare EqualFold HasPrefix HasSuffix Index IndexAny IndexByte IndexRune
	LastIndex LastIndexAny LastIndexByte`)

// editTwins are in both too, and return text.
var editTwins = strings.Fields(`TrimSpace Trim TrimLeft TrimRight TrimPrefix TrimSuffix ToLower ToUpper Replace ReplaceAll`)

// namedTwins pairs the forms of a function for a string and for a []byte.
var namedTwins = [][2]string{
	{"(*regexp.Regexp).MatchString", "(*regexp.Regexp).Match"}, {"(*regexp.Regexp).FindStringIndex", "(*regexp.Regexp).FindIndex"},
	{"(*bytes.Buffer).WriteString", "(*bytes.Buffer).Write"}, {"(*strings.Builder).WriteString", "(*strings.Builder).Write"},
	{"(*os.File).WriteString", "(*os.File).Write"}, {"(*bufio.Writer).WriteString", "(*bufio.Writer).Write"},
	{"unicode/utf8.RuneCountInString", "unicode/utf8.RuneCount"}, {"unicode/utf8.ValidString", "unicode/utf8.Valid"},
	{"unicode/utf8.DecodeRuneInString", "unicode/utf8.DecodeRune"}, {"unicode/utf8.DecodeLastRuneInString", "unicode/utf8.DecodeLastRune"},
	{"strings.NewReader", "bytes.NewReader"}, {"bytes.NewBufferString", "bytes.NewBuffer"},
}

// twinOf returns the function that does for the other form of text what the call that c goes to does.
func twinOf(f *query.Function, c query.Cursor) (call *ast.CallExpr, twin string) {
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args || c.ParentEdgeIndex() != 0 {
		return nil, ""
	}
	for _, pair := range namedTwins {
		if i := slices.Index(pair[:], f.Callee(call)); i >= 0 {
			return call, pair[1-i]
		}
	}
	pkg, name, _ := strings.Cut(f.Callee(call), ".")
	if other := map[string]string{"strings": "bytes.", "bytes": "strings."}[pkg]; other != "" &&
		slices.Contains(slices.Concat(queryTwins, editTwins), name) {
		return call, other + name
	}
	return nil, ""
}

func needlessCopyOfText(f *query.Function, c query.Cursor, operand ast.Expr, from, to query.TextForm) *engine.Site {
	read, subject := f.ReadingOf(c), f.Brief(operand, "the "+from.String())
	back := func(f *query.Function, c query.Cursor) bool {
		_, _, again := f.TextConversion(c.Parent().Node())
		return again == from
	}
	twinned := func(f *query.Function, c query.Cursor) bool {
		call, twin := twinOf(f, c)
		return call != nil && (!slices.Contains(editTwins, query.LastName(twin)) || f.ReadingOf(c.Parent()).All(func(c query.Cursor) bool { return back(f, c) }))
	}
	// Parts that a loop cuts from one string share its allocation, which is the point of it.
	onePart := len(read.At) == 1 && !readOnEachTurn(c, read)
	inPart := func(f *query.Function, c query.Cursor) bool {
		return f.ElementRead(c) != nil || f.ArgumentOf(c, "len") != nil || (to == query.AsString && testsEquality(f, c)) ||
			(to == query.AsString && c.ParentEdgeKind() == edge.SwitchStmt_Tag) ||
			(c.ParentEdgeKind() == edge.SliceExpr_X && to == query.AsString && onePart && c.Parent().Node().(*ast.SliceExpr).High != nil)
	}
	s := &engine.Site{Rewrite: engine.Refuse("the copy is kept in a variable or passed to a helper, and " + subject + " could change meanwhile")}
	switch {
	case read.All(func(c query.Cursor) bool { return back(f, c) }):
		s.Message = fmt.Sprintf("%s is converted to a %s and straight back", subject, to)
		s.Advice = "use " + subject + " as it is, or copy it once"
		for _, use := range read.At {
			s.Nodes = append(s.Nodes, use.Parent().Node())
		}
		if outer := read.At[0].Parent(); read.Holder == nil && from == query.AsString {
			s.Rewrite = func(r *engine.Rewriter) error { return dropRoundTrip(r, outer, operand) }
		} else if from == query.AsBytes {
			s.Rewrite = engine.Refuse("the result is a copy that can be changed on its own, and is never nil")
		}
	case read.All(func(c query.Cursor) bool { return twinned(f, c) }):
		call, twin := twinOf(f, read.At[0])
		s.Message = fmt.Sprintf("%s is copied to a %s only for %s", subject, to, query.LastName(f.Callee(call)))
		s.Advice = fmt.Sprintf("call %s, which takes %s as it is", twin, subject)
		if slices.Contains(editTwins, query.LastName(twin)) {
			s.Message += ", and the result is copied back"
			for _, use := range f.ReadingOf(read.At[0].Parent()).At {
				s.Nodes = append(s.Nodes, use.Parent().Node())
			}
		}
		if read.Holder == nil {
			s.Rewrite = func(r *engine.Rewriter) error { return callTwin(r, read.At[0], operand, twin) }
		}
	case read.All(func(c query.Cursor) bool { return inPart(f, c) || twinned(f, c) || back(f, c) }):
		s.Message = fmt.Sprintf("all of %s is copied to a %s that is only looked into", subject, to)
		s.Advice = fmt.Sprintf("index, slice or test %s itself, and convert only a part that is kept", subject)
		if from == query.AsString && read.Exact &&
			read.All(func(c query.Cursor) bool { return f.ElementRead(c) != nil || f.ArgumentOf(c, "len") != nil }) {
			s.Rewrite = func(r *engine.Rewriter) error {
				if read.Holder == nil && !r.IsNamePath(operand) {
					return engine.Withhold("the string is not in a variable")
				}
				r.TakeOutOfCall(c, operand)
				r.Replace(c.Node(), operand)
				return r.Done("read the bytes of %s in place", subject)
			}
		}
	case len(read.At) == 1 && inspects(f, read.At[0], back):
		helper, _ := f.ParameterReading(read.At[0])
		s.Message = fmt.Sprintf("%s is converted to a %s, and %s converts it back", subject, to, helper.Decl.Name.Name)
		s.Advice = fmt.Sprintf("let %s, or a variant of it, take a %s", helper.Decl.Name.Name, from)
	default:
		return nil
	}
	return s
}

func dropRoundTrip(r *engine.Rewriter, outer query.Cursor, operand ast.Expr) error {
	call := outer.Node().(*ast.CallExpr)
	switch {
	case !query.IsPlain(r.TypeOf(operand), types.String) || !query.IsPlain(r.TypeOf(call), types.String):
		return engine.Withhold("%s, or the result, has a type of its own, so the conversion is needed", r.Brief(operand, "the string"))
	case query.Is[*ast.BinaryExpr](operand):
		// The conversion to string stays, for its parentheses.
		if !slices.ContainsFunc(r.Operands(operand), func(e ast.Expr) bool { text, _ := r.PortableString(e); return text != "" }) {
			r.ReplaceCopy(call, call.Fun, "(", operand, ")") // a sum with empty strings is no copy
			break
		}
		r.TakeOutOfCall(outer, operand)
		r.Replace(call.Args[0], operand)
	default:
		r.ReplaceCopy(call, operand)
	}
	return r.Done("use %s without converting it to bytes and back", r.Brief(operand, "the string"))
}

func callTwin(r *engine.Rewriter, arg query.Cursor, operand ast.Expr, twin string) error {
	call, name, from := arg.Parent().Node().(*ast.CallExpr), query.LastName(twin), query.TextFormOf(r.TypeOf(operand))
	edits := slices.Contains(editTwins, name)
	switch {
	case strings.HasPrefix(name, "New"):
		return engine.Withhold("the reader would have another type, or share memory with %s", r.Brief(operand, "the original"))
	case from == query.AsBytes && query.IsPostponed(arg.Parent()):
		return engine.Withhold("the call is deferred or started as a goroutine, and the bytes could change before it runs")
	case strings.Contains(twin, "bufio"):
		return engine.Withhold("Write and WriteString hand long text to the writer beneath by different methods")
	case strings.HasPrefix(twin, "(*bytes.Buffer)") && from == query.AsBytes &&
		query.Has(r.OriginOf(operand), func(n ast.Node) bool {
			return r.CallTo(n, "(*bytes.Buffer).Next", "(*bytes.Buffer).Bytes") != nil
		}):
		return engine.Withhold("the bytes could lie in the buffer itself, which moves them as it grows")
	case edits && from == query.AsBytes:
		return engine.Withhold("%s can return part of its argument, or nil, where the conversion makes a copy", twin)
	case edits && r.ReadingOf(arg.Parent()).Holder != nil:
		return engine.Withhold("the result is kept in a variable of the other type")
	case query.Is[*types.TypeParam](r.TypeOf(operand)) ||
		(from == query.AsString && !query.IsPlain(r.TypeOf(operand), types.String)):
		return engine.Withhold("%s has a type of its own, which a function that takes a plain string or []byte would not accept", r.Brief(operand, "the text"))
	case from == query.AsBytes && !r.OrderFree([]ast.Expr{operand}, call):
		return engine.Withhold("a later argument could change the bytes after the copy was made")
	}
	var parts engine.Code
	if pkg := twin[:len(twin)-len(name)-1]; strings.HasPrefix(pkg, "(") {
		parts = engine.Join(query.MethodOperand(call), r.MethodTwin(call, twin)+"(", operand)
	} else {
		parts = engine.Join(r.Pkg(pkg, call.Pos())+name+"(", operand)
	}
	// The second text of these is a set of characters, and is a string for both.
	takesSet := strings.HasSuffix(name, "Any") || slices.Contains([]string{"Trim", "TrimLeft", "TrimRight"}, name)
	for _, e := range call.Args[1:] {
		inner, innerForm, _ := r.TextConversion(e)
		switch {
		case takesSet || query.TextFormOf(r.TypeOf(e)) == query.NotText:
			parts = engine.Join(parts, ", ", e)
		case innerForm == from:
			parts = engine.Join(parts, ", ", inner)
		case r.IsConst(e):
			parts = engine.Join(parts, ", []"+r.Builtin("byte", call.Pos())+"(", e, ")")
		default:
			return engine.Withhold("%s would have to be converted instead", r.Brief(e, "another argument"))
		}
	}
	if !edits {
		r.Replace(call, parts, ")")
	} else if outer := arg.Parent().UnparenEnclosing().Parent().Node().(ast.Expr); query.IsPlain(r.TypeOf(outer), types.String) {
		r.ReplaceCopy(outer, parts, ")")
	} else {
		return engine.Withhold("the result has a type of its own, and the rewrite would give a plain string")
	}
	return r.Done("pass %s without converting it", r.Brief(operand, "the text"))
}

var (
	numberFormatters = []string{"strconv.Itoa", "strconv.FormatInt", "strconv.FormatUint", "strconv.FormatFloat", "fmt.Sprint", "fmt.Sprintf"}
	numberParsers    = []string{"strconv.Atoi", "strconv.ParseInt", "strconv.ParseUint", "strconv.ParseFloat"}
)

// needlessText finds a call that makes text in one form for a caller that wants another, or a number.
func needlessText(f *query.Function, c query.Cursor) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	name, form := f.Callee(call), query.TextFormOf(f.TypeOf(call))
	if form == query.NotText {
		return nil
	}
	read := f.ReadingOf(c)
	converted := func(to query.TextForm) bool {
		return read.All(func(c query.Cursor) bool { _, _, again := f.TextConversion(c.Parent().Node()); return again == to })
	}
	measured := read.All(func(c query.Cursor) bool { return f.ArgumentOf(c, "len") != nil })
	s := &engine.Site{Mechanism: engine.Either(engine.Calling(engine.FrameName(name)), convertingText)}
	switch helper := f.CalledBy(call); {
	case slices.Contains(numberFormatters, name) &&
		read.All(func(c query.Cursor) bool { return f.ArgumentOf(c, numberParsers...) != nil }):
		number := call.Args[0]
		if strings.HasPrefix(name, "fmt.") {
			number = call.Args[len(call.Args)-1]
		}
		if format, _ := f.ConstString(call.Args[0]); strings.HasPrefix(name, "fmt.") &&
			(len(call.Args) > 2 || (number != call.Args[0] && !strings.HasPrefix(format, "%"))) {
			return nil
		}
		s.Message = f.Brief(number, "a number") + " is formatted as text only to be parsed again"
		s.Advice = "convert " + f.Brief(number, "the number") + " directly: by a type switch if it is an interface, and with math.Round if the aim is to round it"
		s.Mechanism, s.Rewrite = engine.Calling("strconv.", name), engine.Refuse("parsing rounds, and reports a number out of range, in ways that a conversion does not")
	case name == "(*bytes.Buffer).String" && query.MethodOperand(call) != nil && (measured || converted(query.AsBytes)):
		buffer := f.Brief(query.MethodOperand(call), "the buffer")
		s.Message, s.Advice = buffer+" is copied to a string, and that to a []byte", "use "+buffer+".Bytes(), and clone it if the buffer is written again"
		s.Rewrite = engine.Refuse("Bytes shares the buffer's memory, and String differs from it and from Len on a nil buffer")
		if measured {
			s.Message, s.Advice = buffer+" is copied to a string only for its length", "call "+buffer+".Len()"
		}
	case helper != nil && helper.LastResult() != nil:
		_, from, _ := helper.TextConversion(helper.OriginOf(helper.LastResult()))
		if from == query.NotText || !converted(from) {
			return nil
		}
		s.Message = fmt.Sprintf("%s converts a %s to a %s, and its caller converts it back", helper.Decl.Name.Name, from, form)
		s.Advice = fmt.Sprintf("let %s, or a variant of it, return the %s", helper.Decl.Name.Name, from)
		s.Mechanism, s.Allocates, s.Rewrite = convertingText, true, engine.Refuse("the other conversion is in a helper, whose signature would have to change")
	default:
		return nil
	}
	for _, use := range read.At {
		s.Nodes = append(s.Nodes, use.Parent().Node())
	}
	return s
}
