package diagnose

import (
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/advice"
	"whet.example/whet/internal/toolchain/source"
)

// advisers has the advice for each family that is not one function's name.
var advisers = map[string]func(*advice.Spot) string{
	ownCode:    advice.OnOwnCode,
	allocation: advice.OnAllocation,
	collection: advice.OnAllocation,
	growth:     advice.OnGrowth,
	lockWait:   advice.OnLockWait,
	locking:    advice.OnLocking,
	mapAccess:  advice.OnMapAccess,
	mapRange:   advice.OnMapRange,
	joining:    advice.OnJoining,
	converting: advice.OnConversion,
	comparing:  advice.OnComparison,
	channels:   advice.OnChannel,
	starting:   advice.OnGo,
	panicking:  advice.OnPanic,
	syscalls:   advice.OnSystemCall,
	smallReads: advice.OnSmallReads,
}

// adviceFor returns advice about the line that bears most of some costs of one family, or "" if there is none.
func adviceFor(family string, fn *source.Func, costs []evidence.Cost) string {
	line := ranked(costs, func(c evidence.Cost) int { return c.Site.Line })[0]
	callee := called(ranked(line, called)[0][0])
	adviser := advisers[family]
	// What a call allocates is that call's matter.
	if adviser == nil || isRaised(line[0]) || (line[0].Kind == evidence.Alloc && callee != "") {
		adviser = advice.OnCall
	}
	_, text := causeIn(fn, func() (_, text string) { return "", adviser(advice.NewSpot(fn, line[0].Site.Line, callee)) })
	return text
}
