package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/pull"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fleet"
)

type pullFlags struct {
	storeFlags
	labels, ignoreLabels, against []string
	selector, since, until, kind  string
	list, all                     bool
	build                         buildFlags
}

func (a *app) pullCommand() *cobra.Command {
	var f pullFlags
	cmd := &cobra.Command{
		Use:   "pull [URL]",
		Short: "Diagnose a service's profiles from Parca or Pyroscope",
		Long: `Stores a service's merged profiles as a run, for top, list, report, export, compare and fix --rank-by.
Run it in the service's checkout to see source lines. With no service and no label, it lists what the store has.
` + storeHelp,
		Example: `  whet pull localhost:7070                                   the services and profile types
  whet pull localhost:7070 --service shop --since 1h
  whet pull --service shop --list                            its labels
  whet pull --service shop --label version=1.5 --against version=1.4
  whet pull --service shop --against 1d                      the same hour yesterday`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fault.New("%q is one argument too many", args[1]).Try("name a service with --service, and a label with --label")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen := f.service != "" || len(f.labels)+len(f.ignoreLabels) > 0 || cmd.Flags().Changed("selector")
			if cmd.Flags().Changed("service") && f.service == "" {
				return usageError(cmd, "--service names nothing")
			} else if len(f.against) > 0 && (f.list || !chosen) {
				return usageError(cmd, "--against needs --service or --label, and does not go with --list")
			}
			f.list = f.list || !chosen
			a.diagnoses = !f.list
			return a.pull(cmd.Context(), &f, strings.Join(args, ""))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.service, "service", "", "the service's `name` in the store")
	flags.StringArrayVar(&f.labels, "label", nil, "keep only the samples with this label, as `KEY=REGEXP` for its whole value; may be repeated")
	flags.StringArrayVar(&f.ignoreLabels, "ignore-label", nil, "drop the samples with this label, as `KEY=REGEXP`; may be repeated")
	flags.StringVar(&f.selector, "selector", "", "labels in the store's own `syntax`, as in '{job=\"shop\"}'; '{}' is everything")
	flags.StringVar(&f.since, "since", "", "start at this `time`: so long ago (90m, 7d), a date (2026-03-01T14:00Z), today or yesterday (default: 1h before the end)")
	flags.StringVar(&f.until, "until", "now", "end at this `time`")
	flags.StringArrayVar(&f.against, "against", nil, "compare with the same selection but for this `change`: a label (version=1.4), so much earlier (1d), or a range (SINCE..UNTIL); may be repeated")
	flags.StringVar(&f.kind, "type", "", "pull only this sample `type` or kind, or one of the types that --list shows")
	flags.BoolVar(&f.list, "list", false, "list the selection's profile types and labels, and pull nothing")
	allFlag(cmd, &f.all)
	f.register(cmd)
	f.build.register(cmd)
	return cmd
}

// span reads a range. Its times are whole seconds unless the user gives finer ones, and "now" takes in this second.
func span(since, until string, now time.Time) (s fleet.Span, err error) {
	now = now.Truncate(time.Second).Add(time.Second)
	if s.Until, err = fleet.ParseTime(until, now); err != nil {
		return s, fault.New("%q is no time to end at", until).Try("%v", err)
	}
	s.Since = s.Until.Add(-time.Hour)
	if since != "" {
		if s.Since, err = fleet.ParseTime(since, now); err != nil {
			return s, fault.New("%q is no time to start at", since).Try("%v", err)
		}
	}
	return s, s.Check(now)
}

