package partial

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp/syntax"
	"slices"
	"unicode"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// This file reads the package variables that never change: tables, replacers, patterns and types.

// global returns the address of a package variable.
func (e *evaluator) global(g *ssa.Global) value {
	if obj := g.Object(); obj != nil {
		if table := unicodeTable(obj); table != nil {
			return pointingTo(table)
		}
	}
	if declared, info := e.bodies.Initializer(g); declared != nil {
		return tableOf(initializer{info}.read(declared, elementOf(g.Type())))
	}
	return &unknown{outer: true, notNil: true}
}

func tableOf(contents value) pointer { return pointer{cell: &cell{table: contents}} }

func unicodeTable(obj types.Object) value {
	if obj != nil && obj.Pkg() != nil && obj.Pkg().Path() == "unicode" && rangeTableNamed(obj.Name()) != nil {
		return rangeTable{rangeTableNamed(obj.Name())}
	}
	return nil
}

type initializer struct{ *types.Info }

// read returns the value of an expression that is assigned to the type t.
func (in initializer) read(expr ast.Expr, t types.Type) value {
	if types.IsInterface(t) && t.String() != "reflect.Type" {
		return &unknown{outer: true}
	}
	if c := in.Types[expr].Value; c != nil {
		return constantOf(c, t)
	}
	var found value
	switch expr := ast.Unparen(expr).(type) {
	case *ast.CompositeLit:
		found = in.composite(expr, t)
	case *ast.UnaryExpr:
		if inner, ok := expr.X.(*ast.CompositeLit); ok && expr.Op == token.AND {
			found = in.composite(inner, t)
		}
	case *ast.SelectorExpr:
		found = unicodeTable(in.Uses[expr.Sel])
	case *ast.CallExpr:
		found = in.call(expr)
	}
	if found == nil {
		return &unknown{outer: true}
	}
	return found
}

func (in initializer) composite(lit *ast.CompositeLit, t types.Type) value {
	switch under := t.Underlying().(type) {
	case *types.Pointer:
		if contents := in.composite(lit, under.Elem()); contents != nil {
			return tableOf(contents)
		}
	case *types.Struct:
		fields, ok := zeroOf(t).(aggregate)
		if !ok {
			return nil
		}
		for i, element := range lit.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				name, _ := pair.Key.(*ast.Ident)
				i, element = slices.IndexFunc(slices.Collect(under.Fields()), func(f *types.Var) bool { return f.Name() == name.Name }), pair.Value
			}
			if i < 0 {
				return nil
			}
			fields[i] = in.read(element, under.Field(i).Type())
		}
		return fields
	case *types.Array:
		if under.Len() <= longestTable {
			return in.elements(lit, under.Elem(), int(under.Len()))
		}
	case *types.Slice:
		if elements, ok := in.elements(lit, under.Elem(), 0).(aggregate); ok {
			return list{tableOf(elements), 0, len(elements)}
		}
	case *types.Map:
		return in.entries(lit, under)
	}
	return nil
}

// longestTable is the most elements of an array or a slice that are read.
const longestTable = 1 << 16

func (in initializer) elements(lit *ast.CompositeLit, t types.Type, length int) value {
	zero := zeroOf(t)
	all := slices.Repeat(aggregate{zero}, length)
	next := int64(0)
	for _, element := range lit.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			next, _ = constant.Int64Val(constant.ToInt(in.Types[pair.Key].Value))
			element = pair.Value
		}
		if next >= longestTable {
			return nil
		}
		for len(all) <= int(next) {
			all = append(all, zero)
		}
		all[next] = in.read(element, t)
		next++
	}
	return all
}

func (in initializer) entries(lit *ast.CompositeLit, t *types.Map) value {
	table := lookupTable{}
	for _, element := range lit.Elts {
		pair := element.(*ast.KeyValueExpr)
		switch key := in.read(pair.Key, t.Key()).(type) {
		case sum:
			table[key.constant] = in.read(pair.Value, t.Elem())
		case text:
			word, _ := key.constant()
			table[word] = in.read(pair.Value, t.Elem())
		default:
			return nil
		}
	}
	return &table
}

func (in initializer) call(expr *ast.CallExpr) value {
	callee, ok := typeutil.Callee(in.Info, expr).(*types.Func)
	if !ok {
		return nil
	}
	switch callee.FullName() {
	case "reflect.TypeOf":
		if t := in.TypeOf(expr.Args[0]); !types.IsInterface(t) && !isKind(t, types.UntypedNil) {
			return reflectedType{types.Default(t)}
		}
	case "(reflect.Type).Elem":
		if method, ok := ast.Unparen(expr.Fun).(*ast.SelectorExpr); ok {
			if outer, ok := in.read(method.X, in.TypeOf(method.X)).(reflectedType); ok && is[*types.Pointer](outer.Underlying()) {
				return reflectedType{elementOf(outer.Type)}
			}
		}
	case "strings.NewReplacer", "regexp.MustCompile":
		var words []string
		for _, arg := range expr.Args {
			c := in.Types[arg].Value
			if c == nil {
				return nil
			}
			words = append(words, constant.StringVal(c))
		}
		if callee.Name() == "MustCompile" {
			return newPattern(words[0])
		}
		return newReplacer(words)
	}
	return nil
}

