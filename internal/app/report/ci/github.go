package ci

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// The runner reads a command up to the end of its line, and its properties up to a comma or two colons.
var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	commands       = map[Level]string{Notice: "notice", Warning: "warning", Error: "error"}
)

// GitHub writes the workflow commands that make annotations, for the gaps and for the findings that are not accepted yet.
// GitHub keeps only the first few of each level, so the heaviest come first.
func (r *Report) GitHub(to io.Writer) error {
	var out strings.Builder
	for _, n := range r.Notes() {
		if n.Answered() {
			continue
		}
		properties, text := "", strings.Join(n.Sentences(), "\n")
		if p := n.Place; p.Path != "" {
			properties = fmt.Sprintf("file=%s,line=%d,", escapeProperty.Replace(Text(p.Path)), p.Line)
			if column := utf8.RuneCountInString(p.Before) + 1; p.Marked != "" {
				properties += fmt.Sprintf("endLine=%d,col=%d,endColumn=%d,", p.Line, column, column+utf8.RuneCountInString(p.Marked)-1)
			}
			text += fmt.Sprintf("\nAt %s:%d.", Text(p.Path), p.Line) // the job's log shows the message alone
		}
		fmt.Fprintf(&out, "::%s %stitle=%s::%s\n", commands[n.Level], properties, escapeProperty.Replace(Text("whet: "+n.Rule)), escapeMessage.Replace(text))
	}
	for _, p := range r.Problems() {
		fmt.Fprintf(&out, "::%s title=whet::%s\n", commands[p.Level], escapeMessage.Replace(p.Text))
	}
	_, err := io.WriteString(to, out.String())
	return err
}
