package cli

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/inspect"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
)

// viewFlags choose the samples that a view is of.
type viewFlags struct {
	choice, focus, ignore, hide string
	labels, ignoreLabels, base  []string
	rows                        int
	window                      window
	cmd                         *cobra.Command
}

// pprofNames are pprof's names for the same flags.
var pprofNames = map[string]string{
	"sample_index": "type", "sample-index": "type", "sample-type": "type", "tagfocus": "label", "tagignore": "ignore-label", "diff_base": "base", "nodecount": "rows",
}

const pathsHelp = `PATH is a profile, a goroutine dump or a trace, a folder, an archive, a run, or - for standard input. Several
are merged. With none, it is the latest run.`

// register takes the help and the default of -n.
func (f *viewFlags) register(cmd *cobra.Command, rows string, usual int) {
	flags := cmd.Flags()
	f.cmd, flags.SortFlags = cmd, false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(pprofNames[name], name))
	})
	flags.IntVarP(&f.rows, "rows", "n", usual, rows)
	flags.StringVar(&f.choice, "type", "", "a sample `type` (cpu, inuse_space, alloc_objects, delay, ...), a kind (heap, alloc, mutex, block, goroutine; of a trace: net, sync, syscall, sched; of a service's requests: wall), or KIND:TYPE")
	flags.StringVar(&f.focus, "focus", "", "keep only the samples with a function or file that matches this `regexp`")
	flags.StringVar(&f.ignore, "ignore", "", "drop the samples with one that matches this `regexp`")
	flags.StringVar(&f.hide, "hide", "", "take the frames that match this `regexp` out of every stack")
	flags.StringArrayVar(&f.labels, "label", nil, "keep only the samples with this label, as `KEY=REGEXP`; may be repeated")
	flags.StringArrayVar(&f.ignoreLabels, "ignore-label", nil, "drop the samples with this label, as `KEY=REGEXP`; may be repeated")
	flags.StringArrayVar(&f.base, "base", nil, "subtract this `path`, to show a difference; may be repeated")
	f.window.register(cmd)
}

// most is how many rows or functions to give, or 0 for all. A script gets all unless it asks for fewer.
func (f *viewFlags) most(json bool) int {
	if json && !f.cmd.Flags().Changed("rows") {
		return 0
	}
	return f.rows
}

var plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w/-]+(\.[\w/-]+)+$`) })

// spellings matches a function's name as whet prints it, and as profiles have it: with type arguments, and the
// version that ends an import path.
func spellings(name string) string {
	const dot = `(?:(?:/|\.|%2e)v\d+)?(?:\[.*\])?(?:\.|%2e)`
	return strings.NewReplacer(`\[\.\.\.\]`, `\[.*\]`, `\)`, `(?:\[.*\])?\)`, `\.`, dot).Replace(regexp.QuoteMeta(name))
}

func pattern(what, text string) (*regexp.Regexp, error) {
	if (strings.Contains(text, "(*") || strings.Contains(text, "[...]")) && !strings.Contains(text, `\`) { // a name that was pasted
		text = spellings(text)
	}
	re, err := regexp.Compile(text)
	if err != nil {
		return nil, fault.New("%s is not a regular expression: %s", what, strings.TrimPrefix(err.Error(), "error parsing regexp: ")).
			Try("put a backslash before each of ( ) * [ ], as in '%s'", regexp.QuoteMeta(text))
	}
	return re, nil
}

func (f *viewFlags) filter(filter *view.Filter) (err error) {
	if f.rows < 0 {
		return usageError(f.cmd, "-n cannot be negative")
	}
	for _, flag := range []struct {
		name, text string
		to         **regexp.Regexp
	}{{"--focus", f.focus, &filter.Focus}, {"--ignore", f.ignore, &filter.Ignore}, {"--hide", f.hide, &filter.Hide}} {
		if flag.text != "" && err == nil {
			*flag.to, err = pattern(flag.name, flag.text)
		}
	}
	for to, texts := range map[*[]view.LabelMatch][]string{&filter.Labels: f.labels, &filter.IgnoreLabels: f.ignoreLabels} {
		for _, text := range texts {
			match, bad := view.ParseLabel(text)
			*to = append(*to, match)
			if bad != nil {
				err = fault.New("the label %q has no valid pattern: %v", text, bad).Try("write KEY=REGEXP, as in route='^/api/'")
			}
		}
	}
	return err
}

// look runs the job of a view, and prints the view if there is one.
func (a *app) look(f *viewFlags, paths []string, all bool, job func(inspect.Request) (*result.View, error)) error {
	// Nearly all that a view allocates is dropped with the file that it came from.
	defer debug.SetGCPercent(debug.SetGCPercent(250))
	window, err := f.window.options(f.cmd)
	q := &view.Query{Choice: view.ParseChoice(f.choice), Window: window}
	if err := cmp.Or(err, f.filter(&q.Filter)); err != nil {
		return err
	}
	v, err := job(inspect.Request{Paths: paths, Base: f.base, Query: q, Rows: f.most(a.json)})
	if err != nil || v == nil {
		return err
	}
	return a.showView(v, all)
}

func (a *app) showView(v *result.View, all bool) error {
	a.show(func(p *term.Printer) { p.View(v, all) })
	return a.emit(v)
}

// namesAndPaths divides the arguments of a view that starts with a pattern.
func (a *app) namesAndPaths(cmd *cobra.Command, args []string) (*regexp.Regexp, []string, error) {
	if len(args) == 0 {
		return nil, nil, usageError(cmd, "%s needs a regular expression for the functions to show", cmd.Name())
	}
	if dir, err := a.session.WorkDir(); err == nil && strings.ContainsAny(args[0], "./") && !fspath.IsDir(filepath.Join(dir, args[0])) && fspath.Exists(filepath.Join(dir, args[0])) {
		return nil, nil, fault.New("%s is a file, and the pattern comes first", args[0]).Try("whet %s REGEXP %s", cmd.Name(), args[0])
	}
	text := args[0]
	if plainName().MatchString(text) {
		text += "|" + spellings(text)
	}
	names, err := pattern(text, text)
	return names, args[1:], err
}
