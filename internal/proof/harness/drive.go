//go:build go1.21

package harness

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"log"
	"math/rand"
	"os"
	"reflect"
	"runtime/metrics"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Target is a function to call. A method is given as a method expression.
type Target struct {
	Func     any
	Globals  []any // pointers to the package variables that it names
	Types    []any // nil pointers to the types that its interfaces may hold
	Packages []string
	Strings  []string // the literals of both versions
	Ints     []int64
}

// Job says which inputs to try. Input number i is the same in every process.
type Job struct {
	Target   int
	From, To int
	Skip     []int
	Seeds    string        // a file that holds recorded arguments, as [][]*Node
	Out      string        // the file for the outcomes, one to a line
	Limit    time.Duration // for one call
	Budget   time.Duration // for all; zero means no limit
}

// Outcome is all that one call was seen to do.
type Outcome struct {
	Index   int
	Input   string
	Reached bool // it ran a changed statement
	TooLong bool
	Parts   []Part
}

// Part is one aspect of an outcome. Text may be cut short; Sum covers all of it.
type Part struct {
	Name, Text string
	Sum        uint64
}

// Earlier names the part that shows whether a call changed what the one before it returned.
const Earlier = "results of the call before"

const (
	mostText   = 1500
	mostNodes  = 20000
	mostMemory = 512 << 20
)

func part(name, text string) Part {
	h := fnv.New64a()
	_, _ = io.WriteString(h, text)
	return Part{Name: name, Text: text[:min(len(text), mostText)], Sum: h.Sum64()}
}

// Main does the job in the environment. It stops the process if a call cannot be ended.
func Main(targets ...Target) error {
	var job Job
	if err := json.Unmarshal([]byte(os.Getenv(EnvJob)), &job); err != nil {
		return err
	}
	d, err := newDriver(targets[job.Target], job)
	if err != nil {
		return err
	}
	out, err := os.Create(job.Out)
	if err != nil {
		return err
	}
	// What the function prints is part of its outcome.
	if d.printed, err = os.Create(job.Out + ".printed"); err != nil {
		return err
	}
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = d.printed, d.printed
	defer func() { os.Stdout, os.Stderr = stdout, stderr }()
	log.SetFlags(0)
	log.SetOutput(journal)
	go watch(&d.deadline)

	start := time.Now()
	for i := job.From; i < job.To && (job.Budget == 0 || time.Since(start) < job.Budget); i++ {
		if slices.Contains(job.Skip, i) {
			continue
		}
		// Written at once, so that after a crash the first missing outcome names the input.
		outcome := d.try(i)
		if err := json.NewEncoder(out).Encode(outcome); err != nil {
			return err
		}
		if outcome.TooLong && job.Budget == 0 {
			break // these inputs are known to be quick, so one hang says enough
		}
	}
	return out.Close()
}

type driver struct {
	Target
	job      Job
	world    *world
	seeds    [][]*Node
	printed  *os.File
	offset   int64           // in printed
	previous []reflect.Value // results of the call before
	deadline atomic.Int64    // of the current call, in Unix nanoseconds
}

func newDriver(t Target, job Job) (*driver, error) {
	d := &driver{Target: t, job: job, world: &world{packages: map[string]bool{}}}
	for _, p := range t.Packages {
		d.world.packages[p] = true
	}
	for _, example := range common {
		d.world.types = append(d.world.types, reflect.TypeOf(example))
	}
	for _, pointer := range t.Types {
		d.world.types = append(d.world.types, reflect.TypeOf(pointer), reflect.TypeOf(pointer).Elem())
	}
	data, err := os.ReadFile(job.Seeds)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &d.seeds); err != nil {
		return nil, err
	}
	for _, seed := range d.seeds {
		(&Node{Kids: seed}).walk(func(n *Node) {
			if text := string(n.Text); len(text) > 0 && len(text) < 200 && len(d.Strings) < len(t.Strings)+40 && !slices.Contains(d.Strings, text) {
				d.Strings = append(d.Strings, text)
			}
		})
	}
	return d, nil
}

