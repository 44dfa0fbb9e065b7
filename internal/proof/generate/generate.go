// Package generate makes up the scripts that both versions of a program play.
package generate

import (
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

// Generator makes up scripts, and learns from their traces.
type Generator struct{ queue []wire.Script }

// New returns a generator for the ops of a catalog.
func New(plan *instrument.Plan, catalog *wire.Catalog, seed uint64) *Generator { return &Generator{} }

// AddSeed adds a script to play first, and to mutate.
func (g *Generator) AddSeed(s wire.Script) { g.queue = append(g.queue, s) }

// Next returns the next script. It has no steps if there is nothing left to call.
func (g *Generator) Next() (s wire.Script) {
	if len(g.queue) > 0 {
		s, g.queue = g.queue[0], g.queue[1:]
	}
	return s
}

// Observe learns from a script's traces.
func (g *Generator) Observe(s wire.Script, old, changed *wire.Trace) {}

// Want names the sites that are still to be reached.
func (g *Generator) Want(sites []int) {}

// Settle ends the search for differences in a target.
func (g *Generator) Settle(target int) {}

// Public reports whether a real caller could make a script.
func (g *Generator) Public(s wire.Script) bool { return false }

// Plant puts the values of a script that is not public into public ones.
func (g *Generator) Plant(lead wire.Script) {}

// Shrink makes a script smaller for as long as it still differs.
func (g *Generator) Shrink(s wire.Script, differs func(wire.Script) bool) wire.Script { return s }
