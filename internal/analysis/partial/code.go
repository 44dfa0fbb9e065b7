package partial

import (
	"go/types"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file writes a value as Go, in terms of the subject and the function's parameters.

// code is an expression. It is empty if there is none.
type code struct {
	text string
	// usesStrconv is set if it names that package, and unboxes if it needs the subject at its dynamic type.
	usesStrconv, unboxes bool
	// copied is set if it is the subject, where the code returns a copy of that.
	copied bool
	// isConstant is set if it is a constant or nil.
	isConstant bool
}

// subjectCode is how an evaluation's subject is written.
type subjectCode struct {
	name   string
	typ    types.Type
	value  value
	length sum // if it is text
}

// spell returns an expression that gives v where it is assigned to the type t.
func (e *evaluator) spell(p *path, v value, t types.Type) code {
	switch v := e.settle(p, v).(type) {
	case null:
		return code{text: "nil", isConstant: true}
	case sum:
		return e.spellSum(p, v, t)
	case text:
		if hasInfo(t, types.IsString) {
			return e.spellText(p, v, t)
		}
	case *unknown:
		if v.typ != nil && (types.Identical(v.typ, t) || isKind(v.typ, types.UntypedFloat)) {
			return v.code
		}
	case boxed:
		if e.same(p, v, e.subject.value) && types.AssignableTo(e.subject.typ, t) {
			return code{text: e.subject.name}
		}
		// In an interface a constant would get its default type.
		inner := e.spell(p, v.value, v.typ)
		if !inner.isConstant || (is[*types.Basic](v.typ) && isKind(v.typ, types.String, types.Int, types.Bool)) {
			inner.isConstant = false
			return inner
		}
	}
	return code{}
}

func (e *evaluator) spellSum(p *path, n sum, t types.Type) code {
	isLength := is[text](e.subject.value) && types.Identical(t, types.Typ[types.Int]) && !e.subject.length.isConstant()
	switch {
	case isLength && p.areEqual(n, e.subject.length):
		return code{text: "len(" + e.subject.name + ")"}
	case !n.isConstant():
		return code{}
	case hasInfo(t, types.IsBoolean):
		return code{text: strconv.FormatBool(n.constant != 0), isConstant: true}
	case isKind(t, types.Byte, types.Rune) && !is[*types.Named](t) && ' ' <= n.constant && n.constant <= '~':
		return code{text: strconv.QuoteRune(rune(n.constant)), isConstant: true}
	}
	return code{text: strconv.FormatInt(n.constant, 10), isConstant: true}
}

func (e *evaluator) spellText(p *path, v text, t types.Type) code {
	if whole, ok := e.subject.value.(text); ok && len(whole.pieces) > 0 && p.sameText(v, whole) && types.Identical(e.subject.typ, t) {
		return code{text: e.subject.name, copied: v.copied}
	}
	v = p.join(v)
	if all, ok := v.constant(); ok {
		return code{text: strconv.Quote(all), isConstant: true}
	}
	var parts []string
	for _, each := range v.pieces {
		switch {
		case each.isLiteral():
			parts = append(parts, quote(each.literal))
		case p.areEqual(each.low, sum{}) && p.areEqual(each.high, e.subject.length) && types.Identical(e.subject.typ, t):
			parts = append(parts, e.subject.name)
		default:
			return code{}
		}
	}
	return code{text: strings.Join(parts, " + ")}
}

func quote(s string) string {
	if strings.Contains(s, `"`) && strconv.CanBackquote(s) {
		return "`" + s + "`"
	}
	return strconv.Quote(s)
}

// converted returns the conversion of an unknown number to a predeclared type.
func converted(v value, to types.Type) value {
	u, ok := v.(*unknown)
	if !ok || u.typ == nil || !hasInfo(u.typ, types.IsInteger) || !hasInfo(to, types.IsNumeric) {
		return &unknown{}
	}
	if types.Identical(u.typ, to) {
		return u
	}
	c := u.code
	c.text = to.String() + "(" + c.text + ")"
	return &unknown{code: c, typ: to}
}

// strconvResult returns the one result of a call that only computes. That of a function of strconv can be
// written out, for the case of a type switch.
func (e *evaluator) strconvResult(p *path, fn *ssa.Function, args []value) *unknown {
	obj, ok := fn.Object().(*types.Func)
	if !ok || obj.FullName() != "strconv."+obj.Name() || !is[boxed](e.subject.value) {
		return &unknown{}
	}
	all := code{usesStrconv: true}
	var operands []string
	for i, arg := range args {
		c := e.spell(p, arg, fn.Signature.Params().At(i).Type())
		if c.text == "" {
			return &unknown{}
		}
		operands, all.unboxes = append(operands, c.text), all.unboxes || c.unboxes
	}
	all.text = obj.FullName() + "(" + strings.Join(operands, ", ") + ")"
	return &unknown{code: all, typ: fn.Signature.Results().At(0).Type()}
}

func defineFormatting() {
	// These panic on a wrong base or size, and so do not count as functions that only compute.
	define("strconv.FormatInt strconv.FormatUint strconv.FormatFloat", 0, func(c call) value {
		last, ok := c.args[len(c.args)-1].(sum)
		isFloat := c.name == "strconv.FormatFloat"
		if !ok || !last.isConstant() || (isFloat && last.constant != 64) || (!isFloat && (last.constant < 2 || last.constant > 36)) {
			return nil
		}
		return c.strconvResult(c.p, c.fn, c.args)
	})
}
