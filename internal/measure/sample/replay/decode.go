//go:build go1.22

package replay

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

type object = map[string]any

// decoder builds the values of one call. It panics on data that does not fit their types.
type decoder struct {
	*File
	objects object                   // the call's $objects
	built   map[string]reflect.Value // those of them that exist by now
	marked  map[string]reflect.Value // the fields and elements that have an $id
	// A pointer may refer to a field that does not exist yet, so pointers are set last.
	// Storing into a map or an interface makes a copy, so that comes later still.
	pointers, stores []func()
	parts            []part
	size             int
}

// decodeAll sets the variables that target gives for the keys of a call. It may give none for a key.
func (f *File) decodeAll(call object, target func(key string) reflect.Value) *decoder {
	d := &decoder{File: f, built: map[string]reflect.Value{}, marked: map[string]reflect.Value{}}
	d.objects, _ = call["$objects"].(object)
	for key, data := range call {
		if v := target(key); v.IsValid() {
			d.decode(v, data)
		}
	}
	for _, step := range append(d.pointers, d.stores...) {
		step()
	}
	return d
}

// field returns a struct's own field. Data for a field that the struct no longer has is ignored.
func field(v reflect.Value, name string) reflect.Value {
	if f, ok := v.Type().FieldByName(name); ok && len(f.Index) == 1 {
		return unlocked(v.Field(f.Index[0]))
	}
	return reflect.Value{}
}

func (d *decoder) decode(v reflect.Value, data any) {
	o, _ := data.(object)
	if data == nil || o["$missing"] != nil || d.byReference(v, o) || d.standard(v, o) {
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(data.(bool))
	case reflect.String:
		v.SetString(text(data))
	case reflect.Pointer:
		if inner, ok := o["$to"]; ok {
			data = inner
		}
		target := d.allocate(v.Type().Elem())
		v.Set(target.Addr())
		d.decode(target, data)
	case reflect.Interface:
		if inner := d.typed(data); inner.IsValid() {
			d.stores = append(d.stores, func() { v.Set(inner) })
		}
	case reflect.Struct:
		for name, inner := range data.(object) {
			if f := field(v, name); f.IsValid() {
				d.decode(f, inner)
			}
		}
	case reflect.Slice, reflect.Array:
		d.sequence(v, data)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		m := reflect.ValueOf(v.Interface())
		d.parts = append(d.parts, &mapPart{m: m})
		d.entries(o, m.Type().Key(), m.Type().Elem(), m.SetMapIndex)
	default:
		setNumber(v, fmt.Sprint(data))
	}
}

// byReference handles the values that are written elsewhere, and reports whether o is one.
func (d *decoder) byReference(v reflect.Value, o object) bool {
	switch {
	case o["$secret"] != nil && v.Kind() != reflect.Pointer:
		d.decode(v, o["$value"])
	case o["$id"] != nil:
		d.marked[o["$id"].(string)] = v
		d.decode(v, o["$value"])
	case o["$ref"] != nil && (v.Type() == fileType || v.Kind() == reflect.Interface):
		// Any other value in an interface has a $type around its $ref.
		v.Set(d.shared(o["$ref"].(string), fileType))
	case o["$ref"] != nil && v.Kind() == reflect.Pointer:
		id := o["$ref"].(string)
		if _, ok := d.objects[id]; ok {
			v.Set(d.shared(id, v.Type().Elem()).Addr())
		}
		d.pointers = append(d.pointers, func() {
			if target, ok := d.marked[id]; ok {
				v.Set(target.Addr())
			}
		})
	case o["$ref"] != nil:
		v.Set(d.shared(o["$ref"].(string), v.Type()))
	case o["$var"] != nil:
		name, isAddress := strings.CutPrefix(o["$var"].(string), "&")
		if variable := d.lookUp(d.known.Variables, name); isAddress {
			setFrom(v, variable)
		} else if variable.IsValid() {
			setFrom(v, variable.Elem())
		}
	case o["$func"] != nil:
		if function := d.lookUp(d.known.Funcs, o["$func"].(string)); function.IsValid() {
			setFrom(v, function)
		}
	default:
		return false
	}
	return true
}

