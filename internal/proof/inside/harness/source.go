package harness

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// This file spells recipes and types as Go source, for the test that shows a difference.

func variable(name string) string { return wire.VarMark + name + wire.VarMark }

// Std spells a name of the standard library, given as in "testing/iotest.ErrReader".
func Std(name string) string {
	path := name[:strings.LastIndex(name, ".")]
	return wire.PathMark + path + wire.PathMark + name[strings.LastIndex(path, "/")+1:]
}

// Call spells a call of a function of the standard library.
func Call(name, args string) string { return Std(name) + "(" + args + ")" }

// Quote spells a text. One that is long and repeats itself gets a form that can be read.
func Quote(text string) string {
	const long = 60
	for period := 1; len(text) > long && period < long/3; period++ {
		end := period
		for end < len(text) && text[end] == text[end-period] {
			end++
		}
		if count := end / period; count*period > long {
			source := Call("strings.Repeat", fmt.Sprintf("%q, %d", text[:period], count))
			if rest := text[count*period:]; rest != "" {
				source += " + " + strconv.Quote(rest)
			}
			return source
		}
	}
	return strconv.Quote(text)
}

// literal spells a text, a bool or a real number, and is "" for any other value.
func literal(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.String:
		return strconv.Quote(v.String())
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	}
	return ""
}

// typedSource is source, in a form that has the type wherever it stands.
func (r *replay) typedSource(t reflect.Type, n *wire.Node) string {
	source := r.source(t, n)
	switch {
	case t == reflect.TypeFor[string]() || t == reflect.TypeFor[int]() || t == reflect.TypeFor[bool]():
	case n != nil && (n.Ref != "" || n.Real != ""):
	case source == "nil":
		return "(" + spell(t, r.Here) + ")(nil)"
	case isScalar(t):
		return spell(t, r.Here) + "(" + source + ")"
	}
	return source
}

// source spells what fill does. It is untyped where a constant will do.
func (r *replay) source(t reflect.Type, n *wire.Node) string {
	if n == nil {
		n = &wire.Node{Nil: true}
	}
	switch {
	case n.Ref != "":
		name := strings.TrimLeft(n.Ref, "*&")
		return strings.TrimSuffix(n.Ref, name) + variable(name)
	case n.Real != "":
		return r.realSource(t, n)
	case t.Kind() == reflect.String:
		return Quote(r.build(t, n).String())
	case t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64:
		return r.floatSource(r.build(t, n))
	case t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128:
		part := reflect.TypeFor[float64]()
		return fmt.Sprintf("complex(%s, %s)", r.source(part, n.Kid(0)), r.source(part, n.Kid(1)))
	case isScalar(t):
		return literal(r.build(t, n))
	case n.Nil && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array):
		return spell(t, r.Here) + "{}"
	case n.Nil || t.Kind() == reflect.UnsafePointer:
		return "nil"
	case textMakerOf(t) != nil:
		_, source := textMakerOf(t)(textIn(n))
		return r.madeSource(t, source())
	case proxies[pointee(t)] != nil:
		return r.madeSource(t, proxies[pointee(t)].Source(r.plainOf(t, n)))
	}
	return r.partsSource(t, n)
}

// madeSource adapts the source of a pointer, which a maker may lack.
func (r *replay) madeSource(t reflect.Type, pointer string) string {
	switch {
	case pointer == "":
		r.trace.Unspelled = true
		return "<a " + t.String() + ">"
	case t.Kind() == reflect.Struct:
		return "*" + pointer
	}
	return pointer
}

func (r *replay) realSource(t reflect.Type, n *wire.Node) string {
	r.trace.Unspelled = true
	var edits []string
	for _, leaf := range n.Kids {
		value := strconv.FormatInt(int64(leaf.Bits), 10)
		if leaf.Whole {
			value = Quote(string(leaf.Text))
		}
		edits = append(edits, " with "+leaf.Name+" = "+value)
	}
	return "<a real " + t.String() + strings.Join(edits, ",") + ">"
}

func (r *replay) floatSource(v reflect.Value) string {
	var source string
	switch f := v.Float(); {
	case math.IsNaN(f):
		source = Call("math.NaN", "")
	case math.IsInf(f, 0):
		source = Call("math.Inf", fmt.Sprint(math.Copysign(1, f)))
	case f == 0 && math.Signbit(f):
		source = Call("math.Copysign", "0, -1")
	default:
		return literal(v)
	}
	return spell(v.Type(), r.Here) + "(" + source + ")"
}

