package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/verify"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
)

type verifyFlags struct {
	patch         string
	vouch, assume []string
	rounds        int
	all, keep     bool
	message       string
	rerunFlags
	page     pageFlags
	noSource bool
}

func (a *app) verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [RUN]",
		Short: "Prove that anyone's change keeps its behaviour, and is faster",
		Long: `Puts a patch file, or your edits since the run, through the proof: the tests, the changed lines
reached, old against new on generated inputs, and speed. A difference comes with the smallest input
that shows it, as a test. The exit status is 0 if the behaviour is the same, 1 if it changed, and
3 if part of the change could not be compared. Your files never change.
The verdict is accepted, rejected, or withheld if the change could not be proved either way.
With --keep, an accepted edit becomes the new baseline, and is profiled for the next step.
RUN is an id or a folder, and defaults to the latest run.`,
		Example: `  whet bench ./api && $EDITOR api/slug.go && whet verify
  whet verify --keep                      take a step, and see what to work on next
  whet verify --patch faster.diff
  whet verify --vouch 'Store.Flush' --assume 'Find: slices.IsSorted(list)'
  git diff main topic | whet verify --patch -`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.fields = map[string]any{}
			if cmd.Flags().Changed("patch") && f.patch == "" {
				return fault.New("--patch is empty").Try("give it a file, or leave it out to verify the edits since the run")
			}
			if f.message != "" && !f.keep {
				return fault.New("--message is the subject of a kept step").Try("add --keep")
			}
			if err := cmp.Or(f.limits.check(), f.page.start(a, f.noSource)); err != nil {
				return err
			}
			return a.verify(cmd, &f, args)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.patch, "patch", "", "a unified diff in this `file`, or - for standard input (default: the edits since the run)")
	cmd.Flags().BoolVar(&f.keep, "keep", false, "if the edits are accepted, make them the new baseline and profile again")
	cmd.Flags().StringVarP(&f.message, "message", "m", "", "the `subject` of the kept step's commit")
	cmd.Flags().StringArrayVar(&f.vouch, "vouch", nil, "answer for this changed `function` yourself: what is unchecked in it is set aside (repeatable)")
	cmd.Flags().StringArrayVar(&f.assume, "assume", nil, "compare only the calls that meet this `precondition`, as in 'Find: slices.IsSorted(list)' (repeatable)")
	cmd.Flags().IntVar(&f.rounds, "rounds", 0, "time each workload for up to this `number` of rounds (default: 48, fewer when they are slow)")
	cmd.Flags().BoolVar(&f.all, "all", false, "make every check even after one has failed, and show every check, function, difference and unchecked line")
	f.page.register(cmd)
	cmd.Flags().BoolVar(&f.noSource, "no-source", false, "leave the code out of the page, for sharing")
	f.register(cmd)
	return cmd
}

func (f *verifyFlags) options(cmd *cobra.Command) (verify.Options, error) {
	if err := experiment.CheckRounds(f.rounds); err != nil && cmd.Flags().Changed("rounds") {
		return verify.Options{}, err
	}
	o, err := usersWord(f.vouch, f.assume)
	o.Rounds = f.rounds
	return o, err
}

// usersWord reads the values of --vouch and --assume.
func usersWord(vouch, assume []string) (o verify.Options, err error) {
	for _, name := range vouch {
		if name = strings.TrimSpace(name); name == "" {
			return o, fault.New("--vouch is empty").Try("give it the name of a changed function, such as Parse or Store.Flush")
		}
		o.Vouch = append(o.Vouch, name)
	}
	for _, text := range assume {
		assumption, err := verify.ParseAssumption(text)
		if err != nil {
			return o, err
		}
		o.Assume = append(o.Assume, assumption)
	}
	return o, nil
}

func readPatch(name, here string) (*verify.Patch, error) {
	if name == "" {
		return nil, nil
	}
	if name == "-" {
		return verify.ReadPatch("on standard input", os.Stdin)
	}
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(here, name)
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		file, err = os.Open(name) // beside the user, and not in the folder of -C
	}
	if err != nil {
		return nil, fault.New("cannot read the patch: %v", err).Try("give --patch the path of a file")
	}
	defer func() { _ = file.Close() }()
	return verify.ReadPatch(name, file)
}

func (a *app) verify(cmd *cobra.Command, f *verifyFlags, args []string) error {
	ctx := cmd.Context()
	names, passed := positional(cmd, args)
	name := strings.Join(names, "")
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	here, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return fault.New("%s is a file, not a run", name).Try("if it is a patch, run `whet verify --patch %s`", name)
	}
	patch, err := readPatch(f.patch, here)
	if err != nil {
		return err
	}
	rerun, err := a.rerun(cmd, &f.rerunFlags, name, passed)
	if err != nil {
		return err
	}
	// A script and a page get every check.
	options.Quick = !f.all && !a.json && f.page.report == nil
	verification, err := verify.Run(ctx, &a.session, verify.Request{Rerun: rerun, Patch: patch, Options: options, Keep: f.keep, Message: f.message})
	if err != nil {
		return err
	}
	a.show(func(out *term.Printer) {
		out.Verification(verification, f.all)
		out.Loop(verification)
		out.AfterVerification(verification)
	})
	if err := f.page.finish(a, html.Story{Run: project.Describe(rerun.Run), Verification: verification}); err != nil {
		return err
	}
	document := struct {
		Schema int         `json:"schema"`
		Run    *result.Run `json:"run"`
		*result.Verification
	}{result.Schema, project.Describe(rerun.Run), verification}
	if ctx.Err() != nil && verification.Behaviour != result.BehaviourChanged {
		return a.failWith(document, ctx.Err())
	}
	if err := a.emit(document); err != nil {
		return err
	}
	switch verification.Behaviour {
	case result.BehaviourChanged:
		return gateFailed("the change does not keep the code's behaviour")
	case result.BehaviourUnknown:
		return undecided("the change was not shown to keep the code's behaviour")
	}
	return nil
}

// failWith ends a command with an error, and keeps its result in the error's JSON document.
func (a *app) failWith(document any, cause error) error {
	var fields map[string]json.RawMessage
	data, err := json.Marshal(document)
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	for key, value := range fields {
		a.fields[key] = value
	}
	return cmp.Or(cause, err)
}