func setFrom(v, from reflect.Value) {
	if from.Kind() == reflect.Interface {
		from = from.Elem()
	}
	if from.IsValid() {
		v.Set(from.Convert(v.Type()))
	}
}

func (d *decoder) lookUp(known map[string]any, name string) reflect.Value {
	if known[name] == nil {
		d.Unknown[name] = true
	}
	return reflect.ValueOf(known[name])
}

func (d *decoder) shared(id string, t reflect.Type) reflect.Value {
	if _, ok := d.built[id]; !ok {
		d.built[id] = d.allocate(t)
		d.decode(d.built[id], d.objects[id])
	}
	return d.built[id]
}

func (d *decoder) allocate(t reflect.Type) reflect.Value {
	return d.allocateSlice(reflect.SliceOf(t), 1, 1).Index(0)
}

func (d *decoder) allocateSlice(t reflect.Type, length, capacity int) reflect.Value {
	s := reflect.MakeSlice(t, length, capacity)
	d.parts = append(d.parts, &memoryPart{live: s.Slice(0, capacity)})
	d.size += capacity * int(t.Elem().Size())
	return s
}

// typed builds a value whose data says its type. It returns no value for nil, or if the type is not known.
func (d *decoder) typed(data any) reflect.Value {
	switch data := data.(type) {
	case bool, string:
		return reflect.ValueOf(data)
	case json.Number:
		return reflect.ValueOf(must(data.Float64()))
	case object:
		if t := d.typeNamed(data["$type"].(string)); t != nil {
			v := reflect.New(t).Elem()
			d.decode(v, data["$value"])
			return v
		}
	}
	return reflect.Value{}
}

func (d *decoder) sequence(v reflect.Value, data any) {
	capacity, least := 0, 0
	if o, _ := data.(object); o["$cap"] != nil {
		capacity, least, data = integer(o["$cap"]), integer(o["len"]), o["$value"]
	}
	resize := func(length int) {
		if v.Kind() == reflect.Slice {
			v.Set(d.allocateSlice(v.Type(), max(length, least), max(length, capacity)))
		}
	}
	if list, ok := data.([]any); ok {
		resize(len(list))
		for i, element := range list {
			d.decode(v.Index(i), element)
		}
	} else if v.Type().Elem().Kind() == reflect.Uint8 {
		content := text(data)
		resize(len(content))
		copy(v.Bytes(), content)
	} else {
		runes := []rune(text(data))
		resize(len(runes))
		for i, r := range runes {
			v.Index(i).SetInt(int64(r))
		}
	}
}

// entries builds the keys and values of a $map or of $pairs, and stores them once they are complete.
func (d *decoder) entries(o object, keyType, elementType reflect.Type, store func(key, element reflect.Value)) {
	add := func(keyData, elementData any) {
		key, element := reflect.New(keyType).Elem(), reflect.New(elementType).Elem()
		d.decode(key, keyData)
		d.decode(element, elementData)
		d.stores = append(d.stores, func() { store(key, element) })
		d.size += int(keyType.Size() + elementType.Size())
	}
	if byText, ok := o["$map"].(object); ok {
		for key, element := range byText {
			add(key, element)
		}
		return
	}
	for _, pair := range o["$pairs"].([]any) {
		add(pair.([]any)[0], pair.([]any)[1])
	}
}

func text(data any) string {
	if o, ok := data.(object); ok {
		return string(must(base64.StdEncoding.DecodeString(o["$base64"].(string))))
	}
	return data.(string)
}

// integer returns 0 for a number that is left out.
func integer(data any) int {
	if data == nil {
		return 0
	}
	return must(strconv.Atoi(fmt.Sprint(data)))
}

func setNumber(v reflect.Value, number string) {
	switch {
	case v.CanInt():
		v.SetInt(must(strconv.ParseInt(number, 10, 64)))
	case v.CanUint():
		v.SetUint(must(strconv.ParseUint(number, 10, 64)))
	case v.CanFloat():
		v.SetFloat(must(strconv.ParseFloat(number, 64)))
	default:
		v.SetComplex(must(strconv.ParseComplex(number, 128)))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
