package generate

import (
	"math"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// dictionary holds values to build inputs from. Once a list is full it takes no more.
type dictionary struct {
	words  []string
	ints   []int64
	floats []float64
	// documents are the texts of several tokens, from which pieces can be spliced into others.
	documents []string

	hasText map[string]bool
	hasInt  map[int64]bool
}

const (
	mostEntries = 4096
	longestWord = 200
)

func (d *dictionary) addWord(word string) {
	if len(d.words) < mostEntries && d.isNew(word) {
		d.words = append(d.words, word)
	}
}

func (d *dictionary) isNew(text string) bool {
	if d.hasText[text] {
		return false
	}
	if d.hasText == nil {
		d.hasText = map[string]bool{}
	}
	d.hasText[text] = true
	return true
}

func (d *dictionary) addInt(n int64) {
	if d.hasInt[n] || len(d.ints) >= mostEntries {
		return
	}
	if d.hasInt == nil {
		d.hasInt = map[int64]bool{}
	}
	d.hasInt[n], d.ints = true, append(d.ints, n)
}

// addValue adds what one node of a real call holds, and the words inside a text.
func (d *dictionary) addValue(n *wire.Node) {
	switch {
	case isNumber(n):
		d.addInt(int64(n.Bits))
	case isFloat(n.Kind) && len(d.floats) < mostEntries:
		d.floats = append(d.floats, math.Float64frombits(n.Bits))
	case isText(n) && len(n.Text) > 0 && d.isNew(string(n.Text)):
		d.addText(string(n.Text))
	}
}

func (d *dictionary) addText(text string) {
	const mostPerText = 64
	// Half of the room is left for the operands of comparisons.
	if len(text) <= longestWord && len(d.words) < mostEntries/2 {
		d.words = append(d.words, text)
	}
	if len(text) > 4 && len(d.documents) < mostEntries {
		d.documents = append(d.documents, text)
	}
	limit := min(len(d.words)+mostPerText, mostEntries/2)
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) }) {
		if len(d.words) >= limit {
			return
		}
		if len(word) <= longestWord {
			d.addWord(word)
		}
	}
}
