package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

var needlessConversion = &Rule{
	Name:    "needless-conversion",
	Message: "a value is converted there and back, or converted whole to use a part",
	Advice:  "work on the value in the form that it has",
	Manual: Manual{
		Mechanism: "A conversion between string, []byte and []rune copies every byte, and allocates unless the result is small and stays " +
			"in its function. A []rune is also decoded, and takes four bytes a character. The strings, bytes and utf8 packages do " +
			"the same jobs on either form. A number that is formatted only to be parsed or copied wastes work in the same way.",
		Gain:   "3.6 times faster on 110 characters",
		Before: "runes := []rune(title)\nif len(runes) > 80 {\n\treturn errTooLong\n}",
		After:  "if utf8.RuneCountInString(title) > 80 {\n\treturn errTooLong\n}",
		RewrittenWhen: "the copy goes straight to a function that has a twin for the original form, or straight back; or runes are only " +
			"counted, ranged over or taken in part. Invalid UTF-8 gives the same result as before.",
		WithheldWhen: []string{
			"the result would share memory with a []byte that can change",
			"the runes are changed, or indexed by their place in a loop",
			"the other conversion is in a helper, whose signature has to change",
			"parsing a formatted number rounds or fails in ways that arithmetic does not",
		},
	},
	find: findConversions,
}

// textForm is one of the three forms of text.
type textForm int

const (
	notText textForm = iota
	asString
	asBytes
	asRunes
)

func (t textForm) String() string { return [...]string{"", "string", "[]byte", "[]rune"}[t] }

func textFormOf(t types.Type) textForm {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		for _, form := range []types.Type{types.Typ[types.String], types.NewSlice(types.Typ[types.Byte])} {
			only := types.NewInterfaceType(nil, []types.Type{types.NewUnion([]*types.Term{types.NewTerm(true, form)})}).Complete()
			if types.Satisfies(param, only) {
				return textFormOf(form)
			}
		}
	}
	slice, _ := t.Underlying().(*types.Slice)
	switch {
	case hasInfo(t, types.IsString):
		return asString
	case isBytes(t):
		return asBytes
	case slice != nil && isPlain(slice.Elem(), types.Rune):
		return asRunes
	}
	return notText
}

// textConversion returns the operand of a conversion from one form of text to another.
func (f *function) textConversion(n ast.Node) (operand ast.Expr, from, to textForm) {
	if e, ok := n.(ast.Expr); ok && f.conversion(e) != nil {
		operand = f.conversion(e)
		if from, to = textFormOf(f.typeOf(operand)), textFormOf(f.typeOf(e)); from != notText && to != notText && from != to {
			return operand, from, to
		}
	}
	return nil, notText, notText
}

var convertingText = calling("runtime.slicebytetostring", "runtime.stringtoslice", "runtime.slicerunetostring")

func findConversions(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		var s *site
		switch operand, from, to := f.textConversion(c.Node()); {
		case operand == nil:
			s = f.needlessText(c)
		case f.isConst(operand):
		case to == asRunes:
			s = f.needlessRunes(c, operand)
		case from != asRunes:
			s = f.needlessCopyOfText(c, operand, from, to)
		}
		if s != nil {
			if s.nodes = slices.Insert(s.nodes, 0, c.Node()); s.mechanism == nil {
				s.mechanism, s.allocates = convertingText, true
			}
			sites = append(sites, s)
		}
	}
	return sites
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
func (f *function) twinOf(c cursor) (call *ast.CallExpr, twin string) {
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok || c.ParentEdgeKind() != edge.CallExpr_Args || c.ParentEdgeIndex() != 0 {
		return nil, ""
	}
	for _, pair := range namedTwins {
		if i := slices.Index(pair[:], f.callee(call)); i >= 0 {
			return call, pair[1-i]
		}
	}
	pkg, name, _ := strings.Cut(f.callee(call), ".")
	if other := map[string]string{"strings": "bytes.", "bytes": "strings."}[pkg]; other != "" && slices.Contains(slices.Concat(queryTwins, editTwins), name) {
		return call, other + name
	}
	return nil, ""
}

func lastName(callee string) string { return callee[strings.LastIndexByte(callee, '.')+1:] }

