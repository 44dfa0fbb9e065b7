package verify

import (
	"go/parser"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
)

// Options are what the user says of one verification. Vouch and Assume weaken the verdict, so they
// must never come from a file or the environment, which the author of a patch could also have changed.
type Options struct {
	Vouch  []string // names of changed functions
	Assume []result.Assumption
	Rounds int // the most that each workload is timed for; 0 for a few seconds' worth
	// Standing is set if Vouch and Assume were given for many changes, so that some may not apply to this one.
	Standing bool
	// Quick leaves out the remaining checks once one has refuted the change.
	Quick bool
}

// ParseAssumption reads "FUNC: EXPR".
func ParseAssumption(text string) (result.Assumption, error) {
	const form = "write a function's name, a colon and a Go condition on its parameters, as in --assume 'Find: slices.IsSorted(list)'"
	function, condition, _ := strings.Cut(text, ":")
	a := result.Assumption{Function: strings.TrimSpace(function), Condition: strings.TrimSpace(condition)}
	if a.Function == "" || a.Condition == "" || strings.ContainsAny(a.Function, " \t") {
		return a, fault.New("--assume %q is not of the form 'FUNC: EXPR'", text).Try(form)
	}
	if _, err := parser.ParseExpr(a.Condition); err != nil {
		return a, fault.New("the condition on %s is not a Go expression: %v", a.Function, err).Try(form)
	}
	return a, nil
}

// conditions joins the assumptions on each function into one expression.
func conditions(assumptions []result.Assumption) map[string]string {
	all := map[string]string{}
	for _, a := range assumptions {
		if earlier, found := all[a.Function]; found {
			all[a.Function] = "(" + earlier + ") && (" + a.Condition + ")"
		} else {
			all[a.Function] = a.Condition
		}
	}
	return all
}

var withoutReceiverMarks = strings.NewReplacer("(", "", "*", "", ")", "")

// inFull lists every function that the user vouched for. The proof gives the full names of those in
// which it set something aside, and the others stay as they were written.
func inFull(written, full []string) []string {
	names := append([]string{}, full...)
	for _, name := range written {
		short := withoutReceiverMarks.Replace(name)
		listed := slices.ContainsFunc(names, func(other string) bool {
			other = withoutReceiverMarks.Replace(other)
			return other == short || strings.HasSuffix(other, "."+short) || strings.HasSuffix(other, "/"+short)
		})
		if !listed {
			names = append(names, name)
		}
	}
	return names
}
