package memory

import "whet.example/whet/internal/rules/engine"

// RetainedMemory is the rule for memory that stays in use, and of which there is ever more.
var RetainedMemory = &engine.Rule{
	Name:    "retained-memory",
	Message: "memory that is allocated here stays in use, and grows",
	Advice:  "find what keeps it: bound a cache, delete finished entries from a map, and clone a small piece of a large buffer",
	Manual: engine.Manual{
		Mechanism: "The collector frees only what nothing refers to. A map or a slice that is added to and never trimmed keeps " +
			"everything in it, and a substring or a subslice keeps the whole of the buffer that it came from. A heap profile " +
			"names the line that allocated the memory, not the one that holds it, so follow the value from there. Two " +
			"profiles cannot tell a leak from a cache that is still filling: a third, taken later, can.",
		Before:        "func (c *Cache) Put(key string, value []byte) {\n\tc.items[key] = value // for ever\n}",
		After:         "func (c *Cache) Put(key string, value []byte) {\n\tif len(c.items) >= c.limit {\n\t\tc.evictOldest()\n\t}\n\tc.items[key] = value\n}",
		RewrittenWhen: "never: only a person knows what may be forgotten.",
		WithheldWhen:  []string{},
	},
}
