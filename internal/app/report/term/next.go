package term

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Offer ends a diagnosis with the one thing to do next. The command is the words that would have whet fix what it can,
// or nil for a run that whet cannot repeat.
func (p *Printer) Offer(findings []result.Finding, command []string) {
	fixable := 0
	for _, f := range findings {
		if f.Fixable {
			fixable++
		}
	}
	// A hang or a leak matters more than any speed that a rewrite would bring.
	isUrgent := len(findings) > 0 && !findings[0].Fixable && findings[0].Advice != "" &&
		slices.Contains([]string{result.OfGoroutines, result.OfMemory}, findings[0].Cost)
	if fixable > 0 && !isUrgent {
		p.Line("%d of %s can be fixed for you: run `%s`.", fixable, unit.Plural(len(findings), "finding"), p.command(command))
		return
	}
	findings = slices.DeleteFunc(slices.Clone(findings), func(f result.Finding) bool { return f.Function == "" || f.OnPurpose || f.Uncalled })
	if len(findings) == 0 {
		return
	}
	first := findings[0]
	// Advice on a light finding is not what to do next, if a heavy one has none.
	advised := slices.IndexFunc(findings, func(f result.Finding) bool { return f.Advice != "" && f.Share >= first.Share/3 })
	if advised < 0 {
		function := stack.Owner(first.Function)
		name := function[strings.LastIndexByte(function, '.')+1:]
		p.Line("Next: see what each line of %s costs, with `%s`.", stack.Short(function), p.command([]string{"whet", "list", name}))
		return
	}
	f := findings[advised]
	check := "run `whet verify`, which compares the new code with the old"
	if command == nil || isUrgent {
		check = "measure again"
	}
	p.Line("Next: try the fix for %s:%d. Then %s.", p.path(f.File), f.Line, check)
}
