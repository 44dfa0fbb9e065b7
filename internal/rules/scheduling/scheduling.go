// Package scheduling has the rules for what only an execution trace shows. Each changes how work is shared
// among goroutines, and so the order in which it is done, which is why none has a rewrite.
package scheduling

import "whet.example/whet/internal/rules/engine"

const needsOrder = "never: only a person knows whether the order of the work matters."

// SerialWork is the rule for one goroutine that computes while cores idle.
var SerialWork = &engine.Rule{
	Name:    "serial-work",
	Message: "one goroutine computes while other cores idle",
	Advice:  "if the loop around this has steps that do not depend on each other, give each core a share of them, in pieces of 100 µs or more",
	Manual: engine.Manual{
		Mechanism: "A CPU profile looks the same whether work is on one core or on all. whet reports a goroutine that, for half of a " +
			"trace or more, computes in long stretches with nothing else running or ready. The share is the part of the time that a " +
			"second core could save at most. By Amdahl's law, what stays serial bounds the gain from any number of cores: with a " +
			"tenth serial, no machine is ten times faster. Spreading work does not make it less, so first mend what the profile shows.",
		Before:        "for y := range height {\n\tdrawRow(m, y)\n}",
		After:         "var wg sync.WaitGroup\nfor y := range height {\n\twg.Go(func() { drawRow(m, y) })\n}\nwg.Wait()",
		RewrittenWhen: needsOrder, WithheldWhen: []string{},
	},
}

// GoroutinePerItem is the rule for goroutines that are too short to pay for themselves.
var GoroutinePerItem = &engine.Rule{
	Name:    "goroutine-per-item",
	Message: "goroutines are started here for too little work each",
	Advice:  "give each goroutine a batch of items, such as a row, or do the item in the loop itself",
	Manual: engine.Manual{
		Mechanism: "Starting, scheduling and ending a goroutine costs about a microsecond, and the goroutine that starts them all " +
			"works alone. whet reports a go statement that starts thousands a second, most of which run for under 20 µs and never " +
			"wait for the network, a timer or the system. The share is their part of the program's running time.",
		Before:        "for y := range height {\n\tfor x := range width {\n\t\twg.Go(func() { drawPixel(m, x, y) })\n\t}\n}",
		After:         "for y := range height {\n\twg.Go(func() {\n\t\tfor x := range width {\n\t\t\tdrawPixel(m, x, y)\n\t\t}\n\t})\n}",
		RewrittenWhen: needsOrder, WithheldWhen: []string{},
	},
}

// ChattyChannel is the rule for a hand-over of each tiny item.
var ChattyChannel = &engine.Rule{
	Name:    "chatty-channel",
	Message: "a channel hands over one tiny item at a time",
	Advice:  "send batches of items, such as a row or a slice; a larger buffer helps much less",
	Manual: engine.Manual{
		Mechanism: "Each send and receive takes the channel's lock, and one that finds the other side waiting wakes it, often on another " +
			"core. A buffer saves most of the waking and none of the locking. A trace has an event only for an operation that " +
			"blocks, so whet has two signs: thousands of hand-overs a second with under 20 µs of work for each, counting " +
			"those that a sender must have made between two blocks, or goroutines that are often caught inside a channel operation when they are preempted. The share is of the program's running time, " +
			"for the goroutines on both sides. Workers that mostly wait for work are not reported.",
		Before:        "for y := range height {\n\tfor x := range width {\n\t\tpixels <- image.Pt(x, y)\n\t}\n}",
		After:         "for y := range height {\n\trows <- y\n}",
		RewrittenWhen: needsOrder, WithheldWhen: []string{},
	},
}

// SchedulerLatency is the rule for goroutines that are ready and wait long for a core.
var SchedulerLatency = &engine.Rule{
	Name:    "scheduler-latency",
	Message: "goroutines wait for a core",
	Advice:  "admit only as much of this work at once as there are cores, with a semaphore, and refuse the excess; or make it cheaper, or add cores",
	Manual: engine.Manual{
		Mechanism: "With more goroutines ready than cores, each runs for 10 ms and goes to the back of the queue. Every request then takes " +
			"as long as all of them together, and even a health check waits. whet reports waits of 10 ms or more among goroutines that " +
			"serve the network, are in a task, or are held up again and again. A batch whose goroutines each wait once for their turn is " +
			"healthy. The line is the one that keeps the cores busy, and the share is the waiting part of the time that goroutines are ready or running.",
		Before:        "func serve(w http.ResponseWriter, r *http.Request) {\n\trender(w)\n}",
		After:         "var slots = make(chan struct{}, runtime.GOMAXPROCS(0))\n\nfunc serve(w http.ResponseWriter, r *http.Request) {\n\tslots <- struct{}{}\n\tdefer func() { <-slots }()\n\trender(w)\n}",
		RewrittenWhen: needsOrder, WithheldWhen: []string{},
	},
}

// BlockingSyscalls is the rule for threads that pile up in system calls.
var BlockingSyscalls = &engine.Rule{
	Name:    "blocking-syscalls",
	Message: "threads pile up in system calls",
	Advice:  "bound how many goroutines make this call at once, with a semaphore or a fixed pool of workers",
	Manual: engine.Manual{
		Mechanism: "A goroutine that waits for the network costs no thread. One that waits in a system call or in C, as for a disk, a name " +
			"lookup or a child process, keeps its thread, and Go starts another for the rest. Threads are never given back, each has " +
			"stacks of its own, and at 10,000 the program is killed. The share is this line's part of the time in calls of a millisecond or more.",
		Before:        "for _, name := range names {\n\twg.Go(func() { load(name) })\n}",
		After:         "var g errgroup.Group\ng.SetLimit(16)\nfor _, name := range names {\n\tg.Go(func() error { return load(name) })\n}",
		RewrittenWhen: needsOrder, WithheldWhen: []string{},
	},
}