// replacer is a strings.Replacer, with the words that it replaces.
type replacer struct{ old []string }

func newReplacer(pairs []string) value {
	if len(pairs)%2 != 0 {
		return nil
	}
	r := new(replacer)
	for pair := range slices.Chunk(pairs, 2) {
		r.old = append(r.old, pair[0])
	}
	return r
}

// pattern is a compiled regular expression.
type pattern struct{ *syntax.Regexp }

func newPattern(source string) value {
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil
	}
	return &pattern{parsed}
}

func definePatterns() {
	define("strings.NewReplacer", costlyWork, func(c call) value {
		elements, ok := c.elements(c.p, c.args[0])
		words := make([]string, len(elements))
		for i := range elements {
			var known bool
			words[i], known = call{args: elements}.word(i)
			ok = ok && known
		}
		if !ok {
			return nil
		}
		return newReplacer(words)
	})
	define("(*strings.Replacer).Replace", cheapWork, func(c call) value {
		r, isKnown := c.args[0].(*replacer)
		t, isText := c.text(1)
		if !isKnown || !isText || slices.ContainsFunc(r.old, func(word string) bool { return !c.avoidWord(t, word) }) {
			return nil
		}
		return c.p.join(t) // some kinds of Replacer always copy
	})
	define("regexp.MustCompile", costlyWork, func(c call) value {
		if source, ok := c.word(0); ok {
			return newPattern(source)
		}
		return nil
	})
	for names, result := range map[string]value{
		"(*regexp.Regexp).MatchString": truth(false),
		"(*regexp.Regexp).FindStringIndex (*regexp.Regexp).FindStringSubmatch (*regexp.Regexp).FindStringSubmatchIndex":    null{},
		"(*regexp.Regexp).FindAllString (*regexp.Regexp).FindAllStringIndex (*regexp.Regexp).FindAllStringSubmatch":        null{},
		"(*regexp.Regexp).ReplaceAllString (*regexp.Regexp).ReplaceAllLiteralString (*regexp.Regexp).ReplaceAllStringFunc": nil,
	} {
		define(names, costlyWork, func(c call) value {
			re, isKnown := c.args[0].(*pattern)
			t, isText := c.text(1)
			if !isKnown || !isText {
				return nil
			}
			needed, ok := c.neededBy(re.Regexp)
			switch {
			case !ok || !c.avoid(t, needed):
				return nil
			case result == nil:
				return c.p.join(t)
			}
			return result
		})
	}
}

// neededBy returns a set without the probe, of which every match in ASCII text has a byte.
func (e *evaluator) neededBy(re *syntax.Regexp) (needed ByteSet, ok bool) {
	var choices []ByteSet
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			choices = append(choices, BytesWhere(func(c byte) bool {
				folded := unicode.SimpleFold(rune(c))
				return rune(c) == r || re.Flags&syntax.FoldCase != 0 && (folded == r || unicode.SimpleFold(folded) == r)
			}))
		}
	case syntax.OpCharClass:
		choices = append(choices, BytesWhere(func(c byte) bool {
			return slices.ContainsFunc(slices.Collect(slices.Chunk(re.Rune, 2)), func(r []rune) bool { return r[0] <= rune(c) && rune(c) <= r[1] })
		}))
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat, syntax.OpRepeat:
		for _, part := range re.Sub {
			if set, ok := e.neededBy(part); ok && (re.Op != syntax.OpRepeat || re.Min > 0) {
				choices = append(choices, set)
			}
		}
	case syntax.OpAlternate:
		rest := ASCII
		for _, part := range re.Sub {
			set, ok := e.neededBy(part)
			if !ok {
				return needed, false
			}
			rest = rest.Without(set)
		}
		choices = append(choices, ASCII.Without(rest))
	}
	choices = slices.DeleteFunc(choices, func(set ByteSet) bool { return set.Has(e.probe) })
	if len(choices) == 0 {
		return needed, false
	}
	return slices.MinFunc(choices, func(a, b ByteSet) int { return Commonness(a.And(e.allowed)) - Commonness(b.And(e.allowed)) }), true
}

// Commonness rates how much of ordinary text a set covers. Letters and digits count for more than signs.
func Commonness(s ByteSet) int {
	const weight = 8
	return len(s.List()) + weight*len(s.And(Alphanumeric).List())
}
