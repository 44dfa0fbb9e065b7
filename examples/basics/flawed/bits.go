// Package flawed has sound code, and three benchmarks that measure something else than they seem to.
package flawed

// PopCount returns the number of bits that are set in x.
func PopCount(x uint64) int {
	x -= x >> 1 & 0x5555555555555555
	x = x&0x3333333333333333 + x>>2&0x3333333333333333
	x = (x + x>>4) & 0x0f0f0f0f0f0f0f0f
	return int(x * 0x0101010101010101 >> 56)
}

// BitsBelow returns the number of bits that are set in all the numbers below n.
func BitsBelow(n int) int {
	total := 0
	for x := range n {
		total += PopCount(uint64(x))
	}
	return total
}

// Table holds the PopCount of every number below its length.
type Table []uint8

// NewTable makes a table for the numbers below n.
func NewTable(n int) Table {
	t := make(Table, n)
	for x := range t {
		t[x] = uint8(PopCount(uint64(x)))
	}
	return t
}

// Sum returns the number of bits that are set in the numbers below n.
func (t Table) Sum(n int) int {
	total := 0
	for _, bits := range t[:n] {
		total += int(bits)
	}
	return total
}