func (f *function) needlessCopyOfText(c cursor, operand ast.Expr, from, to textForm) *site {
	read, subject := f.readingOf(c), f.brief(operand, "the "+from.String())
	back := func(f *function, c cursor) bool {
		_, _, again := f.textConversion(c.Parent().Node())
		return again == from
	}
	twinned := func(f *function, c cursor) bool {
		call, twin := f.twinOf(c)
		return call != nil && (!slices.Contains(editTwins, lastName(twin)) || f.readingOf(c.Parent()).all(func(c cursor) bool { return back(f, c) }))
	}
	// Parts that a loop cuts from one string share its allocation, which is the point of it.
	onePart := len(read.at) == 1 && !readOnEachTurn(c, read)
	inPart := func(f *function, c cursor) bool {
		return f.elementRead(c) != nil || f.argumentOf(c, "len") != nil || (to == asString && f.testsEquality(c)) || (to == asString && c.ParentEdgeKind() == edge.SwitchStmt_Tag) ||
			(c.ParentEdgeKind() == edge.SliceExpr_X && to == asString && onePart && c.Parent().Node().(*ast.SliceExpr).High != nil)
	}
	s := &site{rewrite: refuse("the copy is kept in a variable or passed to a helper, and " + subject + " could change meanwhile")}
	switch {
	case read.all(func(c cursor) bool { return back(f, c) }):
		s.message = fmt.Sprintf("%s is converted to a %s and straight back", subject, to)
		s.advice = "use " + subject + " as it is, or copy it once"
		for _, use := range read.at {
			s.nodes = append(s.nodes, use.Parent().Node())
		}
		if outer := read.at[0].Parent(); read.holder == nil && from == asString {
			s.rewrite = func(r *rewriter) error { return r.dropRoundTrip(outer, operand) }
		} else if from == asBytes {
			s.rewrite = refuse("the result is a copy that can be changed on its own, and is never nil")
		}
	case read.all(func(c cursor) bool { return twinned(f, c) }):
		call, twin := f.twinOf(read.at[0])
		s.message = fmt.Sprintf("%s is copied to a %s only for %s", subject, to, lastName(f.callee(call)))
		s.advice = fmt.Sprintf("call %s, which takes %s as it is", twin, subject)
		if slices.Contains(editTwins, lastName(twin)) {
			s.message += ", and the result is copied back"
			for _, use := range f.readingOf(read.at[0].Parent()).at {
				s.nodes = append(s.nodes, use.Parent().Node())
			}
		}
		if read.holder == nil {
			s.rewrite = func(r *rewriter) error { return r.callTwin(read.at[0], operand, twin) }
		}
	case read.all(func(c cursor) bool { return inPart(f, c) || twinned(f, c) || back(f, c) }):
		s.message = fmt.Sprintf("all of %s is copied to a %s that is only looked into", subject, to)
		s.advice = fmt.Sprintf("index, slice or test %s itself, and convert only a part that is kept", subject)
		if from == asString && read.exact && read.all(func(c cursor) bool { return f.elementRead(c) != nil || f.argumentOf(c, "len") != nil }) {
			s.rewrite = func(r *rewriter) error {
				if read.holder == nil && !r.isNamePath(operand) {
					return withhold("the string is not in a variable")
				}
				r.replace(c.Node(), operand)
				return r.done("read the bytes of %s in place", subject)
			}
		}
	case len(read.at) == 1 && f.inspects(read.at[0], back):
		helper, _ := f.parameterReading(read.at[0])
		s.message = fmt.Sprintf("%s is converted to a %s, and %s converts it back", subject, to, helper.Decl.Name.Name)
		s.advice = fmt.Sprintf("let %s, or a variant of it, take a %s", helper.Decl.Name.Name, from)
	default:
		return nil
	}
	return s
}

func (r *rewriter) dropRoundTrip(outer cursor, operand ast.Expr) error {
	call := outer.Node().(*ast.CallExpr)
	switch {
	case !isPlain(r.typeOf(operand), types.String) || !isPlain(r.typeOf(call), types.String):
		return withhold("%s, or the result, has a type of its own", r.brief(operand, "the string"))
	case is[*ast.BinaryExpr](operand):
		r.replace(call.Args[0], operand) // the conversion to string stays, for its parentheses
	default:
		r.replaceCopy(call, operand)
	}
	return r.done("use %s without converting it to bytes and back", r.brief(operand, "the string"))
}

