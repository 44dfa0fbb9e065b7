package rules

// HotSpot is the rule for measured cost that no other rule explains.
var HotSpot = &Rule{
	Name:    "hot-spot",
	Message: "a hot spot",
	Advice:  "skip the call, keep its result, or give it less data",
	Manual: Manual{
		Mechanism: "A hot spot is a function whose own lines cost much, and that no other rule explains. Its share counts " +
			"the standard library and the runtime beneath those lines, the collector's time for what they allocate, and " +
			"waiting that left cores idle. It does not count your other functions that it calls: they get their own findings. " +
			"Read the mechanisms first, since they say what the time goes to. Then ask, in this order: can the caller " +
			"skip the call, can the result be kept, can it work on less data, is there a cheaper way?",
		Before:        "for _, o := range orders {\n\tif slices.Contains(blocked, o.Customer) { // a scan for every order\n\t\tcontinue\n\t}\n\tship(o)\n}",
		After:         "for _, o := range orders {\n\tif isBlocked[o.Customer] { // a map that is built once\n\t\tcontinue\n\t}\n\tship(o)\n}",
		RewrittenWhen: "never: this needs a person who knows what the code is for.",
		WithheldWhen:  []string{},
	},
}
