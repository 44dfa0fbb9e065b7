package replies

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
)

var numbers = regexp.MustCompile(`\d[\d.]*(?:[nµum]?s)?`)

// lines first pairs the lines that are equal, wherever they stand, and then those that are equal
// but for their numbers. A random order is then noise of its own, and does not hide a line that changed.
func (d *differ) lines(old, new string) {
	before, after := strings.Split(old, "\n"), strings.Split(new, "\n")
	if len(before) != len(after) {
		d.add(place{field: fieldBody}, kindLength, unit.Plural(len(before), "line"), unit.Plural(len(after), "line"))
		return
	}
	shape := func(line string) string { return numbers.ReplaceAllString(line, "0") }
	partner := pairUp(len(before),
		func(i int) (string, string) { return before[i], after[i] },
		func(i int) (string, string) { return shape(before[i]), shape(after[i]) })
	for i, j := range partner {
		if d.full() {
			return
		}
		if i != j {
			d.add(place{field: fieldBody}, kindOrder, fmt.Sprint("line ", i+1), fmt.Sprint("is line ", j+1))
		}
		if before[i] != after[j] {
			d.words(place{field: fmt.Sprintf("%s line %d", fieldBody, i+1)}, before[i], after[j])
		}
	}
}

// pairUp gives each of n old elements its partner among n new ones. A view spells the two elements
// at an index. Elements that one view spells alike are paired before the next view is tried, those
// at the same index first. What is left is paired in order.
func pairUp(n int, views ...func(i int) (old, new string)) []int {
	partner, taken := slices.Repeat([]int{-1}, n), make([]bool, n)
	for _, view := range append(views, func(int) (string, string) { return "", "" }) {
		spelled, free := map[int]string{}, map[string][]int{}
		for i := range n {
			if partner[i] >= 0 && taken[i] {
				continue
			}
			old, new := view(i)
			if old == new && partner[i] < 0 && !taken[i] {
				partner[i], taken[i] = i, true
				continue
			}
			spelled[i] = old
			if !taken[i] {
				free[new] = append(free[new], i)
			}
		}
		for i := range n {
			if found := free[spelled[i]]; partner[i] < 0 && len(found) > 0 {
				partner[i], taken[found[0]], free[spelled[i]] = found[0], true, found[1:]
			}
		}
	}
	return partner
}
