package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/loadtest"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic/load"
)

func (a *app) loadCommand() *cobra.Command {
	f := newLoadFlags(false, "send for this `time` (default 10s, unless -n is given)")
	var timeout time.Duration
	var page pageFlags
	var shards shardFlags
	var workload string
	cmd := &cobra.Command{
		Use:   "load URL",
		Short: "Send HTTP or gRPC load, and report its rate, latency and errors",
		Long: `Sends requests in a closed loop (-c), or at a fixed rate (--rate). At a fixed rate, latency counts
from the time a request was due, so a stall cannot hide. The URL, headers and body may hold
{{counter}}, {{random}}, {{random MIN MAX}}, {{uuid}} and {{csv.COLUMN}}.
For gRPC the URL is grpc://HOST:PORT/package.Service/Method, or grpcs://, and the body is JSON.
With --workload, the load is that of a workload in whet.toml, with its log-in and its mix.
With --shard or --kubernetes, -c, -n and --rate are those of all machines together.
The exit status is 1 if every request ended in an error, and 2 if none could connect.`,
		Example: `  whet load http://127.0.0.1:8080/ -c 64 -d 30s
  whet load 'localhost:8080/users/{{random 1 1000}}' --rate 500 --ramp 5s --buckets 10ms,20ms,30ms
  whet load localhost:8080/orders --body '{"sku": "{{csv.sku}}"}' --csv skus.csv -n 1000
  whet load grpc://localhost:9090/shop.Shop/GetItem --body '{"id": {{random 1 1000}}}'
  whet load --workload api
  whet load --targets targets.txt --rate 100
  whet load localhost:8080 --targets access.log
  whet load shop:8080/items --rate 20000 -d 1m --kubernetes 8 --image IMAGE | kubectl apply -f -`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				f.url = args[0]
			}
			if err := a.takeLoadOf(cmd, workload, f); err != nil {
				return err
			}
			if !f.given() {
				return usageError(cmd, "load needs a URL, or --targets")
			}
			if err := shards.check(cmd, f); err != nil {
				return err
			}
			if shards.pods > 0 && page.path != "" {
				return fault.New("--kubernetes sends nothing, so there is no page for --html").Try("give the pods' logs to `whet report` afterwards")
			}
			f.note = a.progress.Note
			o, err := f.options(cmp.Or(timeout, requestTimeout), 10*time.Second)
			if err := cmp.Or(err, page.start(a, false)); err != nil {
				return err
			}
			if shards.pods > 0 {
				return a.printJob(f, &shards, o)
			}
			shards.split(o, f)
			o.EachSecond = a.progress.Second
			got, err := loadtest.Run(cmd.Context(), &a.session, loadtest.Request{Options: *o, Start: shards.start.at, UntilStop: a.signals.untilSignal})
			if err != nil {
				return err
			}
			return a.showLoad(got, f.maskedURL(), &page)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(f.set)
	timeFlag(cmd.Flags(), &timeout, "timeout", requestTimeout, "give up on one request after this `time`")
	cmd.Flags().StringVar(&workload, "workload", "", "send the load of the workload with this `name` in "+config.Name+"; a URL takes the place of its own")
	page.register(cmd)
	shards.register(cmd)
	return cmd
}

// takeLoadOf sets the flags that a workload of whet.toml has for its load. It does nothing if name is empty.
func (a *app) takeLoadOf(cmd *cobra.Command, name string, f *loadFlags) error {
	if name == "" {
		return nil
	}
	file, err := a.readSettings()
	switch {
	case err != nil:
		return err
	case file == nil:
		return fault.New("there is no %s here or above, so no workload %s", config.Name, name).Try("run whet in the project, or give a URL alone")
	case file.Named(name) == nil:
		return fault.New("%s has no workload %q", file.Path, name).Try("%s", file.Suggest(name))
	}
	w := file.Named(name)
	if err := applySettings(cmd.Flags(), w.Flags, filepath.Dir(file.Path)); err != nil {
		return err
	}
	if i := slices.IndexFunc(w.Flags, func(s config.Setting) bool { return s.Key == "load" }); i >= 0 && f.url == "" {
		values, err := w.Flags[i].Expanded()
		if err != nil {
			return err
		}
		f.url = values[0]
	}
	if !f.given() {
		return fault.New("the workload %s has no load of whet's own", name).Try("give it load, mix or targets, or use `whet run %s`", name)
	}
	learnSecrets(cmd, []string{f.url})
	return nil
}

func (a *app) showLoad(got *load.Result, url string, page *pageFlags) error {
	a.fields = map[string]any{"schema": result.Schema, "load": got}
	err := got.Err()
	if err == nil {
		a.show(func(p *term.Printer) {
			p.Load(got, true)
			if got.Record == nil && allFailed(got) == nil {
				p.AfterLoad()
			}
		})
		err = page.finish(a, html.Story{Subject: []string{"load", url}, Diagnosis: &result.Diagnosis{Load: got}})
	}
	// A shard that failed has a result too. It comes last, since logs are often cut to their last lines.
	if got.Record != nil {
		a.fields["shard_result"] = got.Record
	}
	if !a.json {
		a.progress.Pause()
		for _, line := range got.Record {
			if _, failed := fmt.Fprintln(a.out.Out, line); failed != nil {
				return cmp.Or(err, failed)
			}
		}
	}
	if err != nil {
		return err
	}
	return cmp.Or(a.emit(a.fields), allFailed(got))
}

// allFailed is the error for a load in which no request succeeded, and nil for any other or for none.
func allFailed(got *load.Result) error {
	if got != nil && got.DriverFailed() {
		return gateFailed(got.MostlyErrors())
	}
	if got == nil || !got.OnlyErrors() {
		return nil
	}
	return gateFailed("no request succeeded: the load's " + unit.Plural(int(got.Requests), "request") + " ended in errors")
}
