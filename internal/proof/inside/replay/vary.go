package replay

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Hash is the same in every process.
func Hash(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write([]byte(part))
		_, _ = h.Write([]byte{0})
	}
	return Mix(h.Sum64(), 0)
}

// Mix derives the nth independent number from a seed, with the finalizer of SplitMix64.
func Mix(seed uint64, n int) uint64 {
	x := seed + uint64(n+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Clip shortens a long text, and adds a hash so that different texts stay different.
func Clip(text string) string {
	const limit = 400
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s... (%d bytes, hash %016x)", strings.ToValidUTF8(text[:limit], ""), len(text), Hash(text))
}

// Number makes up a positive number. Half of them are below 10, as counts and enumerations are.
func Number(seed uint64) int64 {
	if seed&1 == 0 {
		return int64(seed>>1%9) + 1
	}
	return int64(seed>>1%30000) + 10
}

// UUID makes up a random UUID.
func UUID(seed uint64) string {
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", seed>>16)
}

// VaryText returns another text of the same form, so that code which parses it still can. A JSON document is not varied.
func VaryText(text string, seed uint64) string {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatInt(Number(seed), 10)
	}
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		return text
	}
	if len(text) == len(UUID(0)) && strings.Count(text, "-") == 4 {
		return UUID(seed)
	}
	if n := len(time.DateOnly); len(text) >= n {
		if date, err := time.Parse(time.DateOnly, text[:n]); err == nil {
			return date.AddDate(0, 0, int(seed%800)-400).Format(time.DateOnly) + text[n:]
		}
	}
	return text + strconv.FormatUint(seed%100000, 10)
}

var loopbackPort = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(127\.0\.0\.1|localhost|\[::1\])(:|%3A)\d+`)
})

// WithoutPorts leaves out the ports of loopback addresses, since a test's server has another in each process.
func WithoutPorts(text string) string { return loopbackPort().ReplaceAllString(text, "$1") }
