package rules

// systemRules are about locks, input and output, and the system.
var systemRules = []*Rule{lockContention, unbufferedIO, ioPerItem, readWholeInput, connectionNotReused, timerPerCall, missingTimeout, cgoCall}
