package evidence

import (
	"slices"

	"whet.example/whet/internal/formats/stack"
)

// net/http dials on a goroutine of its own. These are that goroutine's function, and the one that starts it.
// Until Go 1.27: dialConnFor, queueForDial. Since Go 1.28: poolDialForEntry, poolReconcileEntryLocked.
const (
	dialer     = "net/http.(*Transport).dialConnFor"
	poolDialer = "net/http.(*Transport).poolDialForEntry"

	dialStarter     = "net/http.(*Transport).queueForDial"
	poolDialStarter = "net/http.(*Transport).poolReconcileEntryLocked"
)

func isDialer(f stack.Frame) bool { return f.Function == dialer || f.Function == poolDialer }

func isDialStarter(f stack.Frame) bool {
	return f.Function == dialStarter || f.Function == poolDialStarter
}

// StartsDial reports whether a cost shows that a request found no idle connection, and opened one.
func StartsDial(c Cost) bool {
	return slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool {
		// Go 1.28's function runs for other changes to the pool too, but allocates only to dial.
		return f.Function == dialStarter || (f.Function == poolDialStarter && c.Kind == Alloc)
	})
}

// chargeDials moves the time of net/http's dialling goroutines to the requests that started them.
// No stack joins the two, but starting one allocates, so the allocations count each line's dials.
func chargeDials(cpu, allocs entries) entries {
	starts := slices.DeleteFunc(allocs.charged(), func(e entry) bool {
		return !slices.ContainsFunc(e.cost.Beneath, isDialStarter)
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
		e.cost.Beneath = e.cost.Beneath[:1+slices.IndexFunc(e.cost.Beneath, isDialStarter)]
		e.cost.Size, e.value, e.count = 0, seconds*part, samples*part
		out = append(out, e)
	}
	return out
}
