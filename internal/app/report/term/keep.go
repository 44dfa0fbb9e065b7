package term

import (
	"fmt"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Loop writes what --keep did: the new baseline and what to work on next, or the way to undo the edit.
func (p *Printer) Loop(v *result.Verification) {
	if v.Undo != nil {
		p.undo(v.Undo)
	}
	k := v.Kept
	if k == nil {
		return
	}
	p.put()
	p.item(green, "kept      ", fmt.Sprintf("as step %d; run %s is the new baseline", len(k.Steps), k.Run))
	p.item(bold, "in all    ", k.Summary)
	for _, mailbox := range k.Series {
		p.put(p.paint(bold, "series    "), p.paint(plain, p.path(mailbox.Path)))
	}
	if len(k.Findings) == 0 {
		p.next("commit your edits, since no finding is left.")
		return
	}
	const most = 5
	rows := [][]string{{"id", "next", "rule", "where"}}
	for _, f := range k.Findings[:min(len(k.Findings), most)] {
		rows = append(rows, []string{f.ID, words.Share(f), f.Rule, fmt.Sprintf("%s (%s:%d)", stack.Short(f.Function), p.path(f.File), f.Line)})
	}
	p.put()
	p.table(rows)
	p.put()
	p.next("`whet explain %s` gives all that is needed to work on the first.", k.Findings[0].ID)
}

func (p *Printer) undo(u *result.Undo) {
	p.put()
	p.item(yellow, "not kept  ", "the edit is still in your files; mend it, or undo it:")
	for _, patch := range u.Patches {
		command := []string{"git", "-C", patch.Dir, "apply", patch.Path}
		if patch.Dir == p.Dir {
			command = []string{"git", "apply", p.path(patch.Path)}
		}
		p.Line("%s%s", fixMargin, p.command(command))
	}
	var names []string
	for _, file := range u.Files {
		names = append(names, p.path(file))
	}
	if len(names) > 0 {
		p.item(plain, fixMargin, "restore "+unit.List(names)+" yourself, of which whet has no copy")
	}
}
