package project

import (
	"context"
	"slices"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/diagnose/listing"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// Lister looks for source where the first of the runs was built, or else here. Call done when it is no longer needed.
func (s *Session) Lister(ctx context.Context, runs []*run.Run, buildFlags []string) (l *listing.Lister, done func()) {
	l = &listing.Lister{Progress: s.Progress}
	if len(runs) > 0 && !runs[0].Foreign() && fspath.IsDir(runs[0].Dir) {
		r := runs[0]
		if tool, err := gotool.Open(ctx, r.Dir, slices.Concat(r.BuildFlags, buildFlags)); err == nil {
			l.Tool, l.Sums = tool, r.Sources
			return l, tool.Close
		}
	}
	l.Tool, done = s.OptionalGo(ctx, buildFlags)
	return l, done
}
