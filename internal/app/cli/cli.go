// Package cli is the command line: flags, progress, signals and the exit status.
package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

// The exit statuses.
const (
	exitDone        = 0
	exitGate        = 1
	exitBadInput    = 2
	exitUndecided   = 3
	exitInterrupted = 130
)

// gateFailed ends a command that has done its work and printed its result, which is bad news.
type gateFailed string

func (g gateFailed) Error() string { return string(g) }

// undecided ends a gate that has printed its result, but could neither pass nor fail.
type undecided string

func (u undecided) Error() string { return string(u) }

// app is one invocation.
type app struct {
	out, errs *term.Printer
	progress  *term.Progress
	signals   *signals

	session project.Session

	json bool
	// doc gathers the result as it comes, so that --json still gives what came before an error.
	doc       result.Document
	diagnoses bool
	fields    map[string]any // for the error document of a command that has no use for doc
	browse    string         // a page to open at the end
	publisher *publisher     // nil unless the command diagnoses
	settings  settings
}

// Main runs a command line, and returns the exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	signals, ctx, stop := watchSignals()
	defer stop()
	stdout = ignoringClosedPipe(stdout)
	a := &app{signals: signals, out: term.NewPrinter(stdout), errs: term.NewPrinter(stderr), progress: term.NewProgress(stderr)}
	a.session = project.Session{Stdin: os.Stdin, Progress: a.progress, Frontend: a}
	defer a.openPage()
	defer proc.AdoptOrphans()()
	a.doc.Schema = result.Schema
	fault.Fatal = func(err error) {
		a.progress.Pause()
		a.fail(err)
		os.Exit(exitBadInput)
	}
	root := a.commands()
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(withLongFlags(root, args))
	err := execute(ctx, root)
	a.progress.Pause()
	if err == nil {
		err = a.out.Err()
	}
	if err == nil {
		return exitDone
	}
	if gate, ok := errors.AsType[gateFailed](err); ok {
		a.errs.Error(fault.New("%s", gate))
		return exitGate
	}
	if open, ok := errors.AsType[undecided](err); ok {
		a.errs.Error(fault.New("%s", open))
		return exitUndecided
	}
	// A flag that does not parse can come before --json.
	own, _ := splitArgs(args)
	a.json = a.json || slices.Contains(own, "--json") || slices.Contains(own, "-json")
	if ctx.Err() != nil {
		a.fail(a.interrupted())
		return exitInterrupted
	}
	a.fail(err)
	return exitBadInput
}

// execute runs the command. A panic is its error, and what the command has deferred is still cleaned up.
func execute(ctx context.Context, root *cobra.Command) (err error) {
	defer fault.Recover(&err)
	return root.ExecuteContext(ctx)
}

func (a *app) commands() *cobra.Command {
	root := &cobra.Command{
		Use:   "whet",
		Short: "whet finds what makes a Go program slow, fixes it, and proves the fix",
		Example: `  whet bench ./api          say which lines cost the most, and why
  whet bench ./api --fix    and write a patch that is measured faster and behaves the same
  whet fix --write          apply that patch
  whet run ./cmd/api --load localhost:8080/items    the same for a whole service`,
		Version: ownVersion(), SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		PersistentPreRunE: prepare, Args: subcommandsOnly, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document")
	root.PersistentFlags().StringVarP(&a.session.Dir, "dir", "C", "", "work as if started in this `folder`")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		a.diagnosing(a.addWorkloadAndCIFlags(a.benchCommand(), &choiceFlags{})),
		a.diagnosing(a.addWorkloadAndCIFlags(a.runCommand(), &choiceFlags{ofProgram: true})),
		a.diagnosing(a.addCIFlags(a.attachCommand())),
		a.diagnosing(a.addCIFlags(a.analyzeCommand())),
		a.diagnosing(a.addCIFlags(a.fixCommand())),
		a.diagnosing(a.addCIFlags(a.traceCommand())),
		a.addCIFlags(a.reportCommand()),
		a.addCIFlags(a.pullCommand()),
		a.addWorkloadFlags(a.compareCommand(), &choiceFlags{hasSides: true}),
		a.verifyCommand(), a.extractCommand(), a.tuneCommand(), a.loadCommand(), a.mirrorCommand(), a.pushCommand(), a.runsCommand(),
		a.topCommand(), a.listCommand(), a.peekCommand(), a.disasmCommand(), a.exportCommand(), a.addFindings(a.explainCommand()),
		a.mcpCommand(), a.skillCommand(),
	)
	root.AddCommand(a.aboutCommands()...)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil { // cobra's own takes an unknown shell for a call for help
		completion.Args, completion.RunE = subcommandsOnly, root.RunE
	}
	a.addCompletions(root)
	return root
}

// prepare runs before every command.
func prepare(cmd *cobra.Command, args []string) error {
	learnSecrets(cmd, args)
	return checkFileFlags(cmd, args)
}

// show writes part of the result for a person. Under --json or another format it does nothing.
func (a *app) show(write func(*term.Printer)) {
	if !a.json && !a.publisher.prints() {
		a.progress.Pause()
		write(a.out)
	}
}

// emit ends a command's result. It gates and publishes a diagnosis, and writes the one document of --json.
func (a *app) emit(document any) error {
	if err := a.publisher.publish(); !a.json || (err != nil && a.doc.Error == nil) {
		return err
	}
	a.progress.Pause()
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	_, err := a.out.Out.Write(redact.JSON(encoded.Bytes()))
	return err
}

func (a *app) interrupted() error {
	if a.doc.Run == nil || a.doc.Run.Workloads == 0 {
		return fault.New("interrupted")
	}
	return fault.New("interrupted").Try("what was captured is kept: `whet runs show %s` diagnoses it", a.doc.Run.ID)
}

func (a *app) fail(err error) {
	e := *fault.From(err)
	a.errs.Error(&e)
	a.doc.Error = &e
	if a.diagnoses && a.doc.Diagnosis == nil {
		a.doc.Diagnosis = &result.Diagnosis{Benchmarks: []result.Benchmark{}, Findings: []result.Finding{}, Gaps: []result.Gap{
			{What: "the diagnosis", Why: "was not made: " + e.Cause, Remedy: e.Remedy, Detail: e.Detail},
		}}
	}
	var document any = a.doc
	if a.fields != nil {
		a.fields["schema"], a.fields["error"], document = result.Schema, &e, a.fields
	}
	_ = a.emit(document) // the error is on standard error, and in the exit status
}
