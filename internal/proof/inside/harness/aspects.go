package harness

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file notes all that can be seen after one step of a script.

// How many values are looked at: of each result, of each argument, and of what is looked at after
// every call although it seldom changes.
const (
	mostOfResult   = 100_000
	mostOfArgument = 20_000
	mostOfState    = 600
)

// look notes one aspect, and returns it for more to be said of it.
func (r *replay) look(name string, at func(*observer)) *wire.Aspect {
	o := &observer{left: mostOfArgument, results: name == wire.Results, exact: r.Exact, keep: r.Explain, here: r.Here}
	at(o)
	r.trace.Slices, r.trace.Spare = r.trace.Slices || o.slices, r.trace.Spare || o.spare
	if name == wire.Results {
		r.channels = append(r.channels, o.channels...)
	}
	if o.opaque != 0 {
		r.trace.Aspects = append(r.trace.Aspects, wire.Aspect{Step: r.step, Name: wire.Opaque, Sum: o.opaque})
	}
	a, seen := o.aspect(r.step, name)
	if !seen {
		return &a
	}
	r.trace.Aspects = append(r.trace.Aspects, a)
	return &r.trace.Aspects[len(r.trace.Aspects)-1]
}

// observe reports whether the script can go on: every lock is free, and the code has not ended its process.
func (r *replay) observe(c invocation, results []reflect.Value, names []string, panicked any) bool {
	acts, leftGoroutines := r.acts(), runtime.NumGoroutine() > r.goroutines
	_, exited := panicked.(system.Exited)
	ranChange := len(reachedSince(r.number)) > 0
	if r.Lazy && ranChange {
		r.Lazy, r.trace.Unobserved = false, r.step
	}
	// A lock that a panic left held would stop later steps, and a channel is watched from when it is first seen.
	free := (r.Lazy && panicked == nil) || r.observeLocks(c)
	r.observeEnding(panicked)
	if r.Lazy && !slices.ContainsFunc(results, isChannel) && len(r.channels) == 0 {
		r.observeOutside()
		return free && !exited
	}
	r.look(wire.Results, func(o *observer) {
		for i, result := range results {
			o.left = mostOfResult
			o.walk(result, names[i])
		}
	})
	r.look(wire.Arguments, func(o *observer) {
		for i, arg := range c.args {
			if o.left = mostOfArgument; !isScalar(arg.Type()) {
				o.walk(arg, operand(c.names[i]))
			}
		}
	})
	r.observeBeyond(c)
	r.look(wire.State, func(o *observer) {
		// Only changed code can make the states part.
		if o.state, o.keep = true, false; !ranChange {
			return
		}
		for _, v := range slices.Concat(c.args, results) {
			if o.left = mostOfState; !isScalar(v.Type()) {
				o.walk(v, "")
			}
		}
	})
	r.look(wire.Variables, lookAtVariables)
	r.observeChannels()
	if leftGoroutines && r.acts() != acts {
		r.addSign(wire.ActsLate)
	}
	r.observeOutside()
	r.observeCallbacks()
	return free && !exited
}

// acts counts the uses of the outside and of callbacks so far.
func (r *replay) acts() int {
	r.heard.mu.Lock()
	defer r.heard.mu.Unlock()
	return system.Uses() + r.heard.count
}

// addSign notes a sign of the current step, if a whole script is being played.
func (r *replay) addSign(sign wire.Signs) {
	if r.step < len(r.trace.Signs) {
		r.trace.Signs[r.step] |= sign
	}
}

func isChannel(v reflect.Value) bool { return v.Kind() == reflect.Chan }

// variableSums has the sum of each package variable when it was last looked at, by its pointer.
var variableSums map[any]uint64

// lookAtVariables sums up those that have changed since the last look. Otherwise one that the versions
// once left different would be held against every later call.
func lookAtVariables(o *observer) {
	if variableSums == nil {
		variableSums = map[any]uint64{}
	}
	for _, p := range packages {
		for _, v := range p.Globals {
			one := &observer{left: mostOfState / 2, keep: o.keep, here: o.here}
			one.walk(reflect.ValueOf(v.Pointer).Elem(), qualified(p.Path, v.Name, o))
			if o.facts = append(o.facts, one.facts...); one.sum != variableSums[v.Pointer] {
				o.sum, o.unordered = mix(o.sum+one.sum+sumOf(v.Name)), o.unordered+one.unordered
			}
			variableSums[v.Pointer] = one.sum
		}
	}
}

// operand puts parentheses around a variable that has * or & before it.
func operand(name string) string {
	if strings.HasPrefix(name, wire.VarMark) {
		return name
	}
	return "(" + name + ")"
}

// observeEnding leaves out the runtime's words for a mistake, which vary with the code's shape.
// Nobody relies on a nil dereference.
func (r *replay) observeEnding(panicked any) {
	mistake, byRuntime := panicked.(runtime.Error)
	ending := r.look(wire.Ending, func(o *observer) {
		o.truth(variable(wire.PanicVar)+" != nil", panicked != nil)
		switch exit, exited := panicked.(system.Exited); {
		case exited:
			r.trace.Outside = true
			o.addText(fmt.Sprint("exit ", exit.Code))
			o.note("", fmt.Sprintf("os.Exit(%d)", exit.Code))
		case byRuntime:
			o.note("", mistake.Error())
		case panicked != nil:
			o.text(Call("fmt.Sprint", variable(wire.PanicVar)), withoutPlaces(fmt.Sprint(panicked)))
		}
	})
	ending.Panics, ending.ByRuntime, ending.Loose = panicked != nil, byRuntime, byRuntime && isNilMistake(mistake.Error())
}

func isNilMistake(text string) bool {
	return strings.Contains(text, "nil pointer") || strings.Contains(text, "called using nil")
}

// observeBeyond looks at the element after each slice's last. Code that appends to its argument writes there.
func (r *replay) observeBeyond(c invocation) {
	touched := false
	beyond := r.look(wire.Beyond, func(o *observer) {
		for i, arg := range c.args {
			if arg.Kind() == reflect.Slice && arg.Cap() > arg.Len() && c.fresh[i] {
				next := arg.Slice(0, arg.Cap()).Index(arg.Len())
				touched = touched || !next.IsZero()
				o.walk(next, o.in(c.names[i], "[:cap(", c.names[i], ")][", strconv.Itoa(arg.Len()), "]"))
			}
		}
	})
	beyond.Loose = touched
}

// observeLater looks again at the values of earlier steps, which later ones may have changed.
func (r *replay) observeLater() {
	r.look(wire.Later, func(o *observer) {
		// The last step's were seen a moment ago.
		if len(r.trace.Reached) == 1 && !r.modified {
			return
		}
		for _, name := range r.watched {
			o.left = mostOfArgument / 4
			o.walk(r.vars[name], variable(name))
		}
		for _, c := range r.channels {
			for _, v := range c.received {
				o.left = mostOfState
				o.walk(v, o.in("<a value that was sent on ", c.name, ">"))
			}
		}
	})
}

func (r *replay) observeCallbacks() {
	h := &r.heard
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.askedFallible {
		r.addSign(wire.Asks)
	}
	r.look(wire.Callbacks, func(o *observer) {
		o.note(variable(wire.CallsVar), strconv.Quote(h.calls))
		o.sum, o.unordered = h.told, h.toldUnordered
	})
	r.look(wire.Queries, func(o *observer) {
		for _, question := range h.asked {
			o.add(question)
		}
	}).Items = h.asked
}
