package harness

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file notes what a call did to the outside, as the guard saw it.

var logTime = regexp.MustCompile(wire.LogTime)

func (r *replay) observeOutside() {
	effects := system.Take()
	t := &r.trace
	t.ReadClock = t.ReadClock || effects.ReadClock
	t.Outside = t.Outside || len(effects.Files) > 0 || len(effects.Requests) > 0 || len(effects.Failable) > 0
	t.Failable, t.Unsupported = appendNew(t.Failable, effects.Failable), appendNew(t.Unsupported, effects.Unsupported)
	aspects := outsideAspects(effects, r.step, r.Explain)
	if slices.ContainsFunc(aspects, func(a wire.Aspect) bool { return a.Name == wire.Questions }) {
		r.addSign(wire.Asks)
	}
	if r.Explain {
		// A test sees all that was printed so far, and does not tell the two streams apart.
		r.output += logTime.ReplaceAllString(strings.Replace(effects.Output, "[standard error] ", "", 1), "")
		if effects.Output == "" {
			aspects = append(aspects, wire.Aspect{Step: r.step, Name: wire.Output})
		}
		i := slices.IndexFunc(aspects, func(a wire.Aspect) bool { return a.Name == wire.Output })
		printed := wire.Fact{Expr: variable(wire.OutputVar) + "()", Value: strconv.Quote(r.output)}
		aspects[i].Facts = append([]wire.Fact{printed}, aspects[i].Facts...)
	}
	t.Aspects = append(t.Aspects, aspects...)
}

func appendNew(list, more []string) []string {
	for _, name := range more {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// outsideAspects sums up what a call did to the outside. The expressions of its facts are in
// angle brackets, since no test can state them.
func outsideAspects(effects system.Effects, step int, explain bool) (aspects []wire.Aspect) {
	add := func(name string, o *observer, items []uint64) {
		if a, seen := o.aspect(step, name); seen {
			a.Items = items
			aspects = append(aspects, a)
		}
	}
	if effects.Output != "" {
		o := &observer{keep: explain}
		o.text("<what is printed>", withoutPlaces(effects.Output))
		add(wire.Output, o, nil)
	}
	files := &observer{keep: explain}
	for _, f := range effects.Files {
		files.addText(f.Path)
		if !files.truth(files.in("<the file ", f.Path, " is removed>"), f.Removed) {
			files.text(files.in("<the file ", f.Path, ">"), withoutPlaces(f.Content))
			files.number(files.in("<the mode of ", f.Path, ">"), int(f.Mode))
		}
	}
	add(wire.Files, files, nil)

	changes, questions, leaks := &observer{keep: explain}, &observer{keep: explain}, &observer{keep: explain}
	var kinds, invented, asked, leaked []uint64
	var changed []string
	for _, request := range effects.Requests {
		if request.Leak {
			leaks.truth("<that the call "+request.Text+">", true)
			leaked = append(leaked, sumOf(request.Text))
		} else if request.Changes {
			statement, _, _ := strings.Cut(request.Text, " with ")
			kinds, changed = append(kinds, sumOf(statement)), append(changed, request.Text)
		} else {
			questions.text("<a question>", request.Text)
			asked = append(asked, sumOf(request.Text))
		}
		if request.Invented && !request.Changes {
			invented = append(invented, sumOf(request.Text))
		}
	}
	if len(changed) > 0 {
		changes.text("<what is asked of the outside>", strings.Join(changed, "; "))
	}
	add(wire.Changes, changes, kinds)
	if add(wire.Questions, questions, invented); len(asked) > 0 {
		aspects[len(aspects)-1].Asked = asked
	}
	add(wire.Leaks, leaks, leaked)
	return aspects
}

func sumOf(text string) uint64 {
	var o observer
	o.addText(text)
	return o.sum
}
