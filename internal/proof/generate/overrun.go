package generate

import (
	"regexp"

	"whet.example/whet/internal/proof/inside/wire"
)

// A loop of this many turns ends soon, and a slice of this length fits in memory.
const loopable = 1 << 17

// overruns are counted apart for numbers and for numbers inside texts, since either can be harmless where the other is not.
type overruns struct{ numbers, texts int }

var longNumber = regexp.MustCompile(`[0-9]{7,}`)

func isHuge(n *wire.Node) bool {
	return isNumber(n) && (int64(n.Bits) > loopable || int64(n.Bits) < -loopable)
}

// noteOverrun blames a crash or a call that took too long on the huge numbers of the script, if it has any.
func (g *Generator) noteOverrun(s wire.Script) {
	for _, step := range s.Steps {
		var number, text bool
		for _, arg := range step.Args {
			arg.Walk(func(n *wire.Node) {
				number = number || isHuge(n)
				text = text || longNumber.Match(n.Text)
			})
		}
		counts := g.overruns[step.Op]
		if number {
			counts.numbers++
		} else if text {
			counts.texts++
		}
		g.overruns[step.Op] = counts
	}
}

// limitNumbers makes huge numbers eight times rarer for an op with each overrun that they may have caused.
func (b *builder) limitNumbers() {
	if len(b.overruns) == 0 {
		return
	}
	for _, step := range b.steps {
		counts := b.overruns[step.Op]
		numbers := !b.oneIn(1 << min(3*counts.numbers, 30))
		texts := !b.oneIn(1 << min(3*counts.texts, 30))
		for _, arg := range step.Args {
			arg.Walk(func(n *wire.Node) {
				if numbers && isHuge(n) {
					n.Bits %= 97
				}
				if texts && longNumber.Match(n.Text) {
					n.Text = longNumber.ReplaceAllFunc(n.Text, func(number []byte) []byte { return number[:2] })
				}
			})
		}
	}
}
