//go:build go1.21

package harness

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// make follows a recipe, and returns the value with its source. The source is untyped where a
// constant will do.
func (r *replay) make(t reflect.Type, n *Node) (reflect.Value, string) {
	v := reflect.New(t).Elem()
	if n == nil {
		n = &Node{Nil: true}
	}
	if n.Ref != "" {
		return r.lookUp(v, n.Ref)
	}
	if from := fromText[t]; from != nil && !n.Nil {
		var text []byte
		if k := kid(n, 0); k != nil {
			text = k.Text
		}
		value, source := from(string(text))
		v.Set(reflect.ValueOf(value))
		return v, source
	}
	if from := fromText[reflect.PointerTo(t)]; from != nil {
		value, source := from(string(n.Text))
		v.Set(reflect.ValueOf(value).Elem())
		return v, "*" + source
	}
	switch {
	case t.Kind() == reflect.String:
		v.SetString(string(n.Text))
		return v, quote(v.String())
	case t.Kind() == reflect.Bool:
		v.SetBool(n.Bits == 1)
	case v.CanInt():
		v.SetInt(int64(n.Bits))
	case v.CanUint():
		v.SetUint(n.Bits)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(n.Bits))
		return v, r.floatSource(v)
	case v.CanComplex():
		re, reSource := r.make(reflect.TypeOf(0.0), kid(n, 0))
		im, imSource := r.make(reflect.TypeOf(0.0), kid(n, 1))
		v.SetComplex(complex(re.Float(), im.Float()))
		return v, fmt.Sprintf("%s(complex(%s, %s))", r.spell(t), reSource, imSource)
	case t.Kind() == reflect.Struct:
		return v, r.makeStruct(v, n)
	case n.Nil && t.Kind() != reflect.Array, t.Kind() == reflect.UnsafePointer:
		return v, "nil"
	default:
		return v, r.makeParts(v, n)
	}
	return v, literal(v)
}

// quote writes a long text that repeats itself in a form that can be read.
func quote(text string) string {
	const long = 60
	for period := 1; len(text) > long && period < long/3; period++ {
		end := period
		for end < len(text) && text[end] == text[end-period] {
			end++
		}
		if count := end / period; count*period > long {
			source := callOf("strings.Repeat", fmt.Sprintf("%q, %d", text[:period], count))
			if rest := text[count*period:]; rest != "" {
				source += " + " + strconv.Quote(rest)
			}
			return source
		}
	}
	return strconv.Quote(text)
}

func (r *replay) floatSource(v reflect.Value) string {
	switch f := v.Float(); {
	case f != f:
		return r.spell(v.Type()) + "(" + callOf("math.NaN", "") + ")"
	case math.IsInf(f, 0):
		return r.spell(v.Type()) + "(" + callOf("math.Inf", fmt.Sprint(math.Copysign(1, f))) + ")"
	case f == 0 && math.Signbit(f):
		return r.spell(v.Type()) + "(" + callOf("math.Copysign", "0, -1") + ")"
	}
	return literal(v)
}

// typed is make, with source that has the type wherever it stands.
func (r *replay) typed(t reflect.Type, n *Node) (reflect.Value, string) {
	v, source := r.make(t, n)
	switch {
	case t == reflect.TypeOf("") || t == reflect.TypeOf(0) || t == reflect.TypeOf(false) || n != nil && n.Ref != "":
	case source == "nil":
		source = "(" + r.spell(t) + ")(nil)"
	case t.Kind() <= reflect.Float64 || t.Kind() == reflect.String:
		source = r.spell(t) + "(" + source + ")"
	}
	return v, source
}

func (r *replay) lookUp(v reflect.Value, ref string) (reflect.Value, string) {
	name := strings.TrimLeft(ref, "*&")
	found, ok := r.vars[name]
	switch {
	case !ok || found.Kind() == reflect.Pointer && found.IsNil():
		r.missing = true
		return v, ""
	case ref[0] == '*':
		found = found.Elem()
	case ref[0] == '&':
		found = found.Addr()
	}
	if r.missing = r.missing || found.Type() != v.Type(); !r.missing {
		v.Set(found)
	}
	return v, ref[:len(ref)-len(name)] + variable(name)
}

func (r *replay) makeStruct(v reflect.Value, n *Node) string {
	t := v.Type()
	var fields []string
	for _, k := range n.Kids {
		f, ok := t.FieldByName(k.Name)
		if !ok || len(f.Index) > 1 {
			continue
		}
		r.field = k.Name
		value, source := r.make(f.Type, k)
		if field(v, f.Index[0]).Set(value); !value.IsZero() {
			fields = append(fields, k.Name+": "+source)
		}
	}
	r.field = ""
	return r.spell(t) + "{" + strings.Join(fields, ", ") + "}"
}

