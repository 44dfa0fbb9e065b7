package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

type compareFlags struct {
	cmd                *cobra.Command
	limit, minEffect   percentage
	markdown, all      bool
	bench              string
	procs              []int
	rounds             int
	bisect, isProgram  bool
	oldGo, newGo       string
	oldFlags, newFlags []string
	build              buildFlags
	limits             limits
	program            programFlags
	page               pageFlags
	noSource           bool
}

// forSaved are the flags that still mean something when nothing is run.
var forSaved = []string{"max-regression", "min-effect", "markdown", "all", "json", "dir", "budget", "html", "no-source"}

func (a *app) compareCommand() *cobra.Command {
	var f compareFlags
	cmd := &cobra.Command{
		Use:   "compare OLD [NEW] [PKG...] [-- ARGS]",
		Short: "Say whether one version is faster than another, by how much, and where",
		Long: `OLD and NEW are git refs, two folders of source, or two Go releases. whet builds both apart from your
checkout, and times them in paired rounds in shuffled order. With no NEW, or with ".", it is the working tree.
PKG defaults to ./... They can also be two saved things: benchmark output, runs or profiles.`,
		Example: `  whet compare main                                     the working tree against a branch
  whet compare v1.4.0 HEAD ./api --bisect               and which commit made it slower
  whet compare origin/main...HEAD --max-regression 5% --markdown
  whet compare main ./cmd/api --load localhost:8080/items --repeat
  whet compare go1.25 go1.26                            two installed releases
  whet compare --new-flag=-gcflags=-B --cpu 1,2,4       two sets of build flags
  whet compare old.txt new.txt                          saved output of go test -bench`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(f.check(a.json), f.page.start(a, f.noSource)); err != nil {
				return err
			}
			contrast, err := compare.Run(cmd.Context(), &a.session, f.request(args))
			if contrast == nil {
				return err
			}
			return a.showContrast(&f, contrast, err)
		},
	}
	flags := cmd.Flags()
	f.cmd, flags.SortFlags = cmd, false
	flags.StringVar(&f.bench, "bench", ".", "run the benchmarks that match this `regexp`, as for go test")
	flags.Var(&f.limit, "max-regression", "exit with status 1 if anything is shown to be worse by more than this `percentage`, and with 3 if that is undecided")
	flags.Var(&f.minEffect, "min-effect", "the least `percentage` that counts as a change, and that \"same\" rules out (default 3%; 2% for memory)")
	flags.IntVar(&f.rounds, "rounds", 0, "run up to this `number` of rounds, 8 or more (default: 192, fewer when they are slow)")
	flags.IntSliceVar(&f.procs, "cpu", nil, "compare at each of these `values` of GOMAXPROCS, as in 1,2,4")
	flags.BoolVar(&f.bisect, "bisect", false, "find the commit that caused the worst regression")
	flags.BoolVar(&f.markdown, "markdown", false, "print Markdown, for a pull request")
	f.page.register(cmd)
	flags.BoolVar(&f.noSource, "no-source", false, "leave the code out of the page, for sharing")
	flags.BoolVar(&f.all, "all", false, "show also the memory and other metrics that did not change")
	flags.StringVar(&f.oldGo, "old-go", "", "build the old side with this `release`: an installed one such as go1.25, or a path")
	flags.StringVar(&f.newGo, "new-go", "", "build the new side with this `release`")
	flags.StringArrayVar(&f.oldFlags, "old-flag", nil, "a go build `flag` for the old side only; may be repeated")
	flags.StringArrayVar(&f.newFlags, "new-flag", nil, "a go build `flag` for the new side only; may be repeated")
	flags.BoolVar(&f.isProgram, "program", false, "PKG is a command or a service to run; --load and --repeat imply it")
	f.limits.register(cmd)
	f.build.register(cmd)
	f.program.register(cmd)
	return cmd
}

