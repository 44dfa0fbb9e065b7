package cli

import (
	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/rules"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain [RULE]",
		Short:   "Teach the mechanism behind a rule, with a before and after",
		Example: "  whet explain                      list the rules\n  whet explain string-concat-loop",
		Args:    atMost(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.explain(args) },
	}
	for _, r := range rules.All() {
		cmd.ValidArgs = append(cmd.ValidArgs, r.Name)
	}
	return cmd
}

func (a *app) explain(names []string) error {
	chosen := rules.All()
	if len(names) == 0 {
		a.show(func(p *term.Printer) { p.Rules(chosen) })
	} else if r := rules.Named(names[0]); r != nil {
		chosen = []*rules.Rule{r}
		a.show(func(p *term.Printer) { p.Manual(r) })
	} else {
		return fault.New("there is no rule %q", names[0]).Try("the rules are %s", ruleNames())
	}
	type page struct {
		Name    string `json:"name"`
		Message string `json:"message"`
		Advice  string `json:"advice"`
		rules.Manual
	}
	var pages []page
	for _, r := range chosen {
		pages = append(pages, page{r.Name, r.Message, r.GeneralAdvice(), r.Manual})
	}
	return a.emit(map[string]any{"schema": result.Schema, "rules": pages})
}
