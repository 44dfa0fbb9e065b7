package listing

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/machine"
)

// routine is a function of a binary, and the costs at its addresses.
type routine struct {
	binary *machine.Binary
	machine.Function
	costs map[uint64]view.Address
}

// Disassemble gives the code of at most so many functions that match, or into which one that matches was
// inlined. Binaries yields those to try. One is used only if its lines are the profile's at every address.
func (l *Lister) Disassemble(ctx context.Context, v *result.View, set *stack.Set, names *regexp.Regexp, most int, binaries iter.Seq2[*machine.Binary, error]) error {
	addresses, rows := view.Addresses(set)
	addresses = slices.DeleteFunc(addresses, func(a view.Address) bool { return len(a.Lines) == 0 || (a.Flat == 0 && a.Cum == 0) })
	matches := func(a view.Address) bool {
		return slices.ContainsFunc(a.Lines, func(line stack.Line) bool { return names.MatchString(set.Frame(line).Function) })
	}
	if !slices.ContainsFunc(addresses, matches) {
		return view.ErrNoMatch
	}
	byMapping, wanted := map[int32][]view.Address{}, map[int32]bool{}
	for _, a := range addresses {
		if a.Address != 0 {
			byMapping[a.Mapping], wanted[a.Mapping] = append(byMapping[a.Mapping], a), wanted[a.Mapping] || matches(a)
		}
	}
	maps.DeleteFunc(byMapping, func(m int32, _ []view.Address) bool { return !wanted[m] })
	if len(byMapping) == 0 {
		return fault.New("this profile has no addresses, so there is no code to show").Try("`whet list` shows cost by line")
	}
	routines, err := locate(set, byMapping, matches, binaries)
	if err != nil {
		return err
	}
	if len(byMapping) > 0 {
		v.Gaps = append(v.Gaps, result.Gap{What: "some samples", Why: "are of another binary, and are not on any instruction", Remedy: "look at one build's profiles at a time"})
	}
	row := func(r *routine) result.Row {
		for _, a := range r.costs { // the profile may spell type arguments differently
			if name := set.Frame(a.Lines[len(a.Lines)-1]).Function; stack.Plain(name) == stack.Plain(r.Name) {
				return rows[name]
			}
		}
		return result.Row{Function: r.Name}
	}
	slices.SortFunc(routines, func(a, b *routine) int {
		x, y := row(a).Cum, row(b).Cum
		return cmp.Or(cmp.Compare(max(y, -y), max(x, -x)), cmp.Compare(a.Name, b.Name))
	})
	if most > 0 && len(routines) > most {
		v.Hidden, routines = len(routines)-most, routines[:most]
	}
	extents := stack.Extents{}
	extents.Add(set.Extents())
	l.open(ctx, extents)
	witnesses := map[string]stack.Extent{} // for each file, a function that tells whether the one here is the same
	for f, last := range extents {
		witnesses[f.File] = stack.Extent{Function: f, Last: last}
	}
	for _, r := range routines {
		v.Disassembled = append(v.Disassembled, l.disassemble(r, row(r), witnesses))
	}
	return context.Cause(ctx)
}

// locate finds the binary of each mapping, and removes that mapping from byMapping.
func locate(set *stack.Set, byMapping map[int32][]view.Address, matches func(view.Address) bool, binaries iter.Seq2[*machine.Binary, error]) ([]*routine, error) {
	var routines []*routine
	refusal := error(fault.New("disasm needs the binary that was profiled, and it is not here").Try("name it with --binary FILE; `go test -cpuprofile` leaves it beside the profile"))
	for binary, err := range binaries {
		if err != nil {
			refusal = err
			continue
		}
		refusal = fault.New("%s is not the build that was profiled: its code is at other addresses", binary.Path).Try("name that build with --binary FILE; `whet list` needs only the source")
		found, chosen := map[uint64]*routine{}, map[uint64]bool{}
		for index, addresses := range byMapping {
			shift, ok := fit(set, binary, index, addresses)
			if !ok {
				continue
			}
			delete(byMapping, index)
			for _, a := range addresses {
				fn, _, _ := binary.At(a.Address + shift)
				if found[fn.Entry] == nil {
					found[fn.Entry] = &routine{binary, fn, map[uint64]view.Address{}}
				}
				sum := found[fn.Entry].costs[a.Address+shift]
				a.Flat, a.Cum = a.Flat+sum.Flat, a.Cum+sum.Cum
				found[fn.Entry].costs[a.Address+shift], chosen[fn.Entry] = a, chosen[fn.Entry] || (fn.Name != "" && matches(a))
			}
		}
		for entry, r := range found {
			if chosen[entry] {
				routines = append(routines, r)
			}
		}
		if len(byMapping) == 0 {
			break
		}
	}
	if len(routines) == 0 {
		return nil, refusal
	}
	return routines, nil
}

// fit finds the shift under which the binary has the profile's line at each address of Go code.
func fit(set *stack.Set, binary *machine.Binary, mapping int32, addresses []view.Address) (shift uint64, ok bool) {
	var m stack.Mapping
	if mapping >= 0 {
		m = set.Mappings[mapping]
	}
	for _, shift := range binary.Shifts(m) {
		agree, differ := 0, 0
		for _, a := range addresses {
			want := set.Frame(a.Lines[0])
			fn, file, line := binary.At(a.Address + shift)
			switch {
			case line == want.Line && path.Base(file) == path.Base(want.File):
				agree++
			// The runtime makes up some frames, and starts a stack in the middle of an inlined call to leave its own part out.
			case strings.HasPrefix(want.Function, "runtime._"), stack.Plain(fn.Name) == stack.Plain(set.Frame(a.Lines[len(a.Lines)-1]).Function) && path.Base(file) != path.Base(want.File):
			case strings.HasSuffix(want.File, ".go") || strings.HasSuffix(want.File, ".s"):
				differ++
			}
		}
		if agree > 0 && differ == 0 {
			return shift, true
		}
	}
	return 0, false
}

func (l *Lister) disassemble(r *routine, row result.Row, witnesses map[string]stack.Extent) result.Disassembly {
	out := result.Disassembly{Row: row, Instructions: []result.Instruction{}}
	hot := slices.Sorted(maps.Keys(r.costs))
	for _, in := range r.binary.Disassemble(r.Function) {
		shown := result.Instruction{Address: in.Address, Text: in.Text, File: in.File, Line: in.Line}
		// A caller's address is the last byte of its call.
		for ; len(hot) > 0 && hot[0] < in.Address+in.Size; hot = hot[1:] {
			shown.Flat, shown.Cum = shown.Flat+r.costs[hot[0]].Flat, shown.Cum+r.costs[hot[0]].Cum
		}
		e, ok := witnesses[in.File]
		if !ok { // inlined code that has no samples
			e.File = in.File
		}
		if place, text, why := l.text(e); why == "" && in.Line <= len(text) && (ok || !place.Untyped) {
			shown.File, shown.Source = place.File, redact.Text(strings.TrimSpace(text[in.Line-1]))
		}
		out.Instructions = append(out.Instructions, shown)
	}
	if len(out.Instructions) > 0 {
		out.File, out.Line = out.Instructions[0].File, out.Instructions[0].Line
	}
	return out
}
