package unit

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([KMGT])(I?)B?$`)

// ParseBytes reads a size such as 512MiB or 1.5GB. It needs a unit, since a bare 512 is never meant as bytes.
func ParseBytes(text string) (int64, error) {
	bad := errors.New("it needs a size with a unit, such as 512MiB or 2GB")
	m := sizePattern.FindStringSubmatch(strings.ToUpper(text))
	if m == nil {
		return 0, bad
	}
	n, _ := strconv.ParseFloat(m[1], 64) // too large a number is infinite
	step := 1000.0
	if m[3] != "" {
		step = 1024
	}
	for range strings.Index("KMGT", m[2]) + 1 {
		n *= step
	}
	if n < 1 || n > 1<<60 {
		return 0, bad
	}
	return int64(n), nil
}
