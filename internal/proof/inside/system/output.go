package system

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	stdout = "standard output"
	stderr = "standard error"
	// maxText is how much is kept of what goes to one place between two calls of Take.
	maxText = 256 << 10
)

// text holds the start of a stream of bytes, and a checksum of the rest.
type text struct {
	start     []byte
	rest, sum uint64
}

func (t *text) write(p []byte) {
	kept := min(len(p), maxText-len(t.start))
	t.start = append(t.start, p[:kept]...)
	for _, b := range p[kept:] {
		t.sum = t.sum*1099511628211 + uint64(b)
		t.rest++
	}
}

func (t *text) String() string {
	if t.rest == 0 {
		return Portable(string(t.start))
	}
	return fmt.Sprintf("%s[%d more bytes, with the checksum %x]", Portable(string(t.start)), t.rest, t.sum)
}

// outputs are kept by destination.
var outputs map[string]*text

func noteOutput(destination string, p []byte) {
	lock()
	defer mu.Unlock()
	addOutput(destination, p)
}

func addOutput(destination string, p []byte) {
	if len(p) > 0 && !exited {
		textFor(&outputs, destination).write(p)
	}
}

// textFor returns an entry of a map, and makes what is missing. Past maxNames, all new names share one entry.
func textFor(texts *map[string]*text, name string) *text {
	if *texts == nil {
		*texts = map[string]*text{}
	}
	if (*texts)[name] == nil && len(*texts) >= maxNames {
		name = "other files"
	}
	if (*texts)[name] == nil {
		(*texts)[name] = &text{}
	}
	return (*texts)[name]
}

// takeOutput gives standard output as it is, and then each other destination under its name.
func takeOutput() string {
	var all strings.Builder
	if t := outputs[stdout]; t != nil {
		all.WriteString(t.String())
		delete(outputs, stdout)
	}
	for _, destination := range slices.Sorted(maps.Keys(outputs)) {
		fmt.Fprintf(&all, "[%s] %s", destination, outputs[destination])
	}
	outputs = nil
	return all.String()
}
