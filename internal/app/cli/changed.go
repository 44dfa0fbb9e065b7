package cli

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/scope"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
)

// narrow leaves those of a command's packages that have a workload, and that --changed touches.
func (a *app) narrow(cmd *cobra.Command, f *choiceFlags, c *chosen, needsBase bool) error {
	req := scope.Request{
		Ref: f.changed, Patterns: c.patterns, BuildFlags: buildFlagsOf(cmd), Program: f.runsProgram(cmd), Tests: isSet(cmd, "tests"),
		Inputs: a.workloadFiles(cmd), FromFile: a.settings.workload != nil, InBoth: f.hasSides,
	}
	req.Names, _ = cmd.Flags().GetString("bench") // run has none
	if req.Tests {
		req.Names, _ = cmd.Flags().GetString("tests") // it was just found set
	}
	res, err := scope.Changed(cmd.Context(), &a.session, req)
	if err != nil {
		return err
	}
	a.settings.change = res.Change
	if needsBase {
		c.sides = []string{res.Base}
	}
	if !req.Program || len(res.Patterns) == 0 {
		a.session.Dir, c.patterns = res.Dir, res.Patterns
	} else if len(c.patterns) == 0 {
		c.patterns = []string{"."} // a program keeps the folder that it is started in
	}
	return nil
}

// workloadFiles are the files that say what a workload does, apart from its source.
func (a *app) workloadFiles(cmd *cobra.Command) (paths []string) {
	if w := a.settings.workload; w != nil {
		paths = append(paths, a.settings.file.Path)
		names, _ := w.Stdin.Expanded() // Apply has read it
		for _, name := range names {
			paths = append(paths, config.Path(filepath.Dir(a.settings.file.Path), name))
		}
	}
	for _, name := range []string{"body-file", "targets", "csv"} {
		if dir, err := a.session.WorkDir(); err == nil && isSet(cmd, name) {
			paths = append(paths, fspath.Resolve(dir, cmd.Flags().Lookup(name).Value.String()))
		}
	}
	return paths
}

// buildFlagsOf reads what a command's buildFlags were set to.
func buildFlagsOf(cmd *cobra.Command) []string {
	b := buildFlags{named: map[string]*string{}}
	for _, f := range namedBuildFlags {
		b.named[f[0]] = new(cmd.Flags().Lookup(f[0]).Value.String())
	}
	b.other, _ = cmd.Flags().GetStringArray("build-flag") // it is registered with them
	return b.list()
}

// showIdle gives the result of a command for which --changed left nothing to run.
func (a *app) showIdle(cmd *cobra.Command, f *choiceFlags, c *chosen) error {
	gaps := append([]result.Gap{}, a.settings.change.Gaps...)
	what := "the change since " + f.changed
	sentence := "Nothing was run: " + what + " touches no workload."
	markdown, _ := cmd.Flags().GetBool("markdown") // every command with --changed has it
	a.show(func(p *term.Printer) {
		if !markdown {
			p.Gaps(gaps)
			p.Line("%s", sentence)
			return
		}
		p.Line("### whet\n\n%s", term.Markdown(sentence))
		for _, gap := range gaps {
			p.Line("\n- %s", term.Markdown(gap.What+" "+gap.Why))
		}
	})
	if a.publisher.prints() || (a.json && !markdown) {
		a.progress.Note("%s", sentence)
	}
	if f.hasSides {
		sides := slices.Concat(c.sides, []string{"", ""})
		contrast := result.NewContrast(result.Side{Name: cmp.Or(sides[0], compare.WorkingTree)}, result.Side{Name: cmp.Or(sides[1], compare.WorkingTree)})
		contrast.Gaps = append(gaps, result.Gap{What: what, Why: "touches no workload, so nothing was compared", Remedy: "leave out --changed to compare all"})
		return a.emit(contrast)
	}
	a.doc.Diagnosis = &result.Diagnosis{Benchmarks: []result.Benchmark{}, Findings: []result.Finding{}, Gaps: gaps, Changed: a.settings.change.Changed}
	return a.emit(a.doc)
}
