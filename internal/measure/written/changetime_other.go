//go:build !unix

package written

// changeTime is not known here, so a write that keeps a file's size and its time is not seen.
func changeTime(string) int64 { return 0 }
