package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/inspect"
	"whet.example/whet/internal/formats/result"
)

func (a *app) listCommand() *cobra.Command {
	var (
		f          viewFlags
		build      buildFlags
		packages   []string
		all, plain bool
	)
	cmd := &cobra.Command{
		Use:   "list REGEXP [PATH...]",
		Short: "Show source with the cost of each line, and what the compiler decided",
		Long: "Beside each line that has a cost: what escapes and how, what is inlined or why not, bounds checks\nand large copies. Branches that were removed are marked too.\n" +
			pathsHelp + "\nWith --compiler there is no profile, and REGEXP may be left out.",
		Example: `  whet list 'api.Slug' cpu.pprof
  whet list --compiler ./api            in place of go build -gcflags=-m`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(packages) > 0 {
				return a.listCompiler(cmd, packages, args, build.list())
			}
			names, paths, err := a.namesAndPaths(cmd, args)
			if err != nil {
				return err
			}
			return a.look(&f, paths, all, func(req inspect.Request) (*result.View, error) {
				req.BuildFlags = build.list()
				return inspect.List(cmd.Context(), &a.session, req, names, plain)
			})
		},
	}
	cmd.Flags().StringArrayVar(&packages, "compiler", nil, "show the compiler's decisions for this `package`, with no profile; may be repeated")
	cmd.Flags().BoolVar(&all, "all", false, "show the compiler's decisions on every line, not only on those with a cost")
	cmd.Flags().BoolVar(&plain, "no-compiler", false, "leave out the compiler's decisions, which take a build")
	f.register(cmd, mostFunctions, 20)
	build.register(cmd)
	return cmd
}

func (a *app) listCompiler(cmd *cobra.Command, packages, args, buildFlags []string) error {
	// A shell may have made several packages of one.
	for len(args) > 0 && (strings.HasPrefix(args[0], "./") || strings.HasPrefix(args[0], "../")) {
		packages, args = append(packages, args[0]), args[1:]
	}
	if len(args) > 1 {
		return usageError(cmd, "--compiler takes no profile: leave it out to see costs and decisions together")
	}
	names, _, err := a.namesAndPaths(cmd, append(args, ""))
	if err != nil {
		return err
	}
	v, err := inspect.Compiler(cmd.Context(), &a.session, packages, names, buildFlags)
	if err != nil {
		return err
	}
	return a.showView(v, true)
}
