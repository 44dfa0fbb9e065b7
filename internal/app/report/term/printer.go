// Package term writes results and progress for a terminal or a pipe.
package term

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
)

// style is the parameters of an SGR escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

const (
	widest    = 100
	narrowest = 40
)

// Printer writes results. Nothing that it is given can reach the terminal as a control code.
type Printer struct {
	Out   io.Writer
	Color bool
	Width int
	Dir   string // paths beneath it are shown relative to it

	err           error
	explainedGaps bool
}

// NewPrinter suits a printer to where it writes.
func NewPrinter(out io.Writer) *Printer {
	p := &Printer{Out: out, Width: widest}
	p.Dir, _ = os.Getwd() // without it, paths stay absolute
	if columns, ok := terminal(out); ok {
		p.Color, p.Width = os.Getenv("NO_COLOR") == "", min(widest, max(narrowest, columns))
	}
	return p
}

// terminal returns the width of out, if it is a terminal that understands escape sequences.
func terminal(out io.Writer) (int, bool) {
	f, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(f.Fd())) || !enableEscapes(f) {
		return 0, false
	}
	columns, _, err := term.GetSize(int(f.Fd()))
	if err != nil || columns <= 0 {
		columns = 80
	}
	return columns, true
}

// IsTerminal reports whether a person sees what is written to out.
func IsTerminal(out io.Writer) bool {
	f, ok := out.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Err is the first error in writing.
func (p *Printer) Err() error { return p.err }

// paint is the only way for text to reach put.
func (p *Printer) paint(s style, text string) string {
	text = redact.Clean(text)
	if !p.Color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// put writes painted parts as one line.
func (p *Printer) put(parts ...string) {
	if _, err := io.WriteString(p.Out, strings.Join(parts, "")+"\n"); p.err == nil {
		p.err = err
	}
}

// Line writes one line as it is, without wrapping.
func (p *Printer) Line(format string, args ...any) {
	p.put(p.paint(plain, fmt.Sprintf(format, args...)))
}

// item writes text after a label, wrapped so that it stays to the label's right.
func (p *Printer) item(s style, label, text string) {
	indent := strings.Repeat(" ", utf8.RuneCountInString(label))
	wrapped := unit.Wrap(redact.Clean(strings.ReplaceAll(text, "\n", " ")), indent, indent, p.Width)
	p.put(p.paint(s, label), strings.TrimSuffix(wrapped[len(indent):], "\n"))
}

// quote writes another program's output, or code, line for line.
func (p *Printer) quote(indent, text string) {
	for line := range strings.Lines(text) {
		p.put(strings.TrimRight(indent+p.paint(plain, strings.TrimRight(line, "\r\n")), " "))
	}
}

// Error says what went wrong and how to go on.
func (p *Printer) Error(e *fault.Error) {
	p.put(p.paint(red, "whet: "), p.paint(bold, e.Cause))
	p.quote("    ", e.Detail)
	if e.Remedy != "" {
		p.put(p.paint(cyan, "  to go on: "), p.paint(plain, e.Remedy))
	}
}

// path shortens a path for reading, in a way that still opens from the current folder.
func (p *Printer) path(path string) string {
	if rel, err := filepath.Rel(p.Dir, path); err == nil && len(rel) < len(path) && !strings.Contains(rel, filepath.FromSlash("../../..")) {
		return rel
	}
	return path
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// word quotes text for a command that the user may paste into a shell.
func word(text string) string {
	switch {
	case shellSafe.MatchString(filepath.ToSlash(text)):
		return text
	case filepath.Separator == '\\':
		return `"` + text + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// table writes rows in columns. The first row is the heading.
func (p *Printer) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(redact.Clean(cell)))
		}
	}
	s := dim
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			line += fmt.Sprintf("%-*s   ", widths[i], redact.Clean(cell))
		}
		p.put(p.paint(s, strings.TrimRight(line, " ")))
		s = plain
	}
}
