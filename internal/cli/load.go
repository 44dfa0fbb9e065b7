package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/load"
	"whet.example/whet/internal/report/html"
	"whet.example/whet/internal/report/term"
	"whet.example/whet/internal/result"
)

func (a *app) loadCommand() *cobra.Command {
	f := newLoadFlags(false, "send for this `time` (default 10s, unless -n is given)")
	var timeout time.Duration
	var page pageFlags
	cmd := &cobra.Command{
		Use:   "load URL",
		Short: "Send HTTP load, and report its rate, latency and errors",
		Long: `Sends requests in a closed loop (-c), or at a fixed rate (--rate). At a fixed rate, latency counts
from the time a request was due, so a stall cannot hide. The URL and the body may hold
{{counter}}, {{random}}, {{random MIN MAX}}, {{uuid}} and {{csv.COLUMN}}.`,
		Example: `  whet load http://127.0.0.1:8080/ -c 64 -d 30s
  whet load 'localhost:8080/users/{{random 1 1000}}' --rate 500 --ramp 5s --buckets 10ms,20ms,30ms
  whet load localhost:8080/orders --body '{"sku": "{{csv.sku}}"}' --csv skus.csv -n 1000
  whet load --targets targets.txt --rate 100
  whet load localhost:8080 --targets access.log`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				f.url = args[0]
			}
			if !f.given() {
				return usageError(cmd, "load needs a URL, or --targets")
			}
			f.note = a.progress.Note
			o, err := f.options(cmp.Or(timeout, requestTimeout), 10*time.Second)
			if err := cmp.Or(err, page.start(a, false)); err != nil {
				return err
			}
			o.EachSecond = a.progress.Second
			ctx, done := a.signals.untilSignal(cmd.Context())
			defer done()
			got := load.Run(ctx, *o)
			if err := got.Err(); err != nil {
				a.fields = map[string]any{"load": got}
				return err
			}
			a.show(func(p *term.Printer) { p.Load(got, true) })
			if err := page.finish(a, html.Story{Subject: []string{"load", f.url}, Diagnosis: &result.Diagnosis{Load: got}}); err != nil {
				a.fields = map[string]any{"load": got}
				return err
			}
			return a.emit(map[string]any{"schema": result.Schema, "load": got})
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(f.set)
	timeFlag(cmd.Flags(), &timeout, "timeout", requestTimeout, "give up on one request after this `time`")
	page.register(cmd)
	return cmd
}
