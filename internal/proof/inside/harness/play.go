package harness

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// replay is one playing of one script.
type replay struct {
	wire.Options
	trace  wire.Trace
	step   int
	number uint32 // that the step took

	vars     map[string]reflect.Value // each can be set
	watched  []string                 // the variables that are looked at again in the end
	channels []*watchedChannel
	copies   map[int][]reflect.Value // of the arguments of real calls, by their place in the catalog
	heard    heard
	calling  atomic.Pointer[invocation] // nil between calls
	modified bool                       // a step's caller has changed some value
	output   string                     // all so far, for an explanation
	// goroutines counts those that were there before the script.
	goroutines int

	// While an argument is built: its variable, the field that the current value is for, and
	// whether the recipe names something that the script does not have.
	variable, field string
	missing         bool
}

func newReplay(options wire.Options) *replay {
	return &replay{Options: options, vars: map[string]reflect.Value{}, goroutines: runtime.NumGoroutine()}
}

func play(script wire.Script, options wire.Options) *wire.Trace {
	r := newReplay(options)
	if variableSums == nil {
		r.limited(func() { lookAtVariables(&observer{}) })
	}
	system.Reset(script.Fail)
	system.Rewind(longestDrift())
	covered.begin()
	given.begin(options.Follow)
	r.trace.Reached = make([][]int, len(script.Steps))
	r.trace.Signs = make([]wire.Signs, len(script.Steps))
	going := true
	for i, step := range script.Steps {
		// The clock moves even after the script has stopped, so that it stays alike in both versions.
		if r.step = i; step.Wait > 0 {
			r.limited(func() { system.Advance(step.Wait) })
		}
		if r.Lazy {
			r.trace.Unobserved = i + 1
		}
		if going {
			r.number = nextNumber()
			r.limited(func() { going = r.do(step) })
			going = going && !r.trace.TooLong
			r.trace.Reached[i] = reachedSince(r.number)
		}
	}
	if going && !r.Lazy {
		r.limited(r.observeLater)
	}
	given.end(&r.trace)
	covered.end(&r.trace)
	return &r.trace
}

// longestDrift is how far the clock may have moved when a script begins. Real values expire as it
// moves, so it is set back. A package's cache may hold times, and then that is put off until the
// clock would soon overflow.
func longestDrift() time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	if setup.SharesState {
		return century
	}
	return 0
}

// limited runs work that includes the user's code, within the limits. Looking at results runs
// their methods, so that is limited too.
func (r *replay) limited(work func()) {
	running.Store(&runningCall{r.Time})
	comparisonsLeft = r.Comparisons
	defer func() {
		r.trace.Work = max(r.trace.Work, r.Comparisons-comparisonsLeft)
		comparisonsLeft = noLimit
		running.Store(nil)
		if overtime.Swap(false) {
			_ = recover()
			r.trace.TooLong = true
		}
	}()
	work()
}

// invocation is a step with its values made.
type invocation struct {
	fn   reflect.Value
	args []reflect.Value
	// names has the source of each argument, and fresh says which are new variables.
	names []string
	fresh []bool
}

// prepare makes a step's arguments. It reports false if the step has to be left out.
func (r *replay) prepare(s wire.Step) (c invocation, ok bool) {
	r.missing = false
	first := 0
	switch op := operations[s.Op]; {
	case op != nil:
		c.fn = op.fn
	case s.Op == wire.CallFirst:
		if c.fn, first = r.vars[s.Args[0].Ref], 1; c.fn.Kind() != reflect.Func || c.fn.IsNil() {
			return c, false
		}
	default:
		return c, false
	}
	t := c.fn.Type()
	if len(s.Args)-first != t.NumIn() {
		return c, false
	}
	for i, recipe := range s.Args[first:] {
		name := variable(s.ID + "a" + strconv.Itoa(first+i))
		if recipe.Ref != "" {
			name = r.source(t.In(i), recipe)
		}
		r.variable = name
		c.args, c.names, c.fresh = append(c.args, r.build(t.In(i), recipe)), append(c.names, name), append(c.fresh, recipe.Ref == "")
	}
	return c, !r.missing && meetsPrecondition(operations[s.Op], c.args)
}

func meetsPrecondition(op *operation, args []reflect.Value) bool {
	if op == nil || op.Assume == nil {
		return true
	}
	results, panicked := invoke(reflect.ValueOf(op.Assume), args)
	return panicked == nil && results[0].Bool()
}

func invoke(fn reflect.Value, args []reflect.Value) (results []reflect.Value, panicked any) {
	defer func() { panicked = recover() }()
	if fn.Type().IsVariadic() {
		return fn.CallSlice(args), nil
	}
	return fn.Call(args), nil
}

