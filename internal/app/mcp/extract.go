package mcp

import (
	"context"

	"whet.example/whet/internal/app/extract"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
)

type extractInput struct {
	Function string `json:"function,omitempty" jsonschema:"as in Parse or Server.search; by default the hottest"`
	ofRun
	Write  bool `json:"write,omitempty" jsonschema:"add the benchmark and its data to the files; the user must have started the server with --write"`
	Budget int  `json:"budget_seconds,omitempty" jsonschema:"end within this time"`
}

type extraction struct {
	Notice    string              `json:"notice"`
	Function  string              `json:"function"`
	Package   string              `json:"package"`
	Benchmark string              `json:"benchmark"`
	Status    string              `json:"status" jsonschema:"ready, or starter if it has to be finished by hand"`
	Files     []string            `json:"files"`
	Draft     string              `json:"draft" jsonschema:"the folder that has the files until they are written"`
	Written   bool                `json:"written"`
	Calls     int                 `json:"calls_replayed"`
	Alike     float64             `json:"alike,omitempty" jsonschema:"how much of its profile is as in the run, from 0 to 1"`
	Missing   []result.Uncaptured `json:"missing"`
	Gaps      []result.Gap        `json:"gaps"`
	Omitted   omitted             `json:"omitted,omitempty"`
	Next      string              `json:"next"`
}

func (s *server) extract(ctx context.Context, report progress.Reporter, in extractInput) (out extraction, err error) {
	if in.Write && !s.Write {
		return out, errNeedsWrite
	}
	session, err := s.session(in.Dir, report)
	if err != nil {
		return out, err
	}
	req := extract.Request{Func: in.Function}
	if req.Rerun, err = s.rerun(session, in.Run, in.Budget); err != nil {
		return out, err
	}
	// The draft says where its files go, and is then written as it is.
	res, err := extract.Run(ctx, session, req)
	if err != nil {
		return out, err
	}
	if !in.Write {
		return extractionOf(res.Extraction), nil
	}
	for _, path := range res.Extraction.Files {
		if err := s.folder.check(path); err != nil {
			return out, err
		}
	}
	req.Write = true
	if res, err = extract.Run(ctx, session, req); err != nil {
		return out, err
	}
	return extractionOf(res.Extraction), nil
}

func extractionOf(e *result.Extraction) extraction {
	o := omitted{}
	out := extraction{
		Notice: notice, Function: e.Function, Package: e.Package, Benchmark: e.Benchmark, Status: e.Status, Files: first(o, "files", e.Files, mostChecks),
		Draft: e.Draft, Written: e.Written, Calls: e.CallsReplayed, Missing: first(o, "missing", e.Missing, mostChecks), Gaps: first(o, "gaps", e.Gaps, mostGaps), Omitted: o,
	}
	if e.Likeness != nil {
		out.Alike = e.Likeness.Alike
	}
	switch {
	case !e.Written:
		out.Next = "No file has changed. The data comes from the user's program, so it is added only with write=true."
	case e.Status == result.ExtractionStarter:
		out.Next = "Finish the benchmark by hand, and then call diagnose with its name as bench."
	default:
		out.Next = "Call diagnose with the benchmark's name as bench, to make it the baseline."
	}
	return out
}