// watch ends a call that takes too long or too much memory: by Tick if it can, or else with the process.
func watch(current *atomic.Int64) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(2 * time.Millisecond) {
		deadline := current.Load()
		if deadline == 0 {
			continue
		}
		late := time.Duration(time.Now().UnixNano() - deadline)
		if metrics.Read(heap); heap[0].Value.Uint64() > mostMemory {
			os.Exit(ExitMemory)
		}
		if late > 150*time.Millisecond {
			os.Exit(3)
		}
		if late > 0 && current.Load() == deadline {
			overtime.Store(true)
		}
	}
}

// seed returns what input i is made from: first the recorded arguments as they were, then in
// turn changed ones and nothing.
func (d *driver) seed(b *builder, i int) []*Node {
	if i < len(d.seeds) {
		return d.seeds[i]
	}
	if len(d.seeds) == 0 || i%3 != 0 {
		return nil
	}
	seed := d.seeds[b.Intn(len(d.seeds))]
	nodes := 0
	(&Node{Kids: seed}).walk(func(*Node) { nodes++ })
	b.changes = min(0.5, 3/float64(nodes))
	return seed
}

func (b *builder) arguments(signature reflect.Type, seed []*Node) []reflect.Value {
	args := make([]reflect.Value, signature.NumIn())
	for k := range args {
		var from *Node
		if k < len(seed) {
			from = seed[k]
		}
		args[k] = b.value(signature.In(k), from, 0)
	}
	return args
}

func (d *driver) try(i int) Outcome {
	b := newBuilder(d.world, dice{rand.New(&splitMix{uint64(i) << 32}), d.Strings, d.Ints})
	fn := reflect.ValueOf(d.Func)
	args := b.arguments(fn.Type(), d.seed(b, i))
	o := Outcome{Index: i, Input: part("", list(newDescriber(200), args)).Text}

	limit := d.job.Limit
	if i < len(d.seeds) {
		limit *= 10 // real arguments are known to end, and may be large
	}
	touched.Store(false)
	overtime.Store(false)
	d.deadline.Store(time.Now().Add(limit).UnixNano())
	results, panicked := call(fn, args)
	// The changed lines may be in a closure that the function returns, as in a middleware.
	for _, result := range slices.Clone(results) {
		if result.Kind() == reflect.Interface && !result.IsNil() {
			result = result.Elem()
		}
		for n := 0; n < 2 && panicked == nil && result.Kind() == reflect.Func && !result.IsNil(); n++ {
			inner := b.arguments(result.Type(), nil)
			o.Input += "; then the result on " + part("", list(newDescriber(200), inner)).Text
			var more []reflect.Value
			more, panicked = call(result, inner)
			args, results = append(args, inner...), append(results, more...)
		}
	}
	d.deadline.Store(0)
	o.Reached, o.TooLong = touched.Load(), overtime.Swap(false)

	printed, _ := io.ReadAll(io.NewSectionReader(d.printed, d.offset, 1<<30)) // an error leaves less to compare
	d.offset += int64(len(printed))
	output := journal.take() + string(printed)
	if o.TooLong {
		return o
	}
	ending := "no panic"
	if err, ok := panicked.(interface{ RuntimeError() }); ok {
		ending = "panic: " + fmt.Sprint(err)
	} else if panicked != nil {
		ending = "panic: " + newDescriber(200).describe(reflect.ValueOf(&panicked).Elem()).String()
	}
	var globals []reflect.Value
	for _, pointer := range d.Globals {
		globals = append(globals, reflect.ValueOf(pointer).Elem())
	}
	seen := newDescriber(0)
	for _, aspect := range []struct {
		name   string
		values []reflect.Value
	}{{"results", results}, {"arguments after the call", args}, {Earlier, d.previous}} {
		seen.left = mostNodes
		o.Parts = append(o.Parts, part(aspect.name, list(seen, aspect.values)))
	}
	seen.left = mostNodes / 40 // tables and caches can be large, and are described after every call
	o.Parts = append([]Part{part("endings", ending)}, o.Parts...)
	o.Parts = append(o.Parts, part("output and callbacks", strings.TrimSpace(output)), part("package variables", list(seen, globals)))
	d.previous = results
	return o
}

func call(fn reflect.Value, args []reflect.Value) (results []reflect.Value, panicked any) {
	defer func() { panicked = recover() }()
	if fn.Type().IsVariadic() {
		return fn.CallSlice(args), nil
	}
	return fn.Call(args), nil
}

// ExitMemory is the exit status of a process whose heap passed its bound.
const ExitMemory = 4
