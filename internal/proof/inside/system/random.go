package system

import (
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/hook"
)

// Each source of randomness is a fixed sequence, and these are the positions in them.
var numbersDrawn, bytesDrawn, tempNamesDrawn atomic.Uint64

func resetRandomness() {
	hook.HideSync()
	defer hook.ShowSync()
	numbersDrawn.Store(0)
	bytesDrawn.Store(0)
	tempNamesDrawn.Store(0)
}

// draw takes n positions, and returns the first.
func draw(drawn *atomic.Uint64, n uint64) uint64 {
	hook.HideSync()
	defer hook.ShowSync()
	return drawn.Add(n) - n
}

// scramble is the output function of the SplitMix64 generator.
func scramble(position uint64) uint64 {
	x := (position + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func randomNumber() uint64 { return scramble(draw(&numbersDrawn, 1)) }

func randomBytes(p []byte) {
	first := draw(&bytesDrawn, uint64(len(p)))
	for i := range p {
		p[i] = byte(scramble(^(first + uint64(i) + 1)))
	}
}

func seed(value int64) {
	hook.HideSync()
	defer hook.ShowSync()
	numbersDrawn.Store(scramble(uint64(value)))
}

func tempNumber() uint64 { return draw(&tempNamesDrawn, 1) }
