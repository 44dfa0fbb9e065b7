package rules

// memoryRules are about allocation and copying.
var memoryRules = []*Rule{compressorPerCall, largeValueCopy, bufferNotPooled, allocationPerItem, avoidableEscape, poolMisuse, finalizerPerObject}
