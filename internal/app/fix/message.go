package fix

import (
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/app/series"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// commitMessage describes one module's accepted fixes, and their proof.
func commitMessage(module string, out *Outcome, others bool) string {
	fixes := slices.DeleteFunc(slices.Clone(out.Fixes), func(f result.Fix) bool { return f.Module != module || f.Verdict != result.Accepted })
	var b strings.Builder
	b.WriteString(subjectOf(fixes) + "\n")
	for _, f := range fixes {
		b.WriteString("\n" + unit.Wrap(fmt.Sprintf("%s: %s.", stack.Short(stack.Owner(f.Function)), f.Summary), "", "", 72))
		if f.Caveat != "" {
			b.WriteString(unit.Wrap("take care: "+f.Caveat, "- ", "  ", 72))
		}
		b.WriteString(series.Checks(f.Checks))
	}
	if out.Unconfirmed {
		return b.String() + "\nThe fixes were not tested or timed together in fresh runs.\n"
	}
	scope := "The whole patch"
	if others {
		scope += ", with those of the other modules"
	}
	b.WriteString("\n" + unit.Wrap(scope+", measured by whet in paired runs (new/old, with its interval):", "", "", 72) + "\n")
	for _, c := range out.Comparisons {
		fmt.Fprintf(&b, "    %s: %s, %s, %s\n", strings.TrimSpace(c.Name+" "+c.Label()), c.Change(), c.Interval(), c.Verdict)
	}
	return b.String()
}

// subjectOf names what some fixes make faster or lighter.
func subjectOf(fixes []result.Fix) string {
	var functions, reasons []string
	for _, f := range fixes {
		functions, reasons = append(functions, f.Function), append(reasons, f.Reason)
	}
	return series.Subject(functions, reasons)
}
