package harness

import (
	"math"
	"reflect"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// build follows a recipe, and returns an addressable value.
func (r *replay) build(t reflect.Type, n *wire.Node) reflect.Value {
	v := reflect.New(t).Elem()
	r.fill(v, n)
	return v
}

// fill sets a zero value. A recipe that does not fit its type leaves it so, alike in both versions.
func (r *replay) fill(v reflect.Value, n *wire.Node) {
	t := v.Type()
	switch {
	case n == nil:
	case n.Ref != "":
		r.set(v, r.lookUp(n.Ref))
	case n.Real != "":
		r.set(v, r.realValue(n))
	case n.Nil:
	case t.Kind() == reflect.String:
		v.SetString(string(n.Text))
	case t.Kind() == reflect.Bool:
		v.SetBool(n.Bits == 1)
	case v.CanInt():
		v.SetInt(int64(n.Bits))
	case v.CanUint():
		v.SetUint(n.Bits)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(n.Bits))
	case v.CanComplex():
		part := reflect.TypeFor[float64]()
		v.SetComplex(complex(r.build(part, n.Kid(0)).Float(), r.build(part, n.Kid(1)).Float()))
	case textMakerOf(t) != nil:
		made, _ := textMakerOf(t)(textIn(n))
		setPointee(v, made)
	case proxies[pointee(t)] != nil:
		setPointee(v, proxies[pointee(t)].Make(r.plainOf(t, n)))
	default:
		r.fillParts(v, n)
	}
}

// set gives v a value that the script has, or leaves the step out if it has none that fits.
func (r *replay) set(v, to reflect.Value) {
	if to.Kind() == reflect.Interface && !to.Type().AssignableTo(v.Type()) {
		to = to.Elem()
	}
	if to.IsValid() && to.Type().AssignableTo(v.Type()) {
		v.Set(to)
	} else {
		r.missing = true
	}
}

// textIn finds the text of a recipe, which for a pointer may be in its Kid.
func textIn(n *wire.Node) string {
	if kid := n.Kid(0); !n.Whole && kid != nil {
		return string(kid.Text)
	}
	return string(n.Text)
}

// setPointee sets v to a pointer, or to what it points to.
func setPointee(v reflect.Value, pointer any) {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.ValueOf(pointer))
	} else {
		v.Set(reflect.ValueOf(pointer).Elem())
	}
}

// plainOf builds what a proxy takes.
func (r *replay) plainOf(t reflect.Type, n *wire.Node) reflect.Value {
	if t.Kind() == reflect.Pointer {
		n = n.Kid(0)
	}
	return r.build(proxies[pointee(t)].Plain, n)
}

func (r *replay) lookUp(ref string) reflect.Value {
	found := r.vars[strings.TrimLeft(ref, "*&")]
	switch {
	case !found.IsValid() || (found.Kind() == reflect.Pointer || found.Kind() == reflect.Interface) && found.IsNil():
		return reflect.Value{}
	case ref[0] == '*' && found.Kind() == reflect.Pointer:
		return found.Elem()
	case ref[0] == '&':
		return found.Addr()
	}
	return found
}

func (r *replay) fillParts(v reflect.Value, n *wire.Node) {
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(r.build(t.Elem(), n.Kid(0)).Addr().Convert(t))
	case reflect.Struct:
		for _, kid := range n.Kids {
			if i := fieldIndex(t, kid.Name); i >= 0 {
				r.field = kid.Name
				r.fill(field(v, i), kid)
			}
		}
		r.field = ""
	case reflect.Slice:
		// It has just the capacity that its source gives it.
		if n.Whole && (isText(t) || isRunes(t)) {
			list := reflect.ValueOf(string(n.Text)).Convert(t)
			v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, list.Len()+n.Spare), list))
			return
		}
		v.Set(reflect.MakeSlice(t, len(n.Kids), len(n.Kids)+n.Spare))
		fallthrough
	case reflect.Array:
		for i := range min(v.Len(), len(n.Kids)) {
			r.fill(v.Index(i), n.Kids[i])
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for i := 0; i+1 < len(n.Kids); i += 2 {
			if key := r.build(t.Key(), n.Kids[i]); isNewKey(v, key) {
				v.SetMapIndex(key, r.build(t.Elem(), n.Kids[i+1]))
			}
		}
	case reflect.Interface:
		r.fillHeld(v, n)
	case reflect.Func:
		r.fillStandIn(v, n)
	case reflect.Chan:
		r.fillChannel(v, n)
	}
}

// fieldIndex finds a field that both versions have, or returns -1.
func fieldIndex(t reflect.Type, name string) int {
	for _, f := range structOf(t).fields {
		if f.name == name {
			return f.index
		}
	}
	return -1
}

// isNewKey is false for a key that a map has, or that a literal could not have, such as NaN.
func isNewKey(m, key reflect.Value) bool {
	return key.Comparable() && key.Equal(key) && !m.MapIndex(key).IsValid()
}

func (r *replay) fillHeld(v reflect.Value, n *wire.Node) {
	if ready := readyNamed(n.Type); ready != nil && v.NumMethod() > 0 {
		made, _ := ready.Make(textIn(n))
		r.set(v, reflect.ValueOf(made))
	} else if held := heldNamed[n.Type]; held != nil {
		r.set(v, r.build(held, n.Kid(0)))
	} else {
		r.missing = true
	}
}

// channelRoom is how many values code can send to a made-up channel before it blocks.
const channelRoom = 1024

// fillChannel makes one that holds some values and is closed, or else one that takes what is sent.
func (r *replay) fillChannel(v reflect.Value, n *wire.Node) {
	t := v.Type()
	both := reflect.ChanOf(reflect.BothDir, t.Elem())
	if !isSource(t, n) {
		channel := reflect.MakeChan(both, channelRoom)
		r.channels = append(r.channels, &watchedChannel{value: channel, name: r.variable})
		v.Set(channel.Convert(t))
		return
	}
	channel := reflect.MakeChan(both, len(n.Kids))
	for _, kid := range n.Kids {
		channel.Send(r.build(t.Elem(), kid))
	}
	channel.Close()
	v.Set(channel.Convert(t))
}

func isSource(t reflect.Type, n *wire.Node) bool {
	return t.ChanDir() == reflect.RecvDir || t.ChanDir() == reflect.BothDir && len(n.Kids) > 0
}
