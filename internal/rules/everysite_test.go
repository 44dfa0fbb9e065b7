package rules

import (
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// everySite returns a hit in which all of a rule's sites in a function are hot.
func everySite(rule *Rule, fn *source.Func) *Hit {
	hit := &Hit{Rule: rule, Func: fn}
	for _, s := range rule.Find(query.NewFunction(fn)) {
		hit.sites = append(hit.sites, &hotSite{Site: s, shares: map[int]float64{0: 1}})
	}
	return hit
}
