package term

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/stats"
)

const fixMargin = "          "

var (
	verdictOrder = []result.Verdict{result.Accepted, result.Rejected, result.Withheld}
	verdictStyle = map[result.Verdict]style{result.Accepted: green, result.Rejected: red, result.Withheld: yellow}
	// routine checks are shown only when they do not pass.
	routine = []string{result.CheckBuild, result.CheckGofmt, result.CheckVet, result.CheckSpeed, result.CheckWholePatch}
)

// Optimization writes each candidate's verdict, and how to use the patches.
func (p *Printer) Optimization(o *result.Optimization) {
	for _, verdict := range verdictOrder {
		for _, f := range o.Fixes {
			if f.Verdict == verdict {
				p.fix(f)
			}
		}
	}
	p.ranking(o)
	p.comparisons("all fixes, in fresh runs", o.Comparisons)
	for _, patch := range o.Patches {
		p.patch(patch, len(o.Written) > 0)
	}
	for _, file := range o.Written {
		p.Line("changed %s", p.path(file))
	}
	if len(o.Fixes) == 0 {
		p.Line("Nothing to fix: no chosen finding has a rule with a rewrite.")
	} else if len(o.Patches) == 0 {
		p.Line("No fix was accepted, so there is no patch.")
	}
}

func (p *Printer) fix(f result.Fix) {
	p.put(p.paint(verdictStyle[f.Verdict], string(f.Verdict)), "  ", p.paint(bold, stack.Short(f.Function)), "   ", p.paint(cyan, "["+f.Rule+"]"),
		p.paint(dim, fmt.Sprintf("   %s:%d   id %s", p.path(f.File), f.Line, f.ID)))
	reason := words.Outcome(f)
	if i := slices.IndexFunc(f.Comparisons, func(c result.Comparison) bool {
		return c.Metric == result.Allocs && c.Verdict == stats.Better && strings.Contains(f.Reason, c.Name)
	}); i >= 0 && f.Verdict == result.Accepted && !strings.Contains(reason, "allocations") {
		reason += "   " + f.Comparisons[i].Change()
	}
	p.item(plain, fixMargin, reason)
	if f.Summary != "" {
		p.item(dim, fixMargin+"rewrite: ", f.Summary)
	}
	if f.Caveat != "" && f.Verdict == result.Accepted {
		p.item(yellow, fixMargin+"take care: ", f.Caveat)
	}
	for _, c := range f.Checks {
		obvious := slices.Contains(routine, c.Name) || (c.Name == result.CheckPreconditions && !strings.Contains(c.Detail, ";"))
		switch {
		case f.Verdict != result.Accepted: // its reason is the check that failed
		case c.Status != result.Passed:
			p.item(yellow, fmt.Sprintf("%s%s (%s): ", fixMargin, c.Name, c.Status), c.Detail)
		case !obvious:
			p.item(dim, fixMargin+c.Name+": ", c.Detail)
		}
	}
	if f.Advice != "" {
		p.item(dim, fixMargin+"to go on: ", f.Advice)
	}
	p.put()
}

func (p *Printer) comparisons(title string, comparisons []result.Comparison) {
	if len(comparisons) == 0 {
		return
	}
	memory := "memory per " + cmp.Or(comparisons[0].Per, result.PerRequest)
	rows := [][]string{{title, "old -> new", "new/old", ""}}
	for _, c := range comparisons {
		name := ""
		switch {
		case c.Label() != "":
			name = c.Label()
		case c.IsSpeed():
			name = c.Name
		case c.Verdict == stats.Same:
			continue
		case comparisons[0].Label() != "" && rows[len(rows)-1][0] != memory:
			name = memory
		}
		rows = append(rows, []string{name, c.Change(), c.Interval(), string(c.Verdict)})
	}
	p.table(rows)
	p.put()
}

func (p *Printer) patch(patch result.Patch, written bool) {
	switch {
	case patch.Dependency:
		p.Line("wrote %s", p.path(patch.Path))
		p.Line("  It is for the dependency %s, which whet does not change: send it upstream.", strings.TrimSpace(patch.Module+" "+patch.Version))
		p.useToday(patch)
	case written:
		p.Line("wrote %s, and applied it", p.path(patch.Path))
	default:
		p.Line("wrote %s", p.path(patch.Path))
	}
	p.Line("  A commit message with the proof: git commit -F %s", word(p.path(patch.MessagePath)))
	if patch.SeriesPath != "" && !written {
		p.Line("  The same as one commit for each idea: git am --keep-cr %s%s", directoryFlag(patch), word(patch.SeriesPath))
	}
}

// directoryFlag tells git am where the module is, since it reads paths from the top of the repository.
func directoryFlag(patch result.Patch) string {
	for root := patch.Dir; patch.Replace == "" && root != filepath.Dir(root); root = filepath.Dir(root) {
		if !fspath.Exists(filepath.Join(root, ".git")) {
			continue
		}
		if rel, _ := fspath.Within(root, patch.Dir); root != patch.Dir {
			return "--directory=" + word(filepath.ToSlash(rel)) + " "
		}
		break
	}
	return ""
}

func (p *Printer) useToday(patch result.Patch) {
	if patch.Replace == "" {
		p.Line("  To use it today, run `git apply %s` in %s.", word(patch.Path), p.path(patch.Dir))
		return
	}
	_, copyDir, _ := strings.Cut(patch.Replace, "=> ")
	p.Line("  To use it today, run this in your module's root, and add the line below to its go.mod:")
	p.Line("      mkdir -p %s && cp -R %s %s", word(copyDir), word(patch.Dir+string(filepath.Separator)+"."), word(copyDir))
	p.Line("      (cd %s && chmod -R u+w . && git apply %s && { test -f go.mod || echo module %s > go.mod; })", word(copyDir), word(patch.Path), word(patch.Module))
	p.Line("      %s", patch.Replace)
}
