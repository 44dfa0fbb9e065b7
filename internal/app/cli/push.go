package cli

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/push"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/fleet"
	"whet.example/whet/internal/measure/run"
)

type pushFlags struct {
	storeFlags
	labels []string
	stamp  string
}

func (a *app) pushCommand() *cobra.Command {
	var f pushFlags
	cmd := &cobra.Command{
		Use:   "push [URL] [RUN | PATH...] --service NAME",
		Short: "Send a run's profiles to Parca or Pyroscope",
		Long:  "Sends one merged profile of each kind. RUN defaults to the latest; PATH is as for analyze.\n" + storeHelp,
		Example: `  whet push localhost:7070 --service shop-bench
  whet push https://profiles.example.com cpu.pprof --service shop-bench --set-label commit=4f2a9c1`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.push(cmd.Context(), &f, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.service, "service", "", "the service's `name` in the store")
	flags.StringArrayVar(&f.labels, "set-label", nil, "give the profiles this label, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.stamp, "stamp", "now", "file the profiles under this `time`: so long ago, a date, or \"run\" for when it was stored")
	f.register(cmd)
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if strings.HasSuffix(err.Error(), " --label") {
			return fault.New("%v", err).Try("use --set-label KEY=VALUE; --label chooses samples in other commands")
		}
		return flagError(cmd, err)
	})
	return cmd
}

var hostAndPort = regexp.MustCompile(`^(\S+@)?(\[[0-9a-fA-F:]+\]|[\w.-]+):\d+(/|$)`)

// splitAddress takes the store's URL from among push's arguments.
func (a *app) splitAddress(args []string) (address string, paths []string) {
	dir, _ := a.session.WorkDir() // gather reports it
	for _, arg := range args {
		if address == "" && (strings.Contains(arg, "://") || hostAndPort.MatchString(arg)) && !fspath.Exists(fspath.Resolve(dir, arg)) {
			address = arg
		} else {
			paths = append(paths, arg)
		}
	}
	return address, paths
}

func (a *app) push(ctx context.Context, f *pushFlags, args []string) error {
	labels, err := fleet.ParseLabels(f.labels)
	if err = cmp.Or(f.check(), err); err != nil {
		return err
	}
	address, paths := a.splitAddress(args)
	if cmp.Or(address, os.Getenv(storeURL)) == "" {
		return fault.New("the store's URL is missing").Try("give it with its scheme or its port, as in http://localhost:7070, or set %s", storeURL)
	}
	in, err := analyze.Gather(ctx, &a.session, paths)
	if err != nil {
		return err
	}
	defer in.Close()
	if len(in.Runs) > 0 && len(paths) > 1 {
		return fault.New("a run cannot be pushed together with anything else").Try("push each by itself")
	}
	r, err := in.AsRun(ctx, a.progress)
	if err != nil {
		return err
	}
	if r.Kind == run.Pull && len(paths) == 0 {
		return fault.New("the latest run, %s, was pulled from a store, where it would count twice", r.ID).Try("name the run to push; `whet runs` lists them")
	}
	at, err := f.time(r)
	if err != nil {
		return err
	}
	upload, err := push.Prepare(ctx, r, f.profiles)
	if err != nil {
		return err
	}
	store, err := a.openStore(ctx, &f.storeFlags, address)
	if err != nil {
		return err
	}
	defer store.Close()
	if o := r.Origin; o != nil && o.URL == redact.Text(store.Address()) && strings.Contains(o.Selector, strconv.Quote(f.service)) {
		return fault.New("run %s was pulled from this service in this store, where it would count twice", r.ID).Try("give another --service, or another store")
	}
	if len(in.Runs) > 0 {
		a.doc.Run = project.Describe(r)
	}
	if a.doc.Pushed, err = store.Push(ctx, upload, f.service, labels, at); a.doc.Pushed != nil {
		a.show(func(p *term.Printer) { p.Pushed(a.doc.Pushed, err == nil) })
	}
	if err != nil {
		return err
	}
	return a.emit(a.doc)
}

func (f *pushFlags) time(r *run.Run) (time.Time, error) {
	now := time.Now().Truncate(time.Millisecond)
	if f.stamp == "run" && r.Created.IsZero() {
		return now, fault.New("--stamp run needs a stored run, and these are files").Try("give a time such as 20m or 2026-03-01T14:00Z")
	} else if f.stamp == "run" {
		return r.Created.Truncate(time.Millisecond), nil
	}
	at, err := fleet.ParseTime(f.stamp, now)
	if err != nil {
		return at, fault.New("%q is no time for --stamp", f.stamp).Try("%v", err)
	} else if at.After(now.Add(time.Minute)) || at.Unix() <= 0 {
		return at, fault.New("--stamp %s is in the future, or before 1970", f.stamp).Try("check the date and its zone; a time with no zone is local")
	}
	return at, nil
}
