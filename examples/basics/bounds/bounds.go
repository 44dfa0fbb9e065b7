// Package bounds shows that the order of indexing decides how many bounds checks are left.
package bounds

// Upward reads a big-endian number from its first byte to its last.
func Upward(b []byte) uint32 {
	n := uint32(b[0]) << 24
	n |= uint32(b[1]) << 16
	n |= uint32(b[2]) << 8
	n |= uint32(b[3])
	return n
}

// Downward reads the last byte first, which proves that the others are there.
func Downward(b []byte) uint32 {
	n := uint32(b[3])
	n |= uint32(b[2]) << 8
	n |= uint32(b[1]) << 16
	n |= uint32(b[0]) << 24
	return n
}
