package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

func (a *app) fixCommand() *cobra.Command {
	var fixes fixFlags
	var f rerunFlags
	cmd := &cobra.Command{
		Use:   "fix [RUN]",
		Short: "Rewrite a run's findings, prove each fix, and write a patch",
		Long: `Rewrites the findings that have a safe rewrite. Each fix must pass the tests, agree with the old
code on generated inputs, and be measurably better. It is then accepted, and goes in the patch.
A fix that fails a check is rejected. One that whet cannot make safely, or cannot prove, is withheld.
Your files change only with --write. RUN is an id or a folder, and defaults to the latest run.`,
		Example: `  whet fix                                  prove the fixes for the latest run
  whet fix --write                          apply them
  whet fix --only regexp-compile-per-call   one rule
  whet fix --skip 3fa41c09 --budget 2m      all but one finding, within two minutes
  whet fix --rank-by latest                 what costs most in the last pull comes first`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(f.limits.check(), fixes.check()); err != nil {
				return err
			}
			return a.fix(cmd, &f, &fixes, args)
		},
	}
	cmd.Flags().SortFlags = false
	fixes.register(cmd)
	f.register(cmd)
	return cmd
}

func (a *app) fix(cmd *cobra.Command, f *rerunFlags, fixes *fixFlags, args []string) (err error) {
	fixes.RankBy, err = fix.FindRanking(&a.session, fixes.rankBy)
	if err != nil {
		return err
	}
	names, passed := positional(cmd, args)
	name := strings.Join(names, "")
	if fixes.RankBy != nil && (name == "" || name == "latest") {
		r, err := fix.LatestLocal(&a.session, fixes.RankBy)
		if err != nil {
			return err
		}
		name = r.Path
	}
	rerun, err := a.rerun(cmd, f, name, passed)
	if err != nil {
		return err
	}
	res, err := fix.Run(cmd.Context(), &a.session, fix.Request{Rerun: rerun, Options: fixes.Options})
	return a.showFixes(res, fixes.Selection, err)
}

// keep puts a job's result, or as much of it as the job reached, in the document.
func (a *app) keep(res fix.Result) {
	a.doc.Diagnosis = res.Diagnosis
	if res.Run != nil {
		a.doc.Run = project.Describe(res.Run)
	}
	if res.Record != nil {
		a.doc.Optimization = &res.Record.Optimization
	}
}

// showFixes ends a command whose job returned res and err. It shows the verdicts also after an error.
func (a *app) showFixes(res fix.Result, selection fix.Selection, err error) error {
	a.keep(res)
	if res.Record != nil {
		a.show(func(out *term.Printer) {
			out.Gaps(res.Record.Gaps)
			out.Optimization(&res.Record.Optimization)
			if err == nil {
				out.AfterFixes(&res.Record.Optimization, res.Diagnosis, writeCommand(res.Run, selection), commandsAfter(res.Run))
			}
		})
	}
	if err != nil {
		return err
	}
	return a.emit(a.doc)
}

// nameFor returns the argument that names a run from the current folder. The latest run needs none.
func nameFor(r *run.Run) []string {
	here, _ := filepath.Abs(".") // without it, the run is named by its path
	if latest, err := run.StoreFor(gotool.Root(here)).Find(""); err == nil && latest.ID == r.ID {
		return nil
	}
	return []string{r.Path}
}

// commandFor returns the words of a command that works on a run from the current folder.
func commandFor(command string, r *run.Run, flags ...string) []string {
	return slices.Concat([]string{"whet", command}, nameFor(r), flags)
}

// commandsAfter returns the commands that go on from a run's diagnosis.
func commandsAfter(r *run.Run) term.Commands {
	c := term.Commands{Evidence: nameFor(r)}
	if r.Kind == run.Program {
		c.Fix = commandFor("fix", r, "--repeat")
	} else if !r.Foreign() {
		c.Fix = commandFor("fix", r)
	}
	return c
}

// writeCommand is the command that applies the selected fixes of a run.
func writeCommand(r *run.Run, selection fix.Selection) []string {
	return commandFor("fix", r, append(selectionFlags(selection), "--write")...)
}
