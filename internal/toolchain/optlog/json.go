package optlog

import (
	"bytes"
	"encoding/json"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"whet.example/whet/internal/formats/result"
)

// record is a line of what -json writes: a file's name, and then its diagnostics as a language server has them.
type record struct {
	File, Code, Message string
	Range               span
	RelatedInformation  []struct {
		Message  string
		Location struct {
			URI   string
			Range span
		}
	}
}

type span struct{ Start struct{ Line, Character int } }

// literal matches constants. Putting one in an interface allocates nothing, though it is said to escape.
var literal = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|-?[\d.]+|true|false|nil)$`) })

// readJSON reads one file's diagnostics. It passes over those of files outside dir, which are generic code from elsewhere.
func (l *Log) readJSON(content []byte, dir string) {
	file := ""
	for line := range bytes.Lines(content) {
		var r record
		if json.Unmarshal(line, &r) != nil {
			continue
		}
		if r.File != "" {
			file = filepath.FromSlash(r.File)
		}
		if filepath.Dir(file) == dir {
			l.record(position{Line{file, r.Range.Start.Line}, r.Range.Start.Character}, r)
		}
	}
}

func (l *Log) record(at position, r record) {
	var d Decision
	switch subject, escapes := strings.CutSuffix(r.Message, " escapes to heap"); {
	case escapes && !literal().MatchString(subject):
		d = Decision{Kind: Escape, Message: subject + " escapes to the heap", Path: r.path()}
		if l.moved[at] {
			d.Message = subject + " is moved to the heap"
		}
	case r.Code == "leak" && strings.HasSuffix(r.Message, "leaks to {heap} with derefs=0"):
		subject, _, _ = strings.Cut(r.Message, " leaks to ")
		d = Decision{Kind: Escape, Message: "what callers pass as " + strings.TrimPrefix(subject, "parameter ") + " escapes to the heap", Path: r.path()}
	case r.Code == "canInlineFunction":
		d = Decision{Kind: Inlinable, Message: "can be inlined (" + strings.Replace(r.Message, ":", "", 1) + ")"}
	case r.Code == "cannotInlineFunction":
		d = Decision{Kind: NotInlined, Message: "cannot be inlined: " + reason(r.Message)}
		if l.refusals[at.Line] == "" {
			l.refusals[at.Line] = reason(r.Message)
		}
	case r.Code == "cannotInlineCall":
		d, l.inlinedAt[at] = Decision{Kind: NotInlined, Message: "a call is not inlined: " + r.Message}, true
	case r.Code == "isInBounds":
		d = Decision{Kind: Bounds, Message: "an index is checked against its bounds"}
	case r.Code == "isSliceInBounds":
		d = Decision{Kind: Bounds, Message: "a slice expression is checked against its bounds"}
	case r.Code == "copy":
		d = Decision{Kind: Copy, Message: r.Message + " are copied"}
	default:
		return
	}
	if len(r.RelatedInformation) > 0 && r.RelatedInformation[0].Message == "inlineLoc" {
		if d.Kind == Inlinable || (d.Kind == NotInlined && r.Code != "cannotInlineCall") {
			return // a copy of a closure
		}
		d.Message += ", in inlined code"
	}
	l.add(at, d)
}

// reason words the compiler's commonest reasons against inlining.
func reason(text string) string {
	for _, row := range [][2]string{{"unhandled op DEFER", "it has a defer"}, {"unhandled op GO", "it has a go statement"}, {"call to recover", "it calls recover"}} {
		if text == row[0] {
			return row[1]
		}
	}
	return strings.Replace(text, "function too complex: ", "it is too large: ", 1)
}

// path keeps the steps that stand for something in the source.
func (r record) path() (steps []result.EscapeStep) {
	for _, info := range r.RelatedInformation {
		text, isStep := strings.CutPrefix(strings.TrimLeft(strings.TrimPrefix(info.Message, "escflow:"), " "), "from ")
		open := strings.LastIndex(text, " (")
		if !isStep || open < 0 || !strings.HasSuffix(text, ")") {
			continue
		}
		step := result.EscapeStep{Expression: text[:open], Why: text[open+2 : len(text)-1], Line: info.Location.Range.Start.Line}
		if u, err := url.Parse(info.Location.URI); err == nil {
			step.File = filepath.FromSlash(u.Path)
			if filepath.VolumeName(step.File[min(1, len(step.File)):]) != "" {
				step.File = step.File[1:]
			}
		}
		if step.Why != "spill" && !strings.Contains(step.Expression, "autotmp") && !strings.HasPrefix(step.Expression, "... argument") {
			steps = append(steps, step)
		}
	}
	return steps
}
