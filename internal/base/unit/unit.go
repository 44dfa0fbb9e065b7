// Package unit writes quantities the way people read them.
package unit

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Bytes writes a size in decimal units, as in "3.1 KB".
func Bytes(n float64) string {
	return scaled(n, "B", "KB", "MB", "GB", "TB")
}

// Seconds writes a time given in seconds, as in "12.4 µs".
func Seconds(s float64) string {
	return scaled(s*1e9, "ns", "µs", "ms", "s")
}

// Quantity writes a value of a profile, which may be negative, in the unit that the profile names.
func Quantity(value int64, unit string) string {
	sign, n := "", float64(value)
	if value < 0 {
		sign, n = "-", -n
	}
	if value == 0 {
		return "0"
	}
	if factor := map[string]float64{"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1}[unit]; factor > 0 {
		return sign + Seconds(n*factor)
	}
	if unit == "bytes" {
		return sign + Bytes(n)
	}
	return sign + Count(n)
}

// Wait writes a rough duration for a person who is waiting, as in "2 min 10 s".
func Wait(d time.Duration) string {
	s := max(1, int(d.Round(time.Second).Seconds()))
	switch {
	case s < 90:
		return fmt.Sprintf("%d s", s)
	case s%60 == 0 || s >= 600:
		return fmt.Sprintf("%d min", (s+30)/60)
	default:
		return fmt.Sprintf("%d min %d s", s/60, s%60)
	}
}

// Count writes a number with thousands separators. A small one keeps a decimal.
func Count(n float64) string {
	if n < 10 {
		return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
	}
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Percent writes a share between 0 and 1, as in "41%" or "2.5%".
func Percent(share float64) string {
	if math.Abs(share) < 0.0995 {
		return fmt.Sprintf("%.1f%%", share*100)
	}
	return fmt.Sprintf("%.0f%%", share*100)
}

// Plural writes a count and its noun, as in "1 test" or "2,000 tests".
func Plural(n int, noun string) string {
	switch {
	case n == 1:
	case noun[len(noun)-1] == 'x':
		noun += "es"
	default:
		noun += "s"
	}
	return Count(float64(n)) + " " + noun
}

// scaled keeps three significant digits, in the largest unit that leaves a whole part.
func scaled(n float64, units ...string) string {
	for len(units) > 1 && n >= 999.5 {
		n, units = n/1000, units[1:]
	}
	step := 1.0
	if n < 99.95 {
		step = 10
	}
	if n < 9.995 {
		step = 100
	}
	return strconv.FormatFloat(math.Round(n*step)/step, 'f', -1, 64) + " " + units[0]
}
