package rules

// memoryRules are about allocation and copying.
var memoryRules = []*Rule{}
