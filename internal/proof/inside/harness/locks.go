package harness

import (
	"reflect"
	"runtime"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// observeLocks reports whether every mutex in the arguments and in the package variables is free.
// Their names are no part of the sum, since a patch may change them.
func (r *replay) observeLocks(c invocation) bool {
	free := true
	locks := r.look(wire.Locks, func(o *observer) {
		o.left = mostOfState
		for i, arg := range c.args {
			findLocks(o, arg, strings.TrimLeft(c.names[i], "*&"), 0, r.observeLock)
		}
		for _, p := range packages {
			for _, v := range p.Locks {
				o.left = mostOfState
				findLocks(o, reflect.ValueOf(v.Pointer).Elem(), qualified(p.Path, v.Name, o), 0, r.observeLock)
			}
		}
		free = o.sum == 0
	})
	locks.Loose = !free
	return free
}

func (r *replay) observeLock(o *observer, v reflect.Value, expr string) {
	lock := v.Addr().Interface().(locker)
	free := lock.TryLock()
	// A goroutine of the code's own may be using it.
	for tries := 0; !free && r.settle(tries); tries++ {
		free = lock.TryLock()
	}
	if free {
		lock.Unlock()
	} else if o.sum = 1; runtime.NumGoroutine() <= r.goroutines {
		v.SetZero() // or the next script would wait for ever
	}
	o.note(o.in(expr, ".TryLock()"), strconv.FormatBool(free))
}

// callHoldsLock reports whether the call in progress holds a mutex of its arguments. It cannot
// tell while other goroutines run.
func (r *replay) callHoldsLock() (holds bool) {
	c := r.calling.Load()
	if c == nil || runtime.NumGoroutine() > r.goroutines {
		return false
	}
	for _, arg := range c.args {
		findLocks(&observer{left: mostOfState}, arg, "", 0, func(_ *observer, v reflect.Value, _ string) {
			if lock := v.Addr().Interface().(locker); lock.TryLock() {
				lock.Unlock()
			} else {
				holds = true
			}
		})
	}
	return holds
}

func findLocks(o *observer, v reflect.Value, expr string, depth int, visit func(*observer, reflect.Value, string)) {
	const deepest, mostElements = 5, 256
	if o.left--; depth > deepest || o.left < 0 {
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		findLocks(o, v.Elem(), expr, depth+1, visit)
	case (kind == reflect.Slice || kind == reflect.Array) && depth > 0:
		// Sharded structures keep a lock in each element.
		if element := pointee(v.Type().Elem()); element.Kind() == reflect.Struct && (isLock(element) || structOf(element).lock >= 0) {
			for i := range min(v.Len(), mostElements) {
				findLocks(o, v.Index(i), o.in(expr, "[", strconv.Itoa(i), "]"), depth+1, visit)
			}
		}
	case kind != reflect.Struct || !v.CanAddr():
	case isLock(v.Type()):
		visit(o, v, expr)
	case !structOf(v.Type()).standard:
		for i := range v.NumField() {
			if kind := v.Field(i).Kind(); kind == reflect.Struct || kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array {
				name := ""
				if o.keep {
					name = expr + "." + v.Type().Field(i).Name
				}
				findLocks(o, field(v, i), name, depth+1, visit)
			}
		}
	}
}
