package gotool

import (
	"cmp"
	"context"
	"go/version"
	"io"
	"os"
	"slices"
	"strings"

	"whet.example/whet/internal/base/proc"
)

// Explain compiles a package with more flags for the compiler, and hands over each line that it prints.
func (t *Tool) Explain(ctx context.Context, p *Package, files Files, gcflags string, line func(string)) error {
	// Of two -gcflags that match a package only the last counts, so the user's are repeated.
	own := ""
	for _, flag := range slices.Concat(t.Env.Flags(), t.flags.rest) {
		if value, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "gcflags="); ok {
			value = strings.TrimPrefix(value, "all=")
			if strings.HasPrefix(value, "-") {
				own = value
			}
		}
	}
	args := slices.Concat(t.compileCommand(p), t.flags.rest, []string{"-trimpath=false", "-gcflags=" + p.Path() + "=" + strings.TrimSpace(own+" "+gcflags)})
	if len(files) > 0 {
		replaced, err := t.replacements()
		if err != nil {
			return err
		}
		overlay, err := t.writeOverlay(files.With(replaced))
		if err != nil {
			return err
		}
		args = append(args, "-overlay="+overlay)
	}
	target := cmp.Or(p.ForTest, p.Path())
	res, err := proc.Run(ctx, proc.Cmd{
		Path: t.path, Args: append(args, "--", target), Dir: t.Dir, Env: t.Environ(t.Dir), Stdout: io.Discard,
		Line: func(text string) bool { line(text); return true },
	})
	if err == nil && !res.OK() {
		err = &BuildError{Package: p.Path(), Output: res.Output}
	}
	return err
}

// compileCommand is the cheapest go command that runs the compiler on a package. From Go 1.28 on,
// go list -export only type-checks, so there a binary may have to be linked and thrown away.
func (t *Tool) compileCommand(p *Package) []string {
	listCompiles := version.Compare(version.Lang(t.Env.Release()), "go1.28") < 0
	switch {
	case listCompiles && p.ForTest == "":
		return []string{"list", "-export"}
	case listCompiles:
		return []string{"list", "-export", "-test"}
	case p.ForTest == "":
		return []string{"build", "-o=" + os.DevNull}
	}
	return []string{"test", "-c", "-vet=off", "-o=" + os.DevNull}
}