func (r *rewriter) callTwin(arg cursor, operand ast.Expr, twin string) error {
	call, name, from := arg.Parent().Node().(*ast.CallExpr), lastName(twin), textFormOf(r.typeOf(operand))
	edits := slices.Contains(editTwins, name)
	switch {
	case strings.HasPrefix(name, "New"):
		return withhold("the reader would have another type, or share memory with %s", r.brief(operand, "the original"))
	case from == asBytes && isPostponed(arg.Parent()):
		return withhold("the call is deferred or started as a goroutine, and the bytes could change before it runs")
	case strings.Contains(twin, "bufio"):
		return withhold("Write and WriteString hand long text to the writer beneath by different methods")
	case strings.HasPrefix(twin, "(*bytes.Buffer)") && from == asBytes && has(r.originOf(operand), func(n ast.Node) bool {
		return r.callTo(n, "(*bytes.Buffer).Next", "(*bytes.Buffer).Bytes") != nil
	}):
		return withhold("the bytes could lie in the buffer itself, which moves them as it grows")
	case edits && from == asBytes:
		return withhold("%s can return part of its argument, or nil, where the conversion makes a copy", twin)
	case edits && r.readingOf(arg.Parent()).holder != nil:
		return withhold("the result is kept in a variable of the other type")
	case is[*types.TypeParam](r.typeOf(operand)) || (from == asString && !isPlain(r.typeOf(operand), types.String)):
		return withhold("%s has a type of its own", r.brief(operand, "the text"))
	case from == asBytes && !r.orderFree([]ast.Expr{operand}, call):
		return withhold("a later argument could change the bytes after the copy was made")
	}
	var parts code
	if pkg := twin[:len(twin)-len(name)-1]; strings.HasPrefix(pkg, "(") {
		parts = join(methodOperand(call), r.methodTwin(call, twin)+"(", operand)
	} else {
		parts = join(r.pkg(pkg, call.Pos())+name+"(", operand)
	}
	// The second text of these is a set of characters, and is a string for both.
	takesSet := strings.HasSuffix(name, "Any") || slices.Contains([]string{"Trim", "TrimLeft", "TrimRight"}, name)
	for _, e := range call.Args[1:] {
		inner, innerForm, _ := r.textConversion(e)
		switch {
		case takesSet || textFormOf(r.typeOf(e)) == notText:
			parts = join(parts, ", ", e)
		case innerForm == from:
			parts = join(parts, ", ", inner)
		case r.isConst(e):
			parts = join(parts, ", []"+r.builtin("byte", call.Pos())+"(", e, ")")
		default:
			return withhold("%s would have to be converted instead", r.brief(e, "another argument"))
		}
	}
	if !edits {
		r.replace(call, parts, ")")
	} else if outer := arg.Parent().UnparenEnclosing().Parent().Node().(ast.Expr); isPlain(r.typeOf(outer), types.String) {
		r.replaceCopy(outer, parts, ")")
	} else {
		return withhold("the result has a type of its own")
	}
	return r.done("pass %s without converting it", r.brief(operand, "the text"))
}

var (
	numberFormatters = []string{"strconv.Itoa", "strconv.FormatInt", "strconv.FormatUint", "strconv.FormatFloat", "fmt.Sprint", "fmt.Sprintf"}
	numberParsers    = []string{"strconv.Atoi", "strconv.ParseInt", "strconv.ParseUint", "strconv.ParseFloat"}
)

