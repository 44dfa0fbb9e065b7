package page

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// isDocument tells what whet prints under --json from other JSON, such as a log or the output of go test.
func isDocument(f input.File) bool {
	file, err := os.Open(f.Path)
	if err != nil || f.Kind != "" {
		_ = file.Close()
		return false
	}
	defer func() { _ = file.Close() }()
	const enough = 64
	head, _ := io.ReadAll(io.LimitReader(file, enough)) // what cannot be read is no document
	head = bytes.Join(bytes.Fields(bytes.TrimPrefix(head, byteOrderMark)), nil)
	if ofLoad := bytes.HasPrefix(head, []byte(`{"load":`)) || bytes.HasPrefix(head, []byte(`{"error":`)); ofLoad && len(input.Read(context.Background(), f).Shards) > 0 {
		return false // a shard's is merged with the others
	}
	// A document that is made of a map starts with the first of its keys.
	return slices.ContainsFunc([]string{`"schema":`, `"gaps":`, `"load":{`, `"comparisons":[`, `"error":{"cause"`, `"damaged":[`, `"rules":[`}, func(key string) bool {
		return bytes.HasPrefix(head, []byte("{"+key))
	})
}

var byteOrderMark = []byte("\ufeff")

// document reads one, and returns the run that it names if that is still here.
func (j *job) document(f input.File) (*run.Run, error) {
	content, err := os.ReadFile(f.Path)
	if err != nil {
		return nil, err
	}
	if j.Page.Story, err = html.ReadStory(bytes.TrimPrefix(content, byteOrderMark)); err != nil {
		return nil, fault.About(f.Name, err)
	}
	j.Page.Subject, j.Run, j.Diagnosis = []string{f.Name}, j.Page.Run, j.Page.Diagnosis
	if j.Page.Mirror != nil {
		AddMirrored(j.Page)
	}
	if j.Page.Run == nil {
		return nil, nil
	}
	r, err := run.Open(j.Page.Run.Path)
	if err != nil {
		j.Page.Gaps = append(j.Page.Gaps, result.Gap{
			What: "run " + j.Page.Run.ID, Why: "is not here, so there is no flame graph, source or timeline", Remedy: "write the report where the run is stored",
		})
		return nil, nil
	}
	if record := fix.Stored(r); record != nil && j.Page.Optimization != nil && slices.Equal(record.Patches, j.Page.Optimization.Patches) {
		j.fixed = record
	}
	return r, nil
}
