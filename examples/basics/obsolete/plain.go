//go:build !advice

package obsolete

// Add adds n of an item.
func (s *Stock) Add(item string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[item] += n
}

// Price looks up an item whose name has come in as bytes.
func Price(prices map[string]int, item []byte) int {
	key := string(item) //nolint:staticcheck // SA6001 is the advice under test
	return prices[key]
}
