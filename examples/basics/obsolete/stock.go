// Package obsolete has two functions written the plain way and, under the build tag "advice", as old advice would have them.
package obsolete

import "sync"

// Stock counts the items in a store. It is safe for concurrent use.
type Stock struct {
	mu     sync.Mutex
	counts map[string]int
}

// NewStock returns an empty stock.
func NewStock() *Stock { return &Stock{counts: map[string]int{}} }
