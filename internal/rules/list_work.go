package rules

// workRules are about work that is repeated or done the slow way.
var workRules = []*Rule{quadraticScan, reflectionHotPath, repeatedParse, loopInvariant, slowSort, deferInLoop, stackCapture, missedInline, boundsCheck}