func (f *compareFlags) check(asJSON bool) error {
	const mostProcs = 1024
	switch {
	case f.markdown && asJSON:
		return fault.New("--markdown and --json do not go together").Try("give one of them")
	case f.cmd.Flags().Changed("rounds") && experiment.CheckRounds(f.rounds) != nil:
		return experiment.CheckRounds(f.rounds)
	case slices.ContainsFunc(f.procs, func(n int) bool { return n < 1 || n > mostProcs }):
		return fault.New("each value of --cpu must be from 1 to %d", mostProcs).Try("write them as in --cpu 1,2,4")
	case f.cmd.Flags().Changed("min-effect") && (f.minEffect == 0 || f.minEffect >= 1):
		return fault.New("--min-effect must be above 0%% and below 100%%").Try("leave it out for 3%%")
	}
	slices.Sort(f.procs)
	f.procs = slices.Compact(f.procs)
	return f.limits.check()
}

func (f *compareFlags) request(args []string) compare.Request {
	words, passed := positional(f.cmd, args)
	req := compare.Request{
		Words: words, MinEffect: float64(f.minEffect), Budget: project.Budget(f.limits.budget),
		Bench: f.bench, Args: passed, Timeout: f.limits.timeout, Procs: f.procs, Rounds: f.rounds, Bisect: f.bisect,
		OldGo: f.oldGo, NewGo: f.newGo, BuildFlags: f.build.list(), OldFlags: f.oldFlags, NewFlags: f.newFlags,
		Program: f.programIn,
	}
	if f.cmd.Flags().Changed("max-regression") {
		req.Limit = new(float64(f.limit))
	}
	f.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(forSaved, flag.Name) {
			req.LiveOption = "--" + flag.Name
		}
	})
	if page := f.page.report; page != nil {
		req.Profiled = func(before, after *run.Run) { page.AddChange(html.SideOf(before), html.SideOf(after)) }
		req.CheckSaved = func(in *analyze.Inputs) error {
			if in.Holds(f.page.path) {
				return outfile.ErrOverwrite(f.page.path)
			}
			return nil
		}
	}
	return req
}

// programIn returns the program that the flags describe, or nil if they mean benchmarks.
func (f *compareFlags) programIn(dir string) (*workload.Program, error) {
	program, err := f.program.program(dir, &f.limits)
	if err != nil {
		return nil, err
	}
	if !f.isProgram && !program.Repeat && program.Load == nil {
		return nil, nil
	}
	return program, nil
}

// showContrast writes a result. If it is only what was measured before an interruption, stopped is that error.
func (a *app) showContrast(f *compareFlags, contrast *result.Contrast, stopped error) error {
	a.show(func(p *term.Printer) {
		if f.markdown {
			p.ContrastMarkdown(contrast, f.all)
		} else {
			p.Contrast(contrast, f.all)
		}
	})
	if err := cmp.Or(f.page.finish(a, html.Story{Contrast: contrast}), stopped); err != nil {
		// The error's document holds the whole result too.
		if encoded, err := json.Marshal(contrast); err == nil {
			_ = json.Unmarshal(encoded, &a.fields) // an object always fits a map
		}
		return err
	}
	switch err, g := a.emit(contrast), contrast.Gate; {
	case err != nil || g == nil || g.Passed:
		return err
	case len(g.Failures) > 0:
		return gateFailed("the gate failed: " + g.Failures[0])
	default:
		return undecided("the gate could not decide: " + g.Blocking[0])
	}
}

// noComparisons starts the error document of a command whose result is comparisons.
func noComparisons() map[string]any {
	return map[string]any{"comparisons": []result.Comparison{}, "gaps": []result.Gap{}}
}

// percentage is a fraction that is written as in 5%.
type percentage float64

func (p *percentage) Set(text string) error {
	number, marked := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	// A bare 0.05 may mean 5% or 0.05%.
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) || (!marked && n > 0 && n < 1) {
		return errors.New("it needs a percentage, such as 5%")
	}
	*p = percentage(n / 100)
	return nil
}

func (p *percentage) String() string { return strconv.FormatFloat(float64(*p)*100, 'g', 4, 64) }
func (*percentage) Type() string     { return "percentage" }
