package evidence

import (
	"slices"

	"whet.example/whet/internal/formats/stack"
)

const (
	dialer      = "net/http.(*Transport).dialConnFor"
	dialStarter = "net/http.(*Transport).queueForDial"
)

// chargeDials moves the time of net/http's dialling goroutines to the requests that started them.
// No stack joins the two, but starting one allocates, so the allocations count each line's dials.
func chargeDials(cpu, allocs entries) entries {
	starts := slices.DeleteFunc(allocs.charged(), func(e entry) bool {
		return !slices.ContainsFunc(e.cost.Beneath, func(f stack.Frame) bool { return f.Function == dialStarter })
	})
	if len(starts) == 0 {
		return cpu
	}
	var seconds, samples float64
	var out entries
	for _, e := range cpu {
		if e.dialling {
			seconds, samples = seconds+e.value, samples+e.count
		} else {
			out = append(out, e)
		}
	}
	all := starts.sum(charged)
	for _, e := range starts {
		part := e.value / all
		e.cost.Beneath = e.cost.Beneath[:1+slices.IndexFunc(e.cost.Beneath, func(f stack.Frame) bool { return f.Function == dialStarter })]
		e.cost.Size, e.value, e.count = 0, seconds*part, samples*part
		out = append(out, e)
	}
	return out
}