// do makes one call and notes what can be seen. It reports whether the script can go on.
func (r *replay) do(s wire.Step) bool {
	if s.Op == wire.Assign {
		r.assign(s)
		return true
	}
	c, ok := r.prepare(s)
	if !ok {
		return true
	}
	line := r.lineOf(s, c)
	r.keepArguments(c)
	r.heard.begin(c.fn.Type().NumOut() == 0)
	goroutines := runtime.NumGoroutine()
	r.calling.Store(&c)
	results, panicked := invoke(c.fn, c.args)
	r.calling.Store(nil)
	if overtime.Load() {
		return false
	}
	names := make([]string, c.fn.Type().NumOut())
	for i := range names {
		names[i] = variable(s.ID + "r" + strconv.Itoa(i))
	}
	goOn := r.observe(c, results, names, panicked)
	if runtime.NumGoroutine() > goroutines {
		r.addSign(wire.LeavesGoroutine)
	}
	for i, result := range results {
		// Results that come with an error are not for use.
		if last := results[len(results)-1]; last.Type() != errorType || last.IsNil() {
			r.keep(strings.Trim(names[i], wire.VarMark), addressable(result))
		}
	}
	if goOn && panicked == nil && s.Then != "" {
		line.Then = r.modify(s, len(results))
	}
	if r.Explain {
		line.Results, line.Panicked = names, panicked != nil
		r.trace.Lines = append(r.trace.Lines, line)
	}
	return goOn
}

func (r *replay) keep(name string, v reflect.Value) {
	if r.vars[name] = v; !isScalar(v.Type()) || v.Kind() == reflect.String {
		r.watched = append(r.watched, name)
	}
}

// assign sets an exported field of a variable.
func (r *replay) assign(s wire.Step) {
	target := reflect.Indirect(r.lookUp(s.Args[0].Ref))
	if target.Kind() != reflect.Struct || !target.CanAddr() || len(s.Args) != 2 {
		return
	}
	i := fieldIndex(target.Type(), s.Args[1].Name)
	if r.missing, r.variable = false, ""; i < 0 {
		return
	}
	t := target.Type().Field(i).Type
	if value := r.build(t, s.Args[1]); !r.missing {
		field(target, i).Set(value)
	}
	if r.Explain && !r.missing {
		owner := variable(strings.TrimLeft(s.Args[0].Ref, "*&"))
		statement := owner + "." + s.Args[1].Name + " = " + r.source(t, s.Args[1])
		r.trace.Lines = append(r.trace.Lines, wire.Line{Step: r.step, Before: waitSource(s), Call: statement})
	}
}

func waitSource(s wire.Step) []string {
	if s.Wait <= 0 {
		return nil
	}
	return []string{Call("time.Sleep", fmt.Sprintf("%d /* %v */", s.Wait, s.Wait))}
}

// lineOf spells a step, for an explanation.
func (r *replay) lineOf(s wire.Step, c invocation) wire.Line {
	line := wire.Line{Step: r.step}
	if !r.Explain {
		return line
	}
	line.Before = waitSource(s)
	recipes := s.Args[len(s.Args)-len(c.args):]
	for i, name := range c.names {
		if c.fresh[i] {
			line.Values = append(line.Values, wire.Fact{Expr: name, Value: r.typedSource(c.fn.Type().In(i), recipes[i])})
		}
	}
	var callee string
	args := c.names
	switch op := operations[s.Op]; {
	case op == nil:
		callee = variable(s.Args[0].Ref)
	case op.Method:
		callee, args = "("+strings.TrimLeft(args[0], "*&")+")."+op.Name, args[1:]
	default:
		callee = qualify(op.path, op.Name, r.Here)
	}
	if line.Call = callee + "(" + strings.Join(args, ", "); c.fn.Type().IsVariadic() {
		line.Call += "..."
	}
	line.Call += ")"
	return line
}

// qualify spells a name that a package declares, for source in the package here.
func qualify(path, name, here string) string {
	i := slices.IndexFunc(packages, func(p Package) bool { return p.Path == path })
	if path == here || i < 0 || strings.HasPrefix(name, "func(") || strings.HasPrefix(name, wire.PathMark) {
		return name
	}
	packageName, _, _ := strings.Cut(reflect.TypeOf(packages[i].Here).String(), ".")
	return wire.PathMark + path + wire.PathMark + packageName + "." + name
}

func (h *heard) begin(returnsNothing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.told, h.toldUnordered, h.asked, h.returnsNothing = 0, 0, nil, returnsNothing
	h.askedFallible = false
}