// selections returns what to pull: the old side first, if there is one.
func (f *pullFlags) selections(now time.Time) ([]fleet.Selection, error) {
	sel := fleet.Selection{Service: f.service, Kinds: f.profiles, Type: f.kind}
	var err error
	if sel.Span, err = span(f.since, f.until, now); err != nil {
		return nil, err
	}
	if sel.Selector, err = fleet.ParseSelector(f.selector); err != nil {
		return nil, err
	}
	for i, text := range slices.Concat(f.labels, f.ignoreLabels) {
		m, err := fleet.ParseLabel(text, i >= len(f.labels))
		if err != nil {
			return nil, err
		}
		sel.Selector = append(sel.Selector, m)
	}
	if len(f.against) == 0 {
		return []fleet.Selection{sel}, nil
	}
	old, given := sel, map[string]string{}
	for _, change := range f.against {
		if old, err = changed(old, change, now); err != nil {
			return nil, err
		}
		key, _, isLabel := strings.Cut(change, "=")
		if !isLabel {
			key = "" // the time
		}
		if earlier, ok := given[key]; ok {
			return nil, fault.New("--against %s would replace --against %s: together they name one old side", change, earlier).
				Try("compare with each in turn, or take several values at once, as in 'version=1.3|1.4'")
		}
		given[key] = change
	}
	// A label that only the old side names would leave that side's profiles in the new one too.
	for key, change := range given {
		if key != "" && old.Span == sel.Span && !slices.ContainsFunc(sel.Selector, func(m fleet.Matcher) bool { return m.Name == key }) && len(given) == 1 {
			others, _ := fleet.ParseLabel(change, true) // changed has read it
			sel.Selector = sel.With(fleet.Selector{others})
		}
	}
	if old.Span == sel.Span && !slices.ContainsFunc(old.Selector, func(m fleet.Matcher) bool { return !slices.Contains(sel.Selector, m) }) {
		return nil, fault.New("--against changes nothing, so both sides would be the same").Try("give another value of the label, or a time such as 1d")
	}
	return []fleet.Selection{old, sel}, nil
}

func changed(sel fleet.Selection, change string, now time.Time) (_ fleet.Selection, err error) {
	since, until, isRange := strings.Cut(change, "..")
	age, isAge := fleet.ParseAge(strings.Replace(change, "yesterday", "1d", 1))
	var m fleet.Matcher
	switch {
	case strings.Contains(change, "="):
		m, err = fleet.ParseLabel(change, false)
		sel.Selector = sel.With(fleet.Selector{m})
	case isRange:
		sel.Span, err = span(since, cmp.Or(until, "now"), now)
	case isAge:
		sel.Span = sel.Earlier(age)
		err = sel.Check(now)
	default:
		err = fault.New("%q is no change for --against", change).Try("give a label such as version=1.4, a time such as 1d, or a range such as 2026-03-01..2026-03-02")
	}
	return sel, err
}

func (a *app) pull(ctx context.Context, f *pullFlags, address string) error {
	selections, err := f.selections(time.Now())
	_, dirErr := a.session.WorkDir()
	if err = cmp.Or(f.check(), err, dirErr); err != nil {
		return err
	}
	store, err := a.openStore(ctx, &f.storeFlags, address)
	if err != nil {
		return err
	}
	defer store.Close()
	if f.list {
		if a.doc.Catalog, err = store.List(ctx, selections[0]); err != nil {
			return err
		}
		a.show(func(p *term.Printer) { p.Catalog(a.doc.Catalog, f.all) })
		return a.emit(a.doc)
	}
	res, err := pull.Run(ctx, &a.session, pull.Request{Store: store, Selections: selections, BuildFlags: f.build.list()})
	a.keep(fix.Result{Run: res.Run, Diagnosis: res.Diagnosis})
	if err != nil {
		return err
	}
	r := res.Run
	if c := res.Contrast; c != nil {
		a.show(func(p *term.Printer) {
			p.Contrast(c, true)
			p.Line("Saved as runs %s and %s; `whet runs show` has the findings of the new one.", res.Old.ID, r.ID)
		})
		a.doc.Against = &result.Against{Run: project.Describe(res.Old), Comparisons: c.Comparisons, Moves: c.Moves, Gaps: c.Gaps}
		return a.emit(a.doc)
	}
	a.show(func(p *term.Printer) {
		p.Origin(r.Origin)
		p.Diagnosis(a.doc.Diagnosis, f.all)
		p.Pulled(r.ID, a.doc.Diagnosis, commandsAfter(r))
	})
	return a.emit(a.doc)
}