func (r *replay) partsSource(t reflect.Type, n *wire.Node) string {
	name := spell(t, r.Here)
	var parts []string
	switch t.Kind() {
	case reflect.Pointer:
		source := r.typedSource(t.Elem(), n.Kid(0))
		if t.Elem().Kind() == reflect.Struct && strings.HasSuffix(source, "}") {
			return "&" + source
		}
		return fmt.Sprintf("&[]%s{%s}[0]", spell(t.Elem(), r.Here), source)
	case reflect.Struct:
		for _, kid := range n.Kids {
			if i := fieldIndex(t, kid.Name); i >= 0 && !isZero(kid) {
				r.field = kid.Name
				parts = append(parts, kid.Name+": "+r.source(t.Field(i).Type, kid))
			}
		}
		r.field = ""
	case reflect.Map:
		known := map[string]bool{}
		for i := 0; i+1 < len(n.Kids); i += 2 {
			if key := r.source(t.Key(), n.Kids[i]); !known[key] {
				known[key], parts = true, append(parts, key+": "+r.source(t.Elem(), n.Kids[i+1]))
			}
		}
	case reflect.Interface:
		if ready := readyNamed(n.Type); ready != nil && t.NumMethod() > 0 {
			_, source := ready.Make(textIn(n))
			return name + "(" + r.madeSource(t, source()) + ")"
		}
		return name + "(" + r.typedSource(heldNamed[n.Type], n.Kid(0)) + ")"
	case reflect.Func:
		return r.standInSource(t, n)
	case reflect.Chan:
		return r.channelSource(t, n)
	default:
		return r.listSource(t, n)
	}
	return name + "{" + strings.Join(parts, ", ") + "}"
}

func isZero(n *wire.Node) bool {
	isEmptyScalar := (n.Kind <= reflect.Float64 || n.Kind == reflect.String) && n.Bits == 0 && len(n.Text) == 0
	return n.Ref == "" && n.Real == "" && (n.Nil || isEmptyScalar)
}

func (r *replay) listSource(t reflect.Type, n *wire.Node) string {
	name, length := spell(t, r.Here), len(n.Kids)
	var source string
	isWhole := n.Whole && (isText(t) || isRunes(t))
	if isWhole {
		source, length = name+"("+Quote(string(n.Text))+")", reflect.ValueOf(string(n.Text)).Convert(t).Len()
	} else {
		if t.Kind() == reflect.Array {
			length = min(length, t.Len())
		}
		elements := make([]string, length)
		for i := range elements {
			elements[i] = r.source(t.Elem(), n.Kids[i])
			if prefix := spell(t.Elem(), r.Here); t.Elem().Kind() == reflect.Struct && strings.HasPrefix(elements[i], prefix+"{") {
				elements[i] = elements[i][len(prefix):]
			}
		}
		source = name + "{" + strings.Join(elements, ", ") + "}"
	}
	switch {
	case n.Spare > 0 && t.Kind() == reflect.Slice:
		return fmt.Sprintf("append(make(%s, 0, %d), %s...)", name, length+n.Spare, source)
	case isWhole:
		return fmt.Sprintf("%s[:%d:%[2]d]", source, length)
	}
	return source
}

func (r *replay) channelSource(t reflect.Type, n *wire.Node) string {
	both := spell(reflect.ChanOf(reflect.BothDir, t.Elem()), r.Here)
	if !isSource(t, n) {
		return fmt.Sprintf("make(%s, %d)", both, channelRoom)
	}
	source := fmt.Sprintf("func() %s { c := make(%[1]s, %d); ", both, len(n.Kids))
	for _, kid := range n.Kids {
		source += "c <- " + r.source(t.Elem(), kid) + "; "
	}
	return source + "close(c); return c }()"
}

// spell writes a type as source in the package here does.
func spell(t reflect.Type, here string) string {
	switch {
	case t == reflect.TypeFor[byte]():
		return "byte"
	case t.Name() != "" && (t.PkgPath() == "" || packageOf(t) == here || isStandIn(t)):
		return strings.ReplaceAll(t.Name(), here+".", "")
	case t.Name() != "":
		return wire.PathMark + t.PkgPath() + wire.PathMark + t.String()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + spell(t.Elem(), here)
	case reflect.Slice:
		return "[]" + spell(t.Elem(), here)
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), spell(t.Elem(), here))
	case reflect.Map:
		return "map[" + spell(t.Key(), here) + "]" + spell(t.Elem(), here)
	case reflect.Chan:
		return t.ChanDir().String() + " " + spell(t.Elem(), here)
	case reflect.Func:
		return spellFunc(t, here)
	case reflect.Struct:
		fields := make([]string, t.NumField())
		for i := range fields {
			fields[i] = t.Field(i).Name + " " + spell(t.Field(i).Type, here)
			if tag := t.Field(i).Tag; tag != "" {
				fields[i] += " " + strconv.Quote(string(tag))
			}
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	return t.String()
}

// spellFunc names the parameters p0, p1 and so on.
func spellFunc(t reflect.Type, here string) string {
	in, out := make([]string, t.NumIn()), make([]string, t.NumOut())
	for i := range in {
		in[i] = fmt.Sprintf("p%d %s", i, spell(t.In(i), here))
		if t.IsVariadic() && i == len(in)-1 {
			in[i] = fmt.Sprintf("p%d ...%s", i, spell(t.In(i).Elem(), here))
		}
	}
	for i := range out {
		out[i] = spell(t.Out(i), here)
	}
	return "func(" + strings.Join(in, ", ") + ") (" + strings.Join(out, ", ") + ")"
}
