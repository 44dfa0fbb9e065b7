//go:build go1.21

package hook

// Extension counts something more about requests, such as their queries.
type Extension struct {
	// Name is its key in Report.Extensions.
	Name string
	// Reset is called before counting starts.
	Reset func()
	// Ended is called once for each counted request, on its handler's goroutine. Calls for different requests may overlap.
	// state is what State made for the request, or nil. The route is one of at most MostRoutes + 1.
	Ended func(route string, state any)
	// Report returns what was counted, to be saved as JSON.
	Report func() any

	index int
}

const mostExtensions = 2

var extensions []*Extension

// Register adds an extension. It must be called while the program's packages are initialized.
func Register(e *Extension) *Extension {
	e.index = len(extensions)
	extensions = append(extensions, e)
	return e
}

// Counting reports whether this is the window in which requests are counted.
func Counting() bool {
	w := current.Load()
	return w != nil && w.kind == Count
}

// State returns the extension's own value for a request, which create makes on the first call.
// All goroutines of the request share it. It is nil if the request is nil, or is not being counted.
func (e *Extension) State(r *Request, create func() any) any {
	if r == nil || r.window.kind != Count {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states[e.index] == nil {
		r.states[e.index] = create()
	}
	return r.states[e.index]
}
