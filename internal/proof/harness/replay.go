//go:build go1.21

package harness

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// replay is one playing of one script.
type replay struct {
	*player
	trace   Trace
	vars    map[string]reflect.Value // each can be set
	watched []string                 // the variables that are looked at again in the end
	missing bool                     // the current step names a variable that has no value
	field   string                   // that the value being made is for
	step    int

	// What stand-ins have heard: all as text, and sums of what they were told and asked in this step.
	mu             sync.Mutex
	calls          string
	told, asked    uint64
	returnsNothing bool
	output         string
}

// The variables in which a test keeps what a call panicked with, and what has been printed.
const (
	PanicVar  = "panicked"
	OutputVar = "printed"
)

func (p *player) play(index int, script Script) Trace {
	r := &replay{player: p, trace: Trace{Index: index}, vars: map[string]reflect.Value{}}
	for i, s := range script {
		if r.step = i; !r.do(s, p.Together && i == len(script)-1) {
			break
		}
	}
	if !r.trace.TooLong && !p.Together {
		r.look(Later, func(o *observer) {
			for _, name := range r.watched {
				o.walk(r.vars[name], variable(name))
			}
		})
	}
	r.trace.Reached = append(p.takeReached(), p.atStart...)
	return r.trace
}

func (r *replay) blind(what string) {
	if !slices.Contains(r.trace.Blind, what) {
		r.trace.Blind = append(r.trace.Blind, what)
	}
}

func (r *replay) look(name string, at func(*observer)) *Aspect {
	o := &observer{replay: r, left: mostNodes, seen: map[identity]bool{}, results: name == Results, keep: r.Explain}
	if at(o); o.sum == 0 && len(o.facts) == 0 {
		return &Aspect{}
	}
	r.trace.Aspects = append(r.trace.Aspects, Aspect{Step: r.step, Name: name, Sum: o.sum, Void: o.void, Facts: o.facts})
	return &r.trace.Aspects[len(r.trace.Aspects)-1]
}

// invocation is a step with its values made.
type invocation struct {
	fn      reflect.Value
	args    []reflect.Value
	names   []string // of the arguments' variables, or their source if they are earlier ones
	sources []string
}

func (r *replay) prepare(s Step) (c invocation, ok bool) {
	r.missing = false
	recipes := s.Args
	if s.Op == CallFirst {
		if c.fn, ok = r.vars[s.Args[0].Ref]; !ok || c.fn.IsNil() {
			return c, false
		}
		recipes = recipes[1:]
	} else {
		c.fn = reflect.ValueOf(r.scope.Ops[s.Op].Func)
	}
	for i, recipe := range recipes {
		value, source := r.typed(c.fn.Type().In(i), recipe)
		name := source
		if recipe.Ref == "" {
			name = variable(fmt.Sprint(s.ID, "a", i+len(s.Args)-len(recipes)))
		}
		c.args, c.names, c.sources = append(c.args, value), append(c.names, name), append(c.sources, source)
	}
	return c, !r.missing
}

func (r *replay) spellCall(s Step, signature reflect.Type, args []string) string {
	var callee string
	switch {
	case s.Op == CallFirst:
		callee = variable(s.Args[0].Ref)
	case r.scope.Ops[s.Op].Method:
		callee, args = "("+strings.TrimLeft(args[0], "*&")+")."+r.scope.Ops[s.Op].Name, args[1:]
	default:
		callee = r.scope.Ops[s.Op].Name
	}
	if signature.IsVariadic() {
		return callee + "(" + strings.Join(args, ", ") + "...)"
	}
	return callee + "(" + strings.Join(args, ", ") + ")"
}

// do makes one call and notes what can be seen. It reports whether the script can go on.
func (r *replay) do(s Step, together bool) bool {
	c, ok := r.prepare(s)
	if !ok {
		return true
	}
	line := Line{Step: r.step, Call: r.spellCall(s, c.fn.Type(), c.names)}
	for i, name := range c.names {
		if name != c.sources[i] {
			line.Values = append(line.Values, Fact{name, c.sources[i]})
			r.keep(strings.Trim(name, VarMark), c.args[i])
		}
	}
	r.told, r.asked, r.returnsNothing = 0, 0, c.fn.Type().NumOut() == 0
	overtime.Store(false)
	r.deadline.Store(time.Now().Add(r.Limit).UnixNano())
	wait := func() {}
	if together {
		wait = r.startTwin(s, c, &line)
	}
	results, panicked := call(c.fn, c.args)
	wait()
	r.deadline.Store(0)
	line.Panicked, r.trace.TooLong = panicked != nil, overtime.Swap(false)
	for i := 0; i < c.fn.Type().NumOut(); i++ {
		line.Results = append(line.Results, variable(fmt.Sprint(s.ID, "r", i)))
	}
	if s.Op == 0 {
		r.trace.Calls++
	}
	printed := r.takePrinted()
	goOn := !r.trace.TooLong && (r.Together || r.observe(c, results, line.Results, panicked, printed))
	for i, result := range results {
		if last := results[len(results)-1]; last.Type() != errorType || last.IsNil() { // results that come with an error are not for use
			r.keep(fmt.Sprint(s.ID, "r", i), addressable(result))
		}
	}
	if goOn && panicked == nil {
		line.Then = r.meddle(s, len(results))
	}
	if r.Explain {
		r.trace.Lines = append(r.trace.Lines, line)
	}
	return goOn
}

func (r *replay) keep(name string, v reflect.Value) {
	if r.vars[name] = v; literal(v) == "" {
		r.watched = append(r.watched, name)
	}
}

