package textbuild

import (
	"cmp"
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file says what fmt prints for a verb and a type. TestVerbsPrintAsFmtDoes holds every row to fmt itself.

// verbRow gives the form of some verbs for some types. In its templates BASE, LETTER, PRECISION and BITS come
// from the verb and the type.
type verbRow struct {
	letters string
	accepts func(types.Type) bool
	as      string // the type that the templates take
	form
}

func having(info types.BasicInfo) func(types.Type) bool {
	return func(t types.Type) bool { return query.HasInfo(t, info) }
}

func ofKind(kinds ...types.BasicKind) func(types.Type) bool {
	return func(t types.Type) bool { return query.IsKind(t, kinds...) }
}

func viaStrconv(function, arguments string) form {
	return form{
		text:     "strconv." + function + "(" + arguments + ")",
		appended: "strconv.Append" + strings.TrimPrefix(function, "Format") + "(DST, " + arguments + ")",
	}
}

// The first row that fits decides.
var verbRows = []verbRow{
	{"sv", having(types.IsString), "string", ofString},
	{"s", query.IsBytes, "", ofBytes},
	{"q", having(types.IsString), "string", viaStrconv("Quote", "ARG")},
	{"q", query.IsBytes, "string", viaStrconv("Quote", "ARG")},
	{"x", query.IsBytes, "", form{text: "hex.EncodeToString(ARG)", appended: "hex.AppendEncode(DST, ARG)", since: "go1.22", mayBeEmpty: true}},
	{"x", having(types.IsString), "[]byte", form{text: "hex.EncodeToString(ARG)", mayBeEmpty: true}},
	{"X", query.IsBytes, "", form{text: "strings.ToUpper(hex.EncodeToString(ARG))", mayBeEmpty: true}},
	{"tv", having(types.IsBoolean), "bool", viaStrconv("FormatBool", "ARG")},
	{"c", ofKind(types.Int32, types.Uint8, types.Uint16), "rune", ofRune},
	{"q", ofKind(types.Int32, types.Uint8, types.Uint16), "rune", viaStrconv("QuoteRune", "ARG")},
	{"dv", ofKind(types.Int), "int", form{text: "strconv.Itoa(ARG)", appended: "strconv.AppendInt(DST, int64(ARG), 10)"}},
	{"dvxob", having(types.IsUnsigned), "uint64", viaStrconv("FormatUint", "ARG, BASE")},
	{"dvxob", having(types.IsInteger), "int64", viaStrconv("FormatInt", "ARG, BASE")},
	{"X", having(types.IsUnsigned), "uint64", form{text: "strings.ToUpper(strconv.FormatUint(ARG, 16))"}},
	{"X", having(types.IsInteger), "int64", form{text: "strings.ToUpper(strconv.FormatInt(ARG, 16))"}},
	{"efgv", having(types.IsFloat), "float64", viaStrconv("FormatFloat", "ARG, LETTER, PRECISION, BITS")},
}

var (
	padLeft = engine.Helper{Name: "spacePadLeft", Code: `// spacePadLeft puts spaces in front of s until it has width characters, as %*s does.
func spacePadLeft(s string, width int) string {
	if missing := width - utf8.RuneCountInString(s); missing > 0 {
		s = strings.Repeat(" ", missing) + s
	}
	return s
}`}
	padRight = engine.Helper{Name: "spacePadRight", Code: `// spacePadRight puts spaces after s until it has width characters, as %-*s does.
func spacePadRight(s string, width int) string {
	if missing := width - utf8.RuneCountInString(s); missing > 0 {
		s += strings.Repeat(" ", missing)
	}
	return s
}`}
	padZeros = engine.Helper{Name: "zeroPadNumber", Code: `// zeroPadNumber puts zeros after the sign of a number until it has width characters, as %0*d does.
func zeroPadNumber(number string, width int) string {
	if missing := width - len(number); missing > 0 {
		digits := strings.TrimPrefix(number, "-")
		number = number[:len(number)-len(digits)] + strings.Repeat("0", missing) + digits
	}
	return number
}`}
	appendZeros = engine.Helper{Name: "appendZeroPadded", Code: `// appendZeroPadded appends a number, with zeros after its sign until it has width characters, as %0*d does.
func appendZeroPadded(b []byte, number string, width int) []byte {
	digits := strings.TrimPrefix(number, "-")
	b = append(b, number[:len(number)-len(digits)]...)
	for n := len(number); n < width; n++ {
		b = append(b, '0')
	}
	return append(b, digits...)
}`}
)

var verbParts = regexp.MustCompile(`^%(?:([-0]?)([1-9]\d?))?(?:\.(0|[1-9]\d?))?([a-zA-Z])$`)

// formOf returns the form that prints an argument as fmt would.
func formOf(f *query.Function, verb string, arg ast.Expr) (form, error) {
	t := types.Default(f.TypeOf(arg))
	unknown := engine.Withhold("whet has no exact equivalent of %s for the type %s", verb, f.TypeLabel(t))
	if types.IsInterface(t) {
		return form{}, engine.Withhold("%s has the type %s, whose nil value and methods only fmt knows how to print", f.Text(arg), f.TypeLabel(t))
	}
	if f.TypeMayVary(arg) {
		return form{}, engine.Withhold("%s may have another type in another build, which fmt would follow", f.Text(arg))
	}
	// The flag of %+v only adds the names of a struct's fields.
	parts := verbParts.FindStringSubmatch(strings.Replace(verb, "%+v", "%v", 1))
	if parts == nil {
		return form{}, unknown
	}
	flag, width, precision, letter := parts[1], parts[2], parts[3], parts[4]
	value := "ARG"
	method, err := printingMethod(f, arg, letter)
	if err != nil {
		return form{}, err
	}
	if method != "" {
		value, t = "ARG."+method+"()", types.Typ[types.String]
	} else if array := byteArray(t); array != nil && f.Variable(arg) != nil {
		value, t = "ARG[:]", types.NewSlice(array.Elem())
	}
	i := slices.IndexFunc(verbRows, func(row verbRow) bool { return strings.Contains(row.letters, letter) && row.accepts(t) })
	isFloat := query.HasInfo(t, types.IsFloat)
	// A constant is exact until it is converted, so a conversion can round it differently.
	if i < 0 || (precision != "" && !isFloat) || (isFloat && f.IsConst(arg)) {
		return form{}, unknown
	}
	row := verbRows[i]
	if row.as != "" && !types.Identical(t, predeclared(row.as)) {
		value = row.as + "(" + value + ")"
	}
	bits := "64"
	if query.IsKind(t, types.Float32) {
		bits = "32"
	}
	details := strings.NewReplacer("ARG", value, "BITS", bits,
		"BASE", cmp.Or(map[string]string{"x": "16", "o": "8", "b": "2"}[letter], "10"),
		"LETTER", "'"+strings.Replace(letter, "v", "g", 1)+"'",
		"PRECISION", cmp.Or(precision, map[string]string{"e": "6", "f": "6"}[letter], "-1"))
	printed := row.form
	printed.text, printed.appended, printed.written = details.Replace(row.text), details.Replace(row.appended), details.Replace(row.written)
	printed.callsMethod = method != ""
	if width == "" {
		return printed, nil
	}
	pad := map[string]engine.Helper{"": padLeft, "-": padRight, "0": padZeros}[flag]
	if flag == "0" && (!query.HasInfo(t, types.IsInteger) || strings.Contains("cq", letter)) {
		return form{}, unknown
	}
	arguments := printed.text + ", " + width + ")"
	padded := form{text: pad.Name + "(" + arguments, helper: pad, borrowed: printed.borrowed, callsMethod: printed.callsMethod}
	if flag == "0" {
		padded.appended, padded.appendHelper = appendZeros.Name+"(DST, "+arguments, appendZeros
	}
	return padded, nil
}

var anyValueText = engine.Helper{Name: "anyValueText", Code: `// anyValueText is fmt.Sprint(v), with a shortcut for the common types.
func anyValueText(v interface{}) string {
	switch v := v.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	}
	return fmt.Sprint(v)
}`}

// dynamicFormOf is formOf with a form for %v of an empty interface.
func dynamicFormOf(f *query.Function, verb string, arg ast.Expr) (form, error) {
	t := types.Unalias(f.TypeOf(arg))
	if methods, ok := t.Underlying().(*types.Interface); ok && methods.Empty() && verb == "%v" && !query.Is[*types.TypeParam](t) {
		return form{text: "anyValueText(ARG)", helper: anyValueText, borrowed: true, mayBeEmpty: true, callsMethod: true}, nil
	}
	return formOf(f, verb, arg)
}

func predeclared(name string) types.Type {
	if name == "[]byte" {
		return types.NewSlice(types.Typ[types.Byte])
	}
	return types.Universe.Lookup(name).Type()
}

func byteArray(t types.Type) *types.Array {
	if array, ok := t.Underlying().(*types.Array); ok && query.IsPlain(array.Elem(), types.Byte) {
		return array
	}
	return nil
}

// totalStringers are the standard types whose String method returns for every value, and changes nothing.
var totalStringers = []string{"time.Time", "time.Duration", "time.Month", "time.Weekday", "reflect.Kind", "encoding/json.Number"}

// printingMethod returns the name of the method by which fmt prints an argument, or "" if there is none. It
// fails if a plain call of that method could do anything else than fmt does, which recovers from a panic in it.
func printingMethod(f *query.Function, arg ast.Expr, letter string) (string, error) {
	t := f.TypeOf(arg)
	names := []string{"Format"}
	if strings.Contains("vsqxX", letter) {
		names = append(names, "Error", "String")
	}
	for _, name := range names {
		method, declarations := types.NewMethodSet(t).Lookup(nil, name), f.MethodDeclarations(t, name)
		if method == nil && (declarations == 0 || hasOnPointer(t, name) && declarations == 1) {
			continue
		}
		if name == "String" && slices.Contains(totalStringers, types.Unalias(t).String()) {
			return name, nil
		}
		if name == "Format" && method != nil && method.Obj().(*types.Func).Signature().Params().Len() != 2 {
			continue // it is not that of a Formatter
		}
		if name == "Format" || method == nil || declarations != 1 || !isPlainGetter(f, method) {
			return "", engine.Withhold("%s has a %s method, which fmt calls with care for nil and for panics, and + does not", f.Text(arg), name)
		}
		return name, nil
	}
	return "", nil
}

// hasOnPointer reports whether a pointer to the type has the method. fmt does not find that on a value.
func hasOnPointer(t types.Type, name string) bool {
	return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, name) != nil
}

// isPlainGetter reports whether a method of the package returns a string, cannot panic and changes nothing.
func isPlainGetter(f *query.Function, method *types.Selection) bool {
	fn, signature := f.Package.Func(method.Obj()), method.Obj().(*types.Func).Signature()
	// On the way to an embedded or a value receiver, a pointer can be nil.
	if fn == nil || len(method.Index()) > 1 || !types.Identical(method.Recv(), signature.Recv().Type()) {
		return false
	}
	if signature.Params().Len() > 0 || signature.Results().Len() != 1 || !query.IsPlain(signature.Results().At(0).Type(), types.String) {
		return false
	}
	code := effects.Of(fn, fn.Decl.Body).Whole()
	return code.CanDrop() == nil && code.CanRunDeeper() == nil
}
