package guarded

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file parses a short integer without the scanner of package big.

// shortIntegerCode takes no leading zero and no sign but a minus, so no base or prefix can give the text another meaning.
const shortIntegerCode = `// NAME parses a decimal integer that is not zero and has at most 18 digits.
func NAME(s string) (n int64, ok bool) {
sign := int64(1)
if len(s) > 0 && s[0] == '-' {
sign, s = -1, s[1:]
}
if len(s) == 0 || len(s) > 18 || s[0] == '0' {
return 0, false
}
for i := 0; i < len(s); i++ {
if s[i] < '0' || s[i] > '9' {
return 0, false
}
n = n*10 + int64(s[i]-'0')
}
return sign * n, true
}`

const setStringCode = `// NAME is z.SetString(s%[2]s), with a shortcut for short integers.
func NAME(z *big.%[1]s, s string) (*big.%[1]s, bool) {
if n, ok := %[3]s(s); ok {
return z.SetInt64(n), true
}
return z.SetString(s%[2]s)
}`

func numberSites(f *query.Function) (sites []*engine.Site) {
	const longest = 19
	for _, c := range f.Calls("(*math/big.Rat).SetString", "(*math/big.Int).SetString") {
		call := c.Node().(*ast.CallExpr)
		if len(call.Args) == 2 && types.ExprString(call.Args[1]) != "10" && types.ExprString(call.Args[1]) != "0" || triesShortInteger(f) {
			continue
		}
		counts, name := f.CountedCall(call), query.ShortExpr(call.Args[0])
		s := &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: engine.Enters("SetString"),
			Confirm: func([]evidence.Cost) bool { return counts.Arg(0) != nil && counts.Arg(0).MedianLen <= longest },
			Message: name + " is mostly short, and is parsed as a number of any size",
			Advice:  "parse a short run of digits into an int64, and run {call} only for other text",
			Rewrite: func(r *engine.Rewriter) error { return parseShortFirst(r, call) },
		}
		if text := counts.Arg(0); text != nil {
			s.Facts = []string{fmt.Sprintf("SetString is called %s, and half of its texts have at most %d bytes.", counts.Times(), text.MedianLen)}
		}
		sites = append(sites, s)
	}
	return sites
}

// triesShortInteger reports whether a function has the fast path already.
func triesShortInteger(f *query.Function) bool {
	return len(f.Calls("(*math/big.Rat).SetInt64", "(*math/big.Int).SetInt64")) > 0 && f.OwnSignature().Results().Len() == 2 &&
		len(f.Decl.Body.List) == 2
}

func parseShortFirst(r *engine.Rewriter, call *ast.CallExpr) error {
	operand := query.MethodOperand(call)
	pointer, address := r.TypeOf(operand).String(), ""
	if !strings.HasPrefix(pointer, "*") {
		address = "&"
	}
	kind, ok := strings.CutPrefix(strings.TrimPrefix(pointer, "*"), "math/big.")
	if !ok || query.Is[*types.Tuple](r.TypeOf(call.Args[0])) {
		return engine.Withhold("the number is embedded in another type, or its arguments are the results of a call")
	}
	base := ""
	if len(call.Args) == 2 {
		base = ", " + types.ExprString(call.Args[1])
	}
	short := r.Helper(shortIntegerCode, call.Pos(), "parseShortInteger")
	name := "set" + kind + "String" + strings.TrimPrefix(strings.TrimPrefix(base, ", 10"), ", ")
	r.Replace(call, r.Helper(fmt.Sprintf(setStringCode, kind, base, short), call.Pos(), name)+"("+address, operand, ", ", call.Args[0], ")")
	return r.Done("parse %s as a short integer first", query.ShortExpr(call.Args[0]))
}
