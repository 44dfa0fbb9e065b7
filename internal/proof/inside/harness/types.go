package harness

import (
	"go/token"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"whet.example/whet/internal/proof/inside/clone"
)

// What Setup lists, as sets.
var own, undotted, replaced, unshared map[string]bool

func indexSetup() {
	set := func(names []string) map[string]bool {
		all := make(map[string]bool, len(names))
		for _, name := range names {
			all[name] = true
		}
		return all
	}
	own, undotted, replaced, unshared = set(setup.Own), set(setup.Undotted), set(setup.Replaced), set(setup.Unshared)
	clone.Own, clone.Standard = isOwn, isStandard
}

// isOwn reports whether a package is of the user's modules or of a changed one.
func isOwn(path string) bool { return path == "main" || own[strings.TrimSuffix(path, "_test")] }

func isStandard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return first != "" && !strings.Contains(first, ".") && !undotted[path] && !isOwn(path)
}

// packageOf is a named type's import path. The compiler calls a program's own package main.
func packageOf(t reflect.Type) string {
	if t.PkgPath() == "main" {
		return setup.Main
	}
	return t.PkgPath()
}

// typeKey names a type as Setup does, without type arguments.
func typeKey(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return packageOf(t) + "." + name
}

// typeName names a type alike in both versions, and apart from those of other packages.
func typeName(t reflect.Type) string {
	switch {
	case t.PkgPath() != "":
		return packageOf(t) + "." + t.Name()
	case t.Kind() == reflect.Pointer:
		return "*" + typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + typeName(t.Elem())
	}
	return t.String()
}

// structInfo says which fields of a struct belong to its callers.
type structInfo struct {
	standard, own bool
	// fields are those that both versions have, in order of name, since a patch may put them in another order.
	fields []fieldInfo
	// sealed is set if it has fields that only its own package's functions look at and set.
	sealed   bool
	reshaped bool
	lock     int // the index of a mutex among its fields, or -1
}

type fieldInfo struct {
	index   int
	name    string
	private bool
}

var structInfos sync.Map // from reflect.Type to *structInfo

func structOf(t reflect.Type) *structInfo {
	if info, ok := structInfos.Load(t); ok {
		return info.(*structInfo)
	}
	info := &structInfo{standard: isStandard(t.PkgPath()), own: isOwn(t.PkgPath()), lock: -1}
	for i := range t.NumField() {
		f := t.Field(i)
		switch {
		case isLock(f.Type):
			info.lock = i
		case unshared[typeKey(t)+"."+f.Name]:
		case f.Name != "_":
			// The exported fields and methods of an embedded struct are promoted, whatever its own name.
			promotes := f.Anonymous && pointee(f.Type).Kind() == reflect.Struct && !info.standard
			info.fields = append(info.fields, fieldInfo{i, f.Name, !f.IsExported() && !promotes})
		}
	}
	info.reshaped = slices.ContainsFunc(setup.Unshared, func(name string) bool { return strings.HasPrefix(name, typeKey(t)+".") })
	plain := isPlainRecord(t) && !info.reshaped
	for i, f := range info.fields {
		info.fields[i].private = f.private && !plain
		info.sealed = info.sealed || info.fields[i].private
	}
	info.sealed = info.sealed || info.reshaped
	slices.SortFunc(info.fields, func(a, b fieldInfo) int { return strings.Compare(a.name, b.name) })
	structInfos.Store(t, info)
	return info
}

// isPlainRecord reports whether a struct's private fields are as public as it is: it has no
// exported method, and no other package can name it.
func isPlainRecord(t reflect.Type) bool {
	if t.Name() == "" {
		return true
	}
	unnameable := !token.IsExported(t.Name()) || packageOf(t) == setup.Main
	return isOwn(t.PkgPath()) && unnameable && reflect.PointerTo(t).NumMethod() == 0
}

func isLock(t reflect.Type) bool {
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]()
}

var errorType = reflect.TypeFor[error]()

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// isText reports whether a type is a string or a slice of bytes.
func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
}

func isRunes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[rune]()
}

func isScalar(t reflect.Type) bool {
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

// field returns a field of an addressable struct for reading and writing, exported or not.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanSet() {
		return f
	}
	return reflect.NewAt(f.Type(), unsafe.Pointer(f.UnsafeAddr())).Elem()
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
