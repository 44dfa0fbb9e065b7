package rules

import (
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/toolchain/source"
)

// HitAt returns the hit of a site that a diagnosis has found from other evidence than a function's costs.
func HitAt(rule *Rule, fn *source.Func, site *engine.Site, cost evidence.Cost) *Hit {
	costs := []evidence.Cost{cost}
	return &Hit{Rule: rule, Func: fn, Costs: costs, sites: []*hotSite{{Site: site, rule: rule, fn: fn, shares: map[int]float64{cost.Workload: cost.Share}, costs: costs}}}
}
