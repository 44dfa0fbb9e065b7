//go:build go1.21

package hook

import "runtime"

// panicSite is the stack of a panic, innermost call first.
type panicSite [32]uintptr

// Watch notes a panic that passes through a function of a router, before any middleware recovers it.
// It must be deferred directly. returned spares it the look at the stack if the function reached its end.
func Watch(returned *bool) {
	if !*returned {
		Current().notePanic()
	}
}

// notePanic keeps the stack of a panic, if one is running the deferred function that called notePanic.
// It does not recover, so the program sees the panic as it would without whet.
func (r *Request) notePanic() {
	if r == nil {
		return
	}
	const skipped = 3 // Callers, notePanic and the deferred function
	var site panicSite
	if runtime.Callers(skipped, site[:1]) == 0 {
		return
	}
	if f := runtime.FuncForPC(site[0] - 1); f == nil || f.Name() != "runtime.gopanic" {
		return
	}
	first := new(panicSite)
	runtime.Callers(skipped, first[:])
	r.Fail()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.panic == nil { // middleware may recover and panic again
		r.panic = first
	}
}

// Frame is one call in a stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// Frames spells out the result of runtime.Callers, which ends at the first zero.
func Frames(pcs []uintptr) []Frame {
	for len(pcs) > 0 && pcs[len(pcs)-1] == 0 {
		pcs = pcs[:len(pcs)-1]
	}
	var all []Frame
	frames := runtime.CallersFrames(pcs)
	for more := len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		all = append(all, Frame{f.Function, f.File, f.Line})
	}
	return all
}
