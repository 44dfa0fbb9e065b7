package gotool

import (
	"context"
	"io"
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
			if value = strings.TrimPrefix(value, "all="); strings.HasPrefix(value, "-") {
				own = value
			}
		}
	}
	args := slices.Concat([]string{"list", "-export"}, t.flags.rest, []string{"-trimpath=false", "-gcflags=" + p.Path() + "=" + strings.TrimSpace(own+" "+gcflags)})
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
	target := p.Path()
	if p.ForTest != "" {
		args, target = append(args, "-test"), p.ForTest
	}
	res, err := proc.Run(ctx, proc.Cmd{
		Path: t.path, Args: append(args, "--", target), Dir: t.Dir, Env: t.Environ(t.Dir), Stdout: io.Discard,
		Line: func(text string) bool { line(text); return true },
	})
	if err == nil && !res.OK() {
		err = &BuildError{Package: p.Path(), Output: res.Output}
	}
	return err
}
