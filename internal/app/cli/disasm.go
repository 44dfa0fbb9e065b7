package cli

import (
	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/inspect"
	"whet.example/whet/internal/formats/result"
)

func (a *app) disasmCommand() *cobra.Command {
	var f viewFlags
	var build buildFlags
	var binary string
	cmd := &cobra.Command{
		Use:   "disasm REGEXP [PATH...]",
		Short: "Show machine code with the cost of each instruction",
		Long: pathsHelp + `
It needs the binary, for amd64 or arm64. whet looks among the paths, where the profile says it was,
and beside the profile; for a run of its own it builds it again.`,
		Example: "  whet disasm 'api.Slug' cpu.pprof --binary ./server",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, paths, err := a.namesAndPaths(cmd, args)
			if err != nil {
				return err
			}
			return a.look(&f, paths, false, func(req inspect.Request) (*result.View, error) {
				req.BuildFlags = build.list()
				return inspect.Disasm(cmd.Context(), &a.session, req, names, binary)
			})
		},
	}
	cmd.Flags().StringVar(&binary, "binary", "", "the executable `file` that was profiled")
	f.register(cmd, mostFunctions, 20)
	build.register(cmd)
	return cmd
}
