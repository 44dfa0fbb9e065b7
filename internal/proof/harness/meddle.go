//go:build go1.21

package harness

import (
	"fmt"
	"reflect"
	"slices"
	"sort"
)

// meddle does what a step's caller does next, and returns it as source. If the values share
// memory with anything else, that shows later.
func (r *replay) meddle(s Step, results int) []string {
	m := &meddler{replay: r, appends: s.Then == AppendToResults}
	for i := 0; i < results && (s.Then == ChangeResults || m.appends); i++ {
		if name := fmt.Sprint(s.ID, "r", i); r.vars[name].IsValid() {
			r.watched = slices.DeleteFunc(r.watched, func(watched string) bool { return watched == name })
			if !r.Detached {
				m.visit(r.vars[name], variable(name), false, 0)
			}
		}
	}
	for i := 0; i < len(s.Args) && s.Then == ChangeArguments; i++ {
		name := fmt.Sprint(s.ID, "a", i)
		v := r.vars[name]
		if !v.IsValid() || i == 0 && s.Op >= 0 && r.scope.Ops[s.Op].Method {
			continue
		}
		if r.Detached {
			v, _ = r.make(v.Type(), s.Args[i])
			r.vars[name] = v
		}
		m.visit(v, variable(name), false, 0)
	}
	return m.done
}

type meddler struct {
	*replay
	appends bool
	done    []string
}

// visit changes the first values that it finds behind a pointer, a slice or a map.
func (m *meddler) visit(v reflect.Value, expr string, shared bool, depth int) {
	const mostChanges, firstElements = 6, 2
	if len(m.done) >= mostChanges || depth > deepest {
		return
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			m.visit(v.Elem(), "(*"+expr+")", true, depth+1)
		}
	case reflect.Slice, reflect.Array:
		if mark := reflect.New(t.Elem()).Elem(); m.appends && t.Kind() == reflect.Slice {
			source := "*new(" + m.spell(t.Elem()) + ")"
			if alter(mark) {
				source = literal(mark)
			}
			_ = reflect.Append(v, mark)
			m.done = append(m.done, fmt.Sprintf("_ = append(%s, %s)", expr, source))
		}
		for i := 0; i < min(v.Len(), firstElements); i++ {
			m.visit(v.Index(i), fmt.Sprintf("%s[%d]", expr, i), shared || t.Kind() == reflect.Slice, depth+1)
		}
	case reflect.Map:
		m.visitMap(v, expr, depth)
	case reflect.Struct:
		// Only what any caller can reach: a type with methods keeps its private fields to itself.
		open := reflect.PointerTo(t).NumMethod() == 0 && !slices.Contains(m.scope.Hidden, m.scope.key(t))
		var names []string
		for i := 0; i < t.NumField() && v.CanAddr() && !m.scope.isStandard(t); i++ {
			if f := t.Field(i); m.scope.settable(t, f) && (f.IsExported() || open) {
				names = append(names, f.Name)
			}
		}
		sort.Strings(names)
		for _, name := range names {
			f, _ := t.FieldByName(name)
			m.visit(field(v, f.Index[0]), expr+"."+name, shared, depth+1)
		}
	default:
		if shared && !m.appends && v.CanSet() && alter(v) {
			m.done = append(m.done, expr+" = "+literal(v))
		}
	}
}

func (m *meddler) visitMap(v reflect.Value, expr string, depth int) {
	keys := v.MapKeys()
	if len(keys) == 0 || literal(keys[0]) == "" {
		return
	}
	sort.Slice(keys, func(i, j int) bool { return literal(keys[i]) < literal(keys[j]) })
	if value := v.MapIndex(keys[0]); value.IsValid() {
		m.visit(addressable(value), expr+"["+literal(keys[0])+"]", false, depth+1)
	}
	if !m.appends {
		v.SetMapIndex(keys[0], reflect.Value{})
		m.done = append(m.done, fmt.Sprintf("delete(%s, %s)", expr, literal(keys[0])))
	}
}

// alter gives a plain value another one, and reports whether it could.
func alter(v reflect.Value) bool {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "!")
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.CanInt():
		v.SetInt(v.Int() ^ 1)
	case v.CanUint():
		v.SetUint(v.Uint() ^ 1)
	case v.CanFloat() && v.Float() == 1:
		v.SetFloat(2)
	case v.CanFloat():
		v.SetFloat(1)
	default:
		return false
	}
	return true
}
