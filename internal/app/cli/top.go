package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/inspect"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
)

func (a *app) topCommand() *cobra.Command {
	var f viewFlags
	var o view.TopOptions
	cmd := &cobra.Command{
		Use:   "top [PATH...]",
		Short: "Rank functions, lines, files, packages or modules by cost",
		Long:  "Flat is a function's own cost, and cum includes what it calls.\n" + pathsHelp,
		Example: `  whet top cpu.pprof --cum
  whet top heap-2.pprof --base heap-1.pprof --by line
  whet top profiles/ --group route -n 5`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.By = strings.TrimSuffix(o.By, "s")
			if !slices.Contains(view.Grains, o.By) {
				return usageError(cmd, "--by is one of %s", strings.Join(view.Grains, ", "))
			}
			return a.look(&f, args, false, func(req inspect.Request) (*result.View, error) {
				return inspect.Top(cmd.Context(), &a.session, req, o)
			})
		},
	}
	cmd.Flags().BoolVar(&o.Cum, "cum", false, "sort by cumulative cost")
	cmd.Flags().StringVar(&o.By, "by", "function", "add up by this `grain`: "+strings.Join(view.Grains, ", "))
	cmd.Flags().StringVar(&o.Group, "group", "", "give a table for each value of this `label`")
	f.register(cmd, "show this `number` of rows; 0 for all, as under --json", 20)
	return cmd
}

func (a *app) peekCommand() *cobra.Command {
	var f viewFlags
	cmd := &cobra.Command{
		Use:     "peek REGEXP [PATH...]",
		Short:   "Show the callers and callees of functions",
		Long:    pathsHelp,
		Example: "  whet peek 'runtime.mallocgc$' cpu.pprof",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, paths, err := a.namesAndPaths(cmd, args)
			if err != nil {
				return err
			}
			return a.look(&f, paths, false, func(req inspect.Request) (*result.View, error) {
				return inspect.Peek(cmd.Context(), &a.session, req, names)
			})
		},
	}
	f.register(cmd, mostFunctions, 20)
	return cmd
}

const mostFunctions = "show this `number` of the heaviest functions; 0 for all, as under --json"
