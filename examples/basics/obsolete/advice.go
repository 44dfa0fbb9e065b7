//go:build advice

package obsolete

// Add adds n of an item, with no defer. A panic would leave the stock locked.
func (s *Stock) Add(item string, n int) {
	s.mu.Lock()
	s.counts[item] += n
	s.mu.Unlock()
}

// Price converts the name inside the brackets, which once was the only way to avoid a copy.
func Price(prices map[string]int, item []byte) int {
	return prices[string(item)]
}