// startTwin makes the same call from another goroutine, with the same receiver and arguments of its own.
func (r *replay) startTwin(s Step, c invocation, line *Line) (wait func()) {
	twin, _ := r.prepare(s)
	for i, source := range twin.sources {
		if i == 0 && s.Op >= 0 && r.scope.Ops[s.Op].Method {
			twin.args[0], twin.sources[0] = c.args[0], c.names[0]
		} else if strings.Contains(source, VarMark) || s.Op == CallFirst {
			return func() {}
		}
	}
	line.Twin = r.spellCall(s, c.fn.Type(), twin.sources)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = call(twin.fn, twin.args)
	}()
	return func() { <-done }
}

// observe notes all that can be seen after a call. It reports whether every lock is free.
func (r *replay) observe(c invocation, results []reflect.Value, names []string, panicked any, printed string) bool {
	free := true
	locks := r.look(Locks, func(o *observer) {
		for i, arg := range c.args {
			o.locks(arg, strings.TrimLeft(c.names[i], "*&"), 0)
		}
		for _, v := range r.scope.Locks {
			o.locks(reflect.ValueOf(v.Pointer).Elem(), v.Name, 0)
		}
		free = o.sum == 0
	})
	locks.Loose = !free
	// The runtime's words for one mistake vary with the code's shape. Nobody relies on a nil dereference.
	failure, byRuntime := panicked.(runtime.Error)
	r.look(Ending, func(o *observer) {
		if o.fact(variable(PanicVar)+" != nil", strconv.FormatBool(panicked != nil)); byRuntime && o.keep {
			o.facts = append(o.facts, Fact{Value: failure.Error()})
		} else if panicked != nil && !byRuntime {
			o.fact(callOf("fmt.Sprint", variable(PanicVar)), strconv.Quote(fmt.Sprint(panicked)))
		}
	}).Loose = byRuntime && strings.Contains(failure.Error(), "nil pointer")
	r.look(Results, func(o *observer) {
		for i, result := range results {
			o.left = mostNodes
			o.walk(result, names[i])
		}
	})
	r.look(Arguments, func(o *observer) {
		for i, arg := range c.args {
			if name := c.names[i]; literal(arg) == "" && strings.HasPrefix(name, VarMark) {
				o.walk(arg, name)
			} else if literal(arg) == "" {
				o.walk(arg, "("+name+")")
			}
		}
	})
	touched := false
	beyond := r.look(Beyond, func(o *observer) {
		for i, arg := range c.args {
			if arg.Kind() == reflect.Slice && arg.Cap() > arg.Len() && c.names[i] != c.sources[i] {
				next := arg.Slice(0, arg.Cap()).Index(arg.Len())
				touched = touched || !next.IsZero()
				o.walk(next, fmt.Sprintf("%s[:cap(%[1]s)][%d]", c.names[i], arg.Len()))
			}
		}
	})
	beyond.Loose = touched
	r.observeOutput(printed)
	r.look(Variables, func(o *observer) {
		o.left = mostNodes / 40 // tables and caches can be large, and are looked at after every call
		blind := r.trace.Blind
		for _, v := range r.scope.Globals {
			o.walk(reflect.ValueOf(v.Pointer).Elem(), v.Name)
		}
		r.trace.Blind = blind
	})
	return free
}

func (r *replay) observeOutput(printed string) {
	if r.Explain {
		r.output += printed
	}
	r.look(Output, func(o *observer) {
		if o.keep {
			o.fact(variable(OutputVar)+"()", strconv.Quote(r.output))
		}
		if o.sum = 0; printed != "" {
			o.sum = part("", printed).Sum
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.look(Callbacks, func(o *observer) {
		if o.keep {
			o.fact(variable(CallsVar), strconv.Quote(r.calls))
		}
		o.sum = r.told
	})
	r.look(Queries, func(o *observer) { o.sum = r.asked })
}

// locks counts the mutexes in a value that are held. Their names are no part of the sum, since a patch may change them.
func (o *observer) locks(v reflect.Value, expr string, depth int) {
	const deepest, mostElements = 5, 256
	switch kind := v.Kind(); {
	case depth > deepest:
	case kind == reflect.Pointer && !v.IsNil():
		o.locks(v.Elem(), expr, depth+1)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := 0; i < min(v.Len(), mostElements) && pointee(v.Type().Elem()).Kind() == reflect.Struct && depth > 0; i++ {
			o.locks(v.Index(i), o.in(expr, "[", strconv.Itoa(i), "]"), depth+1)
		}
	case kind != reflect.Struct || !v.CanSet():
	case v.Type() == reflect.TypeOf(sync.Mutex{}) || v.Type() == reflect.TypeOf(sync.RWMutex{}):
		lock := v.Addr().Interface().(interface {
			TryLock() bool
			Unlock()
		})
		free := lock.TryLock()
		// A goroutine of the code's own may be using it.
		for i := 0; !free && i < 50 && runtime.NumGoroutine() > o.goroutines; i++ {
			time.Sleep(time.Millisecond)
			free = lock.TryLock()
		}
		if free {
			lock.Unlock()
		} else {
			o.sum = 1
			v.SetZero() // or the next script would wait for ever
		}
		if o.keep {
			o.facts = append(o.facts, Fact{expr + ".TryLock()", strconv.FormatBool(free)})
		}
	case !o.scope.isStandard(v.Type()):
		for i := 0; i < v.NumField(); i++ {
			o.locks(field(v, i), o.in(expr, ".", v.Type().Field(i).Name), depth+1)
		}
	}
}
