package cli

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/report/callgraph"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

var (
	exportFormats = []string{"svg", "dot", "folded", "pprof"}
	extensions    = map[string]string{
		".svg": "svg", ".dot": "dot", ".gv": "dot", ".folded": "folded", ".collapsed": "folded", ".txt": "folded",
		".gz": "pprof", ".pb": "pprof", ".pprof": "pprof", ".prof": "pprof", ".pgo": "pprof",
	}
)

// mostNodes keeps a graph quick to lay out. Long before that, it is too large to read.
const mostNodes = 300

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
			return a.look(cmd.Context(), &f, args, false, func(q *view.Query, in *analyze.Inputs) (*result.View, error) {
				if all := (&analyze.Inputs{Gatherer: in.Gatherer, Files: slices.Concat(q.Files, q.Base)}); output != "" && all.Holds(output) {
					return nil, errOverwrite(output)
				}
				set, v, err := view.Merge(cmd.Context(), q)
				if err != nil {
					return nil, err
				}
				if strings.EqualFold(filepath.Ext(output), ".pgo") {
					if set.Kind != run.CPU {
						return nil, fault.New("PGO needs a CPU profile, and this is %s", input.Describe(set.Kind)).Try("name CPU profiles, or write to a .pprof file")
					}
					set = prof.ForPGO(set)
				}
				write := func(to io.Writer) error {
					return export(to, format, set, v.Profile, min(cmp.Or(f.rows, mostNodes), mostNodes))
				}
				if output == "" {
					a.errs.Gaps(v.Gaps)
					return nil, write(a.out.Out)
				}
				v.Export = &result.Export{Format: format, Path: in.Resolve(output)}
				if err := checkExport(v.Export.Path, format, set.Kind); err != nil {
					return nil, err
				}
				v.Export.Bytes, err = writeOutput(v.Export.Path, write)
				return v, err
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `file`")
	cmd.Flags().StringVar(&format, "format", "", "the `format`: "+strings.Join(exportFormats, ", "))
	f.register(cmd, "draw this `number` of functions in a graph, up to 300", 60)
	return cmd
}

func export(to io.Writer, format string, set *stack.Set, scope *result.Scope, nodes int) (err error) {
	switch format {
	case "pprof":
		return prof.Write(to, set)
	case "folded":
		return view.Folded(to, set, redact.Clean)
	case "dot":
		_, err = to.Write(callgraph.Drawing{CallGraph: view.Graph(set, nodes), Scope: scope}.DOT())
	default:
		_, err = to.Write(callgraph.Drawing{CallGraph: view.Graph(set, nodes), Scope: scope}.SVG())
	}
	return err
}

// checkExport refuses to replace anything but an earlier export. A heap profile is not replaced by a CPU profile.
func checkExport(path, format, kind string) error {
	if format != "pprof" {
		return checkOutput("-o", path, map[string]earlierOutput{"svg": earlierSVG, "dot": earlierDOT, "folded": earlierFolded}[format])
	}
	return checkOutput("-o", path, func([]byte) bool {
		earlier, err := prof.Read(path)
		return err == nil && (earlier.Kind == kind || earlier.Len() == 0)
	})
}
