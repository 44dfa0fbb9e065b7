package html

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

const (
	mostListings = 300
	mostStandard = 40 // of those
	mostCompiled = 3  // packages; each takes a build
	// A function of more than longListing lines keeps only those near a cost.
	longListing, nearCost = 300, 4
)

// listed is one function's source.
type listed struct {
	Function int32        `json:"function"`
	File     string       `json:"file"`
	Lines    []listedLine `json:"lines"`
}

type listedLine struct {
	Number    int        `json:"number"`
	Text      string     `json:"text"`
	Decisions []decision `json:"decisions,omitempty"`
}

// decision is the compiler's, with the steps by which a value escapes.
type decision struct {
	Kind    string   `json:"kind"`
	Message string   `json:"message"`
	Steps   []string `json:"steps,omitempty"`
}

// Lister gives the page its source.
type Lister interface {
	// FillCompiling adds text to listings, and the compiler's decisions for at most so many packages.
	FillCompiling(ctx context.Context, v *result.View, extents stack.Extents, mostPackages int) error
}

// AddSource adds the code of the heaviest functions, and what the compiler decided outside the standard library.
func (r *Report) AddSource(ctx context.Context, lister Lister) error {
	if r.NoSource {
		return nil
	}
	costs := map[*detail]map[int32][]*tally{}
	for _, p := range r.data.Profiles {
		for _, d := range p.details() {
			d.Lines = map[int32][][3]float64{}
			if !p.Diff {
				costs[d] = d.costlyLines()
			}
		}
	}
	outside, inside := r.heaviest()
	for i, ids := range [][]int32{outside, inside} {
		v := new(result.View)
		for _, id := range ids {
			v.Listings = append(v.Listings, r.blank(id, costs))
		}
		if len(ids) == 0 {
			continue
		}
		isOutside := i == 0
		compiled := 0
		if isOutside {
			compiled = mostCompiled
		}
		if err := lister.FillCompiling(ctx, v, r.extents, compiled); err != nil {
			return err
		}
		why := ""
		for j, item := range v.Listings {
			why = cmp.Or(why, item.NoSource)
			if item.NoSource == "" && len(item.Lines) > 0 {
				r.addListing(ids[j], item, costs)
			}
		}
		if isOutside {
			r.noteMissingSource(v, why)
		}
	}
	return nil
}

func (r *Report) noteMissingSource(v *result.View, why string) {
	missing := slices.DeleteFunc(slices.Clone(v.Listings), func(item result.Listing) bool { return item.NoSource == "" })
	if len(missing) > 0 {
		r.Gaps = append(r.Gaps, result.Gap{
			What: "the source view", Why: "lacks " + unit.Plural(len(missing), "function") + ". The file of " + stack.Short(missing[0].Function) + " " + why,
			Remedy: "write the report in a checkout of the code that was measured",
		})
	}
	for _, g := range v.Gaps {
		if g.What == "the compiler's decisions" {
			r.drop("The compiler's decisions %s. `whet list` shows them for any function.", g.Why)
		} else if len(missing) < len(v.Listings) {
			r.Gaps = append(r.Gaps, g)
		}
	}
}

// heaviest chooses the functions to list, outside the standard library and inside it. Those of findings come first.
func (r *Report) heaviest() (outside, inside []int32) {
	fs, scores := &r.data.Functions, map[int32]float64{}
	for _, p := range r.data.Profiles {
		total := 0.0
		for _, row := range p.Rows {
			total += row[1]
		}
		for _, row := range p.Rows {
			id, flat, cum := int32(row[0]), row[1]/total, row[2]/total
			if fs.Origins[id] >= standard {
				cum /= 10 // mere callers in the standard library are seldom worth reading
			}
			if !p.Diff && canHaveSource(fs.declared[id]) {
				scores[id] = max(scores[id], flat+cum)
			}
		}
	}
	for _, f := range r.findings() {
		for _, id := range fs.of(f) {
			if scores[id] > 0 {
				scores[id] += 2 + 10*f.Share
			}
		}
	}
	ids := slices.SortedFunc(maps.Keys(scores), func(a, b int32) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	for _, id := range ids {
		if fs.Origins[id] < standard {
			outside = append(outside, id)
		} else if len(inside) < mostStandard {
			inside = append(inside, id)
		}
	}
	if most := mostListings - mostStandard; len(outside) > most {
		r.drop("The source view leaves out the lightest %s. `whet list` shows any.", unit.Plural(len(outside)-most, "function"))
		outside = outside[:most]
	}
	return outside, inside
}

// canHaveSource is false for code that the build writes and keeps no file of, and for code in C.
func canHaveSource(f stack.Function) bool {
	name := path.Base(strings.ReplaceAll(f.File, `\`, "/"))
	// The go command ignores a file whose name starts with an underscore, and names its own so: _testmain.go, _cgo_gotypes.go.
	if strings.HasPrefix(name, "_") || strings.HasSuffix(name, ".cgo1.go") {
		return false
	}
	return path.Ext(name) == ".go" || path.Ext(name) == ".s"
}

// blank is a listing with no text yet, of the lines that have a cost in any profile.
func (r *Report) blank(id int32, costs map[*detail]map[int32][]*tally) result.Listing {
	f, numbers := r.data.Functions.declared[id], map[int]bool{}
	for _, byFunction := range costs {
		for _, t := range byFunction[id] {
			numbers[t.number] = true
		}
	}
	item := result.Listing{Row: result.Row{Function: f.Name, File: f.File, Line: f.Start}}
	for _, number := range slices.Sorted(maps.Keys(numbers)) {
		item.Lines = append(item.Lines, result.SourceLine{Line: number, Cum: 1})
	}
	return item
}

func (r *Report) addListing(id int32, item result.Listing, costs map[*detail]map[int32][]*tally) {
	out := &listed{Function: id, File: r.shortPath(item.Function, item.File)}
	for i, l := range item.Lines {
		near := item.Lines[max(0, i-nearCost):min(len(item.Lines), i+nearCost+1)]
		if i > 0 && len(item.Lines) > longListing && !slices.ContainsFunc(near, func(l result.SourceLine) bool { return l.Cum > 0 }) {
			continue
		}
		shown := listedLine{Number: l.Line, Text: l.Source}
		for _, d := range l.Compiler {
			made := decision{Kind: d.Kind, Message: d.Message}
			for _, step := range d.Path {
				made.Steps = append(made.Steps, step.Expression+" ("+step.Why+")")
			}
			shown.Decisions = append(shown.Decisions, made)
		}
		out.Lines = append(out.Lines, shown)
	}
	r.data.Listings = append(r.data.Listings, out)
	for d, byFunction := range costs {
		for _, t := range byFunction[id] {
			d.Lines[id] = append(d.Lines[id], [3]float64{float64(t.number), t.flat.value, t.cum.value})
		}
	}
}
