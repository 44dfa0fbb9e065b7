package ci

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Lines writes file:line:col: message for each finding that is not accepted yet, as the Go compiler
// does: the path is from the current folder, and the column counts bytes.
func (r *Report) Lines(to io.Writer) error {
	var out strings.Builder
	for _, n := range r.Notes() {
		if n.Answered() {
			continue
		}
		where := "whet"
		if n.Place.Path != "" {
			where = fmt.Sprintf("%s:%d:%d", r.fromHere(n.Place.Path), n.Place.Line, len(n.Place.Before)+1)
		} else if before, _ := mark(&n.Finding); n.File != "" {
			where = fmt.Sprintf("%s:%d:%d", n.File, max(1, n.Line), len(before)+1)
		}
		advice := ""
		if n.Advice != "" {
			advice = "; " + Text("fix: "+n.Advice)
		}
		fmt.Fprintf(&out, "%s: %s%s [%s]\n", Text(where), n.Headline(), advice, Text(n.Rule))
	}
	_, err := io.WriteString(to, out.String())
	return err
}

func (r *Report) fromHere(path string) string {
	path = filepath.Join(r.Root(), filepath.FromSlash(path))
	if rel, err := filepath.Rel(r.Dir, path); err == nil && !strings.Contains(rel, filepath.FromSlash("../../..")) {
		return rel
	}
	return path
}
