package obsolete

import (
	"fmt"
	"testing"
)

func TestAdd(t *testing.T) {
	s := NewStock()
	s.Add("nail", 5)
	s.Add("nail", -2)
	if got := s.counts["nail"]; got != 3 {
		t.Errorf("got %d nails", got)
	}
}

func TestPrice(t *testing.T) {
	prices := map[string]int{"nail": 2}
	if known, unknown := Price(prices, []byte("nail")), Price(prices, nil); known != 2 || unknown != 0 {
		t.Errorf("got %d and %d", known, unknown)
	}
}

// catalogue has names of over 32 bytes, since Go has long kept a shorter string on the stack.
func catalogue() (names []string) {
	for size := range 1024 {
		names = append(names, fmt.Sprintf("hardware/fasteners/nails/galvanised/%04d", size))
	}
	return names
}

func BenchmarkAdd(b *testing.B) {
	s, names := NewStock(), catalogue()
	for i := 0; b.Loop(); i++ {
		s.Add(names[i%1024], 1)
	}
}

func BenchmarkPrice(b *testing.B) {
	prices, items := map[string]int{}, [][]byte{}
	for price, name := range catalogue() {
		prices[name], items = price, append(items, []byte(name))
	}
	for i := 0; b.Loop(); i++ {
		Price(prices, items[i%1024])
	}
}
