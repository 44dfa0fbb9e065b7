package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/inspect"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/formats/result"
)

var (
	exportFormats = []string{"svg", "dot", "folded", "pprof"}
	extensions    = map[string]string{
		".svg": "svg", ".dot": "dot", ".gv": "dot", ".folded": "folded", ".collapsed": "folded", ".txt": "folded",
		".gz": "pprof", ".pb": "pprof", ".pprof": "pprof", ".prof": "pprof", ".pgo": "pprof",
	}
)

func (a *app) exportCommand() *cobra.Command {
	var f viewFlags
	var output, format string
	cmd := &cobra.Command{
		Use:   "export [PATH...] -o FILE",
		Short: "Write a call graph, folded stacks, or a merged or filtered pprof file",
		Long:  pathsHelp + "\nThe format follows from the name of the file. With no file, it goes to standard output.",
		Example: `  whet export cpu.pprof -o graph.svg
  whet export profiles/ --label route=/api -o default.pgo
  whet export cpu.pprof --format folded`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output == "-" {
				output = ""
			}
			switch format = cmp.Or(format, extensions[strings.ToLower(filepath.Ext(output))]); {
			case !slices.Contains(exportFormats, format):
				return usageError(cmd, "export needs -o with a name such as graph.svg or merged.pb.gz, or else --format, one of %s", strings.Join(exportFormats, ", "))
			case output == "" && (a.json || (format == "pprof" && term.IsTerminal(a.out.Out))):
				return usageError(cmd, "here, export needs a file to write to: add -o FILE")
			}
			return a.look(&f, args, false, func(req inspect.Request) (*result.View, error) {
				req.Rows = f.rows // a graph is no larger under --json
				v, write, err := inspect.Export(cmd.Context(), &a.session, req, format, output)
				if err != nil || output != "" {
					return v, err
				}
				a.errs.Gaps(v.Gaps)
				return nil, write(a.out.Out)
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `file`")
	cmd.Flags().StringVar(&format, "format", "", "the `format`: "+strings.Join(exportFormats, ", "))
	f.register(cmd, "draw this `number` of functions in a graph, up to 300", 60)
	return cmd
}
