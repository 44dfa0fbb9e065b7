package cli

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/gate"
	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/report/ci"
	"whet.example/whet/internal/app/report/sarif"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/toolchain/gotool"
)

// writer is one way to write a diagnosis for a machine.
type writer func(*ci.Report, io.Writer) error

var writers = map[string]writer{
	"lines": (*ci.Report).Lines, "github": (*ci.Report).GitHub, "gitlab": (*ci.Report).GitLab, "markdown": (*ci.Report).Markdown,
	"sarif": func(r *ci.Report, to io.Writer) error { return sarif.Write(to, r) },
}

func formatNames() []string {
	return append([]string{"text", "json"}, slices.Sorted(maps.Keys(writers))...)
}

// output is a flag that names a file to write.
type output struct {
	flag, format string
	earlier      outfile.Earlier
	usage        string
	path         string
}

// publishFlags are those of every command that diagnoses: the gate, and the formats for CI and editors.
type publishFlags struct {
	failOn           []string
	baseline, format string
	update, markdown bool
	outputs          []*output
}

func (f *publishFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.failOn, "fail-on", nil, "exit with status 1 on these `findings`: any, rules, fixable, a rule, 10%, fixable:5%; also gaps (missing evidence), or none")
	flags.StringVar(&f.baseline, "baseline", "", "the `file` of accepted findings, which do not fail (default: "+gate.BaselineName+", if there is one)")
	flags.BoolVar(&f.update, "update-baseline", false, "accept this run's findings, and write the baseline")
	flags.StringVar(&f.format, "format", "", "print in this `format`: "+strings.Join(formatNames(), ", "))
	flags.BoolVar(&f.markdown, "markdown", false, "print Markdown, for a pull request")
	f.outputs = []*output{
		{flag: "sarif", format: "sarif", earlier: outfile.Contains("{", "sarif"), usage: "also write SARIF to this `file`"},
		{flag: "code-quality", format: "gitlab", earlier: outfile.StartsWith(`[{"description":`, "[]"), usage: "also write a Code Quality report for GitLab to this `file`"},
		{flag: "summary", format: "markdown", earlier: outfile.StartsWith("###whet"), usage: "also write Markdown to this `file`, such as \"$GITHUB_STEP_SUMMARY\""},
	}
	for _, o := range f.outputs {
		flags.StringVar(&o.path, o.flag, "", o.usage)
	}
	// These fail only for a flag that is not there.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formatNames(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(gate.Words(), cobra.ShellCompDirectiveNoFileComp))
}

// chooseFormat settles what goes to standard output.
func (f *publishFlags) chooseFormat(cmd *cobra.Command, json bool) error {
	f.format = strings.ToLower(f.format)
	if f.format != "" && !slices.Contains(formatNames(), f.format) {
		return fault.New("%q is not a format", f.format).Try("%s", unit.Suggest(f.format, formatNames(), "the formats are"))
	}
	wanted := []string{f.format}
	if json {
		wanted = append(wanted, "json")
	}
	if f.markdown {
		wanted = append(wanted, "markdown")
	}
	for _, o := range f.outputs {
		if o.path == "-" {
			wanted, o.path = append(wanted, o.format), ""
		} else if o.path == "" && cmd.Flags().Changed(o.flag) {
			return fault.New("--%s names no file", o.flag).Try("give one; if it comes from a variable, that is not set")
		}
	}
	if page := cmd.Flags().Lookup("output"); page != nil && page.Value.String() == "-" {
		wanted = append(wanted, "html")
	}
	wanted = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(wanted))), func(name string) bool { return name == "" })
	if len(wanted) > 1 && !slices.Equal(wanted, []string{"html", "json"}) { // which the command refuses by itself
		return fault.New("standard output cannot be both %s and %s", wanted[0], wanted[1]).Try("print one, and give a file to --sarif, --summary or --code-quality")
	}
	if len(wanted) > 0 {
		f.format = wanted[len(wanted)-1]
	}
	return nil
}

// check fails before the slow work if a file could not be written after it.
func (o *output) check(dir string) error {
	o.path = fspath.Resolve(dir, o.path)
	if fspath.IsDir(o.path) {
		return fault.New("--%s needs a file to write, and %s is a folder", o.flag, o.path).Try("name a file after --%s", o.flag)
	}
	if o.appends() && fspath.Exists(o.path) {
		return nil
	}
	return outfile.Check("--"+o.flag, o.path, o.earlier)
}

// appends reports whether the file is the page of a GitHub step, which other commands write to as well.
func (o *output) appends() bool {
	page := os.Getenv("GITHUB_STEP_SUMMARY")
	return o.flag == "summary" && page != "" && (filepath.Clean(page) == o.path || fspath.Same(page, o.path))
}

// findBaseline returns the baseline's path, or "" if none is in use.
func (f *publishFlags) findBaseline(dir string, gated bool, settings func() (*config.File, error)) (string, error) {
	if f.baseline == "none" && !f.update {
		return "", nil
	} else if f.baseline == "none" {
		return "", fault.New("--update-baseline needs a baseline").Try("leave out --baseline none")
	} else if f.baseline != "" {
		return fspath.Resolve(dir, f.baseline), nil
	} else if !gated && !f.update {
		return "", nil
	}
	file, err := settings()
	if err != nil {
		return "", err
	}
	if file != nil {
		if i := slices.IndexFunc(file.Gate, func(s config.Setting) bool { return s.Key == "baseline" }); i >= 0 {
			names, err := file.Gate[i].Expanded()
			return fspath.Resolve(filepath.Dir(file.Path), strings.Join(names, "")), err
		}
	}
	if usual := filepath.Join(cmp.Or(gotool.Root(dir), dir), gate.BaselineName); f.update || fspath.Exists(usual) {
		return usual, nil
	}
	return "", nil
}
