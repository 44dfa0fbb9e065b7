package cli

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// measureFlags are those of every command that builds the user's code, profiles it and can fix it.
type measureFlags struct {
	fix, all bool
	build    buildFlags
	limits   limits
	fixes    fixFlags
}

func (f *measureFlags) register(cmd *cobra.Command) {
	allFlag(cmd, &f.all)
	cmd.Flags().BoolVar(&f.fix, "fix", false, "go on to rewrite, prove and write a patch, as whet fix does")
	f.fixes.register(cmd)
	f.limits.register(cmd)
	f.build.register(cmd)
}

func (f *measureFlags) check() error {
	if err := f.limits.check(); err != nil {
		return err
	}
	if !f.fix && (f.fixes.Write || len(selectionFlags(f.fixes.Selection)) > 0) {
		return fault.New("--write, --only and --skip need --fix").Try("add --fix")
	}
	if !f.fix && f.fixes.rankBy != "" {
		return fault.New("--rank-by needs --fix").Try("add --fix")
	}
	return f.fixes.check()
}

func allFlag(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVar(all, "all", false, "show everything: the light findings, and all of a command's output")
}

func traceFlag(cmd *cobra.Command, trace *bool) {
	cmd.Flags().BoolVar(trace, "trace", false, "take an execution trace too, in a window of its own")
}

// buildFlags are handed to the go command.
type buildFlags struct {
	named map[string]*string
	other []string
}

var namedBuildFlags = [][2]string{
	{"tags", "build `tags`, separated by commas"},
	{"gcflags", "`flags` for the compiler, as for go build"},
	{"ldflags", "`flags` for the linker, as for go build"},
	{"mod", "module download `mode`: readonly, vendor or mod"},
}

func (b *buildFlags) register(cmd *cobra.Command) {
	b.named = map[string]*string{}
	for _, f := range namedBuildFlags {
		b.named[f[0]] = cmd.Flags().String(f[0], "", f[1])
	}
	cmd.Flags().StringArrayVar(&b.other, "build-flag", nil, "any other go build `flag`, such as -trimpath; may be repeated")
}

func (b *buildFlags) list() []string {
	flags := []string{}
	for _, f := range namedBuildFlags {
		if value := *b.named[f[0]]; value != "" {
			flags = append(flags, "-"+f[0]+"="+value)
		}
	}
	return append(flags, b.other...)
}

// limits bound a command's time.
type limits struct {
	budget, timeout time.Duration
	flags           *pflag.FlagSet
}

func (l *limits) register(cmd *cobra.Command) {
	timeFlag(cmd.Flags(), &l.budget, "budget", 0, "end within this `time`, such as 90s; what does not fit is reported (default: no limit)")
	timeFlag(cmd.Flags(), &l.timeout, "timeout", time.Minute, "give up on one benchmark, test, start-up or request after this `time`; for a request, 10s unless it is set")
	l.flags = cmd.Flags()
}

func (l *limits) forRequests() time.Duration {
	if l.flags.Changed("timeout") {
		return l.timeout
	}
	return requestTimeout
}

func (l *limits) check() error {
	if l.timeout == 0 {
		return fault.New("--timeout must be above zero").Try("give a time such as 30s or 5m")
	}
	return nil
}

// fixFlags choose the fixes, and what becomes of them.
type fixFlags struct {
	fix.Options
	rankBy string
}

func (f *fixFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Write, "write", false, "apply the accepted fixes to your own modules")
	cmd.Flags().StringSliceVar(&f.Only, "only", nil, "try only the fixes with these `ids or rules`, separated by commas")
	cmd.Flags().StringSliceVar(&f.Skip, "skip", nil, "leave out the fixes with these `ids or rules`")
	cmd.Flags().StringVar(&f.rankBy, "rank-by", "", "order the fixes by their cost in this `run`, such as a pulled one, and say which of its findings the workload does not reach")
}

var findingID = regexp.MustCompile(`^[0-9a-f]{8}$`)

func (f *fixFlags) check() error {
	for _, name := range slices.Concat(f.Only, f.Skip) {
		if rules.Named(name) == nil && !findingID.MatchString(name) {
			return fault.New("%q is neither a rule nor the id of a finding", name).Try("an id has 8 hex digits, and the rules are %s", ruleNames())
		}
	}
	return nil
}

// selectionFlags spells a selection as flags.
func selectionFlags(f fix.Selection) []string {
	var words []string
	if len(f.Only) > 0 {
		words = append(words, "--only", strings.Join(f.Only, ","))
	}
	if len(f.Skip) > 0 {
		words = append(words, "--skip", strings.Join(f.Skip, ","))
	}
	return words
}

func ruleNames() string { return strings.Join(rules.Listed(), ", ") }

// duration is a time as Go writes it, or in days. It is never negative.
type duration time.Duration

func timeFlag(flags *pflag.FlagSet, p *time.Duration, name string, initial time.Duration, usage string) {
	*p = initial
	flags.Var((*duration)(p), name, usage)
}

func (d *duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if days, badDays := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); badDays == nil && strings.HasSuffix(text, "d") {
		parsed, err = time.Duration(days)*24*time.Hour, nil
	}
	if parsed < 0 {
		return errors.New("it needs a time that is not negative")
	} else if err != nil {
		return errors.New("it needs a time with a unit, such as 500ms, 30s, 5m or 7d")
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) String() string {
	if *d == 0 {
		return "0" // which help leaves out
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "time" }

// profileList is the kinds of evidence that the user chose.
type profileList []string

func (l *profileList) register(cmd *cobra.Command, usual []string) {
	cmd.Flags().StringSliceVar((*[]string)(l), "profiles", usual, "the `kinds` of evidence to capture")
}

func (l profileList) check(allowed []string) error {
	for i, kind := range l {
		l[i] = cmp.Or(map[string]string{"allocs": run.Alloc, "threadcreate": run.Threads, "goroutines": run.Goroutine, "gc": run.GCLog}[kind], kind)
		if !slices.Contains(allowed, l[i]) {
			return fault.New("%q is not a kind of evidence that this command captures", kind).Try("choose among %s", strings.Join(allowed, ", "))
		}
	}
	return nil
}
