package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// BaselineName is the usual file, in the module's root.
const BaselineName = "whet-baseline.json"

const (
	baselineFormat  = 1
	largestBaseline = 16 << 20
)

// Baseline is the findings that a project has accepted.
type Baseline struct {
	Format int `json:"whet_baseline"`
	// Workloads is all that were measured, also those with no finding.
	Workloads []string         `json:"workloads"`
	Findings  []result.Accepts `json:"findings"`
	Gaps      []string         `json:"gaps"`
}

// ReadBaseline reads the file at path.
func ReadBaseline(path string) (*Baseline, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New("there is no baseline at %s", path).Try("check its name, or make it with --update-baseline")
	}
	var text []byte
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = io.ReadAll(io.LimitReader(logtext.Decoded(file), largestBaseline+1))
	}
	if err != nil {
		return nil, fault.New("cannot read the baseline: %v", err).Try("name a file that --update-baseline wrote")
	}
	b, err := parseBaseline(text)
	return b, fault.About(path, err)
}

// An error is the rest of a sentence about the file.
func parseBaseline(text []byte) (*Baseline, error) {
	const again = "remove it, and make it again with --update-baseline"
	if len(text) > largestBaseline {
		return nil, fault.New("is larger than %d MiB, which no baseline is", largestBaseline>>20).Try("check its name")
	}
	b := new(Baseline)
	err := json.Unmarshal(text, b)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case b.Format > baselineFormat:
		return nil, fault.New("has format %d, and this whet reads up to %d", b.Format, baselineFormat).Try("upgrade whet")
	case isSyntax && bytes.Contains(text, []byte("<<<<<<<")):
		return nil, fault.New("has a merge conflict").Try("take either side, and run whet with --update-baseline")
	case isSyntax:
		return nil, fault.New("is not valid JSON on line %d: %v", 1+bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n")), err).Try("mend that line; or %s", again)
	case b.Format < 1:
		return nil, fault.New("is not a baseline of whet's").Try("name a file that --update-baseline wrote, or a new one for it to write")
	case err != nil:
		return nil, fault.New("is damaged: %v", err).Try(again)
	case slices.ContainsFunc(b.Findings, func(a result.Accepts) bool { return a.Fingerprint == "" }):
		return nil, fault.New("has a finding with no fingerprint").Try(again)
	}
	return b, nil
}

// Write puts each entry on a line of its own, so that a diff is short and two branches merge.
func (b *Baseline) Write(to io.Writer) error {
	var out bytes.Buffer
	out.WriteString("{\n  \"whet_baseline\": " + strconv.Itoa(baselineFormat))
	err := errors.Join(writeList(&out, "workloads", b.Workloads), writeList(&out, "findings", b.Findings), writeList(&out, "gaps", b.Gaps))
	out.WriteString("\n}\n")
	if err == nil {
		_, err = out.WriteTo(to)
	}
	return err
}

func writeList[T any](out *bytes.Buffer, key string, items []T) error {
	out.WriteString(",\n  \"" + key + "\": [")
	for i, item := range items {
		line, err := json.Marshal(item)
		if err != nil {
			return err
		}
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString("\n    " + string(line))
	}
	out.WriteString("\n  ]")
	return nil
}

// entry returns what accepts a finding, or nil. What is left of a function beside a known cause comes and goes
// as a hot spot, and closures are renumbered by edits, so any entry of its function accepts a hot spot.
func (b *Baseline) entry(f *result.Finding) (found *result.Accepts) {
	if i := slices.IndexFunc(b.Findings, func(a result.Accepts) bool { return a.Fingerprint == f.Identity() }); i >= 0 {
		return &b.Findings[i]
	}
	// These are faults of a whole workload. Their line is only the likeliest, and another run may blame the next.
	ofWhole := slices.Contains([]*rules.Rule{rules.GCPressure, rules.SerialWork, rules.SchedulerLatency}, rules.Named(f.Rule))
	for i, a := range b.Findings {
		accepts := (f.Rule == rules.HotSpot.Name && sameFunction(a, f)) || (ofWhole && a.Rule == f.Rule && a.Workload == heaviest(f))
		if accepts && (found == nil || a.Share > found.Share) {
			found = &b.Findings[i]
		}
	}
	return found
}

func sameFunction(a result.Accepts, f *result.Finding) bool {
	pkg, _ := stack.Split(f.Function)
	return f.Function != "" && stack.Owner(a.Function) == stack.Owner(f.Function) && (pkg != "main" || a.Workload == heaviest(f))
}

