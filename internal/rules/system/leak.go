package system

import "whet.example/whet/internal/rules/engine"

// GoroutineLeak is the rule for goroutines that are started and never end.
var GoroutineLeak = &engine.Rule{
	Name:    "goroutine-leak",
	Message: "goroutines are started here, and never end",
	Advice:  "give each a way out: a buffer on the channel that it sends to, or a select on a context that is cancelled",
	Manual: engine.Manual{
		Mechanism: "A goroutine that waits for something that never comes is not collected. It keeps its stack and all " +
			"that it refers to, and the collector scans them in every cycle, so memory and CPU creep up for as long as the " +
			"process lives. whet counts goroutines by the line that started them, at several moments, and reports a line " +
			"whose count rises all along. A pool that fills up and stays full is not reported. The share is that line's " +
			"part of all goroutines at the end. whet then follows the channel that they wait on through the source, to " +
			"say why its other end never comes: a select that gave up, an early return, a missing close.",
		Before:        "done := make(chan error)\ngo func() { done <- work() }() // waits for ever after a timeout\nselect {\ncase err := <-done:\n\treturn err\ncase <-ctx.Done():\n\treturn ctx.Err()\n}",
		After:         "done := make(chan error, 1)\ngo func() { done <- work() }() // the send always succeeds\nselect {\ncase err := <-done:\n\treturn err\ncase <-ctx.Done():\n\treturn ctx.Err()\n}",
		RewrittenWhen: "never: only a person knows what the goroutine was meant to wait for.",
		WithheldWhen:  []string{},
	},
}