func (r *replay) makeParts(v reflect.Value, n *Node) string {
	t := v.Type()
	switch t.Kind() {
	case reflect.Pointer:
		value, source := r.typed(t.Elem(), kid(n, 0))
		if v.Set(value.Addr()); t.Elem().Kind() == reflect.Struct && strings.HasSuffix(source, "}") {
			return "&" + source
		}
		return fmt.Sprintf("&[]%s{%s}[0]", r.spell(t.Elem()), source)
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		var entries []string
		for i := 0; i+1 < len(n.Kids); i += 2 {
			key, keySource := r.make(t.Key(), n.Kids[i])
			if value, source := r.make(t.Elem(), n.Kids[i+1]); key.Comparable() && key.Equal(key) && !v.MapIndex(key).IsValid() {
				v.SetMapIndex(key, value)
				entries = append(entries, keySource+": "+source)
			}
		}
		return r.spell(t) + "{" + strings.Join(entries, ", ") + "}"
	case reflect.Interface:
		return r.makeHeld(v, n)
	case reflect.Func:
		return r.makeStandIn(v, n)
	case reflect.Chan:
		return r.makeChannel(v, n)
	}
	return r.makeList(v, n)
}

// makeList makes a slice or an array. A slice has just the capacity that its source gives it.
func (r *replay) makeList(v reflect.Value, n *Node) string {
	t := v.Type()
	list := v
	var source string
	if n.Whole {
		list, source = reflect.ValueOf(string(n.Text)).Convert(t), r.spell(t)+"("+quote(string(n.Text))+")"
	} else {
		if t.Kind() == reflect.Slice {
			list = reflect.MakeSlice(t, len(n.Kids), len(n.Kids))
		}
		elements := make([]string, min(len(n.Kids), list.Len()))
		for i := range elements {
			value, source := r.make(t.Elem(), n.Kids[i])
			if list.Index(i).Set(value); t.Elem().Kind() == reflect.Struct && strings.HasPrefix(source, r.spell(t.Elem())+"{") {
				source = source[len(r.spell(t.Elem())):]
			}
			elements[i] = source
		}
		source = r.spell(t) + "{" + strings.Join(elements, ", ") + "}"
	}
	if t.Kind() == reflect.Array {
		return source
	}
	if v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, list.Len()+n.Spare), list)); n.Spare > 0 {
		return fmt.Sprintf("append(make(%s, 0, %d), %s...)", r.spell(t), v.Cap(), source)
	}
	if n.Whole {
		return fmt.Sprintf("%s[:%d:%[2]d]", source, v.Len())
	}
	return source
}

func (r *replay) makeHeld(v reflect.Value, n *Node) string {
	for _, candidate := range ready {
		if candidate.name == n.Type && kid(n, 0) != nil {
			value, source := candidate.make(string(n.Kids[0].Text))
			v.Set(reflect.ValueOf(value))
			return r.spell(v.Type()) + "(" + source + ")"
		}
	}
	for _, held := range r.scope.holders(v.Type()) {
		if held.String() == n.Type {
			value, source := r.typed(held, kid(n, 0))
			v.Set(value)
			return r.spell(v.Type()) + "(" + source + ")"
		}
	}
	r.missing = true
	return ""
}

// makeChannel makes one that is full and closed, or else one that takes what is sent for a while.
func (r *replay) makeChannel(v reflect.Value, n *Node) string {
	t := v.Type()
	both, room := reflect.ChanOf(reflect.BothDir, t.Elem()), len(n.Kids)+256
	c := reflect.MakeChan(both, room)
	source := fmt.Sprintf("func() %s { c := make(%s, %d); ", r.spell(t), r.spell(both), room)
	if t.ChanDir() != reflect.SendDir && len(n.Kids) > 0 {
		for _, k := range n.Kids {
			value, element := r.make(t.Elem(), k)
			c.Send(value)
			source += "c <- " + element + "; "
		}
		c.Close()
		source += "close(c); "
	}
	v.Set(c.Convert(t))
	return source + "return c }()"
}

// spell writes a type as source in the scope's package does.
func (r *replay) spell(t reflect.Type) string {
	switch {
	case t == reflect.TypeOf(byte(0)):
		return "byte"
	case t.Name() != "" && (t.PkgPath() == "" || r.scope.isHere(t)):
		return t.Name()
	case t.Name() != "":
		return PathMark + t.PkgPath() + PathMark + t.String()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + r.spell(t.Elem())
	case reflect.Slice:
		return "[]" + r.spell(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), r.spell(t.Elem()))
	case reflect.Map:
		return "map[" + r.spell(t.Key()) + "]" + r.spell(t.Elem())
	case reflect.Chan:
		return t.ChanDir().String() + " " + r.spell(t.Elem())
	case reflect.Func:
		return r.spellFunc(t)
	case reflect.Struct:
		fields := make([]string, t.NumField())
		for i := range fields {
			if fields[i] = t.Field(i).Name + " " + r.spell(t.Field(i).Type); t.Field(i).Tag != "" {
				fields[i] += " " + strconv.Quote(string(t.Field(i).Tag))
			}
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	return t.String()
}

// spellFunc names the parameters p0, p1 and so on.
func (r *replay) spellFunc(t reflect.Type) string {
	in, out := make([]string, t.NumIn()), make([]string, t.NumOut())
	for i := range in {
		if in[i] = fmt.Sprintf("p%d %s", i, r.spell(t.In(i))); t.IsVariadic() && i == len(in)-1 {
			in[i] = fmt.Sprintf("p%d ...%s", i, r.spell(t.In(i).Elem()))
		}
	}
	for i := range out {
		out[i] = r.spell(t.Out(i))
	}
	return "func(" + strings.Join(in, ", ") + ") (" + strings.Join(out, ", ") + ")"
}
