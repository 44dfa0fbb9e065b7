package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/rules"
)

// addCompletions teaches the shells the values of a command and of those beneath it. It goes by the
// words of their help, such as RUN and `file`, so that a new command needs nothing here.
func (a *app) addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.completeArgs
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if complete := a.flagCompletion(cmd, flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // a command's own comes first
		}
	})
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
}

func (a *app) completeArgs(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	has := func(word string) bool { return strings.Contains(cmd.Use, word) }
	switch {
	case has("REGEXP") && len(args) == 0:
	case has("PATH"), has("OLD") && has("PKG"):
		return a.completePath(cmd, args, typed)
	case has("RUN") && len(args) == 0:
		if runs := a.runChoices(typed); len(runs) > 0 {
			return runs, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		}
		return nil, cobra.ShellCompDirectiveFilterDirs
	case has("PKG"):
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completePath offers runs, unless a file is meant: shells offer files only where nothing else is offered.
func (a *app) completePath(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	entries, _ := os.ReadDir(".") // then no file is meant
	if typed == "" || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), typed) }) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.runChoices(typed), cobra.ShellCompDirectiveKeepOrder
}

func (a *app) flagCompletion(cmd *cobra.Command, flag *pflag.Flag) cobra.CompletionFunc {
	value, _ := pflag.UnquoteUsage(flag)
	switch value = strings.ToLower(value); {
	case flag.NoOptDefVal != "", strings.Contains(value, "file"), value == "command":
		return nil
	case value == "folder":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case value == "path":
		return a.completePath
	case value == "run":
		return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.runChoices(typed), cobra.ShellCompDirectiveKeepOrder
		}
	case value == "ids or rules":
		return completeList(func() []string { return append(a.fixChoices(cmd.Flags().Arg(0)), ruleChoices()...) })
	case strings.Contains(value, "rule"):
		return completeList(ruleChoices)
	case slices.Contains([]string{"time", "times", "number", "url", "name", "text", "part", "header", "method", "regexp"}, value):
		return cobra.NoFileCompletions
	}
	return nil
}

// offerChoices completes a flag that takes a list of these values.
func offerChoices(cmd *cobra.Command, flag string, choices []string) {
	// This fails only for a flag that is not there.
	_ = cmd.RegisterFlagCompletionFunc(flag, completeList(func() []string { return choices }))
}

// completeList completes the last of some values that commas separate.
func completeList(choices func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		before := typed[:strings.LastIndexByte(typed, ',')+1]
		for _, choice := range choices() {
			name, _, _ := strings.Cut(choice, "\t")
			if before != "" {
				choice = name // cobra's script for bash drops a choice that has both a comma and a description
			}
			if strings.HasPrefix(before+name, typed) && !slices.Contains(strings.Split(before, ","), name) {
				offers = append(offers, before+choice)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// choice is a value and what it is, on one line and with nothing that could steer a terminal.
func choice(value string, about ...string) string {
	return cobra.CompletionWithDesc(value, strings.Join(strings.Fields(redact.Clean(strings.Join(about, " "))), " "))
}

// runChoices are the stored runs, newest first.
func (a *app) runChoices(typed string) (choices []string) {
	store, err := a.session.Store()
	if err != nil {
		return nil
	}
	runs, _ := store.List()
	if len(runs) > 0 && strings.HasPrefix("latest", typed) {
		choices = append(choices, choice("latest", "the newest run"))
	}
	for _, r := range runs {
		if id := filepath.Base(r.Path); strings.HasPrefix(id, typed) {
			choices = append(choices, choice(id, append([]string{r.Kind}, r.Patterns...)...))
		}
	}
	return choices
}

func ruleChoices() (choices []string) {
	for _, r := range rules.All() {
		choices = append(choices, choice(r.Name, r.Message))
	}
	return choices
}

// fixChoices are the ids of the findings that can be fixed, in the run of that name or else in the latest.
func (a *app) fixChoices(name string) (choices []string) {
	var stored result.Diagnosis
	r, err := a.session.Find(name)
	if err != nil { // the argument of bench or run is a package
		r, err = a.session.Find("")
	}
	if err != nil || r.Read(project.DiagnosisName, &stored) != nil {
		return nil
	}
	for _, f := range stored.Findings {
		if f.Fixable && findingID.MatchString(f.ID) {
			choices = append(choices, choice(f.ID, f.Rule, "in", f.Function))
		}
	}
	return choices
}
