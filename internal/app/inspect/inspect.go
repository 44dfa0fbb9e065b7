// Package inspect holds the jobs that take a view of profiles: top, peek, list, disasm and export.
package inspect

import (
	"context"
	"regexp"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/diagnose/listing"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
)

// Request chooses the samples that a view is of.
type Request struct {
	Paths      []string    // none for the latest run
	Base       []string    // what to subtract
	Query      *view.Query // the job sets its files from Paths and Base
	Rows       int         // how many rows or functions to give; 0 for all
	BuildFlags []string    // for the views that read source
}

// gather finds the request's files. The caller must call done, unless there is an error.
func (req Request) gather(ctx context.Context, s *project.Session) (q *view.Query, in *analyze.Inputs, done func(), err error) {
	in, err = analyze.Gather(ctx, s, req.Paths)
	if err != nil {
		return nil, nil, nil, err
	}
	q = req.Query
	q.Files, q.Base = in.Files, nil
	if len(req.Base) == 0 {
		return q, in, in.Close, nil
	}
	base, err := analyze.Gather(ctx, s, req.Base)
	if err != nil {
		in.Close()
		return nil, nil, nil, err
	}
	q.Base = base.Files
	return q, in, func() { base.Close(); in.Close() }, nil
}

// Top ranks code by its cost. It sets the rows and modules of o itself.
func Top(ctx context.Context, s *project.Session, req Request, o view.TopOptions) (*result.View, error) {
	q, in, done, err := req.gather(ctx, s)
	if err != nil {
		return nil, err
	}
	defer done()
	o.Rows = req.Rows
	if o.By == "module" {
		o.Modules = project.KnownModules(in.Dir)
	}
	return view.Top(ctx, q, o)
}

// Peek finds the callers and callees of the functions that match.
func Peek(ctx context.Context, s *project.Session, req Request, names *regexp.Regexp) (*result.View, error) {
	q, _, done, err := req.gather(ctx, s)
	if err != nil {
		return nil, err
	}
	defer done()
	v, err := view.Peek(ctx, q, names)
	if err != nil {
		return nil, err
	}
	v.Neighbours = firstOf(v.Neighbours, req.Rows, v)
	return v, nil
}

// List gives the source of the functions that match, with the cost of each line. plain leaves out the compiler's decisions.
func List(ctx context.Context, s *project.Session, req Request, names *regexp.Regexp, plain bool) (*result.View, error) {
	q, in, done, err := req.gather(ctx, s)
	if err != nil {
		return nil, err
	}
	defer done()
	v, extents, err := view.Lines(ctx, q, names)
	if err != nil {
		return nil, err
	}
	v.Listings = firstOf(v.Listings, req.Rows, v)
	lister, closeLister := s.Lister(ctx, in.Runs, req.BuildFlags)
	defer closeLister()
	lister.Plain = plain
	return v, lister.Fill(ctx, v, extents)
}

// Compiler gives the compiler's decisions for the functions that match in some packages. It reads no profile.
func Compiler(ctx context.Context, s *project.Session, packages []string, names *regexp.Regexp, buildFlags []string) (*result.View, error) {
	dir, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	tool, err := gotool.Open(ctx, dir, buildFlags)
	if err != nil {
		return nil, err
	}
	defer tool.Close()
	return (&listing.Lister{Tool: tool, Progress: s.Progress}).Compiler(ctx, packages, names)
}

// firstOf keeps the first of some items, and counts the rest as hidden.
func firstOf[T any](items []T, most int, v *result.View) []T {
	if most > 0 && len(items) > most {
		v.Hidden, items = len(items)-most, items[:most]
	}
	return items
}
