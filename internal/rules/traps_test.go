package rules

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/source"
)

// A trap is ordinary code that a careless rewrite would break. testdata/traps/NAME.txtar has the code in
// NAME.go, and tests that notice a wrong rewrite in oracle_test.go. A file "stated" may give counts of values,
// and a file "rules" may name the only rules to try, so that no other gets to the code first.
// The oracle runs with the build tag "other", whose files the rules do not see, as they do not see another system's.
// A file "ldflags" may give it flags for the linker.
//
// Every site in the code is rewritten as if it were hot, with no proof to catch a mistake, and the oracle must
// still pass. So that withholding everything does not pass too, these are the functions that must be rewritten.
var mustRewrite = map[string]string{
	"cheaper": "Missing Greet Offset OwnOffset Latin Words Packed Page Quoted Evens Codes Numbers Counts List Pairs Escape Piece " +
		"CountLines FirstWord Header Send Inflate Corners Last Thumbnail Indent Titles Pour Mended Tail Doubled " +
		"Setting Tag Item Cell Grouped Depth Opened Roomy Dotted Table KeyPrefix AfterTag Backlog Column Magic WriteName Slurp",
	"everyday": "Collect Archive Hosts Summary Size",
	"failing":  "Sum",
	"guards": "Slug Clean Quoted Width Cells HasHan Columns Shorten Initial Normal Flush Shadowed notifyAll Notify Known Missing Reset Joined Visit " +
		"Deref Text Describe AsString AsInteger Whole Ratio Reboxed Label Encoding Stamp Name Kind IsEmpty Entry Same SameKeys SamePoint KindOf Resets Convert Tagged Acquire Take Offer Call",
	"held":       "Greet Push Handshake Fetch Follow Reverse Describe Blocked Alert Route Decode ByOffset Sensors",
	"identity":   "Lengths Name copiedName Clock NextDay",
	"later":      "Positive Rulers Search Framed HowMany AnyLong Listed AnyFails Sizes Strict Ahead Title",
	"lists":      "Unchanged Doubles HasFilter Squares Partition Period Groups Size Lines Watch Key ByID IsTitle",
	"matched":    "Folded Prefixed Described Spaced Position Tagged FirstSet Long Apply Unit Kind",
	"motion":     "Retries",
	"patterns":   "FirstKeyword Operator Shortest Mocked Starred IsAmount Setting Numbers Masked Squeezed Swapped Counted matches Kind IsRelease firstOf locate Count Second FirstRule Spans",
	"perbuild":   "Trimmed SamePoint Printable Repeats IsToken IsAddress matches",
	"portable":   "Widened LastCell Cells",
	"remembered": "Matches Must Compile Header fieldNames Get Missing Field Method Options Width Expand Powers Row Scale Count Encode Render VariantMatch VariantFind VariantField",
	"retain":     "Title Subject Failures",
	"twice":      "Marked Guarded Pieces Age Number Key Has First Short Long",
	"unread":     "Numbers Blank Valid Passes Allowed Clean Fits Filled",
	"wrappers":   "Beacon Match",
}

func TestTraps(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/traps/*.txtar")
	fixture.Must(t, err)
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			archive, err := os.ReadFile(path)
			fixture.Must(t, err)
			m := fixture.New(t, string(archive))
			if stated, err := os.ReadFile(m.Path("stated")); err == nil {
				m.StateCounts(name+".go", string(stated))
			}
			rewritten := rewriteEverything(t, m, name+".go")
			for want := range strings.FieldsSeq(mustRewrite[name]) {
				if !slices.Contains(rewritten, want) {
					t.Errorf("%s was not rewritten", want)
				}
			}
			ldflags, _ := os.ReadFile(m.Path("ldflags")) // most traps have none
			oracle := exec.CommandContext(t.Context(), "go", "test", "-tags=other", "-vet=off", "-ldflags=-w "+string(ldflags), "-timeout=2m", ".")
			oracle.Dir = m.Dir
			if out, err := oracle.CombinedOutput(); err != nil {
				t.Errorf("after rewrites of %s: %v\n%s", rewritten, err, out)
			}
		})
	}
}

// rewriteEverything applies one plan to each function of a file, again and again, and writes the result.
func rewriteEverything(t *testing.T, m *fixture.Module, name string) (rewritten []string) {
	const passes = 3
	rules := slices.Clone(All())
	if only, err := os.ReadFile(m.Path("rules")); err == nil {
		rules = slices.DeleteFunc(rules, func(rule *Rule) bool { return !slices.Contains(strings.Fields(string(only)), rule.Name) })
	}
	for range passes {
		var plans []*Plan
		names := Names{}
		for _, fn := range m.Funcs(name) {
			if plan := firstPlan(t, rules, fn, names); plan != nil && !slices.ContainsFunc(plans, plan.Conflicts) {
				plans, rewritten = append(plans, plan), append(rewritten, fn.Decl.Name.Name)
			}
		}
		if len(plans) == 0 {
			break
		}
		files, err := Apply(m.Program, plans)
		fixture.Must(t, err)
		m.Program = m.Program.With(files)
		for path, content := range files {
			fixture.Must(t, os.WriteFile(path, content, 0o644))
		}
	}
	return rewritten
}

func firstPlan(t *testing.T, rules []*Rule, fn *source.Func, names Names) *Plan {
	for _, rule := range rules {
		if !rule.Rewrites() || !rule.ReadsSource() {
			continue
		}
		hit := everySite(rule, fn)
		if len(hit.sites) == 0 {
			continue
		}
		plan, _ := hit.Plan(names)
		// A function that is named so is there for a site's last variant.
		if plan != nil && len(plan.Variants) > 0 && strings.HasPrefix(fn.Decl.Name.Name, "Variant") {
			plan = plan.Variants[len(plan.Variants)-1]
		}
		if plan != nil {
			t.Logf("%s: %s: %s", fn.Decl.Name, rule.Name, plan.Summary)
			return plan
		}
	}
	return nil
}
