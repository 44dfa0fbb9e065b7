package proc

import (
	"fmt"
	"os"
)

// Memory is the bytes that the machine has, or the container if that is less. It is 0 outside Linux.
func Memory() (bytes int64) {
	for _, source := range []struct {
		path, format string
		unit         int64
	}{
		{"/proc/meminfo", "MemTotal: %d", 1024},
		{"/sys/fs/cgroup/memory.max", "%d", 1},
		{"/sys/fs/cgroup/memory/memory.limit_in_bytes", "%d", 1},
	} {
		var n int64
		text, _ := os.ReadFile(source.path) // none has no number
		if _, err := fmt.Sscanf(string(text), source.format, &n); err == nil && (bytes == 0 || n*source.unit < bytes) {
			bytes = n * source.unit
		}
	}
	return bytes
}