// needlessText finds a call that makes text in one form for a caller that wants another, or a number.
func (f *function) needlessText(c cursor) *site {
	call := c.Node().(*ast.CallExpr)
	name, form := f.callee(call), textFormOf(f.typeOf(call))
	if form == notText {
		return nil
	}
	read := f.readingOf(c)
	converted := func(to textForm) bool {
		return read.all(func(c cursor) bool { _, _, again := f.textConversion(c.Parent().Node()); return again == to })
	}
	measured := read.all(func(c cursor) bool { return f.argumentOf(c, "len") != nil })
	s := &site{mechanism: either(calling(frameName(name)), convertingText)}
	switch helper := f.calledBy(call); {
	case slices.Contains(numberFormatters, name) && read.all(func(c cursor) bool { return f.argumentOf(c, numberParsers...) != nil }):
		number := call.Args[0]
		if strings.HasPrefix(name, "fmt.") {
			number = call.Args[len(call.Args)-1]
		}
		if format, _ := f.constString(call.Args[0]); strings.HasPrefix(name, "fmt.") && (len(call.Args) > 2 || (number != call.Args[0] && !strings.HasPrefix(format, "%"))) {
			return nil
		}
		s.message = f.brief(number, "a number") + " is formatted as text only to be parsed again"
		s.advice = "convert " + f.brief(number, "the number") + " directly: by a type switch if it is an interface, and with math.Round if the aim is to round it"
		s.mechanism, s.rewrite = calling("strconv.", name), refuse("parsing rounds, and reports a number out of range, in ways that a conversion does not")
	case slices.Contains(numberFormatters[:4], name) && read.holder == nil && len(read.at) == 1 && f.appendedTo(read.at[0]) != nil:
		s.message, s.advice = "a number is formatted as a string only to be copied into a []byte", "format it in place with strconv's Append functions"
		s.rewrite = func(r *rewriter) error { return r.appendNumber(call, r.appendedTo(read.at[0])) }
	case name == "(*bytes.Buffer).String" && methodOperand(call) != nil && (measured || converted(asBytes)):
		buffer := f.brief(methodOperand(call), "the buffer")
		s.message, s.advice = buffer+" is copied to a string, and that to a []byte", "use "+buffer+".Bytes(), and clone it if the buffer is written again"
		s.rewrite = refuse("Bytes shares the buffer's memory, and String differs from it and from Len on a nil buffer")
		if measured {
			s.message, s.advice = buffer+" is copied to a string only for its length", "call "+buffer+".Len()"
		}
		if measured && read.holder == nil && f.typeOf(methodOperand(call)).String() == "bytes.Buffer" {
			s.rewrite = func(r *rewriter) error {
				r.replace(read.at[0].Parent().Node(), methodOperand(call), ".Len()")
				return r.done("ask %s for its length", buffer)
			}
		}
	case helper != nil && helper.lastResult() != nil:
		_, from, _ := helper.textConversion(helper.originOf(helper.lastResult()))
		if from == notText || !converted(from) {
			return nil
		}
		s.message = fmt.Sprintf("%s converts a %s to a %s, and its caller converts it back", helper.Decl.Name.Name, from, form)
		s.advice = fmt.Sprintf("let %s, or a variant of it, return the %s", helper.Decl.Name.Name, from)
		s.mechanism, s.allocates, s.rewrite = convertingText, true, refuse("the other conversion is in a helper")
	default:
		return nil
	}
	for _, use := range read.at {
		s.nodes = append(s.nodes, use.Parent().Node())
	}
	return s
}

// appendedTo returns the call that appends the string at c, converted or not, to a []byte.
func (f *function) appendedTo(c cursor) *ast.CallExpr {
	if _, _, to := f.textConversion(c.Parent().Node()); to == asBytes {
		c = c.Parent()
	}
	if call := f.argumentOf(c, "append"); call != nil && call.Ellipsis != token.NoPos && types.Identical(f.typeOf(call), types.NewSlice(types.Typ[types.Byte])) && c.ParentEdgeIndex() == 1 {
		return call
	}
	return nil
}

func (r *rewriter) appendNumber(format, appending *ast.CallExpr) error {
	at, name := format.Pos(), lastName(r.callee(format))
	if r.callee(format) == "strconv.FormatFloat" || !r.orderFree(appending.Args[:1], appending) {
		return withhold("the slice could change, or grow in other steps, while the number is formatted")
	}
	parts := join(r.pkg("strconv", at)+strings.Replace(name, "Format", "Append", 1)+"(", appending.Args[0], ", ", format.Args[0], ", ", format.Args[len(format.Args)-1])
	if name == "Itoa" {
		parts = join(r.pkg("strconv", at)+"AppendInt(", appending.Args[0], ", "+r.builtin("int64", at)+"(", format.Args[0], "), 10")
	}
	r.replace(appending, parts, ")")
	return r.done("format numbers straight into %s", r.brief(appending.Args[0], "the slice"))
}
