package partial

import (
	"go/types"
	"reflect"
	"strings"
)

// This file says what reflect and fmt do with a value whose dynamic type is known.

// reflectedType is a reflect.Type.
type reflectedType struct{ types.Type }

// reflectedValue is a reflect.Value that reflect.ValueOf has made.
type reflectedValue boxed

// KindOf returns the reflect.Kind of a type, or Invalid if it has none.
func KindOf(t types.Type) reflect.Kind {
	if isTypeParam(t) {
		return reflect.Invalid
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		for kind := reflect.Bool; kind <= reflect.UnsafePointer; kind++ {
			if kind.String() == types.Typ[t.Kind()].String() {
				return kind
			}
		}
	case *types.Array:
		return reflect.Array
	case *types.Chan:
		return reflect.Chan
	case *types.Signature:
		return reflect.Func
	case *types.Interface:
		return reflect.Interface
	case *types.Map:
		return reflect.Map
	case *types.Pointer:
		return reflect.Pointer
	case *types.Slice:
		return reflect.Slice
	case *types.Struct:
		return reflect.Struct
	}
	return reflect.Invalid
}

func onType(f func(c call, t types.Type) value) model {
	return func(c call) value {
		if t, ok := c.args[0].(reflectedType); ok && KindOf(t.Type) != reflect.Invalid {
			return f(c, t.Type)
		}
		return nil
	}
}

// onValue is the model of a method that the value allows if its type has one of the properties. With none, all types do.
func onValue(properties types.BasicInfo, f func(c call, v boxed) value) model {
	return func(c call) value {
		v, ok := c.args[0].(reflectedValue)
		if ok && IsPredeclared(v.typ) && (properties == 0 || hasInfo(v.typ, properties)) {
			return f(c, boxed(v))
		}
		return nil
	}
}

func defineReflection() {
	define("reflect.TypeOf reflect.ValueOf", cheapWork, func(c call) value {
		v, ok := c.args[0].(boxed)
		switch {
		case !ok:
			return nil
		case c.name == "reflect.TypeOf":
			return reflectedType{v.typ}
		}
		return reflectedValue(v)
	})
	define("(reflect.Type).Kind", cheapWork, onType(func(_ call, t types.Type) value { return number(int64(KindOf(t))) }))
	define("(reflect.Type).Elem", cheapWork, onType(func(_ call, t types.Type) value {
		if isKind(elementOf(t), types.Invalid) {
			return nil
		}
		return reflectedType{elementOf(t)}
	}))
	define("(reflect.Type).Implements", costlyWork, onType(func(c call, t types.Type) value {
		if other, ok := c.args[1].(reflectedType); ok && KindOf(other.Type) == reflect.Interface {
			return implements(t, other.Type)
		}
		return nil
	}))
	define("(reflect.Type).NumMethod", cheapWork, onType(func(_ call, t types.Type) value {
		if !IsPredeclared(t) {
			return nil
		}
		return number(0)
	}))
	always := func(result value) model { return onValue(0, func(call, boxed) value { return result }) }
	define("(reflect.Value).IsValid (reflect.Value).CanInterface", 0, always(truth(true)))
	define("(reflect.Value).CanAddr (reflect.Value).CanSet", 0, always(truth(false)))
	define("(reflect.Value).NumMethod", cheapWork, always(number(0)))
	define("reflect.Indirect", cheapWork, onValue(0, func(_ call, v boxed) value { return reflectedValue(v) }))
	define("(reflect.Value).Kind", 0, onValue(0, func(_ call, v boxed) value { return number(int64(KindOf(v.typ))) }))
	define("(reflect.Value).Type", cheapWork, onValue(0, func(_ call, v boxed) value { return reflectedType{v.typ} }))
	define("(reflect.Value).Interface", cheapWork, onValue(0, func(_ call, v boxed) value { return v }))
	define("(reflect.Value).String", cheapWork, onValue(types.IsString, func(_ call, v boxed) value { return v.value }))
	define("(reflect.Value).Bool", cheapWork, onValue(types.IsBoolean, func(_ call, v boxed) value { return v.value }))
	define("(reflect.Value).Float", cheapWork, onValue(types.IsFloat, func(_ call, v boxed) value {
		if !isKind(v.typ, types.Float64) {
			return &unknown{}
		}
		return v.value
	}))
	define("(reflect.Value).Int (reflect.Value).Uint", cheapWork, onValue(types.IsInteger, func(c call, v boxed) value {
		widest, unsigned := types.Int64, strings.HasSuffix(c.name, "Uint")
		if unsigned {
			widest = types.Uint64
		}
		if unsigned != hasInfo(v.typ, types.IsUnsigned) {
			return nil
		}
		return c.convert(c.p, v.value, v.typ, types.Typ[widest])
	}))
	define("fmt.Sprint fmt.Sprintf", 2*costlyWork, sprint)
}

// sprint is the model of printing one basic value in the default format.
func sprint(c call) value {
	operands, _ := c.elements(c.p, c.args[len(c.args)-1])
	if format, _ := c.word(0); len(operands) != 1 || (c.name == "fmt.Sprintf" && format != "%v") {
		return nil
	}
	operand, ok := operands[0].(boxed)
	if !ok {
		return nil
	}
	if t, ok := operand.value.(text); ok && types.Identical(operand.typ, types.Typ[types.String]) {
		return c.p.join(t)
	}
	inner, ok := operand.value.(*unknown)
	form := PrintedForm(operand.typ.String())
	if !ok || form == "" || !is[*types.Basic](operand.typ) {
		return nil
	}
	if !types.Identical(inner.typ, operand.typ) {
		return &unknown{}
	}
	printed := inner.code
	printed.text = strings.Replace(form, "%s", printed.text, 1)
	printed.copied = printed.text == inner.code.text
	printed.usesStrconv = printed.usesStrconv || !printed.copied
	return &unknown{code: printed, typ: types.Typ[types.String]}
}

// PrintedForm returns the expression that gives what fmt.Sprint does for a basic type, with a %s for the operand.
// It is empty for a type that has none.
func PrintedForm(typeName string) string {
	switch typeName {
	case "string":
		return "%s"
	case "bool":
		return "strconv.FormatBool(%s)"
	case "int":
		return "strconv.Itoa(%s)"
	case "int64":
		return "strconv.FormatInt(%s, 10)"
	case "uint64":
		return "strconv.FormatUint(%s, 10)"
	case "int8", "int16", "int32":
		return "strconv.Itoa(int(%s))"
	case "uint", "uint8", "uint16", "uint32":
		return "strconv.FormatUint(uint64(%s), 10)"
	case "float64":
		return "strconv.FormatFloat(%s, 'g', -1, 64)"
	}
	return ""
}
