package cli

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/push"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/measure/fleet"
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
	res, err := push.Run(ctx, &a.session, push.Request{
		Paths: paths, Kinds: f.profiles, Service: f.service, Labels: labels, Stamp: f.stamp,
		OpenStore: func(ctx context.Context) (*fleet.Store, error) { return a.openStore(ctx, &f.storeFlags, address) },
	})
	a.doc.Run, a.doc.Pushed = res.Run, res.Pushed
	if res.Pushed != nil {
		a.show(func(p *term.Printer) { p.Pushed(res.Pushed, err == nil) })
	}
	if err != nil {
		return err
	}
	return a.emit(a.doc)
}
