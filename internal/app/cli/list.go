package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/diagnose/listing"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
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
			return a.look(cmd.Context(), &f, paths, all, func(q *view.Query, in *analyze.Inputs) (*result.View, error) {
				v, extents, err := view.Lines(cmd.Context(), q, names)
				if err != nil {
					return nil, err
				}
				lister, done := a.lister(cmd.Context(), in, build.list())
				defer done()
				lister.Plain, v.Listings = plain, firstOf(v.Listings, f.most(a.json), v)
				return v, lister.Fill(cmd.Context(), v, extents)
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
	dir, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	tool, err := gotool.Open(cmd.Context(), dir, buildFlags)
	if err != nil {
		return err
	}
	defer tool.Close()
	v, err := (&listing.Lister{Tool: tool, Progress: a.progress}).Compiler(cmd.Context(), packages, names)
	if err != nil {
		return err
	}
	return a.showView(v, true)
}

// lister looks for source where a run was built, or else here.
func (a *app) lister(ctx context.Context, in *analyze.Inputs, buildFlags []string) (*listing.Lister, func()) {
	l := &listing.Lister{Progress: a.progress}
	if len(in.Runs) > 0 && !in.Runs[0].Foreign() && fspath.IsDir(in.Runs[0].Dir) {
		r := in.Runs[0]
		if tool, err := gotool.Open(ctx, r.Dir, slices.Concat(r.BuildFlags, buildFlags)); err == nil {
			l.Tool, l.Sums = tool, r.Sources
			return l, tool.Close
		}
	}
	var done func()
	l.Tool, done = a.session.OptionalGo(ctx, buildFlags)
	return l, done
}
