package repeated

import (
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/remember"
)

// RepeatedComputation is pure work whose inputs repeat across calls, where no other rule names the work.
var RepeatedComputation = &engine.Rule{
	Name:    "repeated-computation",
	Message: "pure work is done again for the same few inputs",
	Advice:  "keep the results of {call}, in a table or a small cache",
	Manual: engine.Manual{
		Mechanism: "A name that is derived from a setting, a polynomial of some degree or the width of a rune is the same each time, " +
			"and a program uses only a few of them. The rewrite keeps the results: in a table for a rune or a number that was counted to stay below 256, " +
			"else in a map of at most 512 entries, or in the object whose field is the input, if that is faster and no importer can reach the object. " +
			"A hit takes no lock. Errors and panics are not kept, nor are long keys or large results, and a full cache stays as it is. " +
			"A benchmark repeats its data and production does not, so a key must be a type, a rune, a small number or a setting: " +
			"a value that comes from constants or from a field that the receiver was set up with, or that is used as a pattern, " +
			"a layout or the name of a field. The name of an element, a column or the like is a key too, if each operation was counted " +
			"to use a few short ones several times.",
		Gain:   "3 times faster on the widths of a short text in four scripts",
		Before: "func width(r rune) int {\n\tif unicode.In(r, unicode.Han, unicode.Hangul) {\n\t\treturn 2\n\t}\n\treturn 1\n}",
		After: "var widthCache [2048]atomic.Value\n\nfunc width(r rune) int {\n\tslot := &widthCache[r&2047]\n\thit, ok := slot.Load().(widthEntry)\n" +
			"\tif ok && hit.r == r {\n\t\treturn hit.result\n\t}\n\tresult := widthUncached(r)\n\tif !ok {\n\t\tslot.Store(widthEntry{r, result})\n\t}\n\treturn result\n}",
		RewrittenWhen: "an expression, some statements, or a function from some statement on, only computes from such keys and from package variables " +
			"that never change, and no code changes its result. A caller that does change a plain list or map gets a copy. " +
			"A loop that searches a type's fields starts at the remembered index.",
		WithheldWhen: []string{
			"an input may be data, such as a request's text: a cache would win on the benchmark and only cost in production",
			"an input is a list, a map, a float or an object of which more is read than plain fields or a reflect.Value's type: it cannot be a key",
			"an input is named as a password or another secret: the cache would keep it in memory",
			"it reads a package variable that some code changes or is given, or time.Local",
			"its result is changed, compared by address, or passed to code that whet cannot see, and is not cheap to copy",
			"more than 512 distinct inputs were counted",
		},
	},
	SharesState: true,
	// The branches for a nil receiver, a full cache and a large result only run the old code.
	IdleBranches: true,
	Find:         remember.ByValue,
	LeastShare:   remember.LeastShare,
}
