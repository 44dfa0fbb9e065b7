package harness

import (
	"fmt"
	"reflect"
	"slices"

	"whet.example/whet/internal/proof/inside/clone"
	"whet.example/whet/internal/proof/inside/wire"
)

// modify does what a step's caller does next, and returns it as source. If the values share
// memory with anything else, that shows later.
func (r *replay) modify(s wire.Step, results int) []string {
	m := &modifier{here: r.Here, appends: s.Then == wire.AppendToResults}
	r.modified = true
	for i := 0; i < results && s.Then != wire.ChangeArguments; i++ {
		name := fmt.Sprint(s.ID, "r", i)
		if !r.vars[name].IsValid() {
			continue
		}
		r.watched = slices.DeleteFunc(r.watched, func(watched string) bool { return watched == name })
		if !r.Detached {
			m.visit(r.vars[name], variable(name), false, 0)
		}
	}
	for i := 0; i < len(s.Args) && s.Then == wire.ChangeArguments; i++ {
		name := fmt.Sprint(s.ID, "a", i)
		v := r.vars[name]
		if op := operations[s.Op]; !v.IsValid() || s.Args[i].Real != "" || i == 0 && op != nil && op.Method {
			continue
		}
		if r.Detached {
			v = r.build(v.Type(), s.Args[i])
			r.vars[name] = v
		}
		m.visit(v, variable(name), false, 0)
	}
	return m.done
}

type modifier struct {
	here    string
	appends bool
	done    []string
}

// visit changes the first values that it finds behind a pointer, a slice or a map.
func (m *modifier) visit(v reflect.Value, expr string, shared bool, depth int) {
	const mostChanges, firstElements, deepest = 6, 2, 7
	if len(m.done) >= mostChanges || depth > deepest {
		return
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && !clone.Shared(v) {
			m.visit(v.Elem(), "(*"+expr+")", true, depth+1)
		}
	case reflect.Slice, reflect.Array:
		if m.appends && t.Kind() == reflect.Slice {
			mark := reflect.New(t.Elem()).Elem()
			source := "*new(" + spell(t.Elem(), m.here) + ")"
			if alter(mark) {
				source = literal(mark)
			}
			_ = reflect.Append(v, mark)
			m.done = append(m.done, fmt.Sprintf("_ = append(%s, %s)", expr, source))
		}
		for i := range min(v.Len(), firstElements) {
			m.visit(v.Index(i), fmt.Sprintf("%s[%d]", expr, i), shared || t.Kind() == reflect.Slice, depth+1)
		}
	case reflect.Map:
		m.visitMap(v, expr, depth)
	case reflect.Struct:
		// The fields of an object with private ones may have to agree with those.
		if info := structOf(t); v.CanAddr() && !info.standard && (!info.sealed || depth > 1) {
			for _, f := range info.fields {
				if !f.private {
					m.visit(field(v, f.index), expr+"."+f.name, shared, depth+1)
				}
			}
		}
	default:
		if shared && !m.appends && v.CanSet() && alter(v) {
			m.done = append(m.done, expr+" = "+literal(v))
		}
	}
}

func (m *modifier) visitMap(v reflect.Value, expr string, depth int) {
	if v.Len() == 0 || !isScalar(v.Type().Key()) {
		return
	}
	first := entriesOf(v)[0]
	m.visit(addressable(first.value), expr+"["+literal(first.key)+"]", false, depth+1)
	if !m.appends {
		v.SetMapIndex(first.key, reflect.Value{})
		m.done = append(m.done, fmt.Sprintf("delete(%s, %s)", expr, literal(first.key)))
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
