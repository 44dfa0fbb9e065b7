package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/briefing"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/rules"
)

// addFindings lets explain take a finding in place of a rule.
func (a *app) addFindings(cmd *cobra.Command) *cobra.Command {
	cmd.Use = "explain [RULE | FINDING]"
	cmd.Short = "Teach the mechanism behind a rule, or give all that is needed to work on a finding"
	cmd.Long = `For a rule, teaches its mechanism, with a before and after. For a finding, which is named by its id or
its function, gives the source with the cost of each line, the callers, counts of the values that it
sees, the compiler's decisions, what blocks whet's rewrite, and the most that it can gain.`
	cmd.Example += `
  whet explain 3fa41c09             a finding of the latest run
  whet explain Store.Flush          the heaviest finding in that function`
	runName := cmd.Flags().String("run", "", "the `run` that has the finding (default: the latest)")
	explainRule := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A misspelt rule has a hyphen in its name, and no function does.
		mayBeFinding := len(args) > 0 && rules.Named(args[0]) == nil && !strings.Contains(args[0][strings.LastIndexByte(args[0], '.')+1:], "-")
		if mayBeFinding && (*runName != "" || a.session.HasRun("")) {
			return a.explainFinding(cmd.Context(), args[0], *runName)
		}
		return explainRule(cmd, args)
	}
	return cmd
}

// explainFinding gives all that is needed to work on one finding of a run.
func (a *app) explainFinding(ctx context.Context, finding, runName string) error {
	r, err := a.session.Find(runName)
	if err != nil {
		return err
	}
	b, err := briefing.Run(ctx, &a.session, briefing.Request{Run: r, Finding: finding})
	if err != nil {
		return err
	}
	a.show(func(p *term.Printer) { p.Briefing(b) })
	return a.emit(map[string]any{"schema": result.Schema, "briefing": b})
}
