package clone

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// plan says how to copy the values of one type.
type plan struct {
	typ      reflect.Type
	size     uintptr
	slots    []slot // the parts that need more than a copy of their bytes
	pointers bool   // the garbage collector must scan it
	handle   bool   // a pointer to it is shared
	opaque   bool   // it is a standard handle, whose fields are not followed even if it is held by value
	direct   bool   // an interface holds the value itself, and not a pointer to it
	context  bool   // it is a standard context that can be cancelled

	// A value is a run of count units. The unit of an array is its innermost element; any other type is its own.
	unit  *plan
	count uintptr
}

type slotKind uint8

const (
	pointerSlot slotKind = iota
	sliceSlot
	mapSlot
	interfaceSlot
	contextKeySlot
	arraySlot
	syncMapSlot
	mutexSlot
	rwMutexSlot
	zeroSlot // the copy holds the zero value
)

// slot is a part of a value.
type slot struct {
	kind   slotKind
	offset uintptr
	typ    reflect.Type
	elem   *lazyPlan // of what a pointer, slice, map or array holds
}

// lazyPlan finds a plan when it is first needed, since a type may refer to itself.
type lazyPlan struct {
	typ  reflect.Type
	plan atomic.Pointer[plan]
}

func (l *lazyPlan) get() *plan {
	p := l.plan.Load()
	if p == nil {
		p = planOf(l.typ)
		l.plan.Store(p)
	}
	return p
}

// tinySize is the size of the objects into which the allocator packs smaller values that have no pointers.
const tinySize = 16

// tiny reports whether n values could share their heap object with unrelated ones.
func (p *plan) tiny(n uintptr) bool { return !p.pointers && n*p.size < tinySize }

var (
	condType      = reflect.TypeFor[sync.Cond]()
	contextType   = reflect.TypeFor[context.Context]()
	mutexType     = reflect.TypeFor[sync.Mutex]()
	poolType      = reflect.TypeFor[sync.Pool]()
	rwMutexType   = reflect.TypeFor[sync.RWMutex]()
	syncMapType   = reflect.TypeFor[sync.Map]()
	waitGroupType = reflect.TypeFor[sync.WaitGroup]()
)

var plans sync.Map // from reflect.Type to *plan

func planOf(t reflect.Type) *plan {
	p, found := plans.Load(t)
	if !found {
		p, _ = plans.LoadOrStore(t, newPlan(t))
	}
	return p.(*plan)
}

func newPlan(t reflect.Type) *plan {
	p := &plan{typ: t, size: t.Size(), count: 1}
	p.unit = p
	if p.size == 0 {
		return p
	}
	switch t.Kind() {
	case reflect.String, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		p.pointers = true
	case reflect.Pointer:
		p.pointers, p.slots = true, []slot{holderSlot(pointerSlot, t)}
		p.context = t.Implements(contextType) && isStandardHandle(t.Elem())
	case reflect.Slice:
		p.pointers, p.slots = true, []slot{holderSlot(sliceSlot, t)}
	case reflect.Map:
		p.pointers, p.slots = true, []slot{holderSlot(mapSlot, t)}
	case reflect.Interface:
		p.pointers, p.slots = true, []slot{{kind: interfaceSlot, typ: t}}
	case reflect.Array:
		elem := planOf(t.Elem())
		p.pointers, p.unit, p.count = elem.pointers, elem.unit, elem.count*uintptr(t.Len())
		if len(elem.slots) > 0 {
			p.slots = []slot{holderSlot(arraySlot, t)}
		}
	case reflect.Struct:
		for i := range t.NumField() {
			p.pointers = p.pointers || planOf(t.Field(i).Type).pointers
		}
		p.opaque = isStandardHandle(t)
		p.handle = p.opaque || isLibraryHandle(t)
		if !p.opaque {
			p.slots = structSlots(t)
		}
	}
	if p.size == wordSize && p.pointers {
		// The rule differs between versions of Go, so look at what the runtime does with a zero value.
		zero := reflect.Zero(t).Interface()
		p.direct = (*interfaceWords)(unsafe.Pointer(&zero)).data == nil
	}
	return p
}

func holderSlot(kind slotKind, t reflect.Type) slot {
	return slot{kind: kind, typ: t, elem: &lazyPlan{typ: t.Elem()}}
}

func structSlots(t reflect.Type) []slot {
	// ConvertibleTo also matches a type that is defined as one of these.
	switch {
	case t.ConvertibleTo(mutexType):
		return []slot{{kind: mutexSlot}}
	case t.ConvertibleTo(rwMutexType):
		return []slot{{kind: rwMutexSlot}}
	case t.ConvertibleTo(syncMapType):
		return []slot{{kind: syncMapSlot}}
	case t.ConvertibleTo(waitGroupType):
		return []slot{{kind: zeroSlot, typ: t}}
	case declaringPackage(t) == "sync/atomic" && t.Field(0).Type.Kind() == reflect.Array:
		// An atomic.Pointer[T] starts with a field of type [0]*T, and holds nothing but the pointer.
		return []slot{holderSlot(pointerSlot, t.Field(0).Type.Elem())}
	}

	onlyExported := t.ConvertibleTo(poolType) || t.ConvertibleTo(condType)
	var slots []slot
	for i := range t.NumField() {
		field := t.Field(i)
		if onlyExported && !field.IsExported() {
			slots = append(slots, slot{kind: zeroSlot, offset: field.Offset, typ: field.Type})
			continue
		}
		if t.PkgPath() == "context" && field.Name == "key" {
			slots = append(slots, slot{kind: contextKeySlot, offset: field.Offset})
			continue
		}
		for _, s := range planOf(field.Type).slots {
			s.offset += field.Offset
			slots = append(slots, s)
		}
	}
	return slots
}
