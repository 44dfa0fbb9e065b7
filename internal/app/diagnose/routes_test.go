package diagnose_test

import (
	"fmt"
	"testing"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

func TestRoutesFromLabels(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

var sink []byte

func sum() { sink[0]++ }

func buffer() { sink = make([]byte, 1<<20) }

func list() { sum() }

func show() { sum(); buffer() }
`)
	frame := func(name string, line int) stack.Frame {
		return stack.Frame{Function: "m." + name, File: m.Path("m.go"), Line: line}
	}
	sum, buffer, list, show := frame("sum", 5), frame("buffer", 7), frame("list", 9), frame("show", 11)
	route := func(path string) []stack.Label { return []stack.Label{{Key: "path", Text: path}} }

	cpu := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}})
	cpu.Add([]stack.Frame{sum, list}, route("/users?page=2"), 60, 60e7)
	cpu.Add([]stack.Frame{sum, show}, route("/users/1234"), 10, 10e7)
	cpu.Add([]stack.Frame{sum, show}, route("/users/5678"), 10, 10e7)
	cpu.Add([]stack.Frame{{Function: "runtime.gcBgMarkWorker"}}, nil, 20, 20e7)
	// No CPU sample is in buffer, so its route is that of its caller.
	alloc := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "alloc_objects", Unit: "count"}, {Name: "alloc_space", Unit: "bytes"}}})
	alloc.Add([]stack.Frame{buffer, show}, nil, 100, 100<<20)

	r := &run.Run{Path: t.TempDir(), Manifest: run.Manifest{Kind: run.Attach, Procs: 1, Workloads: []run.Workload{{Kind: run.Live}}}}
	for kind, b := range map[string]*stack.Builder{run.CPU: cpu, run.Alloc: alloc} {
		file, err := r.Store(kind, prof.Bytes(b.Set()))
		fixture.Must(t, err)
		r.Workloads[0].Profiles = append(r.Workloads[0].Profiles, run.Profile{Kind: kind, File: file, Seconds: 1})
	}
	d, got := diagnose.Run(m.Program, r), ""
	for _, route := range d.Routes {
		got += fmt.Sprintf("%s %.2f\n", route.Route, route.CPUShare)
	}
	for _, f := range d.Findings {
		got += f.Function
		for _, route := range f.Routes {
			got += fmt.Sprintf(" %s %.2f", route.Route, route.Share)
		}
		got += "\n"
	}
	const want = "/users 0.60\n/users/{id} 0.20\nm.sum /users 0.75 /users/{id} 0.25\nm.buffer /users/{id} 1.00\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
