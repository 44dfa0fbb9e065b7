package source

import (
	"context"
	"go/build"
	"go/version"
	"os"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/toolchain/gotool"
)

// ownRelease is the release that built whet, such as go1.27. Its parser and its type checker are
// whet's, so that is the newest language that whet can read.
var ownRelease = build.Default.ReleaseTags[len(build.Default.ReleaseTags)-1]

// isNewer reports whether a Go version belongs to a later release than the one that built whet.
func isNewer(goVersion string) bool { return version.Compare(version.Lang(goVersion), ownRelease) > 0 }

// OpenTool is gotool.Open for a command that cannot do without the types of the user's source.
func OpenTool(ctx context.Context, dir string, flags []string) (*gotool.Tool, error) {
	tool, err := gotool.Open(ctx, dir, flags)
	if err != nil {
		return nil, err
	}
	if err := CheckLanguage(tool); err != nil {
		tool.Close()
		return nil, err
	}
	return tool, nil
}

// CheckLanguage fails if the module or workspace is written in a newer Go than whet can read.
// The go command keeps their go line at or above that of every dependency, so those need no look.
func CheckLanguage(tool *gotool.Tool) error {
	for _, file := range []string{tool.Env.GOMOD, tool.Env.GOWORK} {
		needed := goLine(file)
		// If the go command is too old as well, its own error is the one to mend first.
		if isNewer(needed) && isNewer(tool.Env.Release()) {
			return fault.New("%s needs %s, and this whet, built with %s, cannot read that language", file, version.Lang(needed), ownRelease).
				Try("install a newer release of whet, or build it again in its source folder: `GOTOOLCHAIN=%s go install ./cmd/whet`", tool.Env.Release())
		}
	}
	return nil
}

// goLine returns the version that a go.mod or go.work asks for, or "". The go command reports one that is malformed.
func goLine(file string) string {
	content, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	parsed, err := modfile.ParseLax(file, content, nil)
	if err != nil || parsed.Go == nil {
		return ""
	}
	return "go" + parsed.Go.Version
}
