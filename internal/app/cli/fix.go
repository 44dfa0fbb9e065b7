package cli

import (
	"cmp"
	"path/filepath"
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
code on generated inputs, and be measurably better; it ends as accepted, rejected or withheld.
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
			out.Optimization(&res.Record.Optimization, writeCommand(res.Run, selection))
		})
	}
	if err != nil {
		return err
	}
	return a.emit(a.doc)
}

// commandFor returns the words of a command that works on a run from the current folder.
func commandFor(command string, r *run.Run, flags ...string) []string {
	words := []string{"whet", command}
	here, _ := filepath.Abs(".") // without it, the run is named by its path
	if latest, err := run.StoreFor(gotool.Root(here)).Find(""); err != nil || latest.ID != r.ID {
		words = append(words, r.Path)
	}
	return append(words, flags...)
}

// proveCommand is the command that proves the fixes of a run.
func proveCommand(r *run.Run) []string {
	if r.Foreign() {
		return nil
	}
	if r.Kind == run.Program {
		return commandFor("fix", r, "--repeat")
	}
	return commandFor("fix", r)
}

// writeCommand is the command that applies the selected fixes of a run.
func writeCommand(r *run.Run, selection fix.Selection) []string {
	return commandFor("fix", r, append(selectionFlags(selection), "--write")...)
}
