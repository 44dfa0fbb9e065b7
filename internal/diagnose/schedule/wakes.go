package schedule

import (
	"cmp"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
)

type wake struct {
	from, to *group
	reason   string
}

// woken notes who ended a wait.
func (a *analyzer) woken(g *goroutine, e *exectrace.Event) {
	by := a.find(e.By)
	if by != nil {
		// With a core idle, this wakes a thread too, which takes as long as hundreds of sends.
		a.learn(by, e.Stack)
		if by.record != nil && by.feeds == e.Stack && by.nextSend == 0 && a.onThread >= a.procs {
			by.nextSend = a.now - by.entered
		}
	}
	a.addElapsed(g)
	if !a.counts() || !g.isProgram() || (g.group == nil && g.reason == "") {
		return
	}
	w := wake{to: g.group, reason: g.reason}
	switch {
	case g.waitsFor == result.PartNet:
		w.from = a.group("(the network)")
	case g.waitsFor == result.PartSleep:
		w.from = a.group("(a timer)")
	case by == nil:
		w.from = a.group("(a timer or the runtime)")
	default:
		w.from = by.group
	}
	if w.from == nil || w.to == nil {
		w.from, w.to = cmp.Or(w.from, a.group(Unknown)), cmp.Or(w.to, a.group(Unknown))
	}
	p := a.place(g.stack)
	if p.wake != w { // it is nearly always the same as last time
		if a.wakes[w] == nil {
			a.wakes[w] = new(int64)
		}
		p.wake, p.wakeCount = w, a.wakes[w]
		if by != nil && g.waitsFor == result.PartSync {
			p.addParties(w.from, w.to)
		}
	}
	*p.wakeCount++
	if by != nil && g.waitsFor == result.PartSync && g.reason != "sync" {
		p.handovers++
	}
}
