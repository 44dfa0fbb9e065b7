//go:build go1.22

package replay

import (
	"hash/maphash"
	"reflect"
)

// A package variable that still has its initial value will have it in a benchmark too. What refers to such a
// value is written as the variable's name, since code compares pointers, as in err == ErrClosed.
// A variable that the program has changed is written out, if the function may use it.

// Variable is a package variable.
type Variable struct {
	Name    string
	Pointer any
	// Used is set if the recorded function may use it.
	Used bool

	initial uint64 // a hash of its value once its package was initialised
	wasZero bool
	changed bool
}

var hashSeed = maphash.MakeSeed()

// owners has each variable by its own address, and by what its initial value refers to.
var owners = map[place]*Variable{}

func noteInitialValues(variables []*Variable) {
	for _, v := range variables {
		value := v.value()
		v.initial, v.wasZero = v.hash(), value.IsZero()
		if value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		for _, reference := range []reflect.Value{value, reflect.ValueOf(v.Pointer)} {
			if at, ok := placeOf(reference); ok && owners[at] == nil {
				owners[at] = v
			}
		}
	}
}

func (v *Variable) value() reflect.Value { return reflect.ValueOf(v.Pointer).Elem() }

func (v *Variable) hash() uint64 {
	return maphash.Bytes(hashSeed, encode([]named{{v.Name, v.value()}}, options{}).data)
}

// variableNames remembers, for one call, which variables were found to have their initial value.
type variableNames map[*Variable]bool

func (n variableNames) isInitial(v *Variable) bool {
	if _, asked := n[v]; !asked {
		v.changed = v.changed || v.hash() != v.initial
		n[v] = !v.changed
	}
	return n[v]
}

func (n variableNames) of(at place) string {
	v := owners[at]
	if v == nil || !n.isInitial(v) {
		return ""
	}
	if own, _ := placeOf(reflect.ValueOf(v.Pointer)); at == own {
		return "&" + v.Name
	}
	return v.Name
}

// changedVariables encodes the variables that the function may use, and that the program has changed.
// It names those that it could not encode.
func changedVariables(variables []*Variable, names variableNames) (data []byte, lost []string) {
	o := options{recording: true, variable: names.of}
	var values []named
	for _, v := range variables {
		if !v.Used || isNamed(v.value().Type(), "sync", "Once") || names.isInitial(v) {
			continue
		}
		// The value that a variable starts with serves better than a later one with parts missing.
		if alone := encode([]named{{v.Name, v.value()}}, o); alone.data == nil || (alone.holes > 0 && !v.wasZero) {
			lost = append(lost, v.Name)
		} else {
			values = append(values, named{v.Name, v.value()})
		}
	}
	if data = encode(values, o).data; data == nil {
		for _, v := range values {
			lost = append(lost, v.name)
		}
		data = []byte("{}")
	}
	return data, lost
}
