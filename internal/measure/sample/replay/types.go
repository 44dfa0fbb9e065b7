//go:build go1.22

// Package replay rebuilds recorded calls of a function, for a benchmark. It needs only the standard library.
//
// The calls are JSON, and a value is written as its Go type suggests. A field that is left out is zero.
// What JSON cannot say is an object with one of these keys:
//
//	$type, $value   a value in an interface, or a reflect.Value
//	$map, $pairs    a map, with text as keys or with other keys
//	$base64         text or bytes that are not UTF-8
//	$cap            a slice with spare capacity, or with zeros up to its len
//	$to             a pointer to a pointer, a slice, a map or the like
//	$ref            something that several places share. It is in the call's $objects, or is marked by $id
//	$same           the same call as an earlier one, or the same argument as it has
//	$var, $func     the value of a package variable, or a function, by its name
//	$text           a time, a time zone, an IP address or a regular expression
//	$reflect        a reflect.Type
//	$context        the keys and values of a context
//	$pool           what a sync.Pool makes
//	$input, $output a file that is read, with what was left of it, or one that is written
//	$body           the body of an HTTP request
//	$response       an http.ResponseWriter, with its header, and the status and the number of bytes that it had been given
//	$secret         a value whose type is named like a secret, and which was masked for that
//	$missing        what could not be recorded. It is left zero
package replay

import (
	"fmt"
	"os"
	"reflect"
	"sync"
	"unsafe"
)

var (
	syncMapType = reflect.TypeFor[sync.Map]()
	poolType    = reflect.TypeFor[sync.Pool]()
	valueType   = reflect.TypeFor[reflect.Value]()
	fileType    = reflect.TypeFor[*os.File]()
)

// typeName names a type with the whole import path of its package, which Type.String shortens.
func typeName(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t.PkgPath() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Name() != "":
		return t.Name()
	case kind == reflect.Pointer:
		return "*" + typeName(t.Elem())
	case kind == reflect.Slice:
		return "[]" + typeName(t.Elem())
	case kind == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), typeName(t.Elem()))
	case kind == reflect.Map:
		return "map[" + typeName(t.Key()) + "]" + typeName(t.Elem())
	}
	return t.String()
}

// unlocked returns an addressable value without the restrictions that reflect puts on private fields.
func unlocked(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
}

// variableWith returns a new variable that holds a copy of v.
func variableWith(v reflect.Value) reflect.Value {
	variable := reflect.New(v.Type()).Elem()
	variable.Set(v)
	return variable
}

// atomicTarget returns the pointer in an atomic.Pointer, with its real type.
func atomicTarget(v reflect.Value) (pointer reflect.Value, ok bool) {
	t := v.Type()
	if t.PkgPath() != "sync/atomic" || t.NumField() == 0 || t.Field(0).Type.Kind() != reflect.Array {
		return v, false
	}
	// Its first field is an empty array of that pointer type.
	return reflect.NewAt(t.Field(0).Type.Elem(), unsafe.Pointer(v.FieldByName("v").UnsafeAddr())).Elem(), true
}
