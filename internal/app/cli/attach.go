package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/profile"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/attach"
	"whet.example/whet/internal/measure/run"
)

// attachable is all that a running service can give; a trace is taken only when it is asked for.
var attachable = []string{run.CPU, run.Alloc, run.Heap, run.Mutex, run.Block, run.Goroutine, run.Threads, run.Trace}

type attachFlags struct {
	load        *loadFlags
	loadHeaders []string
	profiles    profileList
	trace, all  bool
	timeout     time.Duration
	build       buildFlags
}

func (a *app) attachCommand() *cobra.Command {
	f := attachFlags{load: newLoadFlags(true, "capture for this `time`, in whole seconds (default 10s)")}
	cmd := &cobra.Command{
		Use:   "attach URL...",
		Short: "Profile running services through /debug/pprof",
		Long: `Captures services that import net/http/pprof or serve whet's probe.Handler. URL is the service's
address, that of its profiles, or unix:PATH. Several replicas are captured at once and merged.
Run it in the service's checkout to see source lines. Headers and credentials go with the requests
of --load too, if those go to the same host. --load-header is for the load alone.`,
		Example: `  whet attach localhost:6060
  whet attach https://a.internal/admin https://b.internal/admin --bearer @token.txt -d 30s
  whet attach localhost:6060 --load localhost:8080/items --rate 200`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, "attach needs the URL of a service")
			}
			o, err := f.options(args)
			if err != nil {
				return err
			}
			return a.attach(cmd.Context(), &f, o)
		},
	}
	cmd.Flags().SortFlags = false
	f.profiles.register(cmd, attachable[:len(attachable)-1])
	offerChoices(cmd, "profiles", attachable)
	traceFlag(cmd, &f.trace)
	allFlag(cmd, &f.all)
	timeFlag(cmd.Flags(), &f.timeout, "timeout", requestTimeout, "give up on one request after this `time`, beyond what it was asked to take")
	cmd.Flags().AddFlagSet(f.load.set)
	cmd.Flags().StringArrayVar(&f.loadHeaders, "load-header", nil, "a `header` for the load alone, as 'Name: value'; may be repeated")
	f.build.register(cmd)
	return cmd
}

func (f *attachFlags) options(addresses []string) (o attach.Options, err error) {
	o = attach.Options{Addresses: addresses, Duration: max(time.Second, cmp.Or(f.load.Duration, 10*time.Second).Round(time.Second)), Warmup: f.load.warmup}
	if err := cmp.Or(f.profiles.check(attachable), f.load.stray("duration", "header", "host", "basic", "bearer", "cacert", "cert", "key", "insecure", "unix-socket", "http2")); err != nil {
		return o, err
	}
	if len(f.loadHeaders) > 0 && !f.load.given() {
		return o, fault.New("--load-header shapes a load, and there is none").Try("add --load URL, or use -H for the profiles")
	}
	o.Profiles = slices.Clone(f.profiles)
	if f.trace {
		o.Profiles = append(o.Profiles, run.Trace)
	}
	timeout := cmp.Or(f.timeout, requestTimeout)
	if o.Header, err = f.shareHeaders(addresses); err != nil {
		return o, err
	}
	if o.Transport, err = f.load.transport(timeout); err != nil {
		return o, err
	}
	o.Load, err = f.load.options(timeout, o.Duration)
	return o, err
}

func (a *app) attach(ctx context.Context, f *attachFlags, o attach.Options) error {
	if o.Load != nil {
		o.Load.EachSecond = a.progress.Second
	}
	res, err := profile.Attach(ctx, &a.session, profile.AttachRequest{
		Options: o, BuildFlags: f.build.list(), LoadFlags: f.load.words(), UntilStop: a.signals.untilSignal,
	})
	a.keep(res)
	if err != nil {
		return err
	}
	a.show(func(p *term.Printer) {
		p.Diagnosis(res.Diagnosis, f.all)
		p.Offer(res.Diagnosis, commandsAfter(res.Run))
	})
	return cmp.Or(a.emit(a.doc), allFailed(res.Run.Workloads[0].Load))
}
