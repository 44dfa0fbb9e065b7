package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/formats/result"
)

// A release sets these with the linker's -X. Any other build has what the go command noted.
var releaseVersion, releaseCommit, releaseDate string

// aboutCommands are the commands that speak of whet itself.
func (a *app) aboutCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use:     "version",
		Short:   "Name this build of whet",
		Example: "  whet version\n  whet version --json",
		Args:    atMost(0),
		RunE: func(*cobra.Command, []string) error {
			b := ownBuild()
			a.show(func(p *term.Printer) {
				p.Line("whet %s", b.Version)
				if b.Commit != "" {
					changes := ""
					if b.Modified {
						changes = ", with changes"
					}
					p.Line("commit %s of %s%s", b.Commit, cmp.Or(b.Date, "an unknown date"), changes)
				}
				p.Line("built with %s for %s", b.GoVersion, b.Platform)
			})
			return a.emit(map[string]any{"schema": result.Schema, "build": b})
		},
	}}
}

func ownBuild() result.Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	noted := map[string]string{}
	for _, s := range info.Settings {
		noted[s.Key] = s.Value
	}
	return result.Build{
		Version: cmp.Or(releaseVersion, info.Main.Version, "(unknown)"), Commit: cmp.Or(releaseCommit, noted["vcs.revision"]),
		Date: cmp.Or(releaseDate, noted["vcs.time"]), Modified: noted["vcs.modified"] == "true",
		GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func ownVersion() string {
	b := ownBuild()
	return b.Version + " " + b.GoVersion
}
