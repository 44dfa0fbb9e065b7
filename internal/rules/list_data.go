package rules

// dataRules are about work on values that is not needed.
var dataRules = []*Rule{transformToInspect, needlessConversion, eagerLogArgument, needlessCopy, eagerWork, regexpForSimpleParse}
