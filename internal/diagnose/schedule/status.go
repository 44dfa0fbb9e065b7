package schedule

import (
	"strings"

	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
)

// This file follows the goroutines that are older than the trace. Go writes the status of one only
// just before its first event, or else at the end of the trace's first generation, about a second
// in. The status says what has held since the trace began.

func (a *analyzer) status(e *exectrace.Event) {
	g := a.find(e.G)
	first := g == nil
	if first {
		g = &goroutine{id: e.G}
		a.goroutines[e.G] = g
		a.enter(g, e)
		a.addElapsed(g)
		g.aloneAt = a.alone
	} else {
		a.introduced = true // only a later generation repeats a goroutine
	}
	if e.Stack == nil {
		return
	}
	if first && g.state == exectrace.Waiting {
		g.explain(dump.StateOf(e.Stack.Frames))
	}
	a.learn(g, e.Stack)
}

// explain gives the reason for a wait that began before the trace.
func (g *goroutine) explain(reason string) {
	g.reason, g.waitsFor = reason, partOf(reason)
	g.parts[g.waitsFor], g.parts[result.PartOther] = g.parts[result.PartOther], g.parts[g.waitsFor]
}

// explainByWaker explains such a wait by the stack that ends it, if its status had none.
func (g *goroutine) explainByWaker(waker *exectrace.Stack) {
	if !g.early || g.state != exectrace.Waiting || g.reason != "" || waker == nil {
		return
	}
	for _, prefix := range []string{"runtime.chan", "runtime.closechan", "runtime.select", "sync."} {
		if strings.HasPrefix(waker.Frames[0].Function, prefix) {
			g.explain("sync")
		}
	}
}

// pastWindow takes an event after the window's end. Reading goes on until every goroutine that was
// there all along is known, and nothing else of these events counts.
func (a *analyzer) pastWindow(e *exectrace.Event) error {
	if a.introduced {
		return exectrace.ErrStop
	}
	switch g := a.find(e.G); {
	case e.G == 0:
	case e.Kind == exectrace.Create:
		a.later[e.G] = true
	case e.Kind == exectrace.Status && a.later[e.G]:
		a.introduced = true
	case e.Kind == exectrace.Status:
		a.status(e)
	case e.Kind == exectrace.Change && g != nil && e.By == e.G:
		a.learn(g, e.Stack)
	case e.Kind == exectrace.Change && g != nil && !g.wokenLater:
		g.wokenLater = true
		g.explainByWaker(e.Stack)
	}
	return nil
}
