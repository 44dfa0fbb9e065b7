package harness

import (
	"reflect"
	"slices"

	"whet.example/whet/internal/proof/inside/clone"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file keeps copies of the arguments of the real calls that whet asked for.

// Bounds on one copy. A value that is past those of a recipe is named instead, since a search is slow on long recipes.
const (
	mostBlocks   = 50_000 // of memory
	mostNodes    = 2_000  // in its recipes, besides texts, numbers and bools
	mostElements = 60_000 // of one slice in a recipe
	mostLeaves   = 200    // of one named value
)

type copied struct {
	label wire.CallID
	state uint64 // as RealCall.GivenState
	args  []reflect.Value
	// blocks is as in a wire.Captured.
	blocks int
}

// BeforeCopy, if set, is shown each argument of a real call before it is copied.
var BeforeCopy func(arg any)

func (r *recorder) copyIfWanted(c *RealCall) {
	id, state := c.record.ID, c.observe(c.args, "argument", true).sum
	key := wire.CallID{Test: id.Test, Op: id.Op}
	r.mu.Lock()
	wanted := r.wanted[key]
	i := slices.IndexFunc(wanted, func(w wire.Capture) bool { return w.State == state && w.Call == id })
	if i < 0 {
		i = slices.IndexFunc(wanted, func(w wire.Capture) bool { return w.State == state && w.Call.N < 0 && id.N < 0 })
	}
	if i >= 0 {
		r.wanted[key] = slices.Delete(slices.Clone(wanted), i, i+1)
	} else {
		// This one serves unless a better one comes.
		i = slices.IndexFunc(wanted, func(w wire.Capture) bool { return w.Call == id })
	}
	r.mu.Unlock()
	if i >= 0 {
		r.copy(wanted[i].Label, state, c.args)
	}
}

func (r *recorder) copy(label wire.CallID, state uint64, args []any) {
	values := make([]reflect.Value, len(args))
	for i := range args {
		if BeforeCopy != nil {
			BeforeCopy(args[i])
		}
		values[i] = reflect.ValueOf(&args[i]).Elem()
	}
	copies, blocks, ok := clone.Capture(values, mostBlocks)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.copies = append(slices.DeleteFunc(r.copies, func(c *copied) bool { return c.label == label }), &copied{label, state, copies, blocks})
}
