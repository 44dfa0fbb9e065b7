package harness

import (
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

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

// watchedChannel is one that the script made for the code to send on, or that the code returned.
type watchedChannel struct {
	value    reflect.Value
	name     string
	received []reflect.Value
	closed   bool
}

// settle gives the goroutines that the script's calls started a moment to run. It reports false
// once there are none, or they have had long enough.
func (r *replay) settle(tries int) bool {
	const yields = 20
	sleeps := 2
	if r.Explain {
		sleeps = 20 // an explanation decides, so it must not depend on the machine's load
	}
	switch {
	case runtime.NumGoroutine() <= r.goroutines || tries >= yields+sleeps:
		return false
	case tries < yields:
		runtime.Gosched()
	default:
		system.Sleep(200 * time.Microsecond)
	}
	return true
}

func (r *replay) observeChannels() {
	if len(r.channels) == 0 {
		for tries := 0; r.settle(tries); tries++ {
		}
		return
	}
	r.look(wire.Sent, func(o *observer) {
		for _, c := range r.channels {
			first := len(c.received)
			for tries := 0; !c.closed && len(c.received) < 2*channelRoom; tries++ {
				if c.receive() {
					tries = -1
				} else if !r.settle(tries) && !c.receive() {
					break
				}
			}
			o.number(o.in("len(", c.name, ")"), len(c.received)-first)
			o.truth(o.in("<", c.name, " is closed>"), c.closed)
			if len(c.received) == first {
				continue
			}
			// A test takes the same values in one go.
			list := reflect.MakeSlice(reflect.SliceOf(c.value.Type().Elem()), 0, len(c.received)-first)
			all := o.in("func() (all ", o.spell(list.Type()), ") { for len(", c.name, ") > 0 { all = append(all, <-", c.name, ") }; return all }()")
			o.left = mostOfResult
			o.walk(reflect.Append(list, c.received[first:]...), all)
		}
	})
}

// receive takes a value if there is one, and reports whether there was.
func (c *watchedChannel) receive() bool {
	value, ok := c.value.TryRecv()
	if ok {
		c.received = append(c.received, value)
	}
	c.closed = value.IsValid() && !ok
	return ok
}

var logTime = regexp.MustCompile(wire.LogTime)

func (r *replay) observeOutside() {
	effects := system.Take()
	t := &r.trace
	t.ReadClock = t.ReadClock || effects.ReadClock
	t.Outside = t.Outside || len(effects.Files) > 0 || len(effects.Requests) > 0 || len(effects.Failable) > 0
	t.Failable, t.Unsupported = appendNew(t.Failable, effects.Failable), appendNew(t.Unsupported, effects.Unsupported)
	aspects := outsideAspects(effects, r.step, r.Explain)
	if slices.ContainsFunc(aspects, func(a wire.Aspect) bool { return a.Name == wire.Questions }) {
		r.addSign(wire.Asks)
	}
	if r.Explain {
		// A test sees all that was printed so far, and does not tell the two streams apart.
		r.output += logTime.ReplaceAllString(strings.Replace(effects.Output, "[standard error] ", "", 1), "")
		if effects.Output == "" {
			aspects = append(aspects, wire.Aspect{Step: r.step, Name: wire.Output})
		}
		i := slices.IndexFunc(aspects, func(a wire.Aspect) bool { return a.Name == wire.Output })
		printed := wire.Fact{Expr: variable(wire.OutputVar) + "()", Value: strconv.Quote(r.output)}
		aspects[i].Facts = append([]wire.Fact{printed}, aspects[i].Facts...)
	}
	t.Aspects = append(t.Aspects, aspects...)
}

func appendNew(list, more []string) []string {
	for _, name := range more {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// outsideAspects sums up what a call did to the outside. The expressions of its facts are in
// angle brackets, since no test can state them.
func outsideAspects(effects system.Effects, step int, explain bool) (aspects []wire.Aspect) {
	add := func(name string, o *observer, items []uint64) {
		if a, seen := o.aspect(step, name); seen {
			a.Items = items
			aspects = append(aspects, a)
		}
	}
	if effects.Output != "" {
		o := &observer{keep: explain}
		o.text("<what is printed>", withoutPlaces(effects.Output))
		add(wire.Output, o, nil)
	}
	files := &observer{keep: explain}
	for _, f := range effects.Files {
		files.addText(f.Path)
		if !files.truth(files.in("<the file ", f.Path, " is removed>"), f.Removed) {
			files.text(files.in("<the file ", f.Path, ">"), withoutPlaces(f.Content))
			files.number(files.in("<the mode of ", f.Path, ">"), int(f.Mode))
		}
	}
	add(wire.Files, files, nil)

	changes, questions, leaks := &observer{keep: explain}, &observer{keep: explain}, &observer{keep: explain}
	var kinds, invented, asked, leaked []uint64
	var changed []string
	for _, request := range effects.Requests {
		if request.Leak {
			leaks.truth("<that the call "+request.Text+">", true)
			leaked = append(leaked, sumOf(request.Text))
		} else if request.Changes {
			statement, _, _ := strings.Cut(request.Text, " with ")
			kinds, changed = append(kinds, sumOf(statement)), append(changed, request.Text)
		} else {
			questions.text("<a question>", request.Text)
			asked = append(asked, sumOf(request.Text))
		}
		if request.Invented && !request.Changes {
			invented = append(invented, sumOf(request.Text))
		}
	}
	if len(changed) > 0 {
		changes.text("<what is asked of the outside>", strings.Join(changed, "; "))
	}
	add(wire.Changes, changes, kinds)
	if add(wire.Questions, questions, invented); len(asked) > 0 {
		aspects[len(aspects)-1].Asked = asked
	}
	add(wire.Leaks, leaks, leaked)
	return aspects
}

func sumOf(text string) uint64 {
	var o observer
	o.addText(text)
	return o.sum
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
