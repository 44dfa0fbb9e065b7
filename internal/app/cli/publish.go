package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/gate"
	"whet.example/whet/internal/app/outfile"
	"whet.example/whet/internal/app/report/ci"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// addCIFlags gives a command that diagnoses the gate, and the formats for CI and editors.
func (a *app) addCIFlags(cmd *cobra.Command) *cobra.Command {
	f := new(publishFlags)
	f.register(cmd)
	work := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := a.startPublisher(cmd, f)
		if err == nil {
			err = work(cmd, args)
		}
		return a.publisher.end(err)
	}
	return cmd
}

// diagnosing marks a command that always gives a diagnosis, so that the document of its error has one too.
func (a *app) diagnosing(cmd *cobra.Command) *cobra.Command {
	work := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.diagnoses = true
		return work(cmd, args)
	}
	return cmd
}

// publisher gates a command's diagnosis, and writes it for machines.
type publisher struct {
	*app
	print    writer // nil for text and JSON
	format   string
	outputs  []*output
	gate     gate.Request
	startDir string
	done     bool
}

func (a *app) startPublisher(cmd *cobra.Command, f *publishFlags) error {
	dir, err := a.session.WorkDir()
	if err = cmp.Or(err, f.chooseFormat(cmd, a.json)); err != nil {
		return err
	}
	a.json = a.json || f.format == "json"
	p := &publisher{app: a, print: writers[f.format], format: f.format, startDir: dir}
	for _, o := range f.outputs {
		if o.path == "" {
			continue
		}
		if err := o.check(dir); err != nil {
			return err
		}
		if slices.ContainsFunc(p.outputs, func(other *output) bool { return other.path == o.path }) {
			return fault.New("%s is named for two formats", o.path).Try("give each a file of its own")
		}
		p.outputs = append(p.outputs, o)
	}
	a.publisher = p
	if cmd.Flags().Changed("fail-on") && len(f.failOn) == 0 {
		return fault.New("--fail-on names nothing").Try("give any, or none for no gate")
	}
	p.gate.Policy, err = gate.ParsePolicy(f.failOn)
	if err != nil {
		return err
	}
	path, err := f.findBaseline(dir, !p.gate.Policy.IsZero(), a.readSettings)
	if err != nil || path == "" {
		return err
	}
	p.gate.BaselinePath, p.gate.Baseline = path, new(gate.Baseline)
	if !f.update || fspath.Exists(path) {
		p.gate.Baseline, err = gate.ReadBaseline(path)
	}
	if err != nil || !f.update {
		return err
	}
	p.gate.Update = func(content []byte) error {
		_, err := outfile.Write(path, func(to io.Writer) error {
			_, err := to.Write(content)
			return err
		})
		return err
	}
	return outfile.CheckWritable(path)
}

// prints reports whether standard output is taken.
func (p *publisher) prints() bool { return p != nil && p.print != nil }

func (p *publisher) wanted() bool {
	return p != nil && !p.done && (p.prints() || len(p.outputs) > 0 || !p.gate.IsZero())
}

// publish judges the diagnosis and writes it out, or else the error that the command ended with.
func (p *publisher) publish() error {
	if !p.wanted() {
		return nil
	}
	report := &ci.Report{Version: ownVersion(), Dir: p.out.Dir, Module: gotool.Root(p.startDir)}
	if p.doc.Error == nil {
		r := p.storedRun()
		if err := p.judge(r); err != nil {
			return err
		}
		p.place(report, r)
	}
	report.Document, p.done = p.doc, true
	if report.Module == "" {
		report.Module = p.startDir
	}
	var errs []error
	for _, o := range p.outputs {
		errs = append(errs, o.write(report))
	}
	p.progress.Pause()
	if p.prints() {
		errs = append(errs, p.print(report, p.out.Out))
	}
	if p.doc.Error == nil {
		p.tell()
	}
	return cmp.Or(errs...)
}

// tell writes for a person what the format on standard output does not.
func (p *publisher) tell() {
	if p.format == "lines" {
		p.errs.Gaps(p.doc.Gaps)
	}
	p.show(func(out *term.Printer) { out.Gate(p.doc.Diagnosis) })
	if p.prints() {
		p.errs.Gate(p.doc.Diagnosis)
	}
}

// storedRun returns the run that was diagnosed, as far as it is known, or nil.
func (p *publisher) storedRun() *run.Run {
	about := p.doc.Run
	if about == nil {
		return nil
	}
	if r, err := run.Open(about.Path); err == nil {
		return r
	}
	return &run.Run{Manifest: run.Manifest{ID: about.ID, Kind: about.Kind, Status: about.Status}}
}

func (p *publisher) judge(r *run.Run) error {
	d := p.doc.Diagnosis
	if d == nil || d.Findings == nil {
		return fault.New("this result has no findings to gate or to write in another format").Try("leave those flags out; a comparison has --max-regression and --markdown")
	}
	return gate.Run(p.gate, &gate.Evidence{Diagnosis: d, Run: r, Fixes: p.doc.Optimization})
}

// place tells a report where the run's source is, and what the accepted fixes make of it.
func (p *publisher) place(report *ci.Report, r *run.Run) {
	if r == nil || r.Foreign() || r.Path == "" {
		return
	}
	report.Measured = r.Root
	if fspath.IsDir(r.Root) {
		report.Module = r.Root
	}
	record := fix.Stored(r)
	if record == nil || p.doc.Optimization == nil || !slices.Equal(record.Patches, p.doc.Patches) {
		return
	}
	report.Rewritten = map[string]ci.Change{}
	for file, stored := range record.Files {
		before, _ := os.ReadFile(report.Local(file)) // a file that has gone or changed gets no fix
		if after, err := os.ReadFile(r.File(stored)); err == nil && run.Sum(before) == r.Sources[file] {
			report.Rewritten[file] = ci.Change{Before: before, After: after}
		}
	}
}

func (o *output) write(report *ci.Report) error {
	write := func(to io.Writer) error { return writers[o.format](report, to) }
	if !o.appends() {
		_, err := outfile.Write(o.path, write)
		return err
	}
	file, err := os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err == nil {
		err = errors.Join(write(file), file.Close())
	}
	if err != nil {
		return fault.New("cannot write the summary: %v", err).Try("check that GITHUB_STEP_SUMMARY names a file that you can write to")
	}
	return nil
}

// end turns a failed gate into the command's error.
func (p *publisher) end(err error) error {
	if err == nil {
		err = p.publish()
	}
	if err != nil || p == nil || p.gate.Policy.IsZero() || !p.done || p.doc.Gate.Passed {
		return err
	}
	return gateFailed("the gate failed: " + p.doc.Gate.Failures[0])
}
