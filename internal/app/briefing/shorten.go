package briefing

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

const (
	// mostBytes bounds the briefing as compact JSON. Code takes about 3.5 bytes for a token.
	mostBytes                = 7000
	longestLine, longestNote = 160, 200
	longestText, mostFacts   = 400, 4
)

// rounded keeps the three decimals that a profile can tell.
func rounded(x float64) float64 { return math.Round(1000*x) / 1000 }

// shorten cuts a briefing to mostBytes. It keeps the lines that cost the most, and then those nearest to them.
func shorten(b *result.Briefing) {
	b.Facts = slices.Clone(b.Facts[:min(len(b.Facts), mostFacts)])
	texts := []*string{&b.Message, &b.Advice, &b.Withheld}
	for i := range b.Facts {
		texts = append(texts, &b.Facts[i])
	}
	for i := range b.Gaps {
		texts = append(texts, &b.Gaps[i].Detail)
	}
	for _, text := range texts {
		*text = unit.Shorten(*text, longestText)
	}
	all := b.Source
	b.Source = []result.BriefingLine{}
	room := mostBytes - sizeOf(b) - len(`,"hidden_lines":00000`)
	for _, l := range byWorth(all, b.Line) {
		l.Text = unit.Shorten(l.Text, longestLine)
		if room -= sizeOf(l) + 1; room < 0 && len(b.Source) > 0 {
			break
		}
		b.Source = append(b.Source, l)
	}
	slices.SortFunc(b.Source, func(a, b result.BriefingLine) int { return a.Line - b.Line })
	b.HiddenLines = len(all) - len(b.Source)
}

func sizeOf(value any) int {
	data, _ := json.Marshal(value) // these are plain data
	return len(data)
}

// byWorth puts the finding's own line first, and then the signature. Any other line is worth the
// cost of the lines around it, which counts for less the further away they are.
func byWorth(lines []result.BriefingLine, own int) []result.BriefingLine {
	const ownShare = 0.05 // for a finding's line that has no samples itself
	worth := map[int]float64{}
	costly := slices.DeleteFunc(slices.Clone(lines), func(l result.BriefingLine) bool { return l.Share == 0 })
	costly = append(costly, result.BriefingLine{Line: own, Share: ownShare})
	for _, l := range lines {
		for _, c := range costly {
			worth[l.Line] = max(worth[l.Line], c.Share/(1+math.Abs(float64(l.Line-c.Line))))
		}
	}
	if len(lines) > 0 {
		worth[lines[0].Line] = 2
	}
	worth[own] = 3
	return slices.SortedStableFunc(slices.Values(lines), func(a, b result.BriefingLine) int { return cmp.Compare(worth[b.Line], worth[a.Line]) })
}