// gone lists the entries that the evidence could have shown, and does not.
func (b *Baseline) gone(e *Evidence) []result.Accepts {
	gone := []result.Accepts{}
	if slices.ContainsFunc(e.Gaps, func(g result.Gap) bool { is, _ := weigh(g); return is == broken || is == unconfirmed }) {
		return gone
	}
	measured := e.workloads()
	for _, a := range b.Findings {
		same := func(f result.Finding) bool { return f.Identity() == a.Fingerprint }
		thin := func(g result.Gap) bool {
			is, _ := weigh(g)
			return is == habit && strings.Contains(g.What, a.Workload[strings.LastIndexByte(a.Workload, ' ')+1:])
		}
		if slices.Contains(measured, a.Workload) && !slices.ContainsFunc(e.Findings, same) && !slices.ContainsFunc(e.Gaps, thin) {
			gone = append(gone, a)
		}
	}
	return gone
}

// Accept adds a run's findings, and drops those that it no longer has. What the run did not
// measure stays, so that several workloads, and runs of only some packages, can share a file.
func (b *Baseline) Accept(e *Evidence) error {
	gaps := slices.DeleteFunc(slices.Clone(e.Gaps), func(g result.Gap) bool { return !Hides(g) })
	gaps = append(gaps, e.blindSpots(Policy{})...)
	if len(gaps) > 0 {
		return fault.New("the baseline was left as it is, since evidence is missing: %s %s", gaps[0].What, gaps[0].Why).Try("%s", gaps[0].Remedy)
	}
	entries := map[string]result.Accepts{}
	for _, a := range b.Findings {
		entries[a.Fingerprint] = a
	}
	for _, a := range b.gone(e) {
		delete(entries, a.Fingerprint)
	}
	fresh := map[string]result.Accepts{}
	for _, f := range e.Findings {
		if a := e.accepts(&f); a.Share >= fresh[a.Fingerprint].Share && !e.mended(&f) {
			fresh[a.Fingerprint] = a
		}
	}
	for key, a := range fresh {
		// Figures that moved by chance would only make a diff. Those of another workload stay if they are heavier.
		old, had := entries[key]
		steady := old.Workload == a.Workload && math.Abs(a.Share-old.Share) < max(0.05, old.Share/4) &&
			len(strings.Fields(a.Lines)) <= len(strings.Fields(old.Lines))
		if !had || !(steady || (old.Share > a.Share && !slices.Contains(e.workloads(), old.Workload))) {
			entries[key] = a
		}
	}
	b.Findings = slices.SortedFunc(maps.Values(entries), func(x, y result.Accepts) int {
		return cmp.Or(cmp.Compare(x.Function, y.Function), cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Fingerprint, y.Fingerprint))
	})
	// A gap that a workload no longer has must fail again if it comes back.
	b.Gaps = slices.DeleteFunc(b.Gaps, func(name string) bool {
		subject, _, _ := strings.Cut(name, ": ")
		return e.Run != nil && slices.ContainsFunc(e.Run.Workloads, func(w run.Workload) bool { return subject == w.Name || strings.HasSuffix(subject, " of "+w.Name) })
	})
	for _, g := range e.Gaps {
		if is, name := weigh(g); is == habit || is == brief {
			b.Gaps = append(b.Gaps, name)
		}
	}
	b.Gaps, b.Workloads = sortedSet(b.Gaps), sortedSet(append(b.Workloads, e.workloads()...))
	return nil
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func (e *Evidence) accepts(f *result.Finding) result.Accepts {
	seconds, _ := strconv.ParseFloat(strconv.FormatFloat(e.seconds(f), 'g', 2, 64), 64)
	var lines []string
	for _, line := range f.Lines {
		// A hot spot's lines are whichever had samples, and not the places of one fault.
		if line.Source != "" && f.Rule != rules.HotSpot.Name {
			lines = append(lines, lineHash(line))
		}
	}
	slices.Sort(lines)
	return result.Accepts{
		Fingerprint: f.Identity(), Rule: f.Rule, Function: stack.Plain(f.Function), Workload: heaviest(f), Share: math.Round(f.Share*1000) / 1000, Seconds: seconds,
		Lines: strings.Join(lines, " "),
	}
}

func lineHash(line result.Line) string {
	return run.Sum([]byte(strings.TrimSpace(line.Source)))[:4]
}
