// Package prose makes up text for wordcount to count.
package prose

import (
	"math/rand/v2"
	"strings"
)

var words = strings.Fields(`the a of and to in that it was with as his her they at by from
	ship harbour morning weather captain rope lantern island water slowly never again
	saw carried waited turned spoke grey distant narrow café naïve sea. night, home;`)

// Text returns size bytes of words, in lines of about 70. The same size gives the same text.
func Text(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	text, lineStart := make([]byte, 0, size+16), 0
	for len(text) < size {
		text = append(text, words[random.IntN(len(words))]...)
		if len(text)-lineStart < 70 {
			text = append(text, ' ')
		} else {
			text = append(text, '\n')
			lineStart = len(text)
		}
	}
	return text[:size]
}
