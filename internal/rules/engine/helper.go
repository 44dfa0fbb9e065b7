package engine

import (
	"bytes"
	"go/format"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// Helper is Need for a function whose name is open, and returns that name. NAME in the template stands for the first of
// the choices that is free. The template need not be formatted, and may say any whatever the module's version of Go.
func (r *Rewriter) Helper(template string, pos token.Pos, choices ...string) string {
	template = r.Source(r.Fill(template, r.Decl.Pos(), Operands{"any": r.Any(r.Decl.Pos())}))
	codeFor := func(name string) string {
		code, err := format.Source([]byte(strings.ReplaceAll(template, "NAME", name)))
		if err != nil {
			r.Fail("the rewrite would not compile here: %v", err)
		}
		return string(code)
	}
	key := func(name string) string { return r.Package.Dir + "/" + name }
	name := FirstFree(choices, func(name string) bool {
		// Plans that give one name to two helpers could not be combined.
		isPlanned := r.isPlanned(key(name)) && !r.isPlanned(key(name)+"="+codeFor(name))
		return !r.canUse(codeFor(name)) && (isPlanned || r.isUsedForOther(name))
	})
	r.declares = append(r.declares, key(name), key(name)+"="+codeFor(name))
	return r.DeclareHelper(name, codeFor(name), pos)
}

// canUse reports whether the package has some code, word for word, in every build that has the function.
func (r *Rewriter) canUse(code string) bool {
	return slices.ContainsFunc(r.Package.Syntax, func(f *source.File) bool {
		return bytes.Contains(f.Content, []byte(code)) && (f == r.File || f.IsAlwaysBuilt())
	})
}

// isUsedForOther reports whether a file has the name of a helper, or a plan declares it for other builds than the function's.
func (r *Rewriter) isUsedForOther(name string) bool {
	if forAny, forThese := r.helperKeys(name); r.isPlanned(forAny) && !r.isPlanned(forThese) {
		return true
	}
	return slices.ContainsFunc(r.Package.Program.Siblings(r.Package.Dir), func(f *source.File) bool { return bytes.Contains(f.Content, []byte(name)) })
}

// helperKeys returns the keys of Names which say that a helper is planned at all, and for the builds that have the function.
func (r *Rewriter) helperKeys(name string) (forAny, forThese string) {
	return r.Package.Dir + "/helper " + name, r.sharedKey("helper " + name)
}

// Any returns the name of the empty interface, as the module's version of Go allows it.
func (r *Rewriter) Any(pos token.Pos) string {
	if r.Allows("go1.18") && r.Lookup("any", pos) == types.Universe.Lookup("any") {
		return "any"
	}
	return "interface{}"
}
