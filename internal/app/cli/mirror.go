package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/mirror"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

func (a *app) mirrorCommand() *cobra.Command {
	var f mirrorFlags
	var page pageFlags
	cmd := &cobra.Command{
		Use:   "mirror OLD [NEW]",
		Short: "Send the same real traffic to two builds, and compare their replies and costs",
		Long: `A reverse proxy that passes each request to OLD, and a copy to NEW, whose reply is compared and
discarded. NEW cannot slow or break the real path. With --replay, the requests come from a file.
Only GET, HEAD and OPTIONS are copied or replayed, unless --allow-writes is given. Headers and
credentials in flags go with replayed requests and those for profiles; live ones keep their own.
The exit status is 1 if the builds answer differently, and 3 if a copy's reply could not be compared.`,
		Example: `  whet mirror localhost:8080 localhost:8081 --listen :8000       compare on live traffic, until Ctrl-C
  whet mirror localhost:8080 --record traffic.jsonl              only record
  whet mirror localhost:8080 localhost:8081 --replay access.log --speed max`,
		Args: atMost(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return usageError(cmd, "mirror needs the address of the current build, and that of the candidate")
			}
			req, err := f.request(args)
			if err != nil {
				return err
			}
			if err := page.start(a, false); err != nil {
				return err
			}
			req.UntilStop = a.signals.untilSignal
			if term.IsTerminal(a.errs.Out) { // in a log, each step is a line
				req.ProgressEvery = time.Second
			}
			r, err := mirror.Run(cmd.Context(), &a.session, req)
			if r == nil {
				return err
			}
			return a.showMirror(&f, &page, r, err)
		},
	}
	f.register(cmd)
	page.register(cmd)
	return cmd
}

// showMirror prints the result, also if the session ended with an error.
func (a *app) showMirror(f *mirrorFlags, page *pageFlags, r *result.Mirror, err error) error {
	for _, side := range []*result.Mirrored{r.Old, r.New} {
		if side != nil && side.Run != nil {
			a.doc.Run = side.Run // which an interruption names
		}
	}
	a.show(func(p *term.Printer) { p.Mirror(r, f.all) })
	document := map[string]any{"schema": result.Schema, "mirror": r, "gaps": r.Gaps}
	if err := cmp.Or(err, page.finish(a, html.Story{Mirror: r, Gaps: r.Gaps})); err != nil {
		a.fields = document
		return err
	}
	switch err := a.emit(document); {
	case err != nil:
		return err
	case r.New == nil && f.replay != "":
		return allFailed(r.Old.Load)
	case r.New == nil, r.Verdict == result.MirrorSame:
		return nil
	case r.Verdict == result.MirrorUncompared:
		return undecided("no difference was found, but " + r.Gaps[0].What + " " + r.Gaps[0].Why)
	}
	routes := map[string]bool{}
	for _, d := range r.Differences {
		routes[d.Route] = true
	}
	return gateFailed("the builds answer differently on " + unit.Plural(len(routes), "route"))
}
